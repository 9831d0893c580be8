"""A logistic path on a sparse 20,000 × 50,000 matrix, beside `LogisticRegressionCV`."""

import argparse
import resource
import sys

import numpy as np
from peers import timed
from scipy import sparse
from sklearn.linear_model import LogisticRegressionCV
from table import against, row

import jaxbv

ROWS, INPUTS, ENTRIES_A_ROW = 20_000, 50_000, 100
LAMS = np.geomspace(100, 0.01, 10)


def case(seed: int) -> tuple[sparse.csr_array, np.ndarray]:
    rng, entries = np.random.default_rng(seed), ROWS * ENTRIES_A_ROW
    places = np.repeat(np.arange(ROWS), ENTRIES_A_ROW), (INPUTS * rng.random(entries) ** 3).astype(int)
    X = sparse.csr_array((rng.random(entries), places), shape=(ROWS, INPUTS))
    X = sparse.csr_array(X / np.sqrt((X * X).sum(1))[:, None])
    return X, (X @ rng.normal(0, 3, INPUTS) + rng.logistic(size=ROWS) > 0).astype(int)


def in_sklearn(X: sparse.csr_array, y: np.ndarray, splits: list) -> np.ndarray:
    """(lam, fold)."""
    peer = LogisticRegressionCV(Cs=1 / LAMS, cv=splits, scoring="neg_log_loss", tol=1e-6, max_iter=10_000, refit=False)
    scores = peer.fit(X, y).scores_
    return -(scores[1] if isinstance(scores, dict) else scores).reshape(len(splits), -1).T


def sparse_path(given: argparse.Namespace) -> None:
    """jaxbv's time is that of a first call. The peer fits one fold."""
    X, y = case(0)
    ours, result = timed(jaxbv.sweep, X, y, degrees=[1], lams=LAMS, scale=False)
    if not result.converged.all():
        sys.exit("A cell of the sparse path did not converge, so its time means nothing.")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**30 if sys.platform == "darwin" else 2**20)
    row("sparse path", "jaxbv", ours, ours, f"every cell converged; this process has peaked at {peak:.2f} GiB")
    theirs, expected = timed(in_sklearn, X, y, [result.splits[0]]), result.val_error[0, :, 0, :1]
    against("sparse path", "`LogisticRegressionCV`, tol 1e-6", ours, [theirs], [expected], 0.05, len(result.splits))
