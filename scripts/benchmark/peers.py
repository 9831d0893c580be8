"""The same jobs in other tools. Each returns validation errors in jaxbv's units, so that answers can be compared."""

import itertools
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV, Ridge, RidgeCV
from sklearn.model_selection import learning_curve
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler


def features(degree: int) -> Pipeline:
    return make_pipeline(StandardScaler(), PolynomialFeatures(degree, include_bias=False), StandardScaler())


def log_loss(logits: np.ndarray, y: np.ndarray) -> np.ndarray:
    """(row, lam) -> (lam,)."""
    return np.mean(np.logaddexp(0, logits) - y[:, None] * logits, axis=0)


def ridge_loop(X, y, splits, degrees, lams, sizes) -> np.ndarray:
    """(degree, lam, size, fold)."""
    errors = [
        learning_curve(
            make_pipeline(features(degree), Ridge(alpha=lam)),
            X,
            y,
            train_sizes=sizes,
            cv=splits,
            scoring="neg_mean_squared_error",
        )[2]
        for degree in degrees
        for lam in lams
    ]
    return -np.reshape(errors, (len(degrees), len(lams), len(sizes), -1)) / 2


def ridge_numpy(X, y, splits, degrees, lams, sizes) -> np.ndarray:
    """For each subset: expand once, one Gram matrix, and one `eigh` a degree for all λ. Both errors are computed."""
    terms = [
        t for k in range(1, max(degrees) + 1) for t in itertools.combinations_with_replacement(range(X.shape[1]), k)
    ]
    place = {term: i for i, term in enumerate(terms)}

    def expand(x: np.ndarray) -> np.ndarray:
        x = np.ascontiguousarray(x.T)
        values = np.empty((len(terms), x.shape[1]))
        values[: len(x)] = x
        for i in range(len(x), len(terms)):
            np.multiply(values[place[terms[i][:-1]]], x[terms[i][-1]], out=values[i])
        return values

    errors = np.empty((2, len(degrees), len(lams), len(sizes), len(splits)))
    for (fold, (train, val)), (s, size) in itertools.product(enumerate(splits), enumerate(sizes)):
        rows = train[:size]
        centre, y_mean = X[rows].mean(0), y[rows].mean()
        a, held, target = expand(X[rows] - centre), expand(X[val] - centre), y[rows] - y_mean
        mean = a.mean(1)
        gram = a @ a.T - size * np.outer(mean, mean)
        spread = np.sqrt(np.diag(gram) / size)
        gram, b = gram / np.outer(spread, spread), a @ target / spread
        for d, degree in enumerate(degrees):
            p = sum(len(term) <= degree for term in terms)
            values, vectors = np.linalg.eigh(gram[:p, :p])
            along = b[:p] @ vectors
            z = along / (values + lams[:, None])
            theta = z @ vectors.T / spread[:p]
            residual = theta @ held[:p] - (theta @ mean[:p])[:, None] - (y[val] - y_mean)
            errors[0, d, :, s, fold] = (target @ target - 2 * z @ along + z**2 @ values) / (2 * size)
            errors[1, d, :, s, fold] = np.einsum("lr,lr->l", residual, residual) / (2 * len(val))
    return errors[1]


def ridge_loo(A, y, lams) -> np.ndarray:
    return RidgeCV(alphas=lams, store_cv_results=True).fit(A, y).cv_results_.mean(0) / 2


def newton_reference(X, y, splits, lams) -> np.ndarray:
    """(lam, fold): tight Newton solves, on features standardised within each fold."""
    errors = []
    for train, val in splits:
        steps = features(2).fit(X[train])
        a, held = steps.transform(X[train]), steps.transform(X[val])
        model = LogisticRegression(solver="newton-cholesky", tol=1e-12, warm_start=True)
        logits = [model.set_params(C=1 / lam).fit(a, y[train]).decision_function(held) for lam in lams]
        errors.append(log_loss(np.transpose(logits), y[val]))
    return np.transpose(errors)


def logistic_sklearn(A, y, splits, lams, **solver) -> np.ndarray:
    """(lam, fold), as for the other logistic peers."""
    model = LogisticRegressionCV(Cs=1 / lams, cv=splits, scoring="neg_log_loss", refit=False, **solver).fit(A, y)
    scores = model.scores_[1.0] if isinstance(model.scores_, dict) else model.scores_
    return -scores.reshape(len(splits), -1).T


def logistic_glum(A, y, splits, lams) -> np.ndarray:
    from glum import GeneralizedLinearRegressor

    errors = []
    for train, val in splits:
        model = GeneralizedLinearRegressor(family="binomial", l1_ratio=0, alpha=lams / len(train), alpha_search=True)
        model.fit(A[train], y[train])
        errors.append(log_loss(A[val] @ model.coef_path_.T + model.intercept_path_, y[val]))
    return np.transpose(errors)


def logistic_outside(command: list[str], A, y, splits, lams) -> tuple[float, np.ndarray]:
    """The best of three timings and the errors, from a peer in another process that times itself."""
    fold = np.empty(len(y))
    for i, (_, val) in enumerate(splits):
        fold[val] = i
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "job")
        np.concatenate([A.shape, [len(lams)], lams, y, fold, A.T.ravel()]).tofile(path)
        numbers = np.array(subprocess.check_output([*command, str(path)], text=True).split(), float)
    return numbers[0], numbers[1:].reshape(len(splits), -1).T


def outside_commands(adelie_python: str | None) -> dict[str, list[str]]:
    here, commands = Path(__file__).parent, {}
    rscript = shutil.which("Rscript")
    if rscript and not subprocess.run([rscript, "-e", "library(glmnet)"], capture_output=True).returncode:
        commands["R's glmnet, defaults"] = [rscript, str(here / "glmnet_peer.R")]
    if adelie_python:
        commands["adelie, defaults"] = [adelie_python, str(here / "adelie_peer.py")]
    return commands


def timed(function, *arguments, **options) -> tuple[float, np.ndarray]:
    start = time.perf_counter()
    result = function(*arguments, **options)
    return time.perf_counter() - start, result
