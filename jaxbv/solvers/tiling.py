"""Work through a design a tile of rows at a time, so that each tile's products stay in a CPU's cache."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxbv.core.cost import Design

TILE_PREDICTIONS, TILE_VALUES = 2**15, 2**22
VALUES_AN_OUTPUT = 2**18  # a product with few outputs waits on memory, unless its tile is small
FEWEST_TILES = 4  # for fewer, copying each out takes longer than it saves


class Tiles(NamedTuple):
    stack: Design  # each array but `m` has a leading axis of tiles
    used: Array  # how many come before the padding

    @classmethod
    def of(cls, design: Design, count: int = 1, combine: Callable[[Array], Array] = lambda columns: columns) -> "Tiles":
        """`count` tiles of the design whose columns are `combine(columns)`."""

        def combined(tile: Design) -> tuple[Array, ...]:
            return combine(tile.columns), tile.y, tile.share

        if count == 1:
            columns, y, share = combined(design)
            return cls(Design(columns[None], y[None], share[None], design.m), jnp.int32(1))

        def put(i: Array, stack: tuple[Array, ...]) -> tuple[Array, ...]:
            tile = combined(_cut(design, count, i))
            return tuple(lax.dynamic_update_index_in_dim(*both, i, 0) for both in zip(stack, tile, strict=True))

        # With a filler that must wait for `combine`, the stack can reuse the memory of the design's working copies.
        filler = combine(design.columns[:, :1])[-1, 0]
        shapes = jax.eval_shape(combined, _cut(design, count, jnp.int32(0)))
        unset = tuple(jnp.full((count, *part.shape), filler, part.dtype) for part in shapes)
        columns, y, share = lax.fori_loop(jnp.int32(0), jnp.int32(count), put, unset)
        used = jnp.max(jnp.where(share.any(1), jnp.arange(1, count + 1, dtype=jnp.int32), 1))
        return cls(Design(columns, y, share, design.m), used)

    def total(self, function: Callable[[Design], Any], zero: Any) -> Any:
        """`zero` plus the sum of `function(tile)`."""

        def add(i: Any, so_far: Any) -> Any:
            columns, y, share = (lax.dynamic_index_in_dim(part, i, keepdims=False) for part in self.stack[:3])
            return jax.tree.map(jnp.add, so_far, function(Design(columns, y, share, self.stack.m)))

        return add(0, zero) if len(self.stack.share) == 1 else lax.fori_loop(jnp.int32(0), self.used, add, zero)


def count_for(design: Design, outputs: int) -> int:
    """How many tiles suit products with this many outputs."""
    terms, rows = design.columns.shape
    tile_values = min(outputs * VALUES_AN_OUTPUT, TILE_VALUES)
    count = math.ceil(rows * max(outputs / TILE_PREDICTIONS, terms / tile_values))
    return count if count >= FEWEST_TILES else 1


def gram(design: Design, count: int) -> Array:
    """Σ share · x xᵀ, with no copy of the whole design."""

    def of(tile: Design) -> Array:
        return (tile.columns * tile.share) @ tile.columns.T

    if count == 1:
        return of(design)
    zero = jnp.zeros((len(design.columns),) * 2, design.columns.dtype)
    return lax.fori_loop(0, count, lambda i, so_far: so_far + of(_cut(design, count, i)), zero)


def _cut(design: Design, count: int, i: Array) -> Design:
    rows = len(design.share)
    length = math.ceil(rows / count)
    start = jnp.minimum(i * length, rows - length)  # the last tile reaches back into the one before
    columns, y, share = (lax.dynamic_slice_in_dim(part, start, length, axis=-1) for part in design[:3])
    return Design(columns, y, share * (start + jnp.arange(length) >= i * length), design.m)


def as_float32(tree: Any) -> Any:
    return jax.tree.map(lambda array: array.astype(jnp.float32) if array.dtype == jnp.float64 else array, tree)
