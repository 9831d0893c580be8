"""Find what the size of the residuals follows: the prediction, an input, two inputs, a category, or the horizon."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from jaxbv.data.ranks import midranks
from jaxbv.data.structure import joint_codes
from jaxbv.models.intervals.summary import NORMAL, CategoryFactor, Factor, Feature, Inputs

FEWEST_BINS, MOST_BINS = 3, 16
BINS_A_CUBE_ROOT = 0.75  # of the rows
FEWEST_ROWS = 5  # in a bin. It is more than a category needs to be named in a saved file
MOST_FACTORS = 10
MOST_PAIRED_INPUTS = 20  # of more, no pairs are tried
FALSE_FACTORS = 0.05  # the chance of one, where the noise is even
PRIOR_ROWS, LEAST_PRIOR_ROWS = 3, 0.5  # of the usual size, added to each bin
CAPPED_AT = 0.99  # a quantile of the residuals' sizes, so that no single row makes a factor

# On later rows, a miss is a power of the horizon times a power of the level. Few folds can say little of either.
USUAL_POWERS, POWER_DOUBT = np.array([0.5, 0.75]), 0.2
SCORING_STEPS = 8
LEAST_LEVEL = 0.1  # a quantile of the predictions, below which the misses are taken to shrink no more
MULTIPLES = 2 ** (np.arange(21) / 2)  # of the least horizon or level, at which a power is kept


class Residuals(NamedTuple):
    """Every array is (row,)."""

    values: np.ndarray
    w: np.ndarray  # positive, with a mean of 1
    predicted: np.ndarray
    inputs: Inputs
    clusters: np.ndarray  # from 0, and equal for rows whose misses go together

    @property
    def sizes(self) -> np.ndarray:
        """With a mean of 1, unless all are 0."""
        sizes = np.minimum(np.abs(self.values), np.quantile(np.abs(self.values), CAPPED_AT))
        return sizes / (np.average(sizes, weights=self.w) or 1)

    def design_effect(self, values: np.ndarray) -> float:
        """How many rows tell as much as one independent row of the mean of these values, which is about 0."""
        own = np.sum((self.w * values) ** 2)
        return max(float(np.sum(np.bincount(self.clusters, self.w * values) ** 2) / own), 1.0) if own else 1.0


class _Bins(NamedTuple):
    of_rows: np.ndarray  # from 0
    shared: np.ndarray  # (row,): equal for the rows of one cluster in one bin


def noise_factors(
    residuals: Residuals, amounts: Sequence[str], labels: Sequence[str]
) -> tuple[list[Factor], tuple[CategoryFactor, ...], Residuals]:
    """Of these inputs and these columns of categories, with the residuals over them."""
    inputs, predicted = residuals.inputs, residuals.predicted
    singles, pairs = [Feature(None), *map(Feature, amounts)], list(_pairs(inputs, amounts))
    codes: dict[Feature | str, np.ndarray] = {each: _bins(each.values(inputs, predicted)) for each in singles + pairs}
    codes |= {column: _category_bins(inputs.codes(column)) for column in labels}
    are_alone = residuals.clusters.max() + 1 == len(predicted)
    bins = {
        each: _Bins(rows, residuals.clusters if are_alone else joint_codes(rows, residuals.clusters))
        for each, rows in codes.items()
    }
    # Each kind has its own allowance for chance, so that the many pairs do not hide a single input.
    threshold = {
        each: -NORMAL.inv_cdf(FALSE_FACTORS / len(kind)) for kind in ([*singles, *labels], pairs) for each in kind
    }
    factors, category_factors = [], []
    for _ in range(MOST_FACTORS):
        if not np.ptp(sizes := residuals.sizes):
            break
        evidence = {each: _unevenness(sizes, residuals.w, bins[each]) - threshold[each] for each in bins}
        chosen = max(evidence, key=evidence.__getitem__)
        if evidence[chosen] < 0:
            break
        prior = PRIOR_ROWS if isinstance(chosen, Feature) else _prior_rows(sizes, residuals.w, bins[chosen].of_rows)
        means, without_own = _means(sizes, residuals.w, bins[chosen], prior)
        if isinstance(chosen, Feature):
            factors.append(_factor(chosen, residuals, bins[chosen].of_rows, means))
            by_row = factors[-1](inputs, predicted) * without_own / means[bins[chosen].of_rows]
        else:
            rows = bins.pop(chosen).of_rows
            category_factors.append(_category_factor(chosen, inputs, rows, means))
            by_row = np.where(rows > 0, without_own, 1)
        residuals = residuals._replace(values=residuals.values / by_row)
    return factors, tuple(category_factors), residuals


def _pairs(inputs: Inputs, amounts: Sequence[str]) -> Iterator[Feature]:
    """The sum and the difference of each two inputs, in units of their standard deviations."""
    columns = {name: inputs.numbers(name) for name in amounts}
    spread = {name: float(values.std()) for name, values in columns.items() if len(np.unique(values)) >= FEWEST_BINS}
    for first, second in combinations(spread if len(spread) <= MOST_PAIRED_INPUTS else (), 2):
        ratio = spread[first] / spread[second]
        yield from (Feature(first, second, ratio), Feature(first, second, -ratio))


def _bins(values: np.ndarray) -> np.ndarray:
    """(row,): numbered from 0, with about as many rows in each as ties allow. A tiny bin joins its neighbour."""
    count = np.clip(round(BINS_A_CUBE_ROOT * np.cbrt(len(values))), FEWEST_BINS, MOST_BINS)
    bins = (count * midranks(values)).astype(int)
    return np.maximum(np.cumsum(np.bincount(bins) >= FEWEST_ROWS) - 1, 0)[bins]


def _category_bins(codes: np.ndarray) -> np.ndarray:
    """(row,): the rare and the new categories share bin 0."""
    is_common = np.bincount(codes + 1) >= FEWEST_ROWS
    is_common[0] = False
    return (np.cumsum(is_common) * is_common)[codes + 1]


def _unevenness(sizes: np.ndarray, w: np.ndarray, bins: _Bins) -> float:
    """How far the bins' mean sizes differ from 1, in standard deviations of what chance would give."""
    excess, is_used = w * (sizes - 1), np.bincount(bins.of_rows) > 0
    if not (dof := is_used.sum() - 1):
        return -np.inf
    by_chance = np.bincount(bins.of_rows, w**2) * np.mean((sizes - 1) ** 2)
    # The rows of a cluster stray together, which adds their products to the variance.
    together = np.bincount(bins.of_rows, excess * (np.bincount(bins.shared, excess)[bins.shared] - excess))
    chi_squared = np.sum(np.bincount(bins.of_rows, excess)[is_used] ** 2 / (by_chance + together.clip(0))[is_used])
    variance = 2 / (9 * dof)  # Wilson and Hilferty's normal approximation
    return float((np.cbrt(chi_squared / dof) - 1 + variance) / np.sqrt(variance))


def _prior_rows(sizes: np.ndarray, w: np.ndarray, bins: np.ndarray) -> float:
    """Of the usual size, for each of many small bins: the variance within them over that between them."""
    means = (np.bincount(bins, w * sizes) + LEAST_PRIOR_ROWS) / (np.bincount(bins, w) + LEAST_PRIOR_ROWS)
    within = np.average((sizes / means[bins] - 1) ** 2, weights=w)
    between = np.average((means[bins] - 1) ** 2, weights=w) - within * len(means) / len(sizes)
    return float(max(within / max(between, within / len(sizes)), LEAST_PRIOR_ROWS))


def _means(sizes: np.ndarray, w: np.ndarray, bins: _Bins, prior: float) -> tuple[np.ndarray, np.ndarray]:
    """Each bin's mean size, and for each row that mean without its own cluster, as a new row will find it."""
    weights, sums = np.bincount(bins.of_rows, w) + prior, np.bincount(bins.of_rows, w * sizes) + prior
    own_weight, own_sum = (np.bincount(bins.shared, each)[bins.shared] for each in (w, w * sizes))
    return sums / weights, (sums[bins.of_rows] - own_sum) / (weights[bins.of_rows] - own_weight)


def _factor(feature: Feature, residuals: Residuals, bins: np.ndarray, means: np.ndarray) -> Factor:
    """Its knots are the mean of each bin, and one more at each end."""
    values, w = feature.values(residuals.inputs, residuals.predicted), residuals.w
    knots, logs = np.bincount(bins, w * values) / np.bincount(bins, w), np.log(means)
    # Noise that rises towards an end is taken to go on rising, for half a step more.
    outer, inner = [0, -1], [1, -2]
    first, last = knots[outer] + (knots[outer] - knots[inner]) / 2
    at_first, at_last = logs[outer] + np.maximum(logs[outer] - logs[inner], 0) / 2
    return Factor(feature, np.r_[first, knots, last], np.r_[at_first, logs, at_last])


def _category_factor(column: str, inputs: Inputs, bins: np.ndarray, means: np.ndarray) -> CategoryFactor:
    codes, names = np.unique(inputs.codes(column)[bins > 0]), inputs.categories(column)
    return CategoryFactor(column, tuple(names[code] for code in codes), means[1:])


class Horizon(NamedTuple):
    """How far rows in time order lay past those that their fit was trained on."""

    time: str  # the input
    ahead: np.ndarray  # (row,): positive
    end: float  # of the training rows of the fit that is to have the intervals
    looks_back: bool  # whether that fit knows only the latest rows, so that earlier ones are as far from it


def growth_factors(
    residuals: Residuals, horizon: Horizon | None, follows_level: bool
) -> tuple[list[Factor], Residuals]:
    """Powers of the horizon and of the prediction, which go on past the rows. With the residuals over them."""
    ahead = np.ones(len(residuals.w)) if horizon is None else horizon.ahead
    least_level = float(np.quantile(residuals.predicted, LEAST_LEVEL))
    follows_level &= least_level > 0
    level = np.maximum(residuals.predicted / least_level, 1) if follows_level else np.ones(len(ahead))
    logs = np.log([ahead / ahead.min(), level]).T  # (row, power)
    powers = _powers(residuals, logs - np.average(logs, axis=0, weights=residuals.w))
    of_horizon, of_level = np.outer(powers, np.log(MULTIPLES))
    factors = [Factor(Feature(None), least_level * MULTIPLES, of_level)] if follows_level else []
    if horizon is not None:
        knots = horizon.end + ahead.min() * np.append(-MULTIPLES[::-1], MULTIPLES)
        factors.append(
            Factor(Feature(horizon.time), knots, np.append(horizon.looks_back * of_horizon[::-1], of_horizon))
        )
    return factors, residuals._replace(values=residuals.values / np.exp(logs.clip(max=np.log(MULTIPLES[-1])) @ powers))


def _powers(residuals: Residuals, logs: np.ndarray) -> np.ndarray:
    """From 0 to 1, by Fisher's scoring of a gamma regression of the sizes, with a prior. `logs` are centred."""
    powers, w = USUAL_POWERS, residuals.w / residuals.design_effect(residuals.sizes - 1)
    information = logs.T @ (w[:, None] * logs) + np.eye(len(powers)) / POWER_DOUBT**2
    for _ in range(SCORING_STEPS):
        sizes = residuals._replace(values=residuals.values / np.exp(logs @ powers)).sizes
        slope = logs.T @ (w * (sizes - 1)) + (USUAL_POWERS - powers) / POWER_DOUBT**2
        powers = np.clip(powers + np.linalg.solve(information, slope), 0, 1)
    return powers
