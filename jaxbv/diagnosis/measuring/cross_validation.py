"""Fill a table: cross-validate a grid, and keep each row's losses for paired comparisons."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from jaxbv.diagnosis.case import Case
from jaxbv.diagnosis.measuring.few_folds import MOST_FOLDS, on_few_folds
from jaxbv.diagnosis.table import LEAST_PREDICTION, PREDICTORS, ROW_LOSSES, Candidate, Cell, Table
from jaxbv.grid.job import Scored
from jaxbv.models.family import Models
from jaxbv.sweeps import widening
from jaxbv.sweeps.errors import SweepErrors
from jaxbv.sweeps.running import run


def cross_validate(
    case: Case, models: Models, lams: Any, columns: np.ndarray | None = None, keeps_predictors: bool = False
) -> Table:
    predictions: dict[int, np.ndarray] = {}
    grid = _run(case, columns, predictions, keeps_predictors, models, np.atleast_1d(lams))
    return Table(case, grid, predictions, columns)


def widened(table: Table, propose: widening.Proposer) -> Table:
    return replace(table, grid=widening.widened(table.grid, partial(_run, table.case, None, {}, False), propose))


def with_predictors(model: Candidate) -> Candidate:
    """The model with each fold's fit. If those were not kept, it is refitted on a few folds."""
    if model.kept(PREDICTORS) is not None:
        return model
    return Candidate(
        cross_validate(on_few_folds(model.case), model.models, model.lam, model.table.columns, True), (0, 0)
    )


def _run(
    case: Case,
    columns: np.ndarray | None,
    predictions: dict[int, np.ndarray],
    keeps_predictors: bool,
    models: Models,
    lams: np.ndarray,
) -> SweepErrors:
    """The grid, with its row losses. `predictions` is filled if the grid holds the case's own model."""
    problem, splits, times_scored = case.problem, case.splits, case.times_scored
    row_losses = np.zeros((len(models.values), len(lams), len(times_scored)))
    is_own = (models.values == case.models.top)[:, None] & (lams == case.lam)
    least = np.full(is_own.shape, np.inf)

    def observe(scored: Scored) -> None:
        rows, row_axes = splits.val(scored.fold), tuple(range(2, scored.linear.ndim))
        row_losses[scored.models[:, None, None], scored.lams[:, None], rows] += scored.losses / times_scored[rows]
        lowest = scored.linear.min(row_axes, initial=np.inf, where=problem.scored.w[rows] > 0)
        least[scored.cells] = np.fmin(least[scored.cells], lowest)
        for linear in scored.linear[is_own[scored.cells]]:
            predictions[scored.fold] = linear

    is_costly = models.family.monomials(1, problem.encoder.layout) is None and len(splits) <= MOST_FOLDS
    predictors: dict[Cell, list[Any]] | None = {} if is_costly or keeps_predictors else None
    grid = run(problem, splits, models, lams, observer=observe, columns=columns, predictors=predictors)
    row_losses[..., times_scored == 0] = np.nan
    extras = (grid.extras or {}) | {ROW_LOSSES: row_losses, LEAST_PREDICTION: least}
    if predictors is not None:
        extras[PREDICTORS] = np.empty(is_own.shape, object)
        for cell, by_fold in predictors.items():
            extras[PREDICTORS][cell] = by_fold
    return replace(grid, extras=extras)
