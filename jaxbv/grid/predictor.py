"""Fitted functions, from encoded rows to linear predictions: (row,), or (class, row), or (target, row)."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from jaxbv.data.gaps import Filling
from jaxbv.data.sparse_rows import dense_blocks, with_indicators
from jaxbv.features.design import DataShape
from jaxbv.features.layout import Coded, Pair, merge_pairs
from jaxbv.features.origin import moved_to_middle
from jaxbv.grid.category_effects import CategoryEffects
from jaxbv.grid.job import Job

BLOCK_VALUES = 2**18  # terms × rows that stay in cache
SHORTEST_BLOCK = 64


@dataclass(frozen=True)
class Predictor:
    """A function of θ, in the terms that it was fitted in, where evaluating it loses no digits."""

    builder: Any  # a `DesignBuilder` or a `Network`. A line on sparse terms needs none
    data_shape: DataShape
    origin: np.ndarray  # (input,): subtracted from X
    basis: tuple[np.ndarray, ...]
    weights: np.ndarray  # (term,), or (class, term)
    filling: Filling | None = None
    inputs: np.ndarray | None = None  # the columns of X that a network sees. None is all
    effects: CategoryEffects | None = None  # in place of the codes of many categories
    coded: Coded | None = None  # not None for a line on sparse terms, whose origin and basis have an entry a term
    pairs: tuple[Pair, ...] = ()

    def __call__(self, X: Any) -> np.ndarray:
        if self.coded is not None:
            return self.of_sparse_terms(self.sparse_terms(X))
        step = max(SHORTEST_BLOCK, BLOCK_VALUES // max(self.weights.shape[-1], len(self.origin)))
        blocks = map(self._prepared, dense_blocks(X, step))
        return np.concatenate([self.builder.predict(x, self.basis, self.weights) for x in blocks], axis=-1)

    @classmethod
    def sparse_line(cls, job: Job, filling: Filling | None) -> "Predictor":
        """A line that has no basis or weights yet, but can make its terms."""
        return cls(None, job.data_shape, np.zeros(0), (), np.zeros(0), filling, coded=job.coded)

    def sparse_terms(self, X: Any) -> Any:
        """A `csr_array` of (row, term), before centring and without the intercept."""
        return with_indicators(self._filled(X) if self.filling else X, self.coded or ())

    def of_sparse_terms(self, matrix: Any) -> np.ndarray:
        """The predictions from `sparse_terms`."""
        *_, mean, gain = self.basis
        raw = (self.weights * gain).reshape(-1, len(gain))
        linear = (matrix @ raw[:, 1:].T + (raw[:, 0] - raw @ mean)).T
        return linear.reshape(*self.weights.shape[:-1], matrix.shape[0])

    def from_the_middle(self) -> "Predictor":
        """The same function with an origin that is no training row, since a saved model must not hold one."""
        if self.coded is not None:
            return self
        origin = self.origin.copy()
        seen = slice(None) if self.inputs is None else self.inputs  # the others are the same in every row
        origin[seen], basis = moved_to_middle(self.builder, origin[seen], self.basis)
        return replace(self, origin=origin, basis=basis)

    def _filled(self, X: np.ndarray) -> np.ndarray:
        x = np.array(X, np.float64) if self.effects is None else self.effects.applied(X)
        if self.filling is not None:
            self.filling.apply(x)
        return x

    def _prepared(self, X: np.ndarray) -> np.ndarray:
        x = self._filled(X)
        x -= self.origin
        merge_pairs(x, self.origin, self.pairs)
        return x if self.inputs is None else x[:, self.inputs]


@dataclass(frozen=True)
class HostPredictor:
    """The function that a family fitted on the host."""

    function: Callable[[Any], np.ndarray]
    effects: CategoryEffects | None = None

    def __call__(self, X: Any) -> np.ndarray:
        return self.function(X if self.effects is None else self.effects.applied(X))
