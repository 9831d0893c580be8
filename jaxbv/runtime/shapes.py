"""Padding: round each size up to one of a few, since each new shape is compiled again. No result depends on it.

A job's subsets, or its models, are padded alike within `buckets`. A small job may take `shared` shapes, which are
rounder, so that other jobs can use its programs.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from jaxbv.runtime.chunks import ceil_div, round_up
from jaxbv.runtime.devices import Placement

WORTH_COMPILING = 1.5  # seconds of padding that justify another shape
FEWEST_ROWS, CHEAP_ROWS = 16, 128
SHORTEST_STEP, STEPS_A_POWER = 64, 32
TILE_ROWS, TILE_ROWS_A_TERM = 2048, 8
TERMS_STEP, LAMS_STEP = 16, 8
# Tables of similar size share their programs, since rows are padded to a power of two or, in a large table, halfway.
SMALL_TABLE, SMALL_TABLE_STEPS, ROW_STEPS = 2048, 2, 4
CENTRE_STEPS = 8  # finer, since a kernel's time grows as the cube of its centres
CHEAP_TERMS = 64
VAL_SHARE, FEWEST_VAL_ROWS = 4, 256  # a shared program scores at least one in this many of its rows, and this many


def padded(rows: int, steps: int = STEPS_A_POWER) -> int:
    """The next of a few row counts: powers of two while rows are cheap, then `steps` up to each power of two."""
    power_of_two = 1 << (rows - 1).bit_length()
    if rows <= CHEAP_ROWS:
        return max(FEWEST_ROWS, power_of_two)
    return round_up(rows, max(SHORTEST_STEP, power_of_two // steps))


def padded_inputs(inputs: int) -> int:
    """As many as a line with the same padded terms could have."""
    return round_up(inputs + 1, TERMS_STEP) - 1


def tiles(rows: int, longest: int) -> tuple[int, int]:
    """How many equal tiles of at most about `longest` rows hold `rows`, and their length."""
    rows = padded(int(rows))
    count = ceil_div(rows, longest)
    return count, ceil_div(rows, count)


def streamed_tiles(rows: int, terms: int) -> tuple[int, int]:
    """Tiles long enough that absorbing each into a triangular factor of `terms` columns is mostly useful work."""
    return tiles(rows, max(TILE_ROWS, TILE_ROWS_A_TERM * terms))


def buckets(sizes: np.ndarray, flops: Callable[[np.ndarray], np.ndarray], placement: Placement) -> list[np.ndarray]:
    """Group items to be padded to their group's largest. `flops` is the work for one item of each size."""
    order = np.argsort(sizes, kind="stable")
    work = flops(sizes[order].astype(float)) / placement.flops

    def divide(start: int, stop: int) -> list[np.ndarray]:
        saved = (work[stop - 1] - work[start:stop]) * np.arange(1, stop - start + 1)
        cut = start + int(np.argmax(saved)) + 1
        if saved.max() <= WORTH_COMPILING:
            return [np.sort(order[start:stop])]
        return divide(start, cut) + divide(cut, stop)

    return divide(0, len(sizes))


class Shape(NamedTuple):
    """Of one call of a program."""

    rows: int
    terms: int
    lams: int
    val_rows: int


class PaddedShapes(NamedTuple):
    """Sizes that hold every job of one kind."""

    rows: int
    terms: tuple[int, ...]  # rising. A model takes the first that holds it
    lams: int
    val_rows: int


_is_sharing: ContextVar[bool] = ContextVar("is_sharing", default=False)
_chosen: WeakKeyDictionary[Sized, dict[Hashable, PaddedShapes]] = WeakKeyDictionary()  # by source of rows, then kind


@contextmanager
def sharing_shapes() -> Iterator[None]:
    """In this block, the first grid of each kind on a source of rows sets the shapes of the later ones.

    The shapes last as long as the source, so a refit after the block reuses the programs too.
    """
    token = _is_sharing.set(True)
    try:
        yield
    finally:
        _is_sharing.reset(token)


def shared_rows(source: Sized) -> int | None:
    """The rows that a family sizes its terms for. None if no shapes are shared."""
    if not _is_sharing.get() and source not in _chosen:
        return None
    return padded(len(source), CENTRE_STEPS)


def shared(exact: Shape, kind: PaddedShapes | None) -> Iterator[Shape]:
    """Shapes for a job of this `kind`, the most widely shared first. They may hold only some of its λ in a call."""
    rows, terms, lams = padded(exact.rows), round_up(exact.terms, TERMS_STEP), round_up(exact.lams, LAMS_STEP)
    if kind is None:
        yield Shape(rows, terms, lams, padded(max(exact.val_rows, _least_val_rows(rows))))
        return
    kind_terms = round_up(next((count for count in kind.terms if count >= exact.terms), terms), TERMS_STEP)
    val_rows = max(kind.val_rows, padded(exact.val_rows, ROW_STEPS))
    widest = Shape(max(kind.rows, rows), kind_terms, round_up(kind.lams, LAMS_STEP), val_rows)
    yield widest
    yield widest._replace(terms=terms)
    yield widest._replace(terms=terms, lams=exact.lams)
    yield Shape(max(kind.rows // 2, rows), terms, lams, val_rows)  # for folds and a learning curve alike
    yield Shape(rows, terms, lams, val_rows)


def _least_val_rows(rows: int) -> int:
    return max(rows // VAL_SHARE, FEWEST_VAL_ROWS)


def find(source: Sized, kind: Hashable) -> PaddedShapes | None:
    return _chosen.get(source, {}).get(kind)


def reserve(source: Sized, kind: Hashable, terms: Sequence[int], lams: int, val_rows: int) -> None:
    """Under `sharing_shapes`, see that the shapes of `kind` hold a grid whose models have `terms`, rising."""
    if not _is_sharing.get():
        return
    shapes = find(source, kind)
    if shapes is None:
        rows = padded(len(source), SMALL_TABLE_STEPS if len(source) <= SMALL_TABLE else ROW_STEPS)
        val_rows = padded(max(val_rows, _least_val_rows(rows)), ROW_STEPS)
        shapes = PaddedShapes(rows, _term_sizes(terms), lams, val_rows)
    elif terms and terms[-1] > max(shapes.terms):
        shapes = shapes._replace(terms=(*shapes.terms, terms[-1]))
    _chosen.setdefault(source, {})[kind] = shapes


def _term_sizes(terms: Sequence[int]) -> tuple[int, ...]:
    """The largest model's and, if that is costly, a cheap one's: most later jobs fit the small models alone."""
    if len(terms) < 2 or terms[-1] <= 2 * CHEAP_TERMS:
        return tuple(terms[-1:])
    return max(count for count in terms if count <= max(CHEAP_TERMS, terms[0])), terms[-1]
