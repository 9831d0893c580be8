"""Give a fit its intervals, from the predictions that its model made out of fold."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from jaxbv.core.losses import POISSON
from jaxbv.data.problem import Problem
from jaxbv.data.timeline import timeline_of
from jaxbv.grid.splits import Splits
from jaxbv.models.fitting import Fit
from jaxbv.models.intervals import learning
from jaxbv.models.intervals.factors import Horizon, Residuals, growth_factors, noise_factors
from jaxbv.models.intervals.summary import Factor, Inputs, ResidualSummary, steadied

COUNT_DECIMALS = 6  # a rate times its exposure is the count but for rounding
LATER_MISSES = 1.08  # times those of a few folds, which also chose the model. Measured on real series and panels


class Validated(NamedTuple):
    """A model's linear predictions out of fold."""

    problem: Problem
    splits: Splits
    rows: np.ndarray  # of the problem's scored rows
    linear: np.ndarray
    columns: list[str]  # that the model uses, or of very many some
    exposure: np.ndarray | None = None  # (scored row,), where y is a rate and the intervals are to be for counts


def added(fit: Fit, trained_on: Problem, validated: Validated) -> Fit:
    problem, scored = validated.problem, validated.problem.scored.take(validated.rows)
    every_y, exposure = np.append(trained_on.data.y[trained_on.data.w > 0], scored.y), np.ones(1)
    if validated.exposure is not None:
        exposure = validated.exposure[validated.rows]
        every_y = np.round(scored.y * exposure, COUNT_DECIMALS)
        scored = replace(scored, y=every_y, w=scored.w / exposure)
    is_rooted = problem.target.loss == POISSON or learning.are_small_counts(every_y)
    numbers, labels = _by_kind(problem, validated.columns)

    predicted = fit.amounts(validated.linear) * exposure
    misses = steadied(scored.y, is_rooted) - steadied(predicted, is_rooted)
    inputs = Inputs(scored.source.take() if numbers or labels else None, problem.encoder)
    clusters = np.arange(len(scored)) if scored.units is None else scored.units
    residuals = Residuals(misses, scored.w / scored.w.mean(), predicted, inputs, clusters)
    of_growth: list[Factor] = []
    if scored.is_time_ordered:  # the misses of one fit go together, and the next may as well be the other way
        fold_of = _fold_of(validated.splits, problem.rows)[validated.rows]
        residuals = residuals._replace(
            values=LATER_MISSES * misses, clusters=np.unique(fold_of, return_inverse=True)[1]
        )
        horizon = _horizon(fit, trained_on, validated, fold_of)
        of_growth, residuals = growth_factors(residuals, horizon, follows_level=every_y.min() > 0 and not is_rooted)
    amounts = [problem.encoder.inputs[each] for each in np.flatnonzero(np.isin(problem.encoder.sources, numbers))]
    of_noise, of_categories, residuals = noise_factors(residuals, amounts, labels)

    def predict(X: np.ndarray) -> np.ndarray:
        return steadied(fit.amounts(fit.predictor(X)) * exposure.mean(), is_rooted)

    numbers, labels = _by_kind(trained_on, validated.columns)
    summary = ResidualSummary(
        [*of_growth, *of_noise],
        *learning.quantiles_of(residuals, is_symmetric=is_rooted or scored.is_time_ordered),
        category_factors=of_categories,
        reaches=tuple(learning.reaches(trained_on, numbers)),
        new_values=tuple(learning.new_values(trained_on, labels, predict)),
        is_rooted=is_rooted,
        is_whole=is_rooted and learning.are_whole(every_y),
    )
    return replace(fit, residuals=summary)


def _by_kind(problem: Problem, names: list[str]) -> tuple[list[str], list[str]]:
    """Those of numbers, and those of categories."""
    encoder, columns = problem.encoder, [name for name in names if name in problem.encoder.names]
    columns = [name for name in columns if encoder.names.index(name) not in encoder.texts]
    labels = [name for name in columns if encoder.categories[encoder.names.index(name)] is not None]
    return [name for name in columns if name not in labels], labels


def _fold_of(splits: Splits, rows: int) -> np.ndarray:
    """(row,): the last fold that validates on each."""
    fold_of = np.zeros(rows, int)
    for fold in range(len(splits)):
        fold_of[splits.val(fold)] = fold
    return fold_of


def _horizon(fit: Fit, trained_on: Problem, validated: Validated, fold_of: np.ndarray) -> Horizon | None:
    problem, splits, rows, *_ = validated
    timeline = timeline_of(problem)
    if not timeline.time:
        return None
    times, final_times = (timeline.times(each, each.data) for each in (problem, trained_on))
    ends = np.array([times[train].max() for train, _ in splits])
    ahead = np.maximum(times[rows] - ends[fold_of], timeline.step)
    return Horizon(timeline.time, ahead, float(final_times.max()), fit.models.family.is_rule_of_thumb)
