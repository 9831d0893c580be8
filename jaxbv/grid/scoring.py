"""Gather a batch of subsets, score their fits on the validation rows, and file the results."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbv.core.features import Basis, Rows, expand
from jaxbv.grid import categories, runtime
from jaxbv.grid.chunks import tiles
from jaxbv.grid.job import Block, Cells, Job, Method
from jaxbv.grid.progress import Progress
from jaxbv.solvers.solution import Solution

TILE_VALUES = 2**19
ALIGNMENT = 64  # bytes


class Origin(NamedTuple):
    """What is taken from x and y, in float64, before any other arithmetic. One for each item of a batch."""

    x: Any  # (item, input)
    y: np.ndarray  # (item,)


class Fits(NamedTuple):
    """One subset's cells: (level, lam, ...)."""

    solution: Solution
    train_error: Any
    basis: Basis | None
    val_error: Any = None


def origin_at(job: Job, rows: np.ndarray) -> Origin:
    """The origin at one row for each item. From there, an input that is constant in the item is exactly 0."""
    with runtime.precision(np.float64):
        return Origin(job.X[rows].astype(np.float64) * job.method.centred, job.y[rows] * job.moves_y)


def gather(job: Job, row_sets: Sequence[np.ndarray], shape: tuple[int, int], origin: Origin) -> Rows:
    """(item, tile, row, ...)."""
    index: np.ndarray = np.empty((len(row_sets), shape[0] * shape[1]), np.intp)
    real = np.arange(index.shape[1]) < np.array([len(rows) for rows in row_sets])[:, None]
    for line, rows in zip(index, row_sets, strict=True):
        line[: len(rows)], line[len(rows) :] = rows, rows[0]
    index, real = index.reshape(-1, *shape), real.reshape(-1, *shape)
    with runtime.precision(np.float64):  # X may be a JAX array
        x = _taken(job.X, index)
        x -= origin.x[:, None, None]
    return Rows(x, job.y[index] - origin.y[:, None, None], job.w[index] * real)


def _taken(X: Any, index: np.ndarray) -> Any:
    """X[index]. In NumPy it is aligned so that a CPU device can use it without a copy."""
    if not isinstance(X, np.ndarray):
        return X.take(index, axis=0)
    size = index.size * X.shape[1] * X.itemsize
    buffer = np.empty(size + ALIGNMENT, np.uint8)
    start = -buffer.ctypes.data % ALIGNMENT
    aligned = buffer[start : start + size].view(X.dtype).reshape(*index.shape, -1)
    return X.take(index, axis=0, out=aligned, mode="clip")  # the default mode would buffer it


def one_hot(y: Array, classes: int) -> Array:
    return jax.nn.one_hot(y.astype(jnp.int32), classes, dtype=y.dtype, axis=0) if classes else y


def _score(item: tuple[Rows, Array, Basis], shared: tuple[Array, Array], settings: tuple[Method, bool]) -> Any:
    (rows, theta, basis), (factors, levels), (method, predict) = item, shared, settings

    def tile(rows: Rows) -> Any:
        columns = expand(rows.x, basis, factors)
        # A term that overflows must spoil only the models that have it, and 0 · ∞ is NaN.
        finite = jnp.isfinite(columns)
        prediction = theta @ jnp.where(finite, columns, 0)  # (level, lam, [class,] row)
        first_spoilt = jnp.where(finite, len(factors), jnp.arange(len(factors))[:, None]).min(0)
        spoilt = levels.reshape(-1, *(1,) * (theta.ndim - 1)) > first_spoilt
        prediction = jnp.where(spoilt, jnp.inf, prediction)
        y = one_hot(rows.y, method.classes)
        losses = jnp.where(rows.w > 0, jax.vmap(jax.vmap(lambda p: method.loss.fn(p, y)))(prediction), 0)
        return losses @ rows.w, losses**2 @ rows.w if predict else None, prediction if predict else None

    total, square, prediction = lax.map(tile, rows)
    if not predict:
        return total.sum(0) / rows.w.sum(), None, None
    return total.sum(0) / rows.w.sum(), square.sum(0) / rows.w.sum(), jnp.moveaxis(prediction, 0, -2)


@dataclass
class Run:
    """A job under way."""

    job: Job
    cells: Cells
    placement: runtime.Placement
    progress: Progress

    @cached_property
    def pairs(self) -> dict[int, list[categories.Pair]]:
        return categories.lone_pairs(self.job)

    def gather(
        self, subsets: np.ndarray, row_sets: Sequence[np.ndarray], shape: tuple[int, int], origin: Origin
    ) -> Rows:
        """Rows for each of `subsets`, with their categories as that subset knows them."""
        rows = gather(self.job, row_sets, shape, origin)
        for item in np.flatnonzero(np.isin(subsets, list(self.pairs))):
            categories.merge(rows.x[item], origin.x[item], self.pairs[subsets[item]])
        return rows

    def map(self, kernel: Any, settings: Any, batch: Any, shared: Any) -> Any:
        return runtime.run(kernel, settings, batch, shared, self.placement, self.job.method.dtype)

    def file(
        self, fits: Fits, subsets: np.ndarray, good: np.ndarray, levels: np.ndarray, lams: np.ndarray, origin: Origin
    ) -> None:
        """Store the items `good` of a batch of `subsets`. `lams` may be fewer than the lanes, which were filled up."""
        job, cells = self.job, self.cells
        folds, sizes = np.divmod(subsets, job.subset_rows.shape[1])
        val_error, val_square, prediction = fits.val_error, None, None
        if job.splits.val_rows.any() and len(good) and (val_error is None or job.observer):
            val_error, val_square, prediction = self._validate(fits, subsets, levels, origin)

        index = (levels[:, None], lams, sizes[good, None, None], folds[good, None, None])
        solution = fits.solution
        for target, values in (
            (cells.train_error, fits.train_error),
            (cells.val_error, val_error),
            (cells.val_square, val_square),
            (cells.grad_norm, solution.grad_norm),
            (cells.status, solution.status),
        ):
            if values is not None:
                target[index] = runtime.fetch(values)[good, :, : len(lams)]
        if cells.theta is not None:
            theta, bases = runtime.fetch((solution.theta, fits.basis))
            theta = theta[good, :, : len(lams)].astype(np.float64)
            theta[..., 0] += origin.y[good].reshape(-1, *(1,) * (theta.ndim - 2))
            cells.theta[..., : theta.shape[-1]][index] = theta
            for i in good:
                cells.bases[sizes[i], folds[i]] = Basis(*(part[i].astype(np.float64) for part in bases))
                cells.anchors[sizes[i], folds[i]] = origin.x[i]
        if solution.history is not None:
            cells.history = runtime.fetch(solution.history)[0, 0, :, :, 0].astype(np.float64)
        if job.observer and prediction is not None:
            prediction = runtime.fetch(prediction)
            for i in good:
                values = prediction[i].reshape(*prediction.shape[1:-2], -1)
                values = values[:, : len(lams), ..., : job.splits.val_rows[folds[i]]] + origin.y[i]
                job.observer(Block(levels, lams, sizes[i], folds[i]), values)
        self.progress.advance(len(good) * len(levels) * len(lams))

    def _validate(self, fits: Fits, subsets: np.ndarray, levels: np.ndarray, origin: Origin) -> Any:
        job, theta = self.job, fits.solution.theta
        terms = theta.shape[-1]
        shape = tiles(job.splits.val_rows.max(), max(64, TILE_VALUES // max(terms, theta.size // len(theta) // terms)))
        folds = subsets // job.subset_rows.shape[1]
        rows = self.gather(subsets, [job.splits.val(fold) + job.val_start for fold in folds], shape, origin)
        shared = (job.recipe.factors[:terms], job.levels[levels])
        return self.map(_score, (job.method, job.observer is not None), (rows, theta, fits.basis), shared)
