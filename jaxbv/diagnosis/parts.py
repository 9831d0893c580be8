"""Split a validation error into a noise floor, bias and variance.

A model's *mean fit* is its prediction averaged over training sets, and that fit's error is noise plus bias. The
training error lies below it by as much as the validation error lies above it, so the gap between them gives the
variance. That is generalised cross-validation read backwards. Where it does not hold, refits on halves stand in.
"""

from typing import NamedTuple

import numpy as np

from jaxbv.diagnosis.remedies import Effect
from jaxbv.diagnosis.table import Candidate, Table
from jaxbv.diagnosis.thresholds import Z_90

LEAST_FLOOR = 0.4  # of the least validation error, unless ample residuals show a lower one
AMPLE_RESIDUALS = 20  # degrees of freedom


def mean_fit_error(table: Table, floor: float = 0.0) -> np.ndarray:
    """Noise and bias. The rest of each cell's validation error is variance."""
    if table.is_smoother:
        # Fitting noise multiplies a squared error, and adds to a log loss.
        train = np.clip(table.train, 0, table.val)
        error = np.sqrt(train * table.val) if table.case.problem.target.classes is None else (train + table.val) / 2
        if (posterior := table.posterior) is not None:
            line, noise = table.best.cell[0], min(posterior.floor, table.best.val_error)
            shares = [posterior.bias_share(lam, table.case.train_rows.mean()) for lam in table.grid.lams]
            error[line] = noise + (table.val[line] - noise) * shares
        # More terms or a smaller λ cannot add bias, which corrects the cells that ran wild or failed.
        error = np.minimum.accumulate(np.where(table.usable, error, np.inf), axis=0)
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


def cautious_mean_fit_error(table: Table, floor: float) -> np.ndarray:
    """`mean_fit_error`, with the unsure part of each gap counted as bias, up to as much again as is in sight.

    A biased model misses most at the outermost rows. Those pull the fit toward themselves when they train it, which
    hides bias from the training error, and they make the validation error unsure.
    """
    error = mean_fit_error(table, floor)
    if table.variance_by_halves:  # which no gap gave
        return error
    with np.errstate(all="ignore"):
        doubt = np.fmin(np.apply_along_axis(table.case.standard_error, -1, table.row_losses) / table.val, 1)
        return error + np.nan_to_num(np.clip(doubt * (table.val - error), 0, error - floor))


def noise_floor(best: Candidate, least_error: float, by_other_family: float, by_residuals: float) -> float:
    """The least error that any mean fit is seen to reach.

    `best` is the best model of the user's family, and `least_error` the least validation error of any model.
    """
    by_best = mean_fit_error(best.table)[best.cell]
    is_proven = best.table.is_smoother and _residuals(best) >= AMPLE_RESIDUALS
    unproven = max(min(by_best, by_other_family), LEAST_FLOOR * least_error)
    return float(min(least_error, unproven, by_residuals, by_best if is_proven else np.inf))


class Parts(NamedTuple):
    noise: float
    bias: float
    variance: float

    def with_gains(self, effects: list[Effect]) -> "Parts":
        """A sure gain shows that the part which it cures is at least that large. `effects` are best first."""
        # More rows weaken a penalty too, so they show variance only where a richer model is seen not to help.
        richer = [each.helps for each in effects if each.cures == "bias" and each.gain is not None]
        counts_rows = bool(richer) and not any(richer) and effects[0].action == "more_rows"
        shown = [each for each in effects if each.helps and (counts_rows or each.action != "more_rows")]
        least_bias, least_variance = (
            max((each.gain or 0.0 for each in shown if each.cures == part), default=0.0)
            for part in ("bias", "variance")
        )
        if self.bias >= least_bias and self.variance >= least_variance:
            return self
        removable = max(self.bias + self.variance, least_bias, least_variance)
        most_variance = removable - least_bias
        if least_variance > least_bias:  # where the two gains overlap, the larger holds
            variance = max(min(self.variance, most_variance), least_variance)
        else:
            variance = min(max(self.variance, least_variance), most_variance)
        return Parts(sum(self) - removable, removable - variance, variance)


def noise_range(table: Table) -> tuple[float, float] | None:
    """A 90% interval, where the residuals are too few to give the floor. It allows for y's variance being unsure."""
    if table.posterior is None:
        return None
    low, middle, high = np.log(table.posterior.quantiles(table.posterior.noise))
    margin = Z_90 * np.sqrt(2 / table.posterior.rows)
    low, high = np.exp([middle - np.hypot(middle - low, margin), middle + np.hypot(high - middle, margin)])
    return float(low), float(high)


def _residuals(smoother: Candidate) -> float:
    """Its residual degrees of freedom: the share √(training ÷ validation) of the independent rows."""
    rows, units = smoother.case.train_rows.mean(), smoother.case.problem.data.units
    with np.errstate(all="ignore"):
        share = np.sqrt(np.divide(smoother.table.train[smoother.cell], smoother.val_error))
    return float(np.fmin(share, 1) * (rows if units is None else min(rows, units.max() + 1)))
