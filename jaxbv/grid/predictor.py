"""Fitted functions, from encoded rows to linear predictions: (row,), or (class, row), or (target, row)."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from jaxbv.data.gaps import Filling
from jaxbv.features.design import DataShape
from jaxbv.features.layout import Pair, merge_pairs
from jaxbv.features.origin import moved_to_middle
from jaxbv.features.standardise import Monomials
from jaxbv.grid.category_effects import CategoryEffects
from jaxbv.inputs.sparse import dense_blocks

BLOCK_VALUES = 2**18  # terms × rows that stay in cache
SHORTEST_BLOCK = 64
MOST_CANCELLING = 256  # times a prediction's usual size


class Trend(NamedTuple):
    """A line in the time, which is added to what a model predicts."""

    input: int
    middle: float
    slope: float

    def at(self, times: Any) -> Any:
        return self.slope * (times - self.middle)


def _with_trend(linear: Any, trend: Trend | None, X: Any) -> Any:
    return linear if trend is None else linear + trend.at(X[:, trend.input])


@dataclass(frozen=True)
class Predictor:
    """A function of θ, in the terms that it was fitted in, where evaluating it loses no digits."""

    builder: Any  # a `DesignBuilder` or a `Network`
    data_shape: DataShape
    origin: np.ndarray  # (input,): subtracted from X
    basis: tuple[np.ndarray, ...]
    weights: np.ndarray  # (term,), or (class, term)
    filling: Filling | None = None
    inputs: np.ndarray | None = None  # the columns of X that a network sees. None is all
    effects: CategoryEffects | None = None  # in place of the codes of many categories
    pairs: tuple[Pair, ...] = ()
    trend: Trend | None = None

    def __call__(self, X: Any) -> np.ndarray:
        if isinstance(X, np.ndarray) and (line := self._in_raw_units()):
            slopes, intercept = line
            linear = X @ slopes.T
            linear += intercept
            return linear.T
        step = max(SHORTEST_BLOCK, BLOCK_VALUES // max(self.weights.shape[-1], len(self.origin)))
        blocks = map(self._prepared, dense_blocks(X, step))
        linear = np.concatenate([self.builder.predict(x, self.basis, self.weights) for x in blocks], axis=-1)
        return _with_trend(linear, self.trend, X)

    def of_prepared(self, X: Any) -> Any:
        """Of a JAX array of numbers whose gaps are filled."""
        x = X - self.origin
        builder = self.builder.leading(self.weights.shape[-1]) if isinstance(self.builder, Monomials) else self.builder
        linear = builder.predict(x if self.inputs is None else x[:, self.inputs], self.basis, self.weights)
        return _with_trend(linear, self.trend, X)

    def from_the_middle(self) -> "Predictor":
        """The same function with an origin that is no training row, since a saved model must not hold one."""
        origin = self.origin.copy()
        seen = slice(None) if self.inputs is None else self.inputs  # the others are the same in every row
        origin[seen], basis = moved_to_middle(self.builder, origin[seen], self.basis)
        return replace(self, origin=origin, basis=basis)

    def _in_raw_units(self) -> tuple[np.ndarray, np.ndarray] | None:
        """A line's slopes and intercept, if it takes X as it is, and their products cancel only a few digits."""
        count = self.weights.shape[-1]
        is_prepared = self.filling or self.effects or self.pairs or self.inputs is not None
        if is_prepared or not isinstance(self.builder, Monomials) or count != len(self.origin) + 1:
            return None
        centre, unit, mean, gain = self.basis
        slopes, middle = self.weights[..., 1:] * gain[1:count] / unit, self.origin + centre + mean[1:count] * unit
        if not np.all(np.abs(slopes) @ np.abs(middle) <= MOST_CANCELLING * np.abs(self.weights).sum(-1)):
            return None
        return slopes, self.weights[..., 0] * gain[0] - slopes @ middle

    def _prepared(self, X: np.ndarray) -> np.ndarray:
        x = np.array(X, np.float64) if self.effects is None else self.effects.applied(X)
        if self.filling is not None:
            self.filling.apply(x)
        x -= self.origin
        merge_pairs(x, self.origin, self.pairs)
        return x if self.inputs is None else x[:, self.inputs]


@dataclass(frozen=True)
class HostPredictor:
    """The function that a family fitted on the host."""

    function: Callable[[Any], np.ndarray]
    effects: CategoryEffects | None = None
    trend: Trend | None = None

    def __call__(self, X: Any) -> np.ndarray:
        return _with_trend(self.function(X if self.effects is None else self.effects.applied(X)), self.trend, X)
