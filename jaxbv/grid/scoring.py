"""Score one subset's fits on its validation rows."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxbv.core.cost import Norms, one_hot
from jaxbv.core.losses import Loss
from jaxbv.features.family import Recipe, Rows
from jaxbv.runtime.chunks import tiles

TILE_VALUES = 2**19
SHORTEST_TILE = 64


class Settings(NamedTuple):
    loss: Loss
    classes: int
    by_row: bool  # whether each row's prediction and loss are wanted


class Scores(NamedTuple):
    """Arrays are (model, lam, ...). All but the error are None unless they were asked for by row."""

    error: Any
    square: Any = None  # the mean squared loss
    linear: Any = None  # (..., row) or (..., class, row)
    losses: Any = None  # (..., row)


def tile_shape(rows: int, theta_shape: tuple[int, ...]) -> tuple[int, int]:
    """Tiles whose terms, and whose predictions, stay in cache."""
    *lanes, terms = theta_shape
    return tiles(rows, max(SHORTEST_TILE, TILE_VALUES // max(terms, math.prod(lanes))))


def score(item: tuple[Rows, Array, Any], shared: tuple[Recipe, Array], settings: Settings) -> Scores:
    (rows, theta, basis), (recipe, counts) = item, shared

    def predicted(x: Array) -> Array:
        """(model, lam, [class,] row)."""
        if recipe.norms == Norms.SIMILAR:  # such terms are bounded
            return recipe.predict(x, basis, theta)
        columns = recipe.expand(x, basis)
        # A term that overflows must spoil only the models that have it, and 0 · ∞ is NaN.
        finite = jnp.isfinite(columns)
        linear = theta @ jnp.where(finite, columns, 0)
        first_spoilt = jnp.where(finite, recipe.size, jnp.arange(recipe.size)[:, None]).min(0)
        spoilt = counts.reshape(-1, *(1,) * (theta.ndim - 1)) > first_spoilt
        return jnp.where(spoilt, jnp.inf, linear)

    def tile(rows: Rows) -> Scores:
        linear, y = predicted(rows.x), one_hot(rows.y, settings.classes)
        losses = jnp.where(rows.w > 0, jax.vmap(jax.vmap(lambda p: settings.loss.fn(p, y)))(linear), 0)
        return (
            Scores(losses @ rows.w, losses**2 @ rows.w, linear, losses) if settings.by_row else Scores(losses @ rows.w)
        )

    def end_to_end(by_tile: Array) -> Array:
        return jnp.moveaxis(by_tile, 0, -2).reshape(*by_tile.shape[1:-1], -1)

    sums, weight = lax.map(tile, rows), rows.w.sum()
    if not settings.by_row:
        return Scores(sums.error.sum(0) / weight)
    return Scores(
        sums.error.sum(0) / weight, sums.square.sum(0) / weight, end_to_end(sums.linear), end_to_end(sums.losses)
    )
