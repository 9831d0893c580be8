"""Ridge for a thousand targets, beside himalaya."""

import argparse
import importlib.util

import numpy as np
from peers import timed
from table import against, row
from workloads import correlated

import jaxbv

ROWS, INPUTS, TARGETS = 5000, 500, 1000
LAMS = np.geomspace(0.1, 1e5, 20)


def case(seed: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(seed)
    X = correlated(ROWS, INPUTS, rng)
    return X, X @ rng.normal(0, 1 / 20, (INPUTS, TARGETS)) + rng.normal(size=(ROWS, TARGETS))


def in_jaxbv(X: np.ndarray, Y: np.ndarray) -> tuple[jaxbv.Sweep, jaxbv.Model]:
    """As himalaya does it: the columns as they are, each target's own λ, and a refit on all the rows."""
    result = jaxbv.sweep(X, Y, degrees=[1], lams=LAMS, scale=False)
    return result, result.best(per_target=True).model


def in_himalaya(X: np.ndarray, Y: np.ndarray, splits: list) -> np.ndarray:
    """(target,): the error at each one's best λ."""
    from himalaya.ridge import RidgeCV

    return -RidgeCV(alphas=LAMS, cv=splits, fit_intercept=True).fit(X, Y).cv_scores_ / 2


def targets(given: argparse.Namespace) -> None:
    first, *cases = map(case, range(4))
    first_call = timed(in_jaxbv, *first)[0]
    runs = [timed(in_jaxbv, *own) for own in cases]
    ours, results = min(seconds for seconds, _ in runs), [result for _, (result, _) in runs]
    row("many targets", "jaxbv", ours, first_call)
    if importlib.util.find_spec("himalaya"):
        theirs = [timed(in_himalaya, *own, list(result.splits)) for own, result in zip(cases, results, strict=True)]
        expected = [result.best(per_target=True).target_val_error for result in results]
        against("many targets", "himalaya's `RidgeCV`", ours, theirs, expected, 1e-3)
