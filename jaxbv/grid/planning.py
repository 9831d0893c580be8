"""The shapes in which the general route fits a job: few, since each is compiled, and small enough for memory."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from jaxbv.core.cost import Norms
from jaxbv.features.family import FEWEST_TERMS, Recipe
from jaxbv.grid.job import Job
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

# Work, with factorisations weighted by how slowly they run:
QR_FLOPS, EIGH_FLOPS, SVD_FLOPS = 6, 8, 30  # for each multiplication that their sizes imply
CALL_FLOPS = 1e6  # what any call costs
LOSS_FLOPS = 20  # for one row

# How many arrays of each shape are alive at once:
COPIES_OF_ROWS = 3
COPIES_OF_DESIGN = 6
PREDICTIONS_A_LANE = 6
THETAS_A_LANE = 20  # L-BFGS's memory and state
SCORES_A_CELL = 4
TILED_LANES = 32
LARGEST_CALL = 2  # chunks' worth of memory. Calls that need no more run side by side on a CPU

# A small job on a CPU makes a call for each subset and model, in round shapes, so that it can share a program.
MOST_CALLS, MOST_CALLS_IN_A_ROOM = 64, 2000
WORTH_SHARING, SPARE_SECONDS = 1.0, 0.02  # seconds of padding, for a job with a room and without
TERMS_STEP, LANES_STEP = 16, 8
SCORED_SHARE, FEWEST_SCORED = 4, 256  # its scoring holds one in this many of its rows, or more

LIGHT_VALUES = 2e7  # rows × terms, in all of a program's calls
TYPICAL_CALLS = 16  # of a shared program
TERMS_AN_OUTPUT = 50  # an iterative solver's loops for one λ take as long as making this many terms


class Shape(NamedTuple):
    rows: int
    terms: int
    lanes: int  # λ values in one call


class Plan(NamedTuple):
    """Some of a job's cells, and the program that fits them."""

    subsets: np.ndarray
    models: np.ndarray
    recipe: Recipe
    tiles: tuple[int, int]
    lanes: int
    length: int  # subsets in one call
    val_rows: int | None = None  # how many the scoring holds, in a plan that is shared
    calls_at_once: int = 1
    light: bool = False  # whether its programs need not be optimised

    @property
    def shared(self) -> bool:
        return self.val_rows is not None


def flops(job: Job, rows: Any, terms: Any, models: int, lams: int | None = None) -> Any:
    """A rough count of the work in one subset."""
    method = job.method
    rank = terms if job.recipe.norms == Norms.SIMILAR else np.minimum(rows, terms)  # a Gram matrix is of the terms
    classes = max(method.classes, 1)
    lanes = (lams or len(job.lams)) * classes
    designing = QR_FLOPS * rows * terms * rank
    by_svd = job.recipe.norms != Norms.SIMILAR and (method.solver.closed_form or not job.is_penalised)
    factoring = (SVD_FLOPS if by_svd else EIGH_FLOPS) * terms * rank**2 + CALL_FLOPS
    solving = method.solver.flops(rank if job.streams else rows, terms, lanes, classes)
    scoring = 2 * job.splits.val_rows.max() * (terms + LOSS_FLOPS) * lanes
    return designing + models * (factoring + solving + scoring)


def plans(job: Job, placement: Placement) -> Iterator[Plan]:
    rows = job.subset_rows.ravel()
    for models in _padded_together(job, placement):
        terms = max(int(job.counts[models[-1]]), FEWEST_TERMS)
        if job.streams and rows.min() > terms:
            groups = [np.arange(len(rows))]  # empty tiles are skipped, so padding costs nothing
        else:
            groups = buckets(rows, partial(flops, job, terms=terms, models=len(models)), placement)
        for subsets in groups:
            own = Shape(int(rows[subsets].max()), terms, len(job.lams))
            yield _shared(job, placement, subsets, models, own) or _fitted(job, placement, subsets, models, own)


def _padded_together(job: Job, placement: Placement) -> Iterator[np.ndarray]:
    """Groups of models, each padded to its largest."""
    rows = job.subset_rows
    shelf = np.searchsorted(job.room.terms if job.room else (), job.counts)

    def work(terms: np.ndarray) -> np.ndarray:
        return rows.size * flops(job, rows.mean(), terms, 1)

    for models in (np.flatnonzero(shelf == own) for own in np.unique(shelf)):
        yield from (models[group] for group in buckets(job.counts[models], work, placement))


def _tiles(job: Job, shape: Shape) -> tuple[int, int]:
    is_streamed = job.streams and shape.rows > shape.terms
    return streamed_tiles(shape.rows, shape.terms) if is_streamed else (1, padded(shape.rows))


def _bytes(job: Job, shape: Shape, models: int) -> tuple[float, float]:
    """What a subset takes on its device for itself, and for each λ."""
    rows, terms, _ = shape
    (tiles, tile_rows), val_rows = _tiles(job, shape), job.splits.val_rows.max()
    is_streamed = job.streams and rows > terms
    expanded_rows = tile_rows + (terms if is_streamed else 0)  # in memory at once, as terms
    inputs = COPIES_OF_ROWS * (rows + val_rows) * (job.X.shape[1] + 2)  # with y and w
    design = COPIES_OF_DESIGN * expanded_rows * terms

    design_rows = terms if is_streamed and tiles > 1 else rows
    predictions = PREDICTIONS_A_LANE * design_rows + SCORES_A_CELL * models * val_rows
    thetas = (THETAS_A_LANE + models) * terms
    return FLOAT_BYTES * (inputs + design), FLOAT_BYTES * max(job.method.classes, 1) * (predictions + thetas)


def _gathering_bytes(job: Job, rows: int) -> int:
    """What so many rows take on the host: their numbers, or the rows too where some may need mending there."""
    may_be_mended = job.gaps is not None or max(job.layout) > 2
    return FLOAT_BYTES * rows * (2 + (job.X.shape[1] + 2) * may_be_mended)


def scoring_bytes(job: Job, models: int) -> int:
    """What scoring a subset takes on the host."""
    val_rows = int(job.splits.val_rows.max())
    outputs = models * len(job.lams) * (max(job.method.classes, 1) + 1)  # with the losses
    return 1 + _gathering_bytes(job, val_rows) + FLOAT_BYTES * val_rows * outputs * (job.observer is not None)


def _is_light(job: Job, shape: Shape, calls: int) -> bool:
    """Whether unoptimised loops would be done before optimised ones had compiled."""
    outputs = shape.lanes * max(job.method.classes, 1)
    by_row: float = shape.terms + (0 if job.method.solver.closed_form else TERMS_AN_OUTPUT * outputs)
    if job.penalty is not None:  # a pivot loops over every pair of terms, and each term takes one or more
        by_row += min(shape.rows, shape.terms * max(job.method.classes, 1)) ** 3 / shape.rows
    return job.method.solver.exact and calls * shape.rows * by_row <= LIGHT_VALUES


def _fitted(job: Job, placement: Placement, subsets: np.ndarray, models: np.ndarray, own: Shape) -> Plan:
    """The job's own shapes, with as many subsets in a call as memory and a prompt display allow."""
    subset_bytes, lane_bytes = _bytes(job, own, len(models))
    # A CPU's exact solvers take the rows in tiles, so their lanes need far less than this count allows for.
    is_tiled = job.method.solver.exact and not job.method.solver.closed_form and not placement.accelerated
    lanes = equal_length(own.lanes, max(placement.budget / lane_bytes, TILED_LANES * is_tiled))
    work = flops(job, own.rows, own.terms, len(models))
    host_bytes = _gathering_bytes(job, own.rows) + scoring_bytes(job, len(models))
    length = chunk_length(len(subsets), work, subset_bytes + lanes * lane_bytes, placement, host_bytes)
    calls = 1
    if length == 1 and subset_bytes < LARGEST_CALL * placement.budget:
        calls = even_wave(len(subsets), placement.cores)
    light = _is_light(job, own, len(subsets) * len(models))
    return Plan(subsets, models, job.recipe.leading(own.terms), _tiles(job, own), lanes, length, None, calls, light)


def again(job: Job, placement: Placement, subsets: np.ndarray, model: int) -> Plan:
    """For the few subsets of one model that a first try could not fit."""
    own = Shape(int(job.subset_rows.ravel()[subsets].max()), max(int(job.counts[model]), FEWEST_TERMS), len(job.lams))
    return _fitted(job, placement, subsets, np.array([model]), own)


def _shared(job: Job, placement: Placement, subsets: np.ndarray, models: np.ndarray, own: Shape) -> Plan | None:
    """The most widely shared shapes whose padding is worth it, if there are any."""
    calls = len(subsets) * len(models)
    is_one_cpu = not placement.accelerated and len(placement.devices) == 1
    if not is_one_cpu or calls > (MOST_CALLS_IN_A_ROOM if job.room else MOST_CALLS):
        return None
    needed = len(subsets) * flops(job, own.rows, own.terms, len(models))
    allowed = needed + (WORTH_SHARING if job.room else SPARE_SECONDS) * placement.flops
    for shape in _round_shapes(job, own):
        recipe = job.recipe.leading(own.terms)
        if job.method.solver.exact:  # an optimiser's steps may depend on θ's shape
            recipe = recipe.padded(shape.terms)
        shape = shape._replace(terms=recipe.size)
        work = flops(job, shape.rows, shape.terms, 1, shape.lanes)
        subset_bytes, lane_bytes = _bytes(job, shape, 1)
        is_worth_it = calls * ceil_div(own.lanes, shape.lanes) * work <= allowed
        if is_worth_it and subset_bytes + shape.lanes * lane_bytes <= placement.budget:
            wave = even_wave(calls, placement.cores)
            at_once = min(max(CHUNK_SECONDS * placement.flops / work, wave), MOST_CALLS)
            val_rows = job.room.scored if job.room else max(job.splits.val_rows.max(), scored_rows(shape.rows))
            light = _is_light(job, shape, TYPICAL_CALLS)  # by its shape alone, so that all its jobs agree
            tiles = _tiles(job, shape)
            return Plan(subsets, models, recipe, tiles, shape.lanes, 1, padded(int(val_rows)), int(at_once), light)
    return None


def scored_rows(rows: int) -> int:
    """How many validation rows a shared program holds, at least."""
    return max(rows // SCORED_SHARE, FEWEST_SCORED)


def _round_shapes(job: Job, own: Shape) -> Iterator[Shape]:
    """The most widely shared first."""
    rounded = Shape(padded(own.rows), round_up(own.terms, TERMS_STEP), round_up(own.lanes, LANES_STEP))
    if job.room is not None:
        rows, lanes = max(job.room.rows, rounded.rows), round_up(job.room.lams, LANES_STEP)
        terms = next((terms for terms in job.room.terms if terms >= own.terms), own.terms)
        yield Shape(rows, round_up(terms, TERMS_STEP), lanes)
        yield Shape(rows, rounded.terms, lanes)
        yield Shape(rows, rounded.terms, own.lanes)
    yield rounded
