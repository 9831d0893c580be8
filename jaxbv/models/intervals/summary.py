"""What a model keeps of its residuals, and the interval that this gives a new row."""

from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from jaxbv.inputs.encoding import Encoder

NORMAL = NormalDist()
ANSCOMBE = 3 / 8  # the root of a count plus this has about the same noise at any mean


class Inputs(NamedTuple):
    """Encoded rows, by the encoder's names. Those hold in a refit and in a saved file, where places may not."""

    X: Any
    encoder: Encoder

    def numbers(self, name: str) -> np.ndarray:
        return np.asarray(self.X[:, self.encoder.inputs.index(name)])

    def codes(self, column: str) -> np.ndarray:
        """(row,): each one's place among the column's categories, or -1 for a new value."""
        inputs = np.asarray(self.X[:, self.encoder.value_inputs([column])])
        return self.encoder.category_codes(self.encoder.names.index(column), inputs)

    def categories(self, column: str) -> tuple[str, ...]:
        return self.encoder.categories[self.encoder.names.index(column)] or ()


class Feature(NamedTuple):
    """What a factor is a function of: the prediction, an input, or an input plus a multiple of another."""

    input: str | None  # as the encoder names it. None is the prediction
    second_input: str | None = None
    multiple: float = 0.0

    def values(self, inputs: Inputs, predicted: np.ndarray) -> np.ndarray:
        first = predicted if self.input is None else inputs.numbers(self.input)
        return first if self.second_input is None else first + self.multiple * inputs.numbers(self.second_input)


class Factor(NamedTuple):
    """Its logarithm is linear between the knots, and constant beyond them."""

    feature: Feature
    knots: np.ndarray
    logs: np.ndarray

    def __call__(self, inputs: Inputs, predicted: np.ndarray) -> np.ndarray:
        return np.exp(np.interp(self.feature.values(inputs, predicted), self.knots, self.logs))


class CategoryFactor(NamedTuple):
    """It is 1 for a category that it does not name."""

    column: str
    categories: tuple[str, ...]
    values: np.ndarray

    def __call__(self, inputs: Inputs, predicted: np.ndarray) -> np.ndarray:
        by_name = dict(zip(self.categories, self.values, strict=True))
        by_code = [by_name.get(name, 1.0) for name in inputs.categories(self.column)]
        return np.append(by_code, 1.0)[inputs.codes(self.column)]


class Reach(NamedTuple):
    """Where an input's training values lie: whole standard deviations from their mean, so that none is given away."""

    input: str
    low: float
    high: float
    deviation: float

    def beyond(self, inputs: Inputs) -> np.ndarray:
        """(row,): in standard deviations."""
        values = inputs.numbers(self.input)
        return np.abs(values - values.clip(self.low, self.high)) / self.deviation


class NewValue(NamedTuple):
    """How far the effect of a category that training did not have may lie from what the model gives it."""

    column: str
    deviation: float


class ResidualSummary(NamedTuple):
    factors: list[Factor]
    normal_scores: np.ndarray  # evenly spaced: the standard normal's quantiles at the same levels as `quantiles`
    quantiles: np.ndarray  # of the residuals, each divided by its scale
    category_factors: tuple[CategoryFactor, ...] = ()
    reaches: tuple[Reach, ...] = ()
    new_values: tuple[NewValue, ...] = ()
    is_rooted: bool = False  # whether the residuals are those of square roots, as for counts
    is_whole: bool = False  # whether every target was a whole number

    def interval(self, inputs: Inputs, predicted: np.ndarray, level: float) -> tuple[np.ndarray, np.ndarray]:
        """It always holds the prediction itself and, for counts, a whole number."""
        centre = steadied(predicted, self.is_rooted)
        beyond = np.max([np.zeros(len(predicted)), *(reach.beyond(inputs) for reach in self.reaches)], axis=0)
        scale = self.scale(inputs, predicted) * np.hypot(1, beyond)
        unknown = sum(each.deviation**2 * (inputs.codes(each.column) < 0) for each in self.new_values)
        below, above = (np.hypot(end * scale, _score(level) * np.sqrt(unknown)) for end in self.ends(level))
        low, high = centre - below, centre + above
        if self.is_rooted:
            low, high = (np.maximum(np.maximum(end, 0) ** 2 - ANSCOMBE, 0) for end in (low, high))
        if self.is_whole:
            likeliest = np.round(np.maximum(predicted, 0))
            low, high = np.minimum(np.ceil(low), likeliest), np.maximum(np.floor(high), likeliest)
        return np.minimum(low, predicted), np.maximum(high, predicted)

    def scale(self, inputs: Inputs, predicted: np.ndarray) -> np.ndarray:
        """(row,): of the noise."""
        factors: list[Factor | CategoryFactor] = [*self.factors, *self.category_factors]
        return np.prod([np.ones(len(predicted)), *(factor(inputs, predicted) for factor in factors)], axis=0)

    def ends(self, level: float) -> tuple[float, float]:
        """Of the central interval, at a scale of 1."""
        score = _score(level)
        low, high = np.interp([-score, score], self.normal_scores, self.quantiles)
        stretch = max(score / self.normal_scores[-1], 1)  # beyond the residuals seen, the tails are taken as normal
        return min(low, 0) * stretch, max(high, 0) * stretch

    def smearing(self, scale: np.ndarray) -> np.ndarray:
        """The mean of exp(residual), by which a model of log y falls short of the mean of y (Duan, 1983)."""
        edges = (self.normal_scores[1:] + self.normal_scores[:-1]) / 2
        shares = np.diff([0, *map(NORMAL.cdf, edges), 1])
        return np.exp(scale[:, None] * self.quantiles) @ shares


def steadied(amounts: np.ndarray, is_rooted: bool) -> np.ndarray:
    """On the scale of the residuals."""
    return np.sqrt(np.maximum(amounts, 0) + ANSCOMBE) if is_rooted else amounts


def _score(level: float) -> float:
    return -NORMAL.inv_cdf((1 - level) / 2)
