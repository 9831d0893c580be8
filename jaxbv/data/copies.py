"""Rows that copy one another. A copy on the other side of a split gives its answer away."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np

from jaxbv.inputs import arrays, frames, sparse

FEWEST_DISTINCT = 10  # with fewer distinct rows, the columns are too coarse for a repeat to mean anything
UNLIKELY = 0.2  # a row is a suspect if chance would repeat it less often than this
COMMON = 10  # a row that comes this many times as often as the median, such as all zeros, is a common case and no copy
EXCESS = 5  # columns depend on one another, so chance makes more repeats than is estimated
LEADING_ENTRIES = 8  # of a sparse row. The chance of a repeat is estimated from these, and any others make it unlikely
MOST_FILLED = 0.1  # of its rows, in a column that counts as sparse however it is stored
SIGNIFICANT = 0.02  # with more repeats than this expected, a single one shows nothing


def find(columns: Sequence[np.ndarray]) -> np.ndarray | None:
    """A label from 0 for each row, equal for copies. None if nothing repeats beyond what chance explains."""
    kind = _kinds(columns)
    if kind is None or kind.max() + 1 < FEWEST_DISTINCT:
        return None
    _, example, count = np.unique(kind, return_index=True, return_counts=True)
    distinct_rows = _with_sparse_as_entries([np.asarray(column)[example] for column in columns])
    rate, is_uncommon = _chance_repeats(distinct_rows, count), count <= COMMON * np.median(count)
    suspect = (rate < UNLIKELY) & is_uncommon
    copied = suspect & (count > 1)
    expected = rate[suspect].sum() / 2  # a pair is counted from both of its rows
    if copied.sum() <= EXCESS * expected + (expected > SIGNIFICANT):
        return None
    # Copies make their values look common, which hides other copies. So estimate again, with each counted once.
    copied |= (_chance_repeats(distinct_rows, np.where(copied, 1, count)) < UNLIKELY) & is_uncommon
    label = np.where(copied[kind], example[kind], np.arange(len(kind)))
    return _codes(label)


def columns_of(*tables: Any) -> list[np.ndarray]:
    """For `find`: the columns of a frame, an array or a sparse matrix, or of several with their rows end to end."""
    if sparse.is_sparse(tables[0]):
        return _of_sparse_rows(tables)
    by_table = [
        [column.values for column in frames.columns_of(X, "X")]
        if frames.is_frame(X)
        else np.reshape(arrays.as_array(X, "X"), (len(X), -1)).T
        for X in tables
    ]
    return [np.concatenate(parts) for parts in zip(*by_table, strict=True)]


def _of_sparse_rows(matrices: Sequence[Any]) -> list[np.ndarray]:
    from scipy.sparse import csr_array, vstack

    matrix = vstack([csr_array(each) for each in matrices], format="csr")
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    signatures = matrix @ _tags(matrix)
    return [signatures] if len(np.unique(signatures)) == len(signatures) else _entries(matrix)


def _with_sparse_as_entries(columns: list[np.ndarray]) -> list[np.ndarray]:
    """Taken one by one, many columns that are mostly zero would seem so coarse that any row could repeat."""
    from scipy.sparse import csr_array

    filled = np.array([np.count_nonzero(each) if each.dtype.kind in "biuf" else len(each) for each in columns])
    is_sparse = filled < MOST_FILLED * len(columns[0])
    if is_sparse.sum() <= LEADING_ENTRIES:
        return columns
    matrix = csr_array(np.column_stack(list(compress(columns, is_sparse))).astype(float))
    return [*compress(columns, ~is_sparse), *_entries(matrix)]


def _tags(matrix: Any) -> np.ndarray:
    """A random number for each column, by which a product tells rows apart."""
    return np.random.default_rng(0).normal(size=matrix.shape[1])


def _entries(matrix: Any) -> list[np.ndarray]:
    """A row's first entry, its second and so on, each as a category. Rows of indicators then repeat as a table's do."""
    tags = _tags(matrix)
    counts, entries = np.diff(matrix.indptr), np.append(matrix.data * tags[matrix.indices], 0)
    leading = (entries[np.where(place < counts, matrix.indptr[:-1] + place, -1)] for place in range(LEADING_ENTRIES))
    return [np.where(counts > LEADING_ENTRIES, matrix @ tags, 0), *map(_codes, leading)]


def joined(first: np.ndarray | None, second: np.ndarray | None) -> np.ndarray | None:
    """Labels from 0 that keep together whatever either labelling does."""
    if first is None or second is None:
        return second if first is None else first
    label = first
    while True:
        merged = _least_of_each(_least_of_each(label, second), first)
        if np.array_equal(merged, label):
            return _codes(label)
        label = merged


def renumbered(labels: np.ndarray | None, rows: np.ndarray | slice) -> np.ndarray | None:
    """The labels of `rows`, numbered from 0 again."""
    return None if labels is None else _codes(labels[rows])


def originals(copies: np.ndarray) -> np.ndarray:
    """For each row, the number of the first row with its label."""
    return _least_of_each(np.arange(len(copies)), copies)


def _least_of_each(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    least = np.full(labels.max() + 1, values.max())
    np.minimum.at(least, labels, values)
    return least[labels]


def _codes(values: np.ndarray) -> np.ndarray:
    return np.unique(values.astype(str) if values.dtype == object else values, return_inverse=True)[1]


def _kinds(columns: Sequence[np.ndarray]) -> np.ndarray | None:
    """A number for each distinct row, or None if no row repeats, which a column or two usually shows."""
    rows = len(columns[0])
    alike, kind = np.arange(rows), np.zeros(rows, int)  # the rows that still have a twin, and their kinds so far
    for column in columns:
        values = np.asarray(column)[alike]
        if values.dtype.kind == "f" and np.all(np.diff(np.sort(values)) > 0):
            return None
        kind = _codes(kind * rows + _codes(values))
        twinned = np.bincount(kind)[kind] > 1
        alike, kind = alike[twinned], kind[twinned]
        if not len(alike):
            return None
    label = rows + np.arange(rows)
    label[alike] = kind
    return _codes(label)


def _chance_repeats(columns: list[np.ndarray], count: np.ndarray) -> np.ndarray:
    """How often chance would repeat each distinct row. `columns` hold the distinct rows, and `count` their repeats.

    It is the larger of two estimates: from independent columns, and from the rows that differ in one column only.
    """
    rng, rows = np.random.default_rng(0), count.sum()
    codes = [_codes(column) for column in columns]
    tags = [rng.integers(2**63, size=code.max() + 1, dtype=np.uint64) for code in codes]
    signature = np.zeros(len(count), np.uint64)
    for code, tag in zip(codes, tags, strict=True):
        signature += tag[code]

    independent, from_neighbours = np.full(len(count), float(rows)), np.zeros(len(count))
    for column, code, tag in zip(columns, codes, tags, strict=True):
        sharing = np.bincount(code, count)[code] - count  # other rows with this value
        chance = np.maximum(sharing / (rows - count), _coarseness(column, len(tag)))
        independent *= chance
        rest = _codes(signature - tag[code])
        neighbours = np.bincount(rest, count)[rest] - count
        from_neighbours = np.maximum(from_neighbours, neighbours * chance / np.maximum(1 - chance, 1 / rows))
    return np.maximum(independent, from_neighbours)


def _coarseness(column: np.ndarray, distinct: int) -> float:
    """The chance that two values are equal, if all that the column's precision allows were equally likely."""
    if column.dtype.kind not in "iuf":
        return 1 / distinct
    values = np.unique(column[np.isfinite(column)]).astype(float)
    if len(values) < 2:
        return 1 / distinct
    step = np.diff(values).min()
    return float(step / (np.ptp(values) + step))
