"""Sum a compiled function over some of a subset's rows, a block at a time, so that they are never held together."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbv.core.cost import one_hot
from jaxbv.core.losses import Loss
from jaxbv.data import mapped
from jaxbv.features.design import TiledRows
from jaxbv.grid.gathering import Origin, padded_index
from jaxbv.grid.job import LinearJob
from jaxbv.grid.outputs import Scores
from jaxbv.grid.run import Run
from jaxbv.runtime import programs
from jaxbv.runtime.chunks import padded, waves
from jaxbv.solvers.ridge.many_targets import correlation

SHORTEST_BLOCK = 256  # rows

Kernel = Callable[[TiledRows, Any, Any], Any]  # (block, shared, settings). A block is one tile, without that axis


@dataclass(frozen=True)
class Blocks:
    """A subset's training rows, or its validation rows. A block's y is (row,), or (row, target)."""

    run: Run[LinearJob]
    subset: int | None  # None for rows that several subsets share
    rows: np.ndarray
    origin: Origin  # of this subset alone; its y is (1, target) for several

    @cached_property
    def weight(self) -> float:
        return float(self.run.job.w[self.rows].sum())

    @cached_property
    def _places(self) -> np.ndarray:
        """Where in `rows` this process's share lies, in the file's order."""
        order = np.argsort(self.rows)
        return order[mapped.in_share(self.run.job.source, self.rows[order])]

    def block(self, places: np.ndarray, length: int) -> TiledRows:
        """These places in `rows`, padded to `length`, as a batch of one."""
        job, sets = self.run.job, [self.rows[places]]
        x, _, w = self.run.rows_on_host(np.array([self.subset]), sets, (1, length), self.origin._replace(y=np.zeros(1)))
        y = job.y[padded_index(sets, (1, length))[0]] - self.origin.y
        return TiledRows(x[:, 0], y[:, 0], w[:, 0])

    def each(self, kernel: Kernel, settings: Hashable, shared: Any, outputs: int) -> Iterator[tuple[np.ndarray, Any]]:
        """Each block's places in `rows`, and its result. The kernel makes `outputs` values for a row."""
        job, placement = self.run.job, self.run.placement
        width = max(job.source.inputs, job.builder.size, outputs)
        length = padded(min(max(mapped.BLOCK_VALUES // width, SHORTEST_BLOCK), len(job.y)))
        starts = range(0, max(len(self._places), 1), length)  # an empty share is one block of padding
        for wave in waves((self._places[start : start + length] for start in starts), placement.cores):
            calls = [(self.block(places, length), shared) for places in wave]
            results = programs.fetch(programs.run_each(kernel, settings, calls, placement, np.float64))
            yield from zip(wave, jax.tree.map(lambda array: array[0], results), strict=True)

    def total(self, kernel: Kernel, settings: Hashable, shared: Any, outputs: int = 1, how: np.ufunc = np.add) -> Any:
        """The blocks' results, combined over all the processes."""
        results = (result for _, result in self.each(kernel, settings, shared, outputs))
        total = jax.tree.map(np.array, next(results))
        for result in results:
            jax.tree.map(lambda so_far, more: how(so_far, more, out=so_far), total, result)
        return jax.tree.map(lambda part: mapped.combined(self.run.job.source, part, how), total)


def training(run: Run[LinearJob], subset: int, origin: Origin) -> Blocks:
    return Blocks(run, subset, run.job.train_sets(np.array([subset]))[0], origin)


def validation(run: Run[LinearJob], subset: Any, origin: Origin) -> Blocks:
    return Blocks(run, subset, run.job.val_sets(np.array([subset]))[0], origin)


class _Scoring(NamedTuple):
    loss: Loss
    classes: int
    by_row: bool = False


def _predicted(rows: TiledRows, shared: tuple[Any, Any, Array]) -> Array:
    builder, basis, theta = shared
    return jnp.where(rows.w > 0, builder.predict(rows.x, basis, theta), 0)


def _score_block(rows: TiledRows, shared: tuple[Any, Any, Array], settings: _Scoring) -> Scores:
    """With sums in place of means."""
    linear, y = _predicted(rows, shared), one_hot(rows.y, settings.classes)
    losses = jnp.where(rows.w > 0, jax.vmap(jax.vmap(lambda p: settings.loss.fn(p, y)))(linear), 0)
    return Scores(losses @ rows.w, losses**2 @ rows.w, *((linear, losses) if settings.by_row else ()))


def scores(blocks: Blocks, basis: Any, theta: np.ndarray, by_row: bool) -> Scores:
    """Of one target, or of classes. `theta` is (model, lam, term), or (model, lam, class, term)."""
    job, count = blocks.run.job, len(blocks.rows)
    settings, shared = _Scoring(job.loss, job.classes, by_row), (job.builder, basis, theta)
    sums = np.zeros((2, *theta.shape[:2]))
    linear, losses = (np.zeros((*shape, count * by_row)) for shape in (theta.shape[:-1], theta.shape[:2]))
    for places, block in blocks.each(_score_block, settings, shared, theta[..., 0].size):
        sums += block.error, block.square
        if by_row:
            linear[..., places], losses[..., places] = (
                block.linear[..., : len(places)],
                block.losses[..., : len(places)],
            )
    with np.errstate(invalid="ignore"):
        error, square = mapped.combined(job.source, sums) / blocks.weight
    if not by_row:
        return Scores(error, square)
    return Scores(error, square, mapped.combined(job.source, linear), mapped.combined(job.source, losses))


def _score_targets(rows: TiledRows, shared: tuple[Any, Any, Array], settings: tuple[Loss, bool]) -> dict[str, Array]:
    loss, with_correlation = settings
    linear, y = _predicted(rows, shared), jnp.where(rows.w > 0, rows.y.T, 0)
    losses = loss.fn(linear, y)  # (model, lam, target, row)
    sums = {"error": losses, "square": losses**2, "mean_square": losses.mean(2) ** 2}
    if with_correlation:
        varying = linear - jnp.where(rows.w > 0, shared[2][..., :1] * shared[1].gain[0], 0)  # less the intercept
        sums |= {"p": varying, "pp": varying**2, "py": varying * y, "y": y, "yy": y**2}
    return {name: values @ rows.w for name, values in sums.items()}


def target_scores(blocks: Blocks, basis: Any, theta: np.ndarray) -> tuple[Scores, dict[str, np.ndarray]]:
    """The means over several targets, and each target's own. `theta` is (model, lam, target, term)."""
    job = blocks.run.job
    settings, shared = (job.loss, job.keep_correlation), (job.builder, basis, theta)
    sums = blocks.total(_score_targets, settings, shared, theta[..., 0].size)
    with np.errstate(invalid="ignore", divide="ignore"):
        means = {name: values / blocks.weight for name, values in sums.items()}
        extras = {"target_val_error": means["error"], "target_val_square": means["square"]}
        if job.keep_correlation:
            extras["target_correlation"] = correlation(*(means[k] for k in ("p", "pp", "py", "y", "yy")))
    return Scores(means["error"].mean(2), means["mean_square"]), extras
