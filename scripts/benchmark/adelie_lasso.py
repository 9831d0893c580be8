"""The lasso path in adelie. Reads the job that outside.py wrote; prints its best time, then the validation errors."""

import sys
import time

import adelie
import numpy as np

job = np.fromfile(sys.argv[1])
rows, inputs, count = job[:3].astype(int)
alphas, y, fold, X = np.split(job[3:], np.cumsum([count, rows, rows]))
X = X.reshape(inputs, rows).T


def errors_of(train: np.ndarray) -> np.ndarray:
    family = adelie.glm.gaussian(y[train])
    state = adelie.grpnet(np.asfortranarray(X[train]), family, lmda_path=alphas, early_exit=False, progress_bar=False)
    return np.mean((X[~train] @ state.betas.T + state.intercepts - y[~train, None]) ** 2, axis=0) / 2


seconds = []
for _ in range(3):
    start = time.perf_counter()
    errors = [errors_of(fold != k) for k in np.unique(fold)]
    seconds.append(time.perf_counter() - start)
print(min(seconds), *np.ravel(errors))
