"""A linear probe of ten classes on 512 features, beside `LogisticRegressionCV`."""

import argparse
import sys

import numpy as np
from peers import timed
from sklearn.linear_model import LogisticRegressionCV
from starts import first_calls
from table import against, row
from workloads import Probe

import jaxbv


def in_sklearn(X: np.ndarray, y: np.ndarray, splits: list) -> np.ndarray:
    """(lam, fold)."""
    scores = LogisticRegressionCV(Cs=1 / Probe.lams, cv=splits, scoring="neg_log_loss", refit=False).fit(X, y).scores_
    return -(scores[0] if isinstance(scores, dict) else scores).reshape(len(splits), -1).T


def probe(given: argparse.Namespace) -> None:
    first, *cases = map(Probe().data, range(4))
    runs = [timed(jaxbv.sweep, *own, **Probe().grid) for own in (first, *cases)][1:]
    ours, results = min(seconds for seconds, _ in runs), [result for _, result in runs]
    if not all(result.converged.all() for result in results):
        sys.exit("A cell of the probe did not converge, so its time means nothing.")
    row("probe", "jaxbv", ours, note="every cell converged", **first_calls("probe"))
    theirs = [timed(in_sklearn, *own, list(result.splits)) for own, result in zip(cases, results, strict=True)]
    expected = [result.val_error[0, :, 0] for result in results]
    against("probe", "`LogisticRegressionCV`, defaults", ours, theirs, expected, 0.1)
