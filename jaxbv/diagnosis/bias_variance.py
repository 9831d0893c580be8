"""Split each cell's validation error into a noise floor, bias and variance.

A model's *mean fit* is its prediction averaged over training sets, and that fit's error is noise plus bias. The
training error lies below it by an amount that the hat matrix gives, and the validation error above it by the variance.
A model with no hat matrix is refitted instead.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from jaxbv.core.losses import SQUARED
from jaxbv.diagnosis import refits, wide
from jaxbv.diagnosis.cross_validation import Candidate, Cell, CVResult
from jaxbv.diagnosis.few_folds import on_few_folds
from jaxbv.diagnosis.hat import Hat, hat_traces
from jaxbv.diagnosis.noise_bound import FEWEST_RESIDUALS, NoiseBound, noise_bound
from jaxbv.diagnosis.wide import NoisePosterior
from jaxbv.runtime import progress

MOST_VARIANCE = 0.9  # of the error of a model that interpolates
LATER_VARIANCE = 3  # times the expected one: later rows lie outside the earlier ones, where a fit varies more
LOG_LOSS_A_PARAMETER = 0.5  # times the rows: what fitting one more parameter to noise costs


@dataclass(frozen=True)
class BiasVariance:
    """Of one family's grid. Arrays are (model, lam)."""

    cv: CVResult
    floor: float
    estimate: np.ndarray  # of the mean fit's error, from each cell alone. It is infinite where a cell cannot tell
    hat: Hat | None = None
    wide: NoisePosterior | None = None  # where the best model is a line with terms enough to hide the noise
    proven_floor: float = np.inf  # one that the rows show, however far it lies below every validation error
    most_variance: Any = np.inf  # where refits have measured it

    @cached_property
    def mean_fit_error(self) -> np.ndarray:
        val, estimate = self.cv.val, self.estimate.copy()
        if self.hat is None:
            return np.maximum(np.where(self.cv.usable, estimate, self.floor), self.floor)
        if self.wide is not None:
            line = self.cv.best.cell[0]
            estimate[line] = self.floor + (val[line] - self.floor) * _bias_share(self.cv, self.wide, self.hat.rows)
            return _filled_in(estimate, val, self.floor)
        in_sight = _filled_in(estimate, val, self.floor)
        # A biased model misses most at the outermost rows, and those pull the fit toward themselves when they train
        # it. That hides bias from the training error, so a gap wider than expected is bias too, up to that in sight.
        excess = np.nan_to_num(val - in_sight - self.expected_variance(in_sight))
        return np.fmax(in_sight + np.clip(excess, 0, in_sight - self.floor), val - self.most_variance)

    @property
    def variance(self) -> np.ndarray:
        return np.maximum(self.cv.val - self.mean_fit_error, 0)

    def bias(self, cell: Cell) -> float:
        return float(self.mean_fit_error[cell] - self.floor)

    @property
    def is_regression(self) -> bool:
        return self.cv.case.problem.target.classes is None

    def expected_variance(self, mean_fit_error: Any) -> np.ndarray:
        assert self.hat is not None
        return expected_variance(mean_fit_error, self.hat.dof, self.hat.rows, self.is_regression)


def expected_variance(mean_fit_error: Any, dof: Any, rows: float, is_regression: bool) -> Any:
    """What so many degrees of freedom bring, if no row has much more leverage than another."""
    per_row = np.minimum(dof, rows) / np.maximum(np.abs(rows - dof), 1)
    return per_row * (mean_fit_error if is_regression else LOG_LOSS_A_PARAMETER)


def bias_variance(cv: CVResult) -> BiasVariance:
    """With the floor that this family alone shows."""
    return _by_hat_matrix(cv) if cv.has_hat_matrix else _by_refits(cv)


def with_variance_on_later_rows(parts: BiasVariance) -> BiasVariance:
    """In time order, a model's error also grows where it cannot follow a trend. That is bias, and refits tell."""
    if parts.hat is None or not parts.cv.case.is_time_ordered:
        return parts
    own, dof = parts.cv.own, parts.hat.dof
    with np.errstate(all="ignore"):
        most = np.nan_to_num(_refitted_variance(own) * np.maximum(dof / dof[own.cell], 1), nan=np.inf)
    most[own.cell[0] + 1 :] = np.inf  # a higher degree may run wild where this one does not
    return replace(parts, most_variance=most)


def _by_refits(cv: CVResult) -> BiasVariance:
    """The variance is measured for the user's model and for the best. Other cells count as having none."""
    estimate = cv.val.copy()
    for candidate in dict.fromkeys([cv.own, cv.best]):
        estimate[candidate.cell] -= np.nan_to_num(_refitted_variance(candidate))
    if cv.usable.any():
        estimate -= max(estimate[cv.best.cell] - _noise_under_random_effects(cv), 0)  # what only more rows remove
    return BiasVariance(cv, float(estimate[cv.best.cell]), estimate)


def _noise_under_random_effects(cv: CVResult) -> float:
    """For ridge on sparse terms, and otherwise infinite. Refits miss the effects that a few rows leave unlearned.

    At the best λ, a row with leverage h has a training error of noise · (1 − h), and a validation error of
    noise / (1 − h). The best λ is uncertain, so this takes the largest that is as good, which errs high.
    """
    case, problem = cv.case, cv.case.problem
    is_ridge = (
        (bool(problem.encoder.coded) or not problem.data.source.can_be_dense)
        and cv.family.grows
        and not problem.fitting.l1_ratio
    )
    if not is_ridge or case.groups is not None or case.is_time_ordered or problem.validation is not None:
        return np.inf
    row = cv.best.cell[0]
    column = np.flatnonzero(cv.usable[row] & (cv.val[row] <= cv.best.val_error + cv.best.negligible))[-1]
    train, val = cv.grid.mean_train[row, column, 0], cv.val[row, column]
    return float(np.sqrt(train * val) if problem.target.classes is None else (train + val) / 2)


def _refitted_variance(candidate: Candidate) -> float:
    case = on_few_folds(candidate.cv.case)
    lams, errors = np.array([candidate.lam]), np.array([[candidate.val_error]])
    with progress.showing("Refitting on halves of the rows"):
        return float(refits.variance(case.problem, case.splits, candidate.models, lams, errors).item())


def _by_hat_matrix(cv: CVResult) -> BiasVariance:
    hat = hat_traces(cv.sweep)
    estimate = _corrected_for_optimism(cv, hat)
    if cv.case.is_time_ordered:
        estimate += _drift(cv, hat, estimate)
    if (posterior := wide.noise_posterior(cv, hat.rows)) is not None:
        floor = min(float(posterior.probability @ posterior.noise), cv.best.val_error)
        return BiasVariance(cv, floor, estimate, hat, posterior, proven_floor=floor)
    if not np.isfinite(estimate[cv.best.cell]):
        return BiasVariance(cv, _floor_under_interpolation(cv.best, hat), estimate, hat)
    bound = noise_bound(cv, hat) if cv.case.problem.target.loss == SQUARED else NoiseBound()
    floor = float(min(estimate[cv.best.cell], cv.best.val_error, bound.least))
    return BiasVariance(cv, floor, estimate, hat, proven_floor=bound.with_ample_residuals)


def _corrected_for_optimism(cv: CVResult, hat: Hat) -> np.ndarray:
    """Each cell's mean fit's error, from its training error. It is infinite where the cell cannot tell."""
    train_error = cv.grid.mean_train[..., 0]
    with np.errstate(all="ignore"):
        if cv.case.problem.target.classes is None:  # under Poisson loss, this allows for any dispersion
            corrected = train_error * hat.rows / hat.residual_dof
        else:
            corrected = train_error + (hat.trace - hat.square_trace / 2) / hat.rows
    return np.where(cv.usable & (hat.residual_dof >= FEWEST_RESIDUALS), corrected, np.inf)


def _drift(cv: CVResult, hat: Hat, mean_fit_error: np.ndarray) -> float:
    """In time order, what later rows add to even the best model's error, beyond any variance that it could have.

    Neither more rows of the past nor a simpler model would remove it, so it is no variance.
    """
    best, is_regression = cv.best.cell, cv.case.problem.target.classes is None
    variance = expected_variance(mean_fit_error[best], hat.square_trace[best], hat.rows, is_regression)
    return float(np.fmax(cv.val[best] - mean_fit_error[best] - LATER_VARIANCE * variance, 0))


def _floor_under_interpolation(best: Candidate, hat: Hat) -> float:
    """The best model has no residuals, so only its degrees of freedom can tell its variance."""
    dof_a_row = hat.square_trace[best.cell] / hat.rows
    if best.cv.case.problem.target.classes is None:
        return float(best.val_error * (1 - min(dof_a_row, MOST_VARIANCE)))
    return float(best.val_error - min(dof_a_row, best.val_error) * LOG_LOSS_A_PARAMETER)


def _bias_share(cv: CVResult, posterior: NoisePosterior, rows: float) -> np.ndarray:
    """(lam,): of a wide line's removable error, by the spectrum."""
    errors = np.array([posterior.errors(lam, rows) for lam in cv.grid.lams]) - posterior.noise
    bias, removable = (errors @ posterior.probability).T
    return bias / removable


def _filled_in(estimate: np.ndarray, val_error: np.ndarray, floor: float) -> np.ndarray:
    """More terms or a smaller λ cannot add bias, which fills in the cells that interpolate or failed."""
    with_fewer_terms = np.minimum.accumulate(estimate, axis=0)
    with_larger_lam = np.minimum.accumulate(with_fewer_terms[:, ::-1], axis=1)[:, ::-1]
    bounded = np.where(np.isfinite(with_larger_lam), np.fmin(with_larger_lam, val_error), floor)
    return np.maximum(bounded, floor)
