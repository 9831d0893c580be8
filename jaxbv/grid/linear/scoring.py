"""Score linear models on their validation rows."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxbv.core.cost import one_hot
from jaxbv.core.losses import Loss
from jaxbv.features.design import DesignBuilder, TiledRows
from jaxbv.grid.job import LinearJob
from jaxbv.grid.outputs import Output, Scores
from jaxbv.grid.run import Run
from jaxbv.runtime.chunks import tiles

TILE_VALUES = 2**19
SHORTEST_TILE = 64


class Settings(NamedTuple):
    loss: Loss
    classes: int
    by_row: bool  # whether each row's prediction and loss are wanted


def tile_shape(rows: int, theta_shape: tuple[int, ...]) -> tuple[int, int]:
    """Tiles whose terms, and whose predictions, stay in cache."""
    *fits, terms = theta_shape
    return tiles(rows, max(SHORTEST_TILE, TILE_VALUES // max(terms, math.prod(fits))))


def score(item: tuple[TiledRows, Array, Any], shared: tuple[DesignBuilder, Array], settings: Settings) -> Scores:
    (rows, theta, basis), (builder, counts) = item, shared
    is_used = jnp.arange(builder.size) < counts.reshape(-1, *(1,) * (theta.ndim - 1))
    theta = jnp.where(is_used, theta, 0)

    def tile(rows: TiledRows) -> Scores:
        linear, y = builder.predict(rows.x, basis, theta), one_hot(rows.y, settings.classes)
        losses = jnp.where(rows.w > 0, jax.vmap(jax.vmap(lambda p: settings.loss.fn(p, y)))(linear), 0)
        if not settings.by_row:
            return Scores(losses @ rows.w)
        return Scores(losses @ rows.w, losses**2 @ rows.w, linear, losses)

    def end_to_end(by_tile: Array) -> Array:
        return jnp.moveaxis(by_tile, 0, -2).reshape(*by_tile.shape[1:-1], -1)

    sums, weight = lax.map(tile, rows), rows.w.sum()
    if not settings.by_row:
        return Scores(sums.error.sum(0) / weight)
    return Scores(
        sums.error.sum(0) / weight, sums.square.sum(0) / weight, end_to_end(sums.linear), end_to_end(sums.losses)
    )


def scored(
    run: Run[LinearJob], outputs: Sequence[Output], builder: DesignBuilder, unoptimised: bool = False
) -> list[Output]:
    """The outputs of one program, with scores from a second."""
    job, outputs = run.job, [output for output in outputs if len(output.items)]
    if not outputs or not job.splits.val_rows.any():
        return outputs
    calls = []
    for batch, fits, *_ in outputs:
        shape = tile_shape(job.splits.val_rows.max(), fits.solution.theta.shape[1:])
        item = (run.val_rows(batch.subsets, shape, batch.origin), fits.solution.theta, fits.basis)
        calls.append((item, (builder, batch.counts)))
    settings = Settings(job.loss, job.classes, by_row=job.observer is not None)
    results = run.map_each(score, settings, calls, unoptimised)
    return [output._replace(scores=scores) for output, scores in zip(outputs, results, strict=True)]
