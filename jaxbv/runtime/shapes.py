"""Pad many jobs on the same rows to the same shapes, so that they share compiled programs. No result depends on it."""

from collections.abc import Hashable, Iterator, Sequence, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple
from weakref import WeakKeyDictionary

from jaxbv.runtime.chunks import padded

# Tables of similar size share their programs, since rows are padded to a power of two or, in a large table, halfway.
SMALL_TABLE, SMALL_TABLE_STEPS, ROW_STEPS = 2048, 2, 4
CENTRE_STEPS = 8  # finer, since a kernel's time grows as the cube of its centres
CHEAP_TERMS = 64
VAL_SHARE, FEWEST_VAL_ROWS = 4, 256  # a shared program scores at least one in this many of its rows, and this many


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


def least_val_rows(rows: int) -> int:
    """How many validation rows a shared program of `rows` training rows holds, at least."""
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
        val_rows = padded(max(val_rows, least_val_rows(rows)), ROW_STEPS)
        shapes = PaddedShapes(rows, _term_sizes(terms), lams, val_rows)
    elif terms and terms[-1] > max(shapes.terms):
        shapes = shapes._replace(terms=(*shapes.terms, terms[-1]))
    _chosen.setdefault(source, {})[kind] = shapes


def _term_sizes(terms: Sequence[int]) -> tuple[int, ...]:
    """The largest model's and, if that is costly, a cheap one's: most later jobs fit the small models alone."""
    if len(terms) < 2 or terms[-1] <= 2 * CHEAP_TERMS:
        return tuple(terms[-1:])
    return max(count for count in terms if count <= max(CHEAP_TERMS, terms[0])), terms[-1]
