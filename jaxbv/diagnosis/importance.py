"""Which columns matter: the rise in validation error when a column's values are shuffled among the rows."""

import numpy as np

from jaxbv.diagnosis.cross_validation import Candidate, with_predictors
from jaxbv.runtime.chunks import ceil_div
from jaxbv.study.problem import Problem

MOST_PREDICTIONS = 20_000  # rows × columns × shuffles
FEWEST_SCORED, MOST_SHUFFLES = 200, 5
MOST_COLUMNS = 200  # of more, only those most correlated with y are measured
SAMPLED_ROWS = 2000
SHARED_GAPS = 0.9  # of the gaps of each of two columns


def importance(model: Candidate) -> dict[str, float]:
    """Largest first. Each fold's fit sees only rows that it was not trained on."""
    model = with_predictors(model)
    problem, splits, predictors = model.cv.case.problem, model.cv.case.splits, model.predictors or []
    rng, (source, y, w) = np.random.default_rng(model.cv.case.seed), problem.scored
    X, sources = source.take(), np.array(problem.encoder.sources)
    names, is_moved = _measured_columns(problem), ~_shared_flags(problem)
    scored = max(MOST_PREDICTIONS // len(names), FEWEST_SCORED)
    each_fold = ceil_div(scored, len(splits))
    shuffles = int(np.clip(scored // splits.val_rows.sum(), 1, MOST_SHUFFLES))

    rises, weight = np.zeros(len(names)), 0.0
    for (_, val), predictor in zip(splits, predictors, strict=True):
        rows = np.tile(rng.permutation(val[w[val] > 0])[:each_fold], shuffles)
        if not len(rows):
            continue
        donors = X[rng.choice(np.flatnonzero(w), len(rows))]
        variants = [X[rows], *(np.where((sources == name) & is_moved, donors, X[rows]) for name in names)]
        losses = problem.target.losses(np.stack([predictor(x) for x in variants]), y[rows]) @ w[rows]
        rises += losses[1:] - losses[0]
        weight += w[rows].sum()
    return {names[j]: float(rises[j] / weight) for j in np.argsort(-rises, kind="stable")}


def _shared_flags(problem: Problem) -> np.ndarray:
    """(input,): the flags of gaps that another column has too, as when a whole instrument was off.

    Those hold nothing of one column's own, and shuffling one alone would make rows unlike any real one.
    """
    is_shared, gaps = np.zeros(len(problem.encoder.sources), bool), problem.encoder.gap_inputs
    if gaps is not None:
        flags = problem.data.source.take(columns=gaps[:, 1])  # (row, flag)
        both, counts = flags.T @ flags, flags.sum(0)
        is_alike = both > SHARED_GAPS * np.maximum(counts[:, None], counts)
        is_shared[gaps[:, 1]] = is_alike.sum(1) > 1  # each is like itself
    return is_shared


def _measured_columns(problem: Problem) -> list[str]:
    """The user's columns or, of very many, those most correlated with y."""
    names = list(dict.fromkeys(problem.encoder.sources))
    if len(names) <= MOST_COLUMNS:
        return names
    X, y = problem.data.source.take(slice(SAMPLED_ROWS)), problem.data.y[:SAMPLED_ROWS]
    targets = y[None] if problem.target.classes is None else np.unique(y)[:, None] == y
    X = X - X.mean(0)
    strength = np.abs(targets @ X).max(0) / np.maximum(np.linalg.norm(X, axis=0), np.finfo(float).tiny)
    return list(dict.fromkeys(problem.encoder.sources[j] for j in np.argsort(-strength)))[:MOST_COLUMNS]
