"""The fast fitter for squared loss: sum each row's products once, and build every subset from those sums.

Gram matrices square the condition number and errors taken from them cancel, so each subset estimates its rounding
error. Those where it could matter are left for `by_rows`.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np

from jaxbv.data.gaps import Filling
from jaxbv.features.recentre import shift_table
from jaxbv.grid import gathering
from jaxbv.grid.fitter import Fitted
from jaxbv.grid.gathering import Origin
from jaxbv.grid.job import LinearJob
from jaxbv.grid.linear import blocks, planning, scoring, segments
from jaxbv.grid.linear.moment_programs import Settings, Shared, Subset, fit_subset, sum_block, sum_segment
from jaxbv.grid.linear.segments import Holding
from jaxbv.grid.outputs import Batch, Output, fitted
from jaxbv.grid.run import Run
from jaxbv.runtime import programs
from jaxbv.runtime.chunks import FLOAT_BYTES, ceil_div, chunk_length, chunks, round_up
from jaxbv.runtime.shapes import tiles

MOST_TERMS = 3000
MOST_DEGREE = 12  # beyond it no Gram matrix is well enough conditioned
MOST_MODELS = 16  # each is compiled separately
SEGMENT_OVERHEAD = 100  # in rows
LONGEST_SEGMENT = 2**16
SHORTEST_TILE, TILE_VALUES = 1024, 2**18
REFERENCE_ROWS = 512
MOST_PARTS = 256  # finding the segments takes the square of this
MOST_BUDGETS = 4  # a subset that needs more memory than this many chunks is left to `by_rows`, which can cut it up

# Below this much work, `by_rows` is done before these programs would have compiled.
SMALL_JOB_FLOPS = 1e9
SMALL_SHARED_JOB_FLOPS = 8e10  # with shared shapes, the programs of `by_rows` serve many jobs

# Work, for each multiplication that the sizes imply, and for any call:
FACTORING_FLOPS, ERROR_FLOPS, CALL_FLOPS = 20, 10, 1e5
# How many arrays of each shape are alive at once:
MATRICES_A_SUBSET, THETAS_A_CELL, SCORES_A_CELL = 6, 6, 4


def suits(job: LinearJob) -> bool:
    if not (job.is_plain_ridge or job.is_plain_elastic_net) or job.monomials is None:
        return False
    terms = job.counts[-1]
    small = terms <= MOST_TERMS and job.monomials.degree <= MOST_DEGREE and len(job.counts) <= MOST_MODELS
    tall = job.subset_rows.max() > terms and job.subset_rows.min() > 1
    is_singular = job.lams[0] == 0 and job.intercept and max(job.layout) > 2  # indicators that sum to 1
    return bool(small and tall and terms == job.builder.size and not is_singular)


def _is_small(run: Run[LinearJob], subsets: int) -> bool:
    job, most = run.job, SMALL_JOB_FLOPS
    if job.shapes:
        most = planning.SMALL_ACCELERATED_FLOPS if run.placement.accelerated else SMALL_SHARED_JOB_FLOPS
    work = subsets * planning.flops(job, job.subset_rows.mean(), float(job.counts[-1]), 1)
    return job.source.in_memory and bool(work <= most)


def _reference(job: LinearJob) -> tuple[Origin, Any]:
    """An origin and units near those of every subset. They only affect rounding."""
    rows = job.splits[0][0]
    rows = rows[job.w[rows] > 0]
    rows = rows[:: ceil_div(len(rows), REFERENCE_ROWS)]
    x, fillings = job.source.take(rows), gathering.fillings_of(job, [rows])
    centre = (x[0] + (x - x[0]).mean(0)) * job.centred
    for filling in fillings:
        centre[filling.flags], filling.is_flagged[:] = 0, True  # so that a flag that a subset drops is exactly 0
    unit = abs(x - centre).max(0)
    return Origin(centre[None], np.median(job.y[rows], keepdims=True) * job.shifts_y, fillings), unit + (unit == 0)


def _refilling(summed: Filling, own: Filling, unit: np.ndarray) -> np.ndarray:
    """A subset's own filling moves an input by a multiple of its flag."""
    refilling = np.eye(len(unit) + 2)  # with the intercept and y
    refilling[1 + own.flags, 1 + own.inputs] = (own.values - summed.values) * unit[own.flags] / unit[own.inputs]
    refilling[1 + own.flags, 1 + own.flags] = own.is_flagged
    return refilling


def _repeated(origin: Origin, items: int) -> Origin:
    return Origin(origin.x.repeat(items, axis=0), origin.y.repeat(items), origin.fillings * items)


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
        parts.append(run.map(sum_segment, None, data, (unit, job.builder)))
    if not run.placement.accelerated:
        parts = programs.fetch(parts)
    sums = parts[0] if len(parts) == 1 else parts[0].__array_namespace__().concat(parts)
    return found, sums[: len(found.rows)]


def _sum_mapped_segments(run: Run[LinearJob], found: segments.Segments, origin: Origin, unit: Any) -> np.ndarray:
    """`_sum_segments`, a block at a time, in memory that does not grow with the rows."""
    shared = (unit, run.job.builder)
    return np.array([blocks.Blocks(run, None, rows, origin).total(sum_block, None, shared) for rows in found.rows])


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
    if not suits(job) or _is_small(run, pending.any(0).sum()) or subset_bytes > MOST_BUDGETS * run.placement.budget:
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
    settings = Settings(counts, job.intercept, not run.placement.accelerated, downdate, with_theta, solver)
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
        shared = Shared(sums, unit, job.builder, table, job.lams, np.array(job.tol), job.rounding, job.penalty)
        for batch, real in chunks(subsets[np.isin(subsets // sizes, group)], length):
            fold, size = np.divmod(batch - start * sizes, sizes)
            if downdate:
                rows_of = partial(gathering.gather, job) if is_mapped else run.rows
                row = rows_of(list(fold[:, None] % len(job.y)), (1, 1), origins)
                items = Subset(Holding.of(found.train[0], 0 * fold), row, None)
            else:
                items = Subset(Holding.of(found.train, fold, size), Holding.of(found.val, fold), None)
            fillings = () if job.gaps is None else gathering.fillings_of(job, job.train_sets(batch))
            if fillings:
                refillings = [_refilling(origin.fillings[0], own, unit) for own in fillings]
                items = items._replace(refilling=np.array(refillings))
            cells = Batch(batch, real, origins._replace(fillings=fillings), models, lams, job.counts)
            output = Output(cells, *run.map(fit_subset, settings, items, shared))
            outputs: Iterable[Output] = [output]
            if job.observer is not None:  # moments give no row's loss
                outputs = (
                    scoring.scored_in_blocks(run, output) if is_mapped else scoring.scored(run, [output], job.builder)
                )
            for output in outputs:
                yield from fitted(job, "gram", output)
