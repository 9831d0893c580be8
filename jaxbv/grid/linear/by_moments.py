"""The fast fitter for squared loss: sum each row's products once, and build every subset from those sums.

Gram matrices square the condition number and errors taken from them cancel, so each subset estimates its rounding
error. Those where it could matter are left for `by_rows`.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbv.core.cost import Moments, cost, error
from jaxbv.core.losses import SQUARED
from jaxbv.features.design import TiledRows
from jaxbv.features.recentre import ShiftTable, raw_sums, recentre, shift_table
from jaxbv.features.standardise import Monomials
from jaxbv.grid import gathering
from jaxbv.grid.fitter import Fitted
from jaxbv.grid.gathering import Origin
from jaxbv.grid.job import LinearJob
from jaxbv.grid.linear import blocks, planning, scoring, segments
from jaxbv.grid.outputs import Batch, Fits, Output, Scores, fitted
from jaxbv.grid.run import Run
from jaxbv.runtime import programs
from jaxbv.runtime.chunks import FLOAT_BYTES, ceil_div, chunk_length, chunks, round_up
from jaxbv.runtime.shapes import tiles
from jaxbv.solvers.ridge import moments
from jaxbv.solvers.solution import Solution, norms, status_of

MOST_TERMS = 3000
MOST_DEGREE = 12  # beyond it no Gram matrix is well enough conditioned
MOST_MODELS = 16  # each is compiled separately
SEGMENT_OVERHEAD = 100  # in rows
LONGEST_SEGMENT = 2**16
SHORTEST_TILE, TILE_VALUES = 1024, 2**18
REFERENCE_ROWS = 1024
MOST_PARTS = 256  # finding the segments takes the square of this
MOST_BUDGETS = 4  # a subset that needs more memory than this many chunks is left to `by_rows`, which can cut it up

# Below this much work, `by_rows` is done before these programs would have compiled.
SMALL_JOB_FLOPS = 1e9
SMALL_SHARED_JOB_FLOPS = 8e10  # with shared shapes, the programs of `by_rows` serve many jobs

# Work, for each multiplication that the sizes imply, and for any call:
FACTORING_FLOPS, ERROR_FLOPS, CALL_FLOPS = 20, 10, 1e5
# How many arrays of each shape are alive at once:
MATRICES_A_SUBSET, THETAS_A_CELL, SCORES_A_CELL = 6, 6, 4


class _Settings(NamedTuple):
    counts: tuple[int, ...]
    intercept: bool
    tridiagonal: bool
    downdate: bool  # whether each subset is the whole, less one row
    with_theta: bool
    solver: Any  # for a job with a penalty that is not plain ridge's


class _Subset(NamedTuple):
    train: Any  # (segment,): how many times it holds each
    val: Any  # (segment,), or for leave-one-out the `TiledRows` to take from the whole


class _Shared(NamedTuple):
    sums: Any  # (segment, term + 1, term + 1)
    unit: Any
    builder: Any  # of monomials
    table: ShiftTable | None
    lams: Any
    tol: Any
    rounding: Any
    penalty: Any


def _sum_segment(rows: TiledRows, shared: tuple[Array, Monomials], _: None) -> Array:
    return raw_sums(rows._replace(x=rows.x / shared[0]), shared[1].factors)


def _sum_block(rows: TiledRows, shared: tuple[Array, Monomials], _: None) -> Array:
    return _sum_segment(TiledRows(*(part[None] for part in rows)), shared, None)


def _ridges(bordered: Array, penalty: Array, settings: _Settings) -> Array:
    thetas = []
    for count in settings.counts:
        slopes = moments.solve(bordered[:count, :count], penalty, settings.tridiagonal)
        if not settings.tridiagonal:  # chained, since batched LAPACK calls that run in parallel can hang
            bordered, slopes = lax.optimization_barrier((bordered + 0 * slopes[0, 0], slopes))
        thetas.append(jnp.pad(slopes, ((0, 0), (1, len(bordered) - count))))
    return jnp.stack(thetas)


def _paths(data: Moments, safe: Array, shared: _Shared, settings: _Settings) -> Solution:
    def of_model(count: Array) -> Solution:
        used = (jnp.arange(len(data.xy)) < count) & safe
        masked = data._replace(xx=jnp.where(used[:, None] & used, data.xx, 0), xy=jnp.where(used, data.xy, 0))
        return settings.solver.from_moments(masked, shared.lams, shared.penalty, shared.tol)._replace(history=None)

    return lax.map(of_model, jnp.array(settings.counts))


def _fit_subset(subset: _Subset, shared: _Shared, settings: _Settings) -> tuple[Fits, Scores, Array]:
    sums, unit, builder, table, lams, tol, input_error, penalty = shared
    train = summed = jnp.tensordot(subset.train, sums, 1)
    if settings.downdate:
        val = _sum_segment(subset.val, (unit, builder), None)
        train -= val
    else:
        val = jnp.tensordot(subset.val, sums, 1)
    m, eps = train[0, 0], jnp.finfo(sums.dtype).eps
    allowed = moments.ACCURACY[sums.dtype.name] / eps
    centred = recentre(train / m, jnp.sqrt(jnp.diag(summed) / m), unit, builder, table, settings.intercept)
    means, first = centred.moments, jnp.arange(len(train) - 1) == 0

    # An empty term gets a unit diagonal, which leaves its θ at 0.
    xx, xy = means[:-1, :-1] + jnp.diag((centred.magnitude[:-1] == 0) & ~first), means[-1, :-1]
    bordered = jnp.where(first[:, None], xy, jnp.where(first, xy[:, None], xx))
    from_sums = jnp.linalg.norm(centred.magnitude[1:-1] ** 2) / allowed
    # A direction as small as the inputs' rounding may be none at all, which only `by_rows` can tell.
    from_inputs = jnp.sum((builder.factors.shape[1] * input_error / unit * centred.basis.gain[1 : 1 + len(unit)]) ** 2)
    least_ridge = lams[0] / m * (1 if penalty is None else penalty.l2[1:].min())
    safe = moments.is_safe(xx[1:, 1:], least_ridge, from_sums + from_inputs)
    bordered = jnp.where(safe, bordered, jnp.eye(len(first), dtype=sums.dtype))
    data = Moments(xx, xy, means[-1, -1], m)
    path = None if penalty is None else _paths(data, safe, shared, settings)
    theta = _ridges(bordered, lams / m, settings) if path is None else path.theta  # (model, lam, term)

    def errors_of(theta: Array, lam: Array) -> tuple[Array, ...]:
        value, gradient = jax.value_and_grad(cost)(theta, lam, data, SQUARED)
        # The residual as a combination of the raw terms and y, in which the validation sums are held.
        residual = centred.transform @ jnp.append(theta, -1)
        val_error = residual @ (val @ residual) / (2 * val[0, 0])
        train_error = error(theta, data, SQUARED)
        size = theta**2 @ centred.magnitude[:-1] ** 2 + centred.magnitude[-1] ** 2
        val_size = residual**2 @ jnp.diag(val) / val[0, 0]
        if settings.downdate:  # one row's residual needs no square of sums, and may be 0 by chance
            val_error, val_size = (residual @ val[0] / val[0, 0]) ** 2 / 2, 0 * val_size
        exact = (size <= 2 * allowed * train_error) & ~(val_size > 2 * allowed * val_error) & jnp.isfinite(val).all()
        return value, gradient, size, train_error, val_error, exact

    value, gradient, size, train_error, val_error, exact = jax.vmap(jax.vmap(errors_of), (0, None))(theta, lams)
    used = jnp.arange(len(first)) < jnp.array(settings.counts)[:, None, None]
    grad_norm = jax.vmap(norms)(jnp.where(used, gradient, 0))
    status = status_of(grad_norm <= tol * jnp.sqrt(size) * jnp.linalg.norm(centred.magnitude[:-1]), value)
    solution = path or Solution(None, grad_norm, status)
    solution = solution._replace(theta=theta.at[..., 0].set(centred.y_mean) if settings.with_theta else None)
    fits = Fits(solution, train_error, centred.basis if settings.with_theta else None)
    return fits, Scores(val_error), safe & exact.all()


def suits(job: LinearJob) -> bool:
    if not (job.is_plain_ridge or job.is_plain_elastic_net) or job.monomials is None or not job.splits.val_rows.all():
        return False
    terms = job.counts[-1]
    small = terms <= MOST_TERMS and job.monomials.degree <= MOST_DEGREE and len(job.counts) <= MOST_MODELS
    tall = job.subset_rows.max() > terms and job.subset_rows.min() > 1
    is_singular = job.lams[0] == 0 and job.intercept and max(job.layout) > 2  # indicators that sum to 1
    return bool(small and tall and terms == job.builder.size and not is_singular)


def _is_small(job: LinearJob, subsets: int) -> bool:
    work = subsets * planning.flops(job, job.subset_rows.mean(), float(job.counts[-1]), 1)
    return job.source.in_memory and bool(work <= (SMALL_SHARED_JOB_FLOPS if job.shapes else SMALL_JOB_FLOPS))


def _reference(job: LinearJob) -> tuple[Origin, Any]:
    """An origin and units near those of every subset. They only affect rounding."""
    rows = job.splits[0][0]
    rows = rows[job.w[rows] > 0]
    rows = rows[:: ceil_div(len(rows), REFERENCE_ROWS)]
    x = job.source.take(rows)
    centre = (x[0] + (x - x[0]).mean(0)) * job.centred
    unit = abs(x - centre).max(0)
    return Origin(centre[None], np.median(job.y[rows], keepdims=True) * job.shifts_y), unit + (unit == 0)


def _repeated(origin: Origin, items: int) -> Origin:
    return Origin(origin.x.repeat(items, axis=0), origin.y.repeat(items))


def _sum_segments(
    run: Run[LinearJob], found: segments.Segments, origin: Origin, unit: Any
) -> tuple[segments.Segments, Any]:
    job, side = run.job, run.job.builder.size + 1
    rows_a_device = ceil_div(len(job.y), len(run.placement.devices))
    found, rows = segments.cut(found, SEGMENT_OVERHEAD, min(LONGEST_SEGMENT, rows_a_device))
    shape = tiles(rows, max(SHORTEST_TILE, TILE_VALUES // side))

    inputs = rows * (job.source.inputs + 2)  # with y and w
    one_tile, sums = shape[1] * side, side**2
    segment_bytes = FLOAT_BYTES * (2 * inputs + one_tile + 2 * sums)  # on the host and the device
    length = chunk_length(len(found.rows), 2 * rows * side**2, segment_bytes, run.placement)
    origins, parts = _repeated(origin, length), []
    for batch, _ in chunks(np.arange(len(found.rows)), length):
        data = run.rows([found.rows[i] for i in batch], shape, origins)
        parts.append(run.map(_sum_segment, None, data, (unit, job.builder)))
    if not run.placement.accelerated:
        parts = programs.fetch(parts)
    sums = parts[0] if len(parts) == 1 else parts[0].__array_namespace__().concat(parts)
    return found, sums[: len(found.rows)]


def _sum_mapped_segments(run: Run[LinearJob], found: segments.Segments, origin: Origin, unit: Any) -> np.ndarray:
    """`_sum_segments`, a block at a time, in memory that does not grow with the rows."""
    shared = (unit, run.job.builder)
    return np.array([blocks.Blocks(run, None, rows, origin).total(_sum_block, None, shared) for rows in found.rows])


def _subset_needs(job: LinearJob) -> tuple[float, float]:
    """The flops and the bytes that one subset takes."""
    side, cells = job.builder.size + 1, len(job.counts) * len(job.lams)
    observed_rows = job.splits.val_rows.max() if job.observer and job.source.in_memory else 0
    values = MATRICES_A_SUBSET * side**2 + cells * (THETAS_A_CELL * side + SCORES_A_CELL * observed_rows)
    values += observed_rows * (job.source.inputs + 2)  # with y and w
    work = FACTORING_FLOPS * side**3 + ERROR_FLOPS * cells * side**2 + CALL_FLOPS
    return work, FLOAT_BYTES * values


def _folds_together(run: Run[LinearJob]) -> int:
    """How many folds' segments fit in memory at once. A fold has a part for each size, and one to validate."""
    side, sizes = run.job.builder.size + 1, run.job.subset_rows.shape[1]
    part_bytes = 2 * FLOAT_BYTES * side**2  # on the host and the device
    parts = min(run.placement.budget // part_bytes, MOST_PARTS)
    return max(parts // (sizes + 1), 1)


def fit(run: Run[LinearJob], pending: np.ndarray) -> Iterator[Fitted]:
    job = run.job
    work, subset_bytes = _subset_needs(job)
    is_mapped = not job.source.in_memory
    if not suits(job) or _is_small(job, pending.any(0).sum()) or subset_bytes > MOST_BUDGETS * run.placement.budget:
        return
    assert job.monomials is not None
    subsets = np.setdiff1d(np.flatnonzero(pending.all(0)), list(job.pairs))
    folds, sizes = job.subset_rows.shape
    downdate = job.splits.leaves_one_out and job.sizes is None
    together = folds if downdate else _folds_together(run)
    host_bytes = planning.scoring_bytes(job, len(job.counts))
    length = chunk_length(min(together, folds) * sizes, work, subset_bytes, run.placement, host_bytes)

    if job.penalty is not None:  # a path is a long loop on one core, so a few subsets are worth sharing out
        length = round_up(length, run.placement.cores)

    origin, unit = _reference(job)
    origins = _repeated(origin, length)
    with_theta = job.keep_theta or job.keep_predictors or job.observer is not None
    counts, solver = tuple(job.counts.tolist()), job.solver
    settings = _Settings(counts, job.intercept, not run.placement.accelerated, downdate, with_theta, solver)
    table = shift_table(job.monomials) if job.centred else None
    models, lams = np.arange(len(job.counts)), np.arange(len(job.lams))

    for start in range(0, folds, together):
        group = np.arange(start, min(start + together, folds))
        if downdate:
            found = segments.Segments([np.arange(len(job.y))], np.ones((1, 1, 1)), np.zeros((1, 1)))
        else:
            found = segments.find(job, group, SEGMENT_OVERHEAD)
        if is_mapped:
            sums = _sum_mapped_segments(run, found, origin, unit)
        else:
            found, sums = _sum_segments(run, found, origin, unit)
        shared = _Shared(sums, unit, job.builder, table, job.lams, np.array(job.tol), job.rounding, job.penalty)
        for batch, real in chunks(subsets[np.isin(subsets // sizes, group)], length):
            fold, size = np.divmod(batch - start * sizes, sizes)
            if downdate:
                rows_of = partial(gathering.gather, job) if is_mapped else run.rows
                row = rows_of(list(fold[:, None] % len(job.y)), (1, 1), origins)
                items = _Subset(found.train[0].repeat(length, axis=0), row)
            else:
                items = _Subset(found.train[fold, size], found.val[fold])
            cells = Batch(batch, real, origins, models, lams, job.counts)
            output = Output(cells, *run.map(_fit_subset, settings, items, shared))
            outputs: Iterable[Output] = [output]
            if job.observer is not None:  # moments give no row's loss
                outputs = (
                    scoring.scored_in_blocks(run, output) if is_mapped else scoring.scored(run, [output], job.builder)
                )
            for output in outputs:
                yield from fitted(job, "gram", output)
