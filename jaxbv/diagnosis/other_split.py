"""Where random folds cut through a panel or a series, the error under the split that respects it."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from jaxbv.diagnosis.cross_validation import Candidate
from jaxbv.grid.splits import Splits
from jaxbv.inputs.options import Splitting
from jaxbv.study import folds, structure
from jaxbv.study.problem import Problem
from jaxbv.study.running import run


class OtherSplit(NamedTuple):
    column: str
    is_panel: bool  # or else a series
    error: float  # of the user's model


def other_split(own: Candidate) -> Iterator[OtherSplit]:
    case, problem = own.cv.case, own.cv.case.problem
    is_random = case.groups is None and problem.validation is None and not case.is_time_ordered
    if not (is_random and problem.encoder.named):
        return
    with suppress(ValueError):  # such as where a class lies in one unit alone
        if found := _respecting_structure(problem, case.seed):
            column, is_panel, splits = found
            error = run(problem, splits, own.models, np.array([own.lam])).mean_val.item()
            yield from [OtherSplit(column, is_panel, error)] if np.isfinite(error) else []


def _respecting_structure(problem: Problem, seed: int | None) -> tuple[str, bool, Splits] | None:
    columns = structure.columns_of(problem.encoder, problem.data.source.take())
    by_name = {column.name: column for column in columns}
    y = problem.data.y if problem.target.classes is None else structure.commonest_class(problem.data.y)
    if panel := structure.find_panel(columns, y):
        return panel.unit, True, folds.make(problem, Splitting(groups=by_name[panel.unit].codes, seed=seed))
    if time := structure.find_time(columns, y):
        order = np.argsort(by_name[time].values, kind="stable")
        chain = folds.forward_chain(problem.rows, folds.TIME_FOLDS, by_name[time].codes[order], None)
        return time, False, folds.make(problem, Splitting(cv=[(order[train], order[val]) for train, val in chain]))
    return None
