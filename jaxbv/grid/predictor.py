"""Fitted functions, from encoded rows to linear predictions: (row,), or (class, row), or (target, row)."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from jaxbv.features.family import Models, Setting
from jaxbv.features.origin import moved_to_middle
from jaxbv.grid.gaps import Filling

BLOCK_VALUES = 2**18  # terms × rows that stay in cache
SHORTEST_BLOCK = 64


@dataclass(frozen=True)
class Predictor:
    """A function of θ, in the terms that it was fitted in, where evaluating it loses no digits."""

    models: Models  # just one
    setting: Setting
    origin: np.ndarray  # (input,): subtracted from X
    basis: tuple[np.ndarray, ...]
    weights: np.ndarray  # (term,), or (class, term)
    filling: Filling | None = None
    inputs: np.ndarray | None = None  # the columns of X that a network sees. None is all

    @property
    def recipe(self) -> Any:
        """A linear family's `Recipe`, or a `Network`."""
        family: Any = self.models.family
        return family.recipe(self.models.top, self.setting)

    def __call__(self, X: Any) -> np.ndarray:
        recipe, X = self.recipe, np.asarray(X)
        step = max(SHORTEST_BLOCK, BLOCK_VALUES // max(self.weights.shape[-1], X.shape[1]))
        blocks = (self._prepared(X[start : start + step]) for start in range(0, len(X), step))
        return np.concatenate([recipe.predict(x, self.basis, self.weights) for x in blocks], axis=-1)

    def from_the_middle(self) -> "Predictor":
        """The same function with an origin that is no training row, since a saved model must not hold one."""
        origin = self.origin.copy()
        seen = slice(None) if self.inputs is None else self.inputs  # the others are the same in every row
        origin[seen], basis = moved_to_middle(self.recipe, origin[seen], self.basis)
        return replace(self, origin=origin, basis=basis)

    def _prepared(self, X: np.ndarray) -> np.ndarray:
        x = X.astype(np.float64)
        if self.filling is not None:
            self.filling.apply(x)
        x -= self.origin
        return x if self.inputs is None else x[:, self.inputs]


@dataclass(frozen=True)
class HostPredictor:
    """The function that a `HostFitter` gave."""

    models: Models  # just one
    function: Callable[[Any], np.ndarray]

    def __call__(self, X: Any) -> np.ndarray:
        return self.function(X)
