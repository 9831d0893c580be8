"""Which columns matter: the rise in validation error when a column's values are shuffled among the rows."""

from collections.abc import Sequence

import numpy as np

from jaxbv.data.problem import Problem
from jaxbv.diagnosis.column_groups import Group
from jaxbv.diagnosis.cross_validation import Candidate
from jaxbv.runtime.chunks import ceil_div

MOST_PREDICTIONS = 20_000  # rows × groups × shuffles
FEWEST_SCORED, MOST_SHUFFLES = 200, 5
SHARED_GAPS = 0.9  # of the gaps of each of two columns


def importance(model: Candidate, groups: Sequence[Group]) -> dict[str, float]:
    """Largest first. A group's columns are shuffled together, and each gets the group's figure.

    `model` has its predictors. Each fold's fit sees only rows that it was not trained on.
    """
    problem, splits, predictors = model.cv.case.problem, model.cv.case.splits, model.predictors or []
    rng = np.random.default_rng(model.cv.case.seed)
    source, y, w = problem.scored.source, problem.scored.y, problem.scored.w
    sources, is_fixed = np.array(problem.encoder.sources), _shared_flags(problem)
    moved = [np.isin(sources, group) & ~is_fixed for group in groups]
    scored = max(MOST_PREDICTIONS // len(groups), FEWEST_SCORED)
    each_fold = ceil_div(scored, len(splits))
    shuffles = int(np.clip(scored // splits.val_rows.sum(), 1, MOST_SHUFFLES))

    rises, weight = np.zeros(len(groups)), 0.0
    for (_, val), predictor in zip(splits, predictors, strict=True):
        rows = np.tile(rng.permutation(val[w[val] > 0])[:each_fold], shuffles)
        if not len(rows):
            continue
        X, donors = source.take(rows), source.take(rng.choice(np.flatnonzero(w), len(rows)))
        linear = [predictor(X), *(predictor(np.where(is_moved, donors, X)) for is_moved in moved)]
        losses = problem.target.losses(np.stack(linear), y[rows]) @ w[rows]
        rises += losses[1:] - losses[0]
        weight += w[rows].sum()
    return {name: float(rises[j] / weight) for j in np.argsort(-rises, kind="stable") for name in groups[j]}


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
