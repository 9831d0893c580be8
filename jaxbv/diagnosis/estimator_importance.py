"""Which columns matter to a user's estimator, which takes them as they were given and not encoded."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxbv.data.given import GivenRows
from jaxbv.diagnosis.column_groups import Group
from jaxbv.diagnosis.cross_validation import Candidate, with_predictors
from jaxbv.inputs import frames
from jaxbv.models.estimator.family import Estimator

MOST_ROWS, MOST_COLUMNS = 400, 200  # the rows are those of each fold


def estimator_importance(model: Candidate, groups: Sequence[Group]) -> dict[str, float]:
    """The rise in validation error when each group is shuffled, largest first. Empty where X has no columns."""
    model = with_predictors(model)
    case = model.cv.case
    source, y, w = case.problem.scored.source, case.problem.scored.y, case.problem.scored.w
    assert isinstance(source, GivenRows)
    names = _names(source.given)
    if not 0 < len(names) <= MOST_COLUMNS or Estimator(case.problem.fitting.model).is_pairwise:
        return {}
    group_of = {name: group for group in groups for name in group}
    groups = list(dict.fromkeys(group_of.get(name, (name,)) for name in names))  # it may take columns that jaxbv cannot
    rng, rises, weight = np.random.default_rng(case.seed), np.zeros(len(groups)), 0.0
    for (_, val), predictor in zip(case.splits, model.predictors or [], strict=True):
        rows = rng.permutation(val)[:MOST_ROWS]
        donors, places = rng.choice(len(y), len(rows)), (list(map(names.index, group)) for group in groups)
        shuffled = (_with_columns_of(source.as_given(rows), source.as_given(donors), each) for each in places)
        variants = [source.as_given(rows), *shuffled]
        losses = case.problem.target.losses(np.stack([predictor(x) for x in variants]), y[rows]) @ w[rows]
        rises += losses[1:] - losses[0]
        weight += w[rows].sum()
    return {name: float(rises[j] / weight) for j in np.argsort(-rises, kind="stable") for name in groups[j]}


def _names(X: Any) -> list[str]:
    if frames.is_frame(X):
        return [str(name) for name in getattr(X, "column_names", X.columns)]
    return [f"x{place}" for place in range(X.shape[1])] if isinstance(X, np.ndarray) and X.ndim == 2 else []


def _with_columns_of(X: Any, donors: Any, places: list[int]) -> Any:
    if frames.is_frame(X):
        return frames.with_columns(X, frames.columns_at(donors, places))
    return np.where(np.isin(np.arange(X.shape[1]), places), donors, X)
