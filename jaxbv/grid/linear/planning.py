"""The shapes in which `by_rows` fits a job: few, since each is compiled, and small enough for memory."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from jaxbv.core.cost import Norms
from jaxbv.features.design import FEWEST_TERMS, DesignBuilder
from jaxbv.grid.job import LinearJob
from jaxbv.runtime.chunks import (
    CHUNK_SECONDS,
    FLOAT_BYTES,
    buckets,
    ceil_div,
    chunk_length,
    equal_length,
    even_wave,
    padded,
    round_up,
    streamed_tiles,
)
from jaxbv.runtime.devices import Placement
from jaxbv.runtime.shapes import least_val_rows

# Work, with factorisations weighted by how slowly they run:
QR_FLOPS, EIGH_FLOPS, SVD_FLOPS = 6, 8, 30  # for each multiplication that their sizes imply
CALL_FLOPS = 1e6  # what any call costs
LOSS_FLOPS = 20  # for one row

# How many arrays of each shape are alive at once:
COPIES_OF_ROWS = 3
COPIES_OF_DESIGN = 6
PREDICTIONS_A_LAM = 6
THETAS_A_LAM = 20  # L-BFGS's memory and state
SCORES_A_CELL = 4
TILED_LAMS = 32
LARGEST_CALL = 2  # chunks' worth of memory. Calls that need no more run in parallel on a CPU

# A small job makes a call for each subset and model, in round shapes, so that it can share a program.
MOST_CALLS, MOST_CALLS_WITH_SHAPES = 64, 2000
WORTH_SHARING, SPARE_SECONDS = 1.0, 0.02  # seconds of padding, for a job with `PaddedShapes` and without
TERMS_STEP, LAMS_STEP = 16, 8
ACCELERATED_SUBSETS = 5  # in each such call on an accelerator: the usual number of folds

UNOPTIMISED_VALUES = 2e7  # rows × terms, in all of a program's calls
TYPICAL_CALLS = 16  # of a shared program
FEW_CALLS, MANY_VAL_ROWS = 3, 3072  # with so many validation rows, learned terms are tried on only a fold or two
TERMS_AN_OUTPUT = 50  # an iterative solver's loops for one λ take as long as making this many terms


class Shape(NamedTuple):
    rows: int
    terms: int
    lams: int  # in one call
    streamed: bool  # whether its rows are compressed a tile at a time, by QR


class Plan(NamedTuple):
    """Some of a job's cells, and the program that fits them."""

    subsets: np.ndarray
    models: np.ndarray
    builder: DesignBuilder
    tiles: tuple[int, int]
    lams: int  # in one call
    length: int  # subsets in one call
    val_rows: int | None = None  # how many the scoring holds, in a plan that is shared
    calls_at_once: int = 1
    unoptimised: bool = False  # whether its programs need not be optimised

    @property
    def shared(self) -> bool:
        return self.val_rows is not None


def flops(job: LinearJob, rows: Any, terms: Any, models: int, lams: int | None = None) -> Any:
    """A rough count of the work in one subset."""
    method = job.method
    rank = terms if job.builder.norms == Norms.SIMILAR else np.minimum(rows, terms)  # a Gram matrix is of the terms
    classes = max(method.classes, 1)
    thetas = (lams or len(job.lams)) * classes
    designing = QR_FLOPS * rows * terms * rank
    by_svd = job.builder.norms != Norms.SIMILAR and (method.solver.closed_form or not job.is_penalised)
    factoring = (SVD_FLOPS if by_svd else EIGH_FLOPS) * terms * rank**2 + CALL_FLOPS
    solving = method.solver.flops(rank if job.streams else rows, terms, thetas, classes)
    scoring = 2 * job.splits.val_rows.max() * (terms + LOSS_FLOPS) * thetas
    return designing + models * (factoring + solving + scoring)


def plans(job: LinearJob, placement: Placement) -> Iterator[Plan]:
    rows = job.subset_rows.ravel()
    for models in _padded_together(job, placement):
        terms = max(int(job.counts[models[-1]]), FEWEST_TERMS)
        if job.streams and rows.min() > terms and not placement.accelerated:
            groups = [np.arange(len(rows))]  # empty tiles are skipped, so padding costs nothing
        else:
            groups = buckets(rows, partial(flops, job, terms=terms, models=len(models)), placement)
        for subsets in groups:
            exact = _exact_shape(job, subsets, models)
            whole = exact._replace(streamed=False)
            if avoids_qr(job, placement) and sum(_bytes(job, whole, len(models))) <= placement.budget:
                exact = whole
            yield _shared(job, placement, subsets, models, exact) or _unshared(job, placement, subsets, models, exact)


def for_refit(job: LinearJob, placement: Placement, subsets: np.ndarray, model: int) -> Plan:
    """For the few subsets of one model that a first try could not fit."""
    models = np.array([model])
    exact = _exact_shape(job, subsets, models)
    return _shared(job, placement, subsets, models, exact) or _unshared(job, placement, subsets, models, exact)


def avoids_qr(job: LinearJob, placement: Placement) -> bool:
    """Whether a first try uses only factorisations that batch. An accelerator takes tall QRs one at a time."""
    return placement.accelerated and job.solver.exact


def _exact_shape(job: LinearJob, subsets: np.ndarray, models: np.ndarray) -> Shape:
    terms = max(int(job.counts[models[-1]]), FEWEST_TERMS)
    return Shape(int(job.subset_rows.ravel()[subsets].max()), terms, len(job.lams), job.streams)


def _padded_together(job: LinearJob, placement: Placement) -> Iterator[np.ndarray]:
    """Groups of models, each padded to its largest."""
    rows = job.subset_rows
    padded_size = np.searchsorted(job.shapes.terms if job.shapes else (), job.counts)

    def work(terms: np.ndarray) -> np.ndarray:
        return rows.size * flops(job, rows.mean(), terms, 1)

    for models in (np.flatnonzero(padded_size == size) for size in np.unique(padded_size)):
        yield from (models[group] for group in buckets(job.counts[models], work, placement))


def _tiles(shape: Shape) -> tuple[int, int]:
    is_streamed = shape.streamed and shape.rows > shape.terms
    return streamed_tiles(shape.rows, shape.terms) if is_streamed else (1, padded(shape.rows))


def _bytes(job: LinearJob, shape: Shape, models: int) -> tuple[float, float]:
    """What a subset takes on its device for itself, and for each λ."""
    rows, terms = shape.rows, shape.terms
    (tiles, tile_rows), val_rows = _tiles(shape), job.splits.val_rows.max()
    is_streamed = shape.streamed and rows > terms
    expanded_rows = tile_rows + (terms if is_streamed else 0)  # in memory at once, as terms
    inputs = COPIES_OF_ROWS * (rows + val_rows) * (job.source.inputs + 2)  # with y and w
    design = COPIES_OF_DESIGN * expanded_rows * terms

    design_rows = terms if is_streamed and tiles > 1 else rows
    predictions = PREDICTIONS_A_LAM * design_rows + SCORES_A_CELL * models * val_rows
    thetas = (THETAS_A_LAM + models) * terms
    return FLOAT_BYTES * (inputs + design), FLOAT_BYTES * max(job.classes, 1) * (predictions + thetas)


def _gathering_bytes(job: LinearJob, rows: int) -> int:
    """What so many rows take on the host: their numbers and, with gaps or indicators to change there, their values."""
    may_be_changed = job.gaps is not None or max(job.layout) > 2
    return FLOAT_BYTES * rows * (2 + (job.source.inputs + 2) * may_be_changed)


def scoring_bytes(job: LinearJob, models: int) -> int:
    """What scoring a subset takes on the host."""
    val_rows = int(job.splits.val_rows.max())
    outputs = models * len(job.lams) * (max(job.classes, 1) + 1)  # with the losses
    return 1 + _gathering_bytes(job, val_rows) + FLOAT_BYTES * val_rows * outputs * (job.observer is not None)


def _is_quicker_unoptimised(job: LinearJob, shape: Shape, calls: int) -> bool:
    """Whether unoptimised loops would be done before optimised ones had compiled."""
    outputs = shape.lams * max(job.classes, 1)
    by_row: float = shape.terms + (0 if job.solver.closed_form else TERMS_AN_OUTPUT * outputs)
    if job.penalty is not None:  # a pivot loops over every pair of terms, and each term takes one or more
        by_row += min(shape.rows, shape.terms * max(job.classes, 1)) ** 3 / shape.rows
    return job.solver.exact and calls * shape.rows * by_row <= UNOPTIMISED_VALUES


def _unshared(job: LinearJob, placement: Placement, subsets: np.ndarray, models: np.ndarray, exact: Shape) -> Plan:
    """Shapes for this job alone, with as many subsets in a call as memory and a prompt display allow."""
    subset_bytes, lam_bytes = _bytes(job, exact, len(models))
    # A CPU's exact solvers take the rows in tiles, so each λ needs far less than this count allows for.
    is_tiled = job.solver.exact and not job.solver.closed_form and not placement.accelerated
    lams = equal_length(exact.lams, max(placement.budget / lam_bytes, TILED_LAMS * is_tiled))
    work = flops(job, exact.rows, exact.terms, len(models))
    host_bytes = _gathering_bytes(job, exact.rows) + scoring_bytes(job, len(models))
    length = chunk_length(len(subsets), work, subset_bytes + lams * lam_bytes, placement, host_bytes)
    calls = 1
    if length == 1 and subset_bytes < LARGEST_CALL * placement.budget:
        calls = even_wave(len(subsets), placement.cores)
    unoptimised = _is_quicker_unoptimised(job, exact, len(subsets) * len(models))
    return Plan(
        subsets, models, job.builder.leading(exact.terms), _tiles(exact), lams, length, None, calls, unoptimised
    )


def _shared(job: LinearJob, placement: Placement, subsets: np.ndarray, models: np.ndarray, exact: Shape) -> Plan | None:
    """The most widely shared shapes whose padding is worth it, if there are any."""
    if len(placement.devices) > 1 or (placement.accelerated and not job.shapes):
        return None
    length = ACCELERATED_SUBSETS if placement.accelerated else 1
    calls = ceil_div(len(subsets), length) * len(models)
    if calls > (MOST_CALLS_WITH_SHAPES if job.shapes else MOST_CALLS):
        return None
    needed = len(subsets) * flops(job, exact.rows, exact.terms, len(models))
    allowed = needed + (WORTH_SHARING if job.shapes else SPARE_SECONDS) * placement.flops
    for shape in _round_shapes(job, exact):
        builder = job.builder.leading(exact.terms)
        if job.solver.exact:  # an optimiser's steps may depend on θ's shape
            builder = builder.padded(shape.terms)
        shape = shape._replace(terms=builder.size)
        work = length * flops(job, shape.rows, shape.terms, 1, shape.lams)
        subset_bytes, lam_bytes = _bytes(job, shape, 1)
        is_worth_it = calls * ceil_div(exact.lams, shape.lams) * work <= allowed
        if is_worth_it and length * (subset_bytes + shape.lams * lam_bytes) <= placement.budget:
            wave = even_wave(calls, placement.cores)
            at_once = min(max(CHUNK_SECONDS * placement.flops / work, wave), MOST_CALLS)
            val_rows = job.shapes.val_rows if job.shapes else max(job.splits.val_rows.max(), least_val_rows(shape.rows))
            val_rows = padded(int(val_rows))
            # Judged by the program's shapes alone, so that all its jobs agree.
            typical_calls = FEW_CALLS if job.monomials is None and val_rows >= MANY_VAL_ROWS else TYPICAL_CALLS
            unoptimised = _is_quicker_unoptimised(job, shape, typical_calls)
            return Plan(
                subsets, models, builder, _tiles(shape), shape.lams, length, val_rows, int(at_once), unoptimised
            )
    return None


def _round_shapes(job: LinearJob, exact: Shape) -> Iterator[Shape]:
    """The most widely shared first."""
    rounded = exact._replace(
        rows=padded(exact.rows), terms=round_up(exact.terms, TERMS_STEP), lams=round_up(exact.lams, LAMS_STEP)
    )
    if job.shapes is not None:
        rows, lams = max(job.shapes.rows, rounded.rows), round_up(job.shapes.lams, LAMS_STEP)
        terms = next((terms for terms in job.shapes.terms if terms >= exact.terms), exact.terms)
        yield rounded._replace(rows=rows, terms=round_up(terms, TERMS_STEP), lams=lams)
        yield rounded._replace(rows=rows, lams=lams)
        yield rounded._replace(rows=rows, lams=exact.lams)
        yield rounded._replace(rows=max(rounded.rows, job.shapes.rows // 2))  # for folds and a learning curve alike
    yield rounded
