"""The logistic path in adelie. Reads the job that outside.py wrote; prints its best time, then the errors."""

import sys
import time

import adelie
import numpy as np

job = np.fromfile(sys.argv[1])
rows, terms, count = job[:3].astype(int)
lams, y, fold, A = np.split(job[3:], np.cumsum([count, rows, rows]))
A = A.reshape(terms, rows).T


def errors_of(train: np.ndarray) -> np.ndarray:
    state = adelie.grpnet(
        np.asfortranarray(A[train]),
        adelie.glm.binomial(y[train]),
        alpha=0,
        lmda_path=lams / train.sum(),
        early_exit=False,
        progress_bar=False,
    )
    logits = A[~train] @ state.betas.T + state.intercepts
    return np.mean(np.logaddexp(0, logits) - y[~train, None] * logits, axis=0)


seconds = []
for _ in range(3):
    start = time.perf_counter()
    errors = [errors_of(fold != k) for k in np.unique(fold)]
    seconds.append(time.perf_counter() - start)
print(min(seconds), *np.ravel(errors))
