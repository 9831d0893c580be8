"""The intervals that a diagnosis of format 3 left to be worked out, as that release worked them out."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from statistics import NormalDist
from typing import Any

import numpy as np

from jaxbv.data.problem import Problem
from jaxbv.data.ranks import midranks
from jaxbv.models.fitting import Fit
from jaxbv.models.intervals.summary import Factor, Feature, ResidualSummary

FEWEST_BINS, MOST_BINS = 3, 16
BINS_A_CUBE_ROOT = 0.75  # of the rows
FEWEST_ROWS = 5  # in a bin
MOST_FACTORS = 10
MOST_PAIRED_INPUTS = 20  # of more, no pairs are tried
FALSE_FACTORS = 0.05  # the chance of one, where the noise is even
PRIOR_ROWS = 3  # of the usual size, added to each bin
CAPPED_AT = 0.99  # a quantile of the residuals' sizes, so that no single row makes a factor
QUANTILES = 49
NORMAL = NormalDist()


def added(fit: Fit, trained_on: Problem, validated: Any) -> Fit:
    problem, _, rows, linear, names, *_ = validated
    scored, encoder, predicted = problem.scored, problem.encoder, fit.clipped(linear)
    if not problem.target.is_squared:
        return fit
    inputs = np.flatnonzero(np.isin(encoder.sources, names))
    inputs = np.setdiff1d(inputs, [column for column, _ in encoder.coded_inputs])
    columns = dict(zip(np.take(encoder.inputs, inputs).tolist(), scored.source.take(rows, inputs).T, strict=True))
    return replace(fit, residuals=_summarise(scored.y[rows] - predicted, scored.w[rows], predicted, columns))


def _values(feature: Feature, inputs: dict[str, np.ndarray], predicted: np.ndarray) -> np.ndarray:
    first = predicted if feature.input is None else inputs[feature.input]
    return first if feature.second_input is None else first + feature.multiple * inputs[feature.second_input]


def _summarise(
    residuals: np.ndarray, w: np.ndarray, predicted: np.ndarray, inputs: dict[str, np.ndarray]
) -> ResidualSummary:
    """Every array is (row,), and every weight is positive."""
    singles, pairs = [Feature(None), *map(Feature, inputs)], list(_pairs(inputs))
    bins = {feature: _bins(_values(feature, inputs, predicted)) for feature in singles + pairs}
    # Each kind has its own allowance for chance, so that the many pairs do not hide a single input.
    threshold = {feature: -NORMAL.inv_cdf(FALSE_FACTORS / len(kind)) for kind in (singles, pairs) for feature in kind}
    factors, w = [], w / w.mean()
    for _ in range(MOST_FACTORS):
        sizes = np.minimum(np.abs(residuals), np.quantile(np.abs(residuals), CAPPED_AT))
        if not np.ptp(sizes):
            break
        sizes /= np.average(sizes, weights=w)
        evidence = {feature: _unevenness(sizes, w, bins[feature]) - threshold[feature] for feature in bins}
        feature = max(evidence, key=evidence.__getitem__)
        if evidence[feature] < 0:
            break
        values = _values(feature, inputs, predicted)
        factor, own_pull = _factor(feature, values, bins[feature], sizes, w)
        factors.append(factor)
        residuals = residuals / np.exp(np.interp(values, factor.knots, factor.logs)) * own_pull
    return ResidualSummary(factors, *_quantiles(residuals, w))


def _pairs(inputs: dict[str, np.ndarray]) -> Iterator[Feature]:
    """The sum and the difference of each two inputs, in units of their standard deviations."""
    spread = {name: float(values.std()) for name, values in inputs.items() if len(np.unique(values)) >= FEWEST_BINS}
    for first, second in combinations(spread if len(spread) <= MOST_PAIRED_INPUTS else (), 2):
        ratio = spread[first] / spread[second]
        yield from (Feature(first, second, ratio), Feature(first, second, -ratio))


def _bins(values: np.ndarray) -> np.ndarray:
    """(row,): numbered from 0, with about as many rows in each as ties allow. A tiny bin joins its neighbour."""
    count = np.clip(round(BINS_A_CUBE_ROOT * np.cbrt(len(values))), FEWEST_BINS, MOST_BINS)
    bins = (count * midranks(values)).astype(int)
    return np.maximum(np.cumsum(np.bincount(bins) >= FEWEST_ROWS) - 1, 0)[bins]


def _unevenness(sizes: np.ndarray, w: np.ndarray, bins: np.ndarray) -> float:
    """How far the bins' mean sizes differ from 1, in standard deviations of what chance would give."""
    excess, dof = w * (sizes - 1), bins.max()
    if not dof:
        return -np.inf
    chi_squared = np.sum(np.bincount(bins, excess) ** 2 / np.bincount(bins, w**2)) / np.mean((sizes - 1) ** 2)
    variance = 2 / (9 * dof)  # Wilson and Hilferty's normal approximation
    return float((np.cbrt(chi_squared / dof) - 1 + variance) / np.sqrt(variance))


def _factor(
    feature: Feature, values: np.ndarray, bins: np.ndarray, sizes: np.ndarray, w: np.ndarray
) -> tuple[Factor, np.ndarray]:
    """With the ratio by which each row raised its own bin's mean, as a new row will not."""
    weights, sums = np.bincount(bins, w), np.bincount(bins, w * sizes)
    means = (sums + PRIOR_ROWS) / (weights + PRIOR_ROWS)
    without_row = (sums[bins] - w * sizes + PRIOR_ROWS) / (weights[bins] - w + PRIOR_ROWS)
    knots, logs = np.bincount(bins, w * values) / weights, np.log(means)

    # Noise that rises towards an end is taken to go on rising, for half a step more.
    outer, inner = [0, -1], [1, -2]
    first, last = knots[outer] + (knots[outer] - knots[inner]) / 2
    at_first, at_last = logs[outer] + np.maximum(logs[outer] - logs[inner], 0) / 2
    return Factor(feature, np.r_[first, knots, last], np.r_[at_first, logs, at_last]), means[bins] / without_row


def _quantiles(values: np.ndarray, w: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Normal scores, and the quantiles there. The weights' mean is 1.

    The kth lowest of n values is put at k / (n + 1), which is the chance that a new value is lower still.
    """
    order, count = np.argsort(values), len(values)
    levels = (np.cumsum(w[order]) - w[order] / 2 + 0.5) / (count + 1)
    reach = NORMAL.inv_cdf((count + 0.5) / (count + 1.5))
    scores = np.linspace(-reach, reach, QUANTILES)
    return scores, np.interp([NORMAL.cdf(score) for score in scores], levels, values[order])
