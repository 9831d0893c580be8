"""A linear probe of ten classes on 512 features, beside `LogisticRegressionCV`."""

import argparse
import sys

import numpy as np
from peers import timed
from sklearn.linear_model import LogisticRegressionCV
from table import against, row
from workloads import correlated

import jaxbv

ROWS, INPUTS, CLASSES = 5000, 512, 10
LAMS = np.logspace(4, 0, 10)


def case(seed: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(seed)
    X = correlated(ROWS, INPUTS, rng)
    logits = X @ rng.normal(0, 3 / np.sqrt(INPUTS), (INPUTS, CLASSES))
    return X, np.argmax(logits + rng.gumbel(size=logits.shape), axis=1)


def in_jaxbv(X: np.ndarray, y: np.ndarray) -> jaxbv.Sweep:
    return jaxbv.sweep(X, y, degrees=[1], lams=LAMS, loss="logistic")


def in_sklearn(X: np.ndarray, y: np.ndarray, splits: list) -> np.ndarray:
    """(lam, fold)."""
    scores = LogisticRegressionCV(Cs=1 / LAMS, cv=splits, scoring="neg_log_loss", refit=False).fit(X, y).scores_
    return -(scores[0] if isinstance(scores, dict) else scores).reshape(len(splits), -1).T


def probe(given: argparse.Namespace) -> None:
    first, *cases = map(case, range(4))
    first_call = timed(in_jaxbv, *first)[0]
    runs = [timed(in_jaxbv, *own) for own in cases]
    ours, results = min(seconds for seconds, _ in runs), [result for _, result in runs]
    if not all(result.converged.all() for result in results):
        sys.exit("A cell of the probe did not converge, so its time means nothing.")
    row("probe", "jaxbv", ours, first_call, "every cell converged")
    theirs = [timed(in_sklearn, *own, list(result.splits)) for own, result in zip(cases, results, strict=True)]
    expected = [result.val_error[0, :, 0] for result in results]
    against("probe", "`LogisticRegressionCV`, defaults", ours, theirs, expected, 0.1)
