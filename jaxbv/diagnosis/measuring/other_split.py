"""Where random folds cut through a panel or a series, the error under the split that respects it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from jaxbv.data import structure, units
from jaxbv.data.problem import Problem
from jaxbv.diagnosis.cautions import OtherSplit
from jaxbv.diagnosis.table import Candidate
from jaxbv.grid import folds
from jaxbv.inputs.options import Splitting
from jaxbv.sweeps.running import run


def other_split(own: Candidate, winner: Candidate) -> Iterator[OtherSplit]:
    case, problem = own.case, own.case.problem
    is_random = problem.data.groups is None and problem.validation is None and not case.is_time_ordered
    if not (is_random and problem.encoder.named):
        return
    with suppress(ValueError):  # such as where a class lies in one unit alone
        if found := _with_structure(problem):
            column, structured = found
            is_panel = not structured.data.is_time_ordered
            splits = folds.make(structured, Splitting(Splitting.cv if is_panel else "time", seed=case.seed))
            errors = {}
            for model in dict.fromkeys([own, winner]):
                posed = replace(structured, fitting=model.case.problem.fitting)
                errors[model] = run(posed, splits, model.models, np.array([model.lam])).mean_val.item()
            if np.isfinite(list(errors.values())).all():
                yield OtherSplit(column, is_panel, errors[own], errors[winner])


def _with_structure(problem: Problem) -> tuple[str, Problem] | None:
    """The column of units or of times, and the problem grouped or ordered by it."""
    columns = structure.columns_of(problem.encoder, problem.data.source.take())
    by_name = {column.name: column for column in columns}
    y = problem.data.y if problem.target.classes is None else structure.commonest_class(problem.data.y)
    if panel := structure.find_panel(columns, y) or units.find_by_effect(columns, columns, y):
        return panel.unit, problem.with_labels(groups=by_name[panel.unit].codes)
    if time := structure.find_time(columns, y):
        order = np.argsort(by_name[time].values, kind="stable")
        return time, problem.with_labels(groups=by_name[time].codes, is_time_ordered=True).take(order)
    return None
