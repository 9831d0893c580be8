"""Data for tests, and answers that owe nothing to jaxbv."""

import os
import subprocess
import sys
import textwrap

import mpmath
import numpy as np
from conftest import ROOT
from scipy.special import log_softmax
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler


def regression(rows=60, inputs=2, seed=0, noise=0.3):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, inputs))
    return X, np.sin(X[:, 0]) + X[:, 0] * X[:, -1] + noise * rng.normal(size=rows)


def classification(rows=60, inputs=2, seed=0, classes=2):
    X, signal = regression(rows, inputs, seed, noise=1.0)
    return X, np.searchsorted(np.quantile(signal, np.arange(1, classes) / classes), signal)


def features(degree):
    return make_pipeline(StandardScaler(), PolynomialFeatures(degree, include_bias=False), StandardScaler())


def pipeline(degree, lam, classes=False):
    if classes:
        return make_pipeline(
            features(degree), LogisticRegression(C=1 / lam, solver="newton-cholesky", tol=1e-13, max_iter=500)
        )
    return make_pipeline(features(degree), Ridge(alpha=lam, solver="svd") if lam else LinearRegression())


def sklearn_errors(X, y, train, val, degree, lam, classes=False):
    model = pipeline(degree, lam, classes).fit(X[train], y[train])
    if classes:
        scores = model.decision_function(X)  # scikit-learn's own log loss clips small probabilities
        losses = -log_softmax(np.c_[0 * scores, scores] if scores.ndim == 1 else scores, axis=1)[np.arange(len(y)), y]
        return [losses[rows].mean() for rows in (train, val)]
    return [np.mean((model.predict(X[rows]) - y[rows]) ** 2) / 2 for rows in (train, val)]


def exact_errors(X, y, train, val, degree, lam):
    """Training and validation error in 120-digit arithmetic, where λ = 1e-50 stands for the limit at 0."""
    with mpmath.workdps(120):
        x, y = (np.vectorize(mpmath.mpf, otypes=[object])(np.asarray(a, float)) for a in (X.reshape(len(y), -1), y))
        x = x - x[train].mean(0)
        terms = np.array(
            [np.prod(x**powers, axis=1) for powers in PolynomialFeatures(degree).fit(X.reshape(len(y), -1)).powers_[1:]]
        ).T
        terms = terms - terms[train].mean(0)
        spread = np.array([mpmath.sqrt(v) for v in (terms[train] ** 2).mean(0)])
        terms = terms[:, spread > 1e-60] / spread[spread > 1e-60]
        a, mean = terms[train], y[train].mean()
        gram = mpmath.matrix((a.T @ a).tolist()) + mpmath.mpf(lam or 1e-50) * mpmath.eye(a.shape[1])
        theta = np.array(list(mpmath.lu_solve(gram, list(a.T @ (y[train] - mean)))))
        return [float(((terms[rows] @ theta + mean - y[rows]) ** 2).mean() / 2) for rows in (train, val)]


def every_cell(result):
    """(index, degree, λ, training rows, validation rows)."""
    for at in np.ndindex(result.val_error.shape):
        train, val = result.splits[at[3]]
        whole = len(result.sizes) == 1 and result.sizes[0] == result.splits.train_rows.min()
        yield at, int(result.degrees[at[0]]), result.lams[at[1]], train if whole else train[: result.sizes[at[2]]], val


def start_python(code, *arguments, **environment):
    path = os.pathsep.join([str(ROOT), str(ROOT / "tests")])
    return subprocess.Popen(
        [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)],
        env=os.environ | {"PYTHONPATH": path} | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process):
    try:
        out, err = process.communicate(timeout=280)
    finally:
        process.kill()
    assert process.returncode == 0, err
    return out


def in_new_process(code, *arguments, **environment):
    return finish(start_python(code, *arguments, **environment))
