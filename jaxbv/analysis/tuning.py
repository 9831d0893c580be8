"""`tune`: descend the cross-validated error in log λ."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxbv.analysis import axes, folds, limits
from jaxbv.analysis.arrays import whole_number
from jaxbv.analysis.sweep import prepare, run
from jaxbv.analysis.sweep_result import Best, Sweep
from jaxbv.core.losses import SQUARED
from jaxbv.core.polynomial import terms_of
from jaxbv.grid import hypergradient

Objective = Callable[[np.ndarray], tuple[float, np.ndarray]]

STARTS = 3
PRIOR_SPREAD = 3.0  # of the terms' log λ about their mean. Without it, each λ would chase its folds' noise


@dataclass(frozen=True, eq=False, repr=False)
class Tuning(Best):
    """A tuned λ, or one for each of `terms`.

    `val_error` is what the tuning minimised, so it is optimistic. Estimate the test error on other rows.
    """

    sweep: Sweep  # the coarse sweep that the descent started from

    @property
    def terms(self) -> list[str]:
        encoder = self.problem.encoder
        return terms_of(encoder.layout, self.degree).names(encoder.inputs)

    def __repr__(self) -> str:
        lam = f"λ = {np.max(self.lam):.6g}"
        if np.ndim(self.lam):
            lam = f"{len(self.lam)} values of λ from {self.lam.min():.3g} to {self.lam.max():.3g}"
        return (
            f"Tuning: degree {self.degree}, {lam}, {self.loss} loss\n"
            f"  validation error {self.val_error:.6g} ({self.problem.target.error_name}): optimistic, because λ was "
            "fitted to it, so not an estimate of the test error"
        )


def tune(X: Any, y: Any, *, degree: int = 1, per_term: bool = False, **options: Any) -> Tuning:
    """The λ with the least cross-validated error, by gradients through each fold's fit.

    Args:
        per_term: give each term its own λ, starting from the best single one.
        options: as for `sweep`.
    """
    problem, splitting = prepare(X, y, options)
    if problem.fitting.uses_optax:
        raise ValueError("tune differentiates the exact minimum, which an optax run stops short of. Leave out solver=.")
    models = axes.models(problem, [whole_number(degree, "degree", 1)])
    splits, terms = folds.make(problem, splitting, given=(X, y)), int(problem.levels(models)[0]) - 1
    limits.check_values(len(splits) * problem.rows * terms, "The folds' terms", "Use fewer folds, rows or terms.")
    limits.check_values(4 * (terms * max(problem.classes, 1)) ** 2, "The Hessian", "Use a lower degree.")
    lams = axes.lams(problem)
    lams = axes.widened(axes.widened(lams, upward=True, rungs=12), False, 12 if problem.target.loss == SQUARED else 6)
    coarse = run(problem, splits, models, lams)
    start = coarse.best()
    lam, val_error = start.lam, start.val_error

    at = hypergradient.objective(problem.job(models, lams, splits))
    bounds = np.log([lams[lams > 0].min(), lams.max()])

    def shared(log_lam: np.ndarray) -> tuple[float, np.ndarray]:
        value, slope = at(np.repeat(log_lam, terms))
        return value, slope.sum(keepdims=True)

    if val_error > coarse.resolution:
        for first in _valleys(coarse):
            log_lam, value = _descend(shared, np.log([first]), bounds, val_error, 0)
            if value < val_error:
                lam, val_error = float(np.exp(log_lam[0])), value
    if not per_term:
        return Tuning(problem, models, lam, val_error, coarse)

    each = np.full(terms, max(lam, np.exp(bounds[0])))
    if val_error > coarse.resolution:
        # At either end of λ's range the error is flat, so a descent from there would never leave.
        middle = np.clip(each, *problem.data.w.sum() * np.array([1e-3, 10]))
        pull = 1 / (PRIOR_SPREAD**2 * np.count_nonzero(problem.scored.w))
        for first in np.unique([middle, each], axis=0):
            log_lam, value = _descend(at, np.log(first), bounds, start.val_error, pull)
            if value < val_error:
                each, val_error = np.exp(log_lam), value
    return Tuning(problem, models, each, val_error, coarse)


def _valleys(coarse: Sweep) -> np.ndarray:
    """The positive λ at the lowest local minima of the coarse sweep."""
    positive = coarse.lams > 0
    errors = np.where(coarse.failed, np.inf, coarse.mean_val)[0, positive, 0]
    around = np.pad(errors, 1, constant_values=np.inf)
    low = np.flatnonzero((errors <= around[:-2]) & (errors < around[2:]))
    return coarse.lams[positive][low[np.argsort(errors[low])][:STARTS]]


def _descend(
    at: Objective, start: np.ndarray, bounds: np.ndarray, unit: float, pull: float
) -> tuple[np.ndarray, float]:
    """Where the descent ends, and the error there. `pull` holds the values of log λ together."""
    from scipy.optimize import minimize

    def relative(log_lam: np.ndarray) -> tuple[float, np.ndarray]:
        value, slope = at(log_lam)
        if not np.isfinite(value + slope.sum()):
            return 1e6, np.zeros_like(slope)
        apart = log_lam - log_lam.mean()
        return value / abs(unit) + pull * apart @ apart, slope / abs(unit) + 2 * pull * apart

    stops = {"maxfun": 150, "ftol": 1e-8 if pull else 1e-14, "gtol": 1e-9}
    found = minimize(relative, start, jac=True, method="L-BFGS-B", bounds=[bounds] * len(start), options=stops).x
    return found, at(found)[0]
