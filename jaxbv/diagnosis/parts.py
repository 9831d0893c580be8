"""Split each cell's validation error into a noise floor, bias and variance.

A model's *mean fit* is its prediction averaged over training sets, and that fit's error is noise plus bias. The
training error lies below it by an amount that the hat matrix gives, and the validation error above it by the variance.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from jaxbv.core.losses import SQUARED
from jaxbv.diagnosis import richer, wide
from jaxbv.diagnosis.hat import Hat, hat_traces
from jaxbv.diagnosis.richer import FEWEST_RESIDUALS
from jaxbv.diagnosis.survey import Cell, Survey
from jaxbv.diagnosis.wide import Wide
from jaxbv.study import folds

MOST_VARIANCE = 0.9  # of the error of a model that interpolates
TIMES_THEORY = 3  # later rows lie outside the earlier ones, where a fit varies more


@dataclass(frozen=True)
class Parts:
    """Arrays are (model, lam)."""

    rows: float  # in one training fold
    floor: float
    mean_fit_error: np.ndarray
    variance: np.ndarray
    freedom: np.ndarray  # tr H²: how many parameters' worth of noise a cell fits
    residual_freedom: np.ndarray  # tr (I − H)²
    squared: bool
    wide: Wide | None = None  # where the best model is a line with terms enough to hide the noise

    def bias(self, cell: Cell) -> float:
        return float(self.mean_fit_error[cell] - self.floor)

    def theory(self, mean_fit_error: Any, freedom: Any, rows: float) -> Any:
        """The variance that so many degrees of freedom bring, if no row has much more leverage than another."""
        return _theory(mean_fit_error, freedom, rows, self.squared)


def _theory(mean_fit_error: Any, freedom: Any, rows: float, squared: bool) -> Any:
    per_row = np.minimum(freedom, rows) / np.maximum(np.abs(rows - freedom), 1)
    return per_row * (mean_fit_error if squared else 0.5)


def split_errors(survey: Survey, shown: float = np.inf) -> Parts:
    """`shown` is an error that another family has shown to be within reach."""
    hat = hat_traces(survey.sweep)
    estimated = _corrected_for_optimism(survey, hat)
    if folds.is_time_ordered(survey.sweep.splits):
        estimated += _drift(survey, hat, estimated)
    spectral = wide.split_variance(survey, hat.rows)
    if spectral is None:
        floor = min(_noise_floor(survey, hat, estimated), shown)
    else:
        floor = min(float(spectral.chance @ spectral.noise), float(survey.val[survey.best]), shown)
        estimated[survey.best[0]] = _by_spectrum(survey, spectral, floor, hat.rows)
    mean_fit_error = _filled_in(estimated, survey.val, floor)
    variance = np.maximum(survey.val - mean_fit_error, 0)
    freedom = hat.square_trace + hat.unseen
    parts = Parts(
        hat.rows, floor, mean_fit_error, variance, freedom, hat.residual_freedom, _is_squared(survey), spectral
    )
    return _with_hidden_bias(parts) if spectral is None else parts


def _is_squared(survey: Survey) -> bool:
    return survey.sweep.problem.target.loss == SQUARED


def _corrected_for_optimism(survey: Survey, hat: Hat) -> np.ndarray:
    """Each cell's mean fit's error, from its training error. It is infinite where the cell cannot tell."""
    train_error = survey.sweep.mean_train[..., 0]
    with np.errstate(all="ignore"):
        if _is_squared(survey):
            corrected = train_error * hat.rows / hat.residual_freedom
        else:
            corrected = train_error + (hat.trace - hat.square_trace / 2) / hat.rows
    return np.where(survey.usable & (hat.residual_freedom >= FEWEST_RESIDUALS), corrected, np.inf)


def _drift(survey: Survey, hat: Hat, mean_fit_error: np.ndarray) -> float:
    """In time order, what later rows add to even the best model's error, beyond any variance that it could have.

    Neither more rows of the past nor a simpler model would remove it, so it is no variance.
    """
    best = survey.best
    variance = _theory(mean_fit_error[best], hat.square_trace[best], hat.rows, _is_squared(survey))
    return float(np.fmax(survey.val[best] - mean_fit_error[best] - TIMES_THEORY * variance, 0))


def _noise_floor(survey: Survey, hat: Hat, mean_fit_error: np.ndarray) -> float:
    """The error of the best model's mean fit, or less if richer models show that there is less noise."""
    best = survey.best
    val_error = survey.val[best]
    if np.isfinite(mean_fit_error[best]):
        bound = richer.noise_bound(survey, hat) if _is_squared(survey) else np.inf
        return float(min(mean_fit_error[best], val_error, bound))
    # The best model interpolates, so only theory can tell its variance.
    freedom_a_row = hat.square_trace[best] / hat.rows
    if _is_squared(survey):
        return float(val_error * (1 - min(freedom_a_row, MOST_VARIANCE)))
    return float(val_error - min(freedom_a_row, val_error) / 2)


def _by_spectrum(survey: Survey, spectral: Wide, floor: float, rows: float) -> np.ndarray:
    """(lam,): the line's mean fit's error, if bias has the share of the removable error that the spectrum gives it."""
    errors = np.array([spectral.errors(lam, rows) for lam in survey.sweep.lams]) - spectral.noise
    bias, removable = (errors @ spectral.chance).T
    return floor + (survey.val[survey.best[0]] - floor) * bias / removable


def _filled_in(estimated: np.ndarray, val_error: np.ndarray, floor: float) -> np.ndarray:
    """More terms or a smaller λ cannot add bias, which fills in the cells that interpolate or failed."""
    with_fewer_terms = np.minimum.accumulate(estimated, axis=0)
    with_larger_lam = np.minimum.accumulate(with_fewer_terms[:, ::-1], axis=1)[:, ::-1]
    bounded = np.where(np.isfinite(with_larger_lam), np.fmin(with_larger_lam, val_error), floor)
    return np.maximum(bounded, floor)


def _with_hidden_bias(parts: Parts) -> Parts:
    """A biased model misses most at the outermost rows, and those pull the fit toward themselves when they train it.

    That hides bias from the training error, so a gap wider than theory allows is bias too, up to the bias in sight.
    """
    excess = np.nan_to_num(parts.variance - parts.theory(parts.mean_fit_error, parts.freedom, parts.rows))
    hidden = np.clip(excess, 0, parts.mean_fit_error - parts.floor)
    return replace(parts, mean_fit_error=parts.mean_fit_error + hidden, variance=parts.variance - hidden)
