"""A path in adelie: `adelie_path.py lasso|logistic FILE`, as outside.py runs it. Prints its best time and errors."""

import sys
import time

import adelie
import numpy as np

job = np.fromfile(sys.argv[2])
rows, inputs, count = job[:3].astype(int)
penalties, y, fold, X = np.split(job[3:], np.cumsum([count, rows, rows]))
X = X.reshape(inputs, rows).T


def predictions(train: np.ndarray, family: object, **settings: object) -> np.ndarray:
    state = adelie.grpnet(np.asfortranarray(X[train]), family, early_exit=False, progress_bar=False, **settings)
    return X[~train] @ state.betas.T + state.intercepts


def lasso(train: np.ndarray) -> np.ndarray:
    predicted = predictions(train, adelie.glm.gaussian(y[train]), lmda_path=penalties)
    return np.mean((predicted - y[~train, None]) ** 2, axis=0) / 2


def logistic(train: np.ndarray) -> np.ndarray:
    logits = predictions(train, adelie.glm.binomial(y[train]), alpha=0, lmda_path=penalties / train.sum())
    return np.mean(np.logaddexp(0, logits) - y[~train, None] * logits, axis=0)


errors_of = {"lasso": lasso, "logistic": logistic}[sys.argv[1]]
seconds = []
for _ in range(3):
    start = time.perf_counter()
    errors = [errors_of(fold != k) for k in np.unique(fold)]
    seconds.append(time.perf_counter() - start)
print(min(seconds), *np.ravel(errors))
