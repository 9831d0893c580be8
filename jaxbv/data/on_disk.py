"""Which memory-mapped arrays are left in their files, and the checks of one, made a block at a time."""

import mmap
from typing import Any

import numpy as np

from jaxbv.data import limits, mapped
from jaxbv.data.mapped import MappedRows
from jaxbv.data.source import RowSource
from jaxbv.features import rounding
from jaxbv.features.polynomial import POLYNOMIALS
from jaxbv.grid.job import LinearJob
from jaxbv.inputs import arrays
from jaxbv.inputs.encoding import FILL_OR_MEND, Encoder
from jaxbv.inputs.options import Fitting


def is_mapped(X: Any) -> bool:
    """Whether X is a view of a file's numbers, and more than one block of them."""
    if not isinstance(X, np.ndarray) or np.ma.isMaskedArray(X):
        return False
    owner: Any = X
    while isinstance(owner, np.ndarray):
        owner = owner.base
    is_matrix = X.ndim in (1, 2) and X.dtype.kind in "biuf"
    return isinstance(owner, mmap.mmap) and is_matrix and X.size > mapped.BLOCK_VALUES


def suits(X: Any, fitting: Fitting) -> bool:
    """Whether X is mapped, and these options could be fitted a block at a time."""
    is_polynomial = fitting.model is None and fitting.family == POLYNOMIALS.name
    return is_mapped(X) and is_polynomial and not (fitting.fills or fitting.course or fitting.l1_ratio)


def _as_source(X: Any) -> MappedRows:
    return MappedRows(np.asarray(X if X.ndim == 2 else X[:, None]))


def training_rows(X: Any, encoder: Encoder) -> tuple[RowSource, np.ndarray]:
    """X with the columns that differ only by rounding made constant, and which columns vary."""
    source = _as_source(X)
    least, greatest = mapped.column_range(source, mapped.share(source))
    least, greatest = mapped.combined(source, least, np.minimum), mapped.combined(source, greatest, np.maximum)
    _refuse_non_finite(source, least, greatest, encoder, "X")
    first = source.take(slice(1))[0]
    reach = np.maximum(greatest - first, first - least)
    varies = reach > rounding.jitter(first)
    if reach[~varies].any():
        source = MappedRows(source.array, constants=np.where(varies, np.nan, first))
    return source, varies


def rows_of(X: Any, encoder: Encoder, what: str = "X") -> MappedRows | None:
    """Rows to score or predict. None unless they are mapped, and need no encoding."""
    if not is_mapped(X) or encoder.fills or set(encoder.kinds) != {arrays.NUMBERS} or any(encoder.categories):
        return None
    encoder.matrix(X[:1], what)  # which counts the columns
    source = _as_source(X)
    _refuse_non_finite(source, *source.column_range(), encoder, what)
    return source


def _refuse_non_finite(source: MappedRows, least: Any, greatest: Any, encoder: Encoder, what: str) -> None:
    for column in np.flatnonzero(~np.isfinite(least) | ~np.isfinite(greatest)):
        values, described = source.array[:, column], arrays.describe(what, encoder.names[column])
        arrays.refuse_rows(np.isnan(values), described, "a missing value (NaN)", FILL_OR_MEND)
        arrays.refuse_rows(np.isinf(values), described, "an infinite value")


def check_held_whole(job: LinearJob, rows: int) -> None:
    """The limits of a job that cannot be fitted a block at a time."""
    if job.monomials is None:
        return
    if isinstance(job.source, MappedRows):
        remedy = "Only ridge, and classes with λ > 0, are read in blocks, by the default solver. Use a sample."
        limits.check_values(rows * job.source.inputs, "X", remedy)
    if not job.streams or job.y.ndim == 2:
        limits.check_terms(job.layout, max(job.monomials.degree, 1), rows, limits.terms_allowed(rows, streamed=False))
