"""Split each cell's validation error into a noise floor, bias and variance.

A model's *level* is the error of its mean prediction: noise plus bias. Its training error lies below the level by an
amount that its effective degrees of freedom give, and its validation error lies above the level by its variance.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from jaxbv.analysis import axes, folds
from jaxbv.analysis.diagnosis.survey import Cell, Survey
from jaxbv.analysis.options import Fitting
from jaxbv.analysis.problem import Data
from jaxbv.core.losses import SQUARED
from jaxbv.grid.spectrum import residuals, spectra

FEWEST_RESIDUALS = 3  # degrees of freedom; with fewer, a training error says nothing about the level
RICHER = 0.03  # degrees of freedom a row. Fewer cost so little that cross-validation would have bought any real gain
Z_90 = 1.645


@dataclass(frozen=True)
class Parts:
    """Arrays are (degree, lam)."""

    rows: float  # in one training fold
    floor: float
    level: np.ndarray
    variance: np.ndarray
    freedom: np.ndarray  # tr H²: how many parameters' worth of noise a cell fits
    residual_freedom: np.ndarray  # tr (I − H)²
    squared: bool

    def bias(self, cell: Cell) -> float:
        return float(self.level[cell] - self.floor)

    def theory(self, level: Any, freedom: Any, rows: float) -> Any:
        """The variance that so many degrees of freedom bring, if no row has much more leverage than another."""
        per_row = np.minimum(freedom, rows) / np.maximum(np.abs(rows - freedom), 1)
        return per_row * (level if self.squared else 0.5)


def split_errors(survey: Survey) -> Parts:
    sweep, val, best = survey.sweep, survey.val, survey.best
    train, squared = sweep.mean_train[..., 0], sweep.problem.target.loss == SQUARED
    rows, first, second, unseen = _freedom(survey, train)
    residual = rows - 2 * first + second
    with np.errstate(all="ignore"):
        level = train * rows / residual if squared else train + (first - second / 2) / rows
        level = np.where(survey.usable & (residual >= FEWEST_RESIDUALS), level, np.inf)
    # Where the best model interpolates, only theory can tell its variance.
    least = val[best] * min(second[best] / rows, 0.9) if squared else min(second[best] / (2 * rows), val[best] / 2)
    floor = min(level[best], val[best]) if np.isfinite(level[best]) else val[best] - least

    if squared and np.isfinite(level[best]):
        floor = min(floor, _shown_by_richer_models(survey, residual / rows))

    # More terms or a smaller λ cannot add bias, which fills in the cells that interpolate or failed.
    level = np.minimum.accumulate(np.minimum.accumulate(level, axis=0)[:, ::-1], axis=1)[:, ::-1]
    level = np.maximum(np.where(np.isfinite(level), np.fmin(level, val), floor), floor)
    parts = Parts(rows, float(floor), level, np.maximum(val - level, 0), second + unseen, residual, squared)

    # A biased model misses most at the outermost rows, and those pull the fit toward themselves when they train it.
    # That hides bias from the training error, so a gap wider than theory allows is bias too, up to the bias in sight.
    hidden = np.clip(np.nan_to_num(parts.variance - parts.theory(level, parts.freedom, rows)), 0, level - floor)
    return replace(parts, level=level + hidden, variance=parts.variance - hidden)


def _shown_by_richer_models(survey: Survey, residual_share: np.ndarray) -> float:
    """An upper bound on the noise, as in an F test: a model too rich to win on these rows still has residuals."""
    sweep, problem, (row, column) = survey.sweep, survey.sweep.problem, survey.best
    richer = survey.usable & (residual_share < residual_share[row, column] - RICHER)
    wanted = np.union1d(row, row + np.flatnonzero(richer[row:].any(1)))
    if not richer[row:].any() or problem.levels(sweep.models)[row] < 2:
        return np.inf
    if survey.groups is not None or folds.is_time_ordered(sweep.splits) or _distinct_share(problem.data) < 0.95:
        return np.inf  # it would fit what related rows share

    plain = replace(problem, fitting=Fitting(intercept=problem.fitting.intercept), validation=None)
    job = plain.job(sweep.models._replace(values=sweep.models.values[wanted]), sweep.lams, folds.whole(plain))
    errors, left = (np.concatenate(part) for part in zip(*residuals(job), strict=True))  # (cell, row)
    free, rows = left.sum(1), left.shape[1]
    tested = (free >= FEWEST_RESIDUALS) & (free < free[column] - RICHER * rows)
    # A rich model follows the outermost rows, noise and all. Weighing the best model's residuals in the same way keeps
    # noise that is larger there from passing for bias.
    expected = left[tested] @ (errors[column] / np.maximum(left[column], 1e-6))
    doubt = Z_90 * np.sqrt(2 / free[tested] - 2 / free[column])
    with np.errstate(all="ignore"):
        bounds = errors[column].sum() * rows / free[column] * errors[tested].sum(1) / expected * np.exp(doubt)
    return float(np.nanmin(bounds, initial=np.inf))


def _distinct_share(data: Data) -> float:
    rows = np.column_stack([np.asarray(data.X)[:50_000], data.y[:50_000]])
    return len(np.unique(rows, axis=0)) / len(rows)


def _freedom(survey: Survey, train: np.ndarray) -> tuple[float, np.ndarray, np.ndarray, np.ndarray]:
    """A typical fold's rows, tr H and tr H² on them, and what more rows would add to tr H²."""
    sweep, problem = survey.sweep, survey.sweep.problem
    sizes = sweep.splits.train_rows
    chosen = sweep.splits[int(np.argmin(np.abs(sizes - sizes.mean())))][0]
    rows, weight = np.count_nonzero(problem.data.w[chosen]), problem.data.w[chosen].sum()
    if problem.copies is not None:  # a copy brings no new noise to fit
        rows = len(np.unique(problem.copies[chosen][problem.data.w[chosen] > 0]))
    job = problem.job(sweep.models, sweep.lams, sweep.splits)
    by_level = dict(zip(job.levels.tolist(), spectra(job, chosen), strict=True))

    copies, curvature = max(problem.classes - 1, 1), np.ones_like(train)
    if problem.target.classes is not None:
        # 1 − exp(−log loss) stands in for the mean of 1 − Σp², which the classes' directions share.
        curvature = np.fmax(-np.expm1(-train), 1e-12) / (copies if problem.classes else 2)
    first, second, unseen = (np.zeros_like(train) for _ in range(3))
    for i, level in enumerate(problem.levels(sweep.models).tolist()):
        values = by_level[level]
        kept = values / (values + (sweep.lams / (weight * curvature[i]))[:, None])  # (lam, direction)
        first[i], second[i] = (copies * (job.method.intercept + part.sum(1)) for part in (kept, kept**2))
        if len(values) and len(values) >= rows - 1:
            terms = level if sweep.models.name == "width" else axes.terms_at(problem, int(sweep.models.values[i]))
            unseen[i] = copies * max(terms - 1 - len(values), 0) * kept[:, -1] ** 2
    return float(rows), first, second, unseen
