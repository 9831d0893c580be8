"""What splines and kernels share: terms that are learned from a subset's rows, and then centred."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbv.core.cost import Design, Norms, one_hot
from jaxbv.features.design import DesignOptions, TiledRows

TILE_ROWS = 2048


class FeatureMap(Protocol):
    """A hashable description of the terms. Its basis is a named tuple of arrays."""

    basis_type: ClassVar[Callable[..., Any]]

    def __hash__(self) -> int: ...

    @property
    def count(self) -> int:
        """The number of terms, without the intercept."""

    def learn(self, x: Array, y: Array, w: Array) -> Any:
        """The basis for the rows of x (row, input) with w > 0. y is (row,), or one-hot (class, row)."""

    def expand(self, x: Any, basis: Any) -> Any:
        """(row, input) -> (term, row), for NumPy and JAX arrays alike."""

    def combine(self, x: Any, basis: Any, weights: Any) -> Any:
        """`weights @ expand(x, basis)`, by the quickest way."""

    def middle(self, basis: Any) -> np.ndarray:
        """(input,): a point in the middle of the rows' range."""

    def shifted(self, basis: Any, shift: np.ndarray) -> Any:
        """The basis that gives the same terms for x + `shift`."""


@jax.tree_util.register_static
@dataclass(frozen=True)
class Learned:
    """The builder of a feature map. Its basis is the intercept's term, the other terms' means, and the map's own."""

    features: FeatureMap

    @property
    def size(self) -> int:
        return 1 + self.features.count

    @property
    def norms(self) -> Norms:
        return Norms.SIMILAR

    def leading(self, count: int) -> "Learned":
        return self

    def padded(self, count: int) -> "Learned":
        return self

    def design(self, rows: TiledRows, design_options: DesignOptions) -> tuple[Design, Any]:
        w, y = rows.w.ravel(), rows.y.ravel()
        x = jnp.where(w[:, None] > 0, rows.x.reshape(len(w), -1), 0)
        map_basis = self.features.learn(x, one_hot(y, design_options.classes), w)
        intercept, share = jnp.asarray(design_options.intercept, x.dtype), w / w.sum()
        columns = self._in_tiles(x, (intercept, jnp.zeros(self.features.count, x.dtype), *map_basis))
        mean = intercept * (columns @ share).at[0].set(0)
        return Design(columns - mean[:, None], y, share, w.sum()), (intercept, mean[1:], *map_basis)

    def _in_tiles(self, x: Array, basis: Any) -> Array:
        """`expand`, a tile of rows at a time, so that the intermediate arrays stay in cache."""
        if len(x) <= TILE_ROWS:
            return self.expand(x, basis)

        def put(tile: Array, columns: Array) -> Array:  # the last tile reaches back into the one before
            rows = lax.dynamic_slice_in_dim(x, tile * TILE_ROWS, TILE_ROWS)
            return lax.dynamic_update_slice_in_dim(columns, self.expand(rows, basis), tile * TILE_ROWS, 1)

        return lax.fori_loop(0, math.ceil(len(x) / TILE_ROWS), put, jnp.zeros((self.size, len(x)), x.dtype))

    def expand(self, x: Any, basis: Any) -> Any:
        intercept, mean, map_basis = self._unpacked(basis)
        terms, xp = self.features.expand(x, map_basis), x.__array_namespace__()
        return xp.concat([xp.ones_like(terms[:1]) * intercept, terms - mean[:, None]])

    def predict(self, x: Any, basis: Any, weights: Any) -> Any:
        intercept, mean, map_basis = self._unpacked(basis)
        constant = weights[..., 0] * intercept - weights[..., 1:] @ mean
        return self.features.combine(x, map_basis, weights[..., 1:]) + constant[..., None]

    def middle(self, basis: Any) -> np.ndarray:
        *_, map_basis = self._unpacked(basis)
        return self.features.middle(map_basis)

    def shifted(self, basis: Any, shift: np.ndarray) -> tuple[Any, ...]:
        intercept, mean, map_basis = self._unpacked(basis)
        return intercept, mean, *self.features.shifted(map_basis, shift)

    def _unpacked(self, basis: Any) -> tuple[Any, Any, Any]:
        intercept, mean, *fields = basis
        return intercept, mean, type(self.features).basis_type(*fields)

    def rounding(self, rows: TiledRows, basis: Any, error: Array) -> Array:
        return jnp.zeros((self.size, 1), error.dtype)  # a Gram matrix drops directions far larger than rounding
