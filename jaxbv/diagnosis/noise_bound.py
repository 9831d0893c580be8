"""An upper bound on the noise, as in an F test: a model too rich to win on these rows still has residuals."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from jaxbv.diagnosis.case import Case
from jaxbv.diagnosis.cross_validation import CVResult
from jaxbv.diagnosis.hat import Hat
from jaxbv.diagnosis.paired import Z_90
from jaxbv.grid import folds
from jaxbv.grid.linear.spectrum import residuals
from jaxbv.models import linear
from jaxbv.models.linear import linear_job
from jaxbv.models.polynomial import POLYNOMIALS

FEWEST_RESIDUALS = 3  # degrees of freedom; with fewer, a training error says nothing about the noise
AMPLE_RESIDUALS = 30  # with so many, it is evidence even of a floor far below every validation error
RICHER = 0.03  # degrees of freedom a row. Fewer cost so little that cross-validation would have bought any real gain
LEAST_NOISE_LEFT = 1e-6  # of a row's own, where a fit passes through it
NEARLY_ALL = 0.95
CHECKED_ROWS = 50_000


class NoiseBound(NamedTuple):
    """Each is infinite where no richer model can be trusted."""

    least: float = np.inf
    with_ample_residuals: float = np.inf


def noise_bound(cv: CVResult, hat: Hat) -> NoiseBound:
    """Under squared loss."""
    sweep, problem, (row, column) = cv.sweep, cv.case.problem, cv.best.cell
    free_share = hat.residual_dof / hat.rows
    richer = (cv.usable & (free_share < free_share[row, column] - RICHER))[row:].any(1)
    has_monomials = sweep.spectrum is None and linear.counts(problem, sweep.models)[row] > 1
    if not richer.any() or not has_monomials or rows_are_related(cv.case):
        return NoiseBound()

    models = sweep.models._replace(values=sweep.models.values[np.union1d(row, row + np.flatnonzero(richer))])
    plain = replace(problem.in_family(POLYNOMIALS.name), validation=None)
    by_model = residuals(linear_job(plain, models, sweep.lams, folds.whole(plain)))
    errors, noise_left = (np.concatenate(part) for part in zip(*by_model, strict=True))  # (cell, row)
    best = column  # the best model's cells come first
    free, rows = noise_left.sum(1), noise_left.shape[1]
    tested = (free >= FEWEST_RESIDUALS) & (free < free[best] - RICHER * rows)

    # A rich model follows the outermost rows, noise and all. Weighing the best model's residuals in the same way keeps
    # noise that is larger there from passing for bias.
    expected = noise_left[tested] @ (errors[best] / np.maximum(noise_left[best], LEAST_NOISE_LEFT))
    doubt = Z_90 * np.sqrt(2 / free[tested] - 2 / free[best])
    with np.errstate(all="ignore"):
        noise_by_best = errors[best].sum() * rows / free[best]
        bounds = noise_by_best * errors[tested].sum(1) / expected * np.exp(doubt)
    ample = bounds[free[tested] >= AMPLE_RESIDUALS]
    return NoiseBound(float(np.nanmin(bounds, initial=np.inf)), float(np.nanmin(ample, initial=np.inf)))


def rows_are_related(case: Case) -> bool:
    """If so, a rich model would fit the noise that they share."""
    if case.groups is not None or case.is_time_ordered:
        return True
    source, y = case.problem.data.source, case.problem.data.y
    rows = np.column_stack([source.take(slice(CHECKED_ROWS)), y[:CHECKED_ROWS]])
    return len(np.unique(rows, axis=0)) < NEARLY_ALL * len(rows)
