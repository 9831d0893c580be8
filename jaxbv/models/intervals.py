"""Prediction intervals, from a summary of a model's out-of-fold residuals.

A residual is taken to be a scale times a draw from one distribution, as in normalised conformal prediction (Lei et
al., 2018). The scale is a product of factors, each a function of the prediction, of one input, or of the sum or
the difference of two.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from jaxbv.data.ranks import midranks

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


class Feature(NamedTuple):
    """What a factor is a function of: the prediction, an input, or an input plus a multiple of another."""

    input: str | None  # as the encoder names it. None is the prediction
    second_input: str | None = None
    multiple: float = 0.0

    def values(self, inputs: Mapping[str, np.ndarray], predicted: np.ndarray) -> np.ndarray:
        first = predicted if self.input is None else inputs[self.input]
        return first if self.second_input is None else first + self.multiple * inputs[self.second_input]


class Factor(NamedTuple):
    """Its logarithm is linear between the knots, and constant beyond them."""

    feature: Feature
    knots: np.ndarray  # the mean of each bin, and one more at each end
    logs: np.ndarray

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return np.exp(np.interp(values, self.knots, self.logs))


class ResidualSummary(NamedTuple):
    factors: list[Factor]
    normal_scores: np.ndarray  # evenly spaced: the standard normal's quantiles at the same levels as `quantiles`
    quantiles: np.ndarray  # of the residuals, each divided by its scale

    def scale(self, X: np.ndarray, inputs: Sequence[str], predicted: np.ndarray) -> np.ndarray:
        """(row,). `inputs` names the columns of X."""
        scale = np.ones(len(predicted))
        for factor in self.factors:
            names = (factor.feature.input, factor.feature.second_input)
            columns = {name: np.asarray(X[:, inputs.index(name)]) for name in names if name is not None}
            scale *= factor(factor.feature.values(columns, predicted))
        return scale

    def ends(self, level: float) -> tuple[float, float]:
        """Of the central interval, at a scale of 1. It always holds the prediction itself."""
        score = -NORMAL.inv_cdf((1 - level) / 2)
        low, high = np.interp([-score, score], self.normal_scores, self.quantiles)
        stretch = max(score / self.normal_scores[-1], 1)  # beyond the residuals seen, the tails are taken as normal
        return min(low, 0) * stretch, max(high, 0) * stretch

    def smearing(self, scale: np.ndarray) -> np.ndarray:
        """The mean of exp(residual), by which a model of log y falls short of the mean of y (Duan, 1983)."""
        edges = (self.normal_scores[1:] + self.normal_scores[:-1]) / 2
        shares = np.diff([0, *map(NORMAL.cdf, edges), 1])
        return np.exp(scale[:, None] * self.quantiles) @ shares


def summarise(
    residuals: np.ndarray, w: np.ndarray, predicted: np.ndarray, inputs: dict[str, np.ndarray]
) -> ResidualSummary:
    """Every array is (row,), and every weight is positive."""
    singles, pairs = [Feature(None), *map(Feature, inputs)], list(_pairs(inputs))
    bins = {feature: _bins(feature.values(inputs, predicted)) for feature in singles + pairs}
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
        values = feature.values(inputs, predicted)
        factor, own_pull = _factor(feature, values, bins[feature], sizes, w)
        factors.append(factor)
        residuals = residuals / factor(values) * own_pull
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
