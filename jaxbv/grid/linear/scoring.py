"""Score linear models on their validation rows."""

import math
from collections.abc import Iterable, Iterator
from operator import itemgetter
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbv.core.cost import one_hot
from jaxbv.core.losses import Loss
from jaxbv.features.design import DesignBuilder, TiledRows
from jaxbv.grid.gathering import Origin
from jaxbv.grid.job import LinearJob
from jaxbv.grid.linear.blocks import Blocks
from jaxbv.grid.outputs import Output, Scores
from jaxbv.grid.run import Run
from jaxbv.runtime import programs
from jaxbv.runtime.chunks import waves
from jaxbv.runtime.shapes import tiles
from jaxbv.solvers.ridge.moments import correlation

TILE_VALUES = 2**19
SHORTEST_TILE = 64
# Fresh memory is slow to touch. So subsets with this many predictions are scored singly, a few at a time, and reuse it.
MANY_PREDICTIONS, CALLS_A_CORE = 2**16, 2


class Settings(NamedTuple):
    loss: Loss
    classes: int
    by_row: bool  # whether each row's prediction and loss are wanted
    with_correlation: bool = False  # of each of several targets

    @classmethod
    def of(cls, job: LinearJob) -> "Settings":
        return cls(job.loss, job.classes, job.observer is not None, job.keep_correlation and job.y.ndim == 2)


def tile_shape(rows: int, theta_shape: tuple[int, ...]) -> tuple[int, int]:
    """Tiles whose terms, and whose predictions, stay in cache."""
    *fits, terms = theta_shape
    return tiles(rows, max(SHORTEST_TILE, TILE_VALUES // max(terms, math.prod(fits))))


def _sums(rows: TiledRows, model: tuple[DesignBuilder, Any, Array], settings: Settings) -> Scores:
    """Of one tile, with weighted sums in place of means. Several targets are (row, target)."""
    (builder, basis, theta), y, by_target = model, one_hot(rows.y.T, settings.classes), {}

    def total(values: Array) -> Array:
        return jnp.where(rows.w > 0, values, 0) @ rows.w

    if settings.with_correlation:  # without the intercept, beside which a small slope would lose its digits
        varying = builder.predict(rows.x, basis, theta.at[..., 0].set(0))
        by_target["target_correlation"] = tuple(map(total, (varying, varying**2, varying * y, y, y**2)))
    linear = varying + theta[..., :1] if settings.with_correlation else builder.predict(rows.x, basis, theta)
    losses = jnp.where(rows.w > 0, jax.vmap(jax.vmap(lambda p: settings.loss.fn(p, y)))(linear), 0)
    if rows.y.ndim == 2:
        by_target["target_val_error"] = losses @ rows.w
        by_target |= {"target_val_square": losses**2 @ rows.w} if settings.by_row else {}
        linear, losses = None, losses.mean(2)
    if not settings.by_row:
        return Scores(losses @ rows.w, by_target=by_target)
    return Scores(losses @ rows.w, losses**2 @ rows.w, linear, losses, by_target)


def _means(sums: Scores, weight: Any, linear: Any, losses: Any) -> Scores:
    error, square, _, _, by_target = jax.tree.map(lambda total: total / weight, sums)
    if "target_correlation" in by_target:
        by_target["target_correlation"] = correlation(*by_target["target_correlation"])
    return Scores(error, square, linear, losses, by_target)


def score(item: tuple[TiledRows, Array, Any], shared: tuple[DesignBuilder, Array], settings: Settings) -> Scores:
    """`item` has the rows, θ as (model, lam, ..., term) and the basis. `shared` has each model's number of terms."""
    (rows, theta, basis), (builder, counts) = item, shared
    is_used = jnp.arange(builder.size) < counts.reshape(-1, *(1,) * (theta.ndim - 1))
    model = (builder, basis, jnp.where(is_used, theta, 0))

    def end_to_end(by_tile: Array) -> Array:
        return jnp.moveaxis(by_tile, 0, -2).reshape(*by_tile.shape[1:-1], -1)

    by_tile = lax.map(lambda tile: _sums(tile, model, settings), rows)
    sums = jax.tree.map(lambda part: part.sum(0), by_tile._replace(linear=None, losses=None))
    return _means(sums, rows.w.sum(), *jax.tree.map(end_to_end, (by_tile.linear, by_tile.losses)))


def score_blocks(blocks: Blocks, basis: Any, theta: np.ndarray, settings: Settings) -> Scores:
    """`score`, for rows that are read a block at a time."""
    job, by_row = blocks.run.job, {}

    def set_rows_aside(places: np.ndarray, block: Scores) -> Scores:
        for name in ("linear", "losses"):
            if (values := getattr(block, name)) is not None:
                if name not in by_row:
                    by_row[name] = np.zeros((*values.shape[:-1], len(blocks.rows)))
                by_row[name][..., places] = values[..., : len(places)]
        return block._replace(linear=None, losses=None)

    sums = blocks.total(_sums, settings, (job.builder, basis, theta), theta[..., 0].size, set_rows_aside)
    by_row = {name: job.source.combined(values) for name, values in by_row.items()}
    with np.errstate(invalid="ignore", divide="ignore"):
        return _means(sums, blocks.weight, by_row.get("linear"), by_row.get("losses"))


def scored(
    run: Run[LinearJob], outputs: Iterable[Output], builder: DesignBuilder, unoptimised: bool = False
) -> Iterator[Output]:
    """The outputs of one program, with scores from a second."""
    job, outputs = run.job, [output for output in outputs if len(output.items)]
    if not outputs or not job.splits.val_rows.any():
        yield from outputs
        return
    rows, theta_shape = job.splits.val_rows.max(), outputs[0].fits.solution.theta.shape[1:]
    at_once, placement = len(outputs), run.placement
    is_on_one_cpu = not placement.accelerated and len(placement.devices) == 1
    if job.observer and is_on_one_cpu and rows * math.prod(theta_shape[:-1]) > MANY_PREDICTIONS:
        outputs, at_once = [one for output in outputs for one in _one_by_one(output)], CALLS_A_CORE * placement.cores
    for wave in waves(iter(outputs), at_once):
        calls = []
        for batch, fits, *_ in wave:
            val = run.val_rows(batch.subsets, tile_shape(rows, theta_shape), batch.origin)
            calls.append(((val, fits.solution.theta, fits.basis), (builder, batch.counts)))
        results = run.map_each(score, Settings.of(job), calls, unoptimised)
        yield from (output._replace(scores=scores) for output, scores in zip(wave, results, strict=True))


def scored_in_blocks(run: Run[LinearJob], output: Output) -> Iterator[Output]:
    """One output for each accurate subset, so that only its rows' predictions are held."""
    for batch, fits, *_ in _one_by_one(output):
        basis, theta = jax.tree.map(itemgetter(0), (fits.basis, fits.solution.theta))
        val = Blocks(run, batch.subsets.item(), run.job.val_sets(batch.subsets)[0], batch.origin)
        scores = score_blocks(val, basis, theta, Settings.of(run.job)) if len(val.rows) else None
        yield Output(batch, fits, jax.tree.map(itemgetter(None), scores))


def _one_by_one(output: Output) -> Iterator[Output]:
    """Its accurate subsets, without their scores."""
    batch, all_fits = output.batch, programs.fetch(output.fits)
    for item in output.items:
        one = slice(item, item + 1)
        origin = Origin._make(part[one] for part in batch.origin)
        alone = batch._replace(subsets=batch.subsets[one], real=1, origin=origin)
        yield Output(alone, jax.tree.map(itemgetter(one), all_fits), None)
