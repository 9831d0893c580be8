"""What a linear job's subsets cost in work and memory, and so which of `runtime.shapes` it is fitted in."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from jaxbv.core.cost import Norms
from jaxbv.features.design import FEWEST_TERMS, DesignBuilder
from jaxbv.grid.job import LinearJob
from jaxbv.runtime import shapes
from jaxbv.runtime.chunks import CHUNK_SECONDS, FLOAT_BYTES, ceil_div, chunk_length, equal_length, even_wave
from jaxbv.runtime.devices import Placement
from jaxbv.runtime.shapes import Shape, buckets, padded, streamed_tiles
from jaxbv.solvers.rowspace import SMALL_FLOPS, WIDE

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
ARRAYS_A_TARGET = 4
TILED_LAMS = 32
LARGEST_CALL = 2  # chunks' worth of memory. Calls that need no more run in parallel on a CPU

# A small job makes a call for each subset and model, in round shapes, so that it can share a program.
MOST_CALLS, MOST_CALLS_WITH_SHAPES = 64, 2000
WORTH_SHARING, SPARE_SECONDS = 1.0, 0.02  # seconds of padding, for a job with `PaddedShapes` and without
ACCELERATED_SUBSETS = 5  # in each such call on an accelerator: the usual number of folds
MOST_ACCELERATED_PADDING, SMALL_ACCELERATED_FLOPS = 1.25, 1.2e10  # times the work needed; and what any job may take

UNOPTIMISED_VALUES = 2e6  # rows × terms, in all of a program's calls
UNOPTIMISED_VALUES_WITH_SHAPES = 2e7  # a diagnosis is seldom repeated, so its first run counts for more
UNOPTIMISED_TARGET_FLOPS = 1e8  # likewise for several targets
TYPICAL_CALLS = 16  # of a shared program
FEW_CALLS, MANY_VAL_ROWS = 3, 3072  # with so many validation rows, learned terms are tried on only a fold or two
TERMS_AN_OUTPUT = 50  # an iterative solver's loops for one λ take as long as making this many terms


class Plan(NamedTuple):
    """Some of a job's cells, and the program that fits them."""

    job: LinearJob
    subsets: np.ndarray
    models: np.ndarray
    builder: DesignBuilder
    shape: Shape
    streamed: bool  # whether its rows are compressed a tile at a time, by QR
    shared: bool = False  # whether other jobs can use its program, which takes one model and scores it too
    length: int = 1  # subsets in one call
    calls_at_once: int = 1
    unoptimised: bool = False  # whether its programs need not be optimised

    @classmethod
    def of(cls, job: LinearJob, subsets: np.ndarray, models: np.ndarray, lams: int) -> "Plan":
        """In the least shape that holds these cells."""
        rows, terms = int(job.subset_rows.ravel()[subsets].max()), max(int(job.counts[models[-1]]), FEWEST_TERMS)
        shape = Shape(rows, terms, lams, int(job.splits.val_rows.max()))
        return cls(job, subsets, models, job.builder.leading(terms), shape, job.streams)

    @property
    def inputs(self) -> int:
        """With the columns of zeros that let tables of other widths share its program."""
        inputs, is_padded = self.job.source.inputs, self.shared and self.job.monomials and self.job.solver.exact
        return shapes.padded_inputs(inputs) if is_padded else inputs

    @property
    def tiles(self) -> tuple[int, int]:
        rows, terms, _, _ = self.shape
        return streamed_tiles(rows, terms) if self.streamed and rows > terms else (1, padded(rows))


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
    for plan in _groups(job, placement, len(job.lams)):
        whole = plan._replace(streamed=False)
        is_held_whole = avoids_qr(job, placement) and sum(_bytes(whole)) <= placement.budget
        yield _padded(whole if is_held_whole else plan, placement)


def for_refit(job: LinearJob, placement: Placement, subsets: np.ndarray, model: int) -> Plan:
    """For the few subsets of one model that a first try could not fit."""
    return _padded(Plan.of(job, subsets, np.array([model]), len(job.lams)), placement)


def for_targets(job: LinearJob, placement: Placement, thetas: int) -> Iterator[Plan]:
    """For several targets, which have so many θ in all. These take the place of λ in each plan's shape."""
    for plan in (_unshared(plan, placement) for plan in _groups(job, placement, thetas)):
        work = len(plan.subsets) * flops(job, plan.shape.rows, plan.shape.terms, 1, thetas)
        at_once = even_wave(len(plan.subsets), placement.cores) if plan.length == 1 else 1
        yield plan._replace(calls_at_once=at_once, unoptimised=work < UNOPTIMISED_TARGET_FLOPS)


def avoids_qr(job: LinearJob, placement: Placement) -> bool:
    """Whether a first try uses only factorisations that batch. An accelerator takes tall QRs one at a time."""
    return placement.accelerated and job.solver.exact


def suits_gram(plan: Plan, placement: Placement) -> bool:
    """Whether a CPU should first try ridge by a Gram matrix, which seldom fails for learned terms or a wide line."""
    job, (rows, terms, _, _) = plan.job, plan.shape
    if placement.accelerated or not job.solver.closed_form or job.course_mean is not None:
        return False
    if job.monomials is None:
        return job.is_penalised
    is_wide = terms > WIDE * padded(rows) and terms * rows**2 > SMALL_FLOPS
    return is_wide and job.monomials.degree == 1


def _groups(job: LinearJob, placement: Placement, lams: int) -> Iterator[Plan]:
    """The job's cells, in groups that are padded to their largest model and subset."""
    rows = job.subset_rows.ravel()
    padded_size = np.searchsorted(job.shapes.terms if job.shapes else (), job.counts)

    def work(terms: np.ndarray) -> np.ndarray:
        return len(rows) * flops(job, rows.mean(), terms, 1, lams)

    for alike in (np.flatnonzero(padded_size == size) for size in np.unique(padded_size)):
        for models in (alike[group] for group in buckets(job.counts[alike], work, placement)):
            plan = Plan.of(job, np.arange(len(rows)), models, lams)
            terms = plan.shape.terms
            if job.streams and rows.min() > terms and not placement.accelerated:
                yield plan  # empty tiles are skipped, so padding costs nothing
            else:
                groups = buckets(rows, partial(flops, job, terms=terms, models=len(models), lams=lams), placement)
                yield from (Plan.of(job, subsets, models, lams) for subsets in groups)


def _bytes(plan: Plan) -> tuple[float, float]:
    """What a subset takes on its device for itself, and for each λ."""
    job, (rows, terms, _, _), (tiles, tile_rows) = plan.job, plan.shape, plan.tiles
    val_rows, is_streamed = job.splits.val_rows.max(), plan.streamed and rows > terms
    models = 1 if plan.shared else len(plan.models)
    expanded_rows = tile_rows + (terms if is_streamed else 0)  # in memory at once, as terms
    inputs = COPIES_OF_ROWS * (rows + val_rows) * (job.source.inputs + 2)  # with y and w
    design = COPIES_OF_DESIGN * expanded_rows * terms
    if job.y.ndim == 2:
        return FLOAT_BYTES * (inputs + design), FLOAT_BYTES * ARRAYS_A_TARGET * (rows + val_rows + terms)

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
    most = UNOPTIMISED_VALUES_WITH_SHAPES if job.shapes else UNOPTIMISED_VALUES
    return job.solver.exact and calls * shape.rows * by_row <= most


def _unshared(plan: Plan, placement: Placement) -> Plan:
    """Shapes for this job alone, with as many subsets in a call as memory and a prompt display allow."""
    (job, subsets, models, _, exact, *_), (subset_bytes, lam_bytes) = plan, _bytes(plan)
    # A CPU's exact solvers take the rows in tiles, so each λ needs far less than this count allows for.
    is_tiled = job.solver.exact and not job.solver.closed_form and not placement.accelerated
    lams = equal_length(exact.lams, max(placement.budget / lam_bytes, TILED_LAMS * is_tiled))
    work = flops(job, exact.rows, exact.terms, len(models), exact.lams)
    host_bytes = _gathering_bytes(job, exact.rows) + scoring_bytes(job, len(models))
    length = chunk_length(len(subsets), work, subset_bytes + lams * lam_bytes, placement, host_bytes)
    calls = 1
    if length == 1 and subset_bytes < LARGEST_CALL * placement.budget:
        calls = even_wave(len(subsets), placement.cores)
    unoptimised = _is_quicker_unoptimised(job, exact, len(subsets) * len(models))
    return plan._replace(shape=exact._replace(lams=lams), length=length, calls_at_once=calls, unoptimised=unoptimised)


def _padded(plan: Plan, placement: Placement) -> Plan:
    """In the most widely shared shape whose padding is worth it, if there is one."""
    job, exact = plan.job, plan.shape
    length = ACCELERATED_SUBSETS if placement.accelerated else 1
    calls = ceil_div(len(plan.subsets), length) * len(plan.models)
    most_calls = MOST_CALLS_WITH_SHAPES if job.shapes else 0 if placement.accelerated else MOST_CALLS
    if len(placement.devices) > 1 or calls > most_calls:
        return _unshared(plan, placement)
    needed = len(plan.subsets) * flops(job, exact.rows, exact.terms, len(plan.models))
    allowed = needed + (WORTH_SHARING if job.shapes else SPARE_SECONDS) * placement.flops
    if placement.accelerated:  # which works through all the padding, where a CPU skips empty tiles
        allowed = max(MOST_ACCELERATED_PADDING * needed, SMALL_ACCELERATED_FLOPS)
    for shape in shapes.shared(exact, job.shapes):
        # An optimiser's steps may depend on θ's shape.
        builder = plan.builder.padded(shape.terms) if job.solver.exact else plan.builder
        shape = shape._replace(terms=builder.size)
        shared = plan._replace(builder=builder, shape=shape, shared=True, length=length)
        work, (subset_bytes, lam_bytes) = length * flops(job, shape.rows, shape.terms, 1, shape.lams), _bytes(shared)
        is_worth_it = calls * ceil_div(exact.lams, shape.lams) * work <= allowed
        if is_worth_it and length * (subset_bytes + shape.lams * lam_bytes) <= placement.budget:
            at_once = min(max(CHUNK_SECONDS * placement.flops / work, even_wave(calls, placement.cores)), MOST_CALLS)
            # Judged by the program's shapes alone, so that all its jobs agree.
            typical_calls = FEW_CALLS if job.monomials is None and shape.val_rows >= MANY_VAL_ROWS else TYPICAL_CALLS
            unoptimised = _is_quicker_unoptimised(job, shape, typical_calls)
            return shared._replace(calls_at_once=int(at_once), unoptimised=unoptimised)
    return _unshared(plan, placement)
