"""Split a validation error into a noise floor, bias and variance.

A model's *mean fit* is its prediction averaged over training sets, and that fit's error is noise plus bias. The
training error lies below it by as much as the validation error lies above it, so the gap between them gives the
variance. That is generalised cross-validation read backwards. Where it does not hold, refits on halves stand in.
"""

import numpy as np

from jaxbv.diagnosis.table import Candidate, Table
from jaxbv.diagnosis.thresholds import LITTLE
from jaxbv.models.polynomial import terms_at

LEAST_FLOOR = 0.4  # of the least validation error, unless ample residuals show a lower one
AMPLE_RESIDUALS = 20  # degrees of freedom


def middle_of_gap(table: Table) -> np.ndarray:
    """The mean fit's error, by each cell's own gap. Fitting noise multiplies a squared error, and adds to log loss."""
    train = np.clip(table.train, 0, table.val)
    middle = np.sqrt(train * table.val) if table.case.problem.target.classes is None else (train + table.val) / 2
    return np.where(table.usable, middle, np.inf)


def mean_fit_error(table: Table, floor: float = 0.0) -> np.ndarray:
    """Noise and bias. The rest of each cell's validation error is variance."""
    if table.is_smoother:
        # More terms or a smaller λ cannot add bias, which corrects the cells that ran wild or failed.
        error = np.minimum.accumulate(middle_of_gap(table), axis=0)
        error = np.minimum.accumulate(error[:, ::-1], axis=1)[:, ::-1]
        # On later rows the gap holds drift too. No model has more variance than a richer one showed on halves.
        for (row, column), variance in table.variance_by_halves.items():
            simpler = np.s_[: row + 1, column:]
            error[simpler] = np.fmax(error[simpler], table.val[simpler] - variance)
    else:
        error = np.where(table.usable, table.val, np.inf)
        for cell, variance in table.variance_by_halves.items():
            error[cell] -= np.nan_to_num(variance)
    return np.maximum(np.where(np.isfinite(error), np.fmin(error, table.val), floor), floor)


def noise_floor(best: Candidate, least_error: float, by_other_family: float, by_residuals: float) -> float:
    """The least error that any mean fit is seen to reach.

    `best` is the best model of the user's family, and `least_error` the least validation error of any model.
    """
    table, problem = best.table, best.case.problem
    by_best = mean_fit_error(table)[best.cell]
    rows = min(best.case.train_rows.mean(), np.inf if problem.data.units is None else problem.data.units.max() + 1)
    # A smoother's residual degrees of freedom are the share √(training ÷ validation) of its rows.
    is_proven = table.is_smoother and rows**2 * table.train[best.cell] > AMPLE_RESIDUALS**2 * best.val_error
    unproven = max(min(by_best, by_other_family), LEAST_FLOOR * least_error)
    return float(min(least_error, unproven, by_residuals, by_best if is_proven else np.inf))


def noise_range(table: Table) -> tuple[float, float] | None:
    """With half as many columns as rows, the floors of all the λ that the folds can hardly tell from the best."""
    best = table.best
    if not table.has_monomials or best.is_exact or 2 * terms_at(best.case.problem, 1) < best.case.train_rows.mean():
        return None
    row = best.cell[0]
    floors = middle_of_gap(table)[row, table.usable[row] & (table.val[row] <= (1 + LITTLE) * best.val_error)]
    return float(floors.min()), float(floors.max())
