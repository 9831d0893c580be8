"""The user's columns as a float matrix: numbers as they are, dates as days, and categories as indicators.

A column of many categories stays one column, of codes. A column of text is encoded as one whose categories are its
words and whose every code is new, with the words' counts beside the matrix. A large sparse X stays sparse.

The matrix never holds NaN. Where gaps are filled, a missing category is one more category. A missing number gets a
stand-in, and a 1 in its column's flag, by which each fit replaces it with a value from its own rows.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxbv.features.layout import NEITHER, Coded, Layout, first_inputs, owners, term_inputs
from jaxbv.inputs import arrays, frames, images, matching, sparse, words
from jaxbv.inputs.arrays import DATES, DURATIONS, NUMBERS, TEXT
from jaxbv.inputs.frames import Column
from jaxbv.text import contents
from jaxbv.text.messages import quoted, suggestion, warn

WORDS = "words"  # the kind of a column of free text
MISSING_CATEGORY = "(missing)"
FILL_OR_MEND = 'Fit with missing="fill", or drop or mend those rows: jaxbv never drops a row on its own.'
FLAG_CATEGORIES = ("known", "missing")
CATEGORIES_SHOWN = 3
LEADING_ZERO = re.compile(r"\s*0\d")


def _read(X: Any, what: str) -> Any:
    """A numeric (row, input) array, left on its device, or else a list of `Column`."""
    if frames.is_frame(X):
        table: Any = [arrays.one_value_a_row(column, what) for column in frames.columns_of(X, what)]
        shape = X.shape
        names = [column.name for column in table]
        if len(set(names)) < len(names):  # such as 1 and "1"
            raise ValueError(f"{what} has two columns named {quoted([max(names, key=names.count)])}. Rename one.")
    elif sparse.is_sparse(X):
        table, shape = sparse.as_csr(X, what), X.shape
    elif frames.is_series(X):
        table, shape = [arrays.column_of(X, what)], (len(X), 1)
    else:
        table = X if isinstance(X, jax.Array) else arrays.as_array(X, what)
        if table.ndim not in (1, 2):
            more = " Only a network (model=) takes more axes." if table.ndim > 2 else ""
            raise ValueError(f"{what} must have shape (rows, inputs) or (rows,), but has shape {table.shape}.{more}")
        table = table[:, None] if table.ndim == 1 else table
        shape = table.shape
        if not isinstance(table, jax.Array) and table.dtype.kind not in "biuf":
            table = [Column(None, values) for values in table.T]
    if 0 in shape:
        raise ValueError(f"{what} has no {'rows' if shape[0] == 0 else 'columns'}. There is nothing to work with.")
    return table


def _days(values: np.ndarray) -> np.ndarray:
    """Durations in days, and dates in days since 1970."""
    if arrays.kind_of(values) == DATES:
        values = values.astype("datetime64[us]") - np.datetime64(0, "us")
    elif values.dtype == object:
        values = values.astype("timedelta64[us]")
    return values / np.timedelta64(1, "D")


def _refuse_non_finite(table: Any, names: tuple[str, ...], what: str) -> None:
    if isinstance(table, jax.Array):
        finite = np.asarray(jnp.isfinite(table).all(0))
    elif arrays.is_plainly_finite(table):
        return
    else:
        finite = np.isfinite(table.min(0)) & np.isfinite(table.max(0))  # with no mask of the table's size
    for j in np.flatnonzero(~finite):
        values, described = np.asarray(table[:, j]), arrays.describe(what, names[j])
        _find_gaps(values, described, fills=False)
        arrays.floats(values, described)


def _find_gaps(values: np.ndarray, what: str, fills: bool) -> np.ndarray:
    is_gap = arrays.missing(values)
    if not fills:
        arrays.refuse_rows(is_gap, what, "a missing value (NaN)", FILL_OR_MEND)
    return is_gap


def _contents(column: Column, what: str, fills: bool) -> tuple[tuple[str, ...] | None, str]:
    """A column's categories, or None, and what kind of values it holds."""
    is_gap = _find_gaps(column.values, what, fills)
    if is_gap.all() and column.categories is None:
        return None, arrays.kind_of(column.values) if column.values.dtype != object else NUMBERS
    known = column._replace(values=column.values[~is_gap]) if is_gap.any() else column
    categories, kind = _categories(known, what), arrays.kind_of(known.values)
    if categories is None:
        return None, NUMBERS if kind == TEXT else kind  # such text is numbers that were written out
    if len(categories) > contents.MOST_CODED:
        raise ValueError(
            f"{what} has {len(categories):,} categories, past the limit of {contents.MOST_CODED:,}. Leave it out, or "
            "merge its rarest values."
        )
    if is_gap.any() and MISSING_CATEGORY not in categories:
        categories = (*categories, MISSING_CATEGORY)
    return categories, kind


def _categories(column: Column, what: str) -> tuple[str, ...] | None:
    """The categories of a column, or None if it holds numbers."""
    if column.categories is not None:
        return tuple(map(str, column.categories))
    if arrays.kind_of(column.values) != TEXT:
        return None
    found, places = matching.distinct(column.values)
    spellings = np.array([matching.spelling_of(value) for value in found])
    distinct, spelling_of = np.unique(spellings, return_inverse=True)
    counts = np.bincount(spelling_of[places])
    if _are_amounts(distinct, counts, what):
        return None
    if contents.are_dates(distinct):
        raise ValueError(f"{what} holds dates as text. Convert it to a date type, to be used as days, or leave it out.")
    if not contents.are_categories(counts):
        raise ValueError(
            f"{what} is text with {len(distinct)} different values in {counts.sum()} rows, so it looks like names or "
            "identifiers. Leave it out, or give it a categorical type if these really are categories. If it is free "
            "text, name it in text=."
        )
    return tuple(distinct.tolist())


def _are_amounts(distinct: np.ndarray, counts: np.ndarray, what: str) -> bool:
    """Whether text is numbers that were written out. Codes are not: digits that repeat, or any with a leading zero."""
    numeric = np.array([contents.is_number(value) for value in distinct])
    if not contents.are_numbers(numeric, counts) or any(map(LEADING_ZERO.match, distinct[numeric])):
        return False
    if not numeric.all():
        return True  # converting it points out the stray word
    are_codes = all(value.strip().isdecimal() for value in distinct) and contents.are_categories(counts)
    if are_codes or contents.are_few(len(distinct), counts.sum()):
        return False
    warn(
        f"{what} is text that spells {len(distinct):,} different numbers, and is taken as amounts. Convert it to "
        "numbers or, if these are labels, give it a categorical type."
    )
    return True


def _indicated(categories: tuple[str, ...]) -> tuple[str, ...]:
    """Two categories need one indicator. More get one each, so that the penalty favours none of them."""
    return categories[1:] if len(categories) == 2 else categories


@dataclass(frozen=True)
class Encoder:
    """Each tuple has an entry for each of the user's columns, and then one for each flag, as a category of two."""

    names: tuple[str, ...]
    categories: tuple[tuple[str, ...] | None, ...]  # None for a column of numbers
    named: bool  # whether the names are the user's
    kinds: tuple[str, ...] = ()  # what each column held, such as DATES; empty in a model stored by version 0.1.0
    fills: bool = False  # whether gaps are taken
    stand_ins: tuple[float, ...] = ()  # a median for each column of numbers
    flags: tuple[tuple[int, int], ...] = ()  # the entry of each column of numbers that had gaps, and of its flag
    row_shape: tuple[int, ...] = ()  # of each row, if X has more than two axes
    coded: tuple[int, ...] = ()  # the entries of many categories, and of text
    was_sparse: bool = False  # whether the training rows were

    @classmethod
    def learn(cls, X: Any, what: str = "X", fills: bool = False, text: Sequence[str] = ()) -> "Encoder":
        """It is complete only after `with_gaps`, if it `fills`, and after `with_words`, if it has `text`."""
        table = _read(X, what)
        if text and not isinstance(table, list):
            raise ValueError(f"text names {quoted(text)}, but {what} holds only numbers. Leave out text.")
        if not isinstance(table, list):
            count = table.shape[1]
            numbered, was_sparse = tuple(f"x{j}" for j in range(count)), sparse.is_sparse(table)
            return cls(numbered, (None,) * count, False, (NUMBERS,) * count, fills, was_sparse=was_sparse)
        names = tuple(f"x{j}" if column.name is None else column.name for j, column in enumerate(table))
        for name in (name for name in text if name not in names):
            raise ValueError(f"text names {quoted([name])}, which is no column of {what}. {suggestion(name, names)}")
        found = [
            ((), WORDS) if name in text else _contents(column, arrays.describe(what, name), fills)
            for column, name in zip(table, names, strict=True)
        ]
        categories, kinds = zip(*found, strict=True)
        is_coded = [kind == WORDS or len(known or ()) > contents.MOST_CATEGORIES for known, kind in found]
        return cls(
            names, categories, table[0].name is not None, kinds, fills, coded=tuple(np.flatnonzero(is_coded).tolist())
        )

    def with_words(self, X: Any, w: np.ndarray, what: str = "X") -> "Encoder":
        """With the words that several rows of some weight have. Each fit then keeps those of its own rows."""
        if not self.texts:
            return self
        columns, categories = self._table(X, what), list(self.categories)
        for entry in self.texts:
            arrays.same_rows(len(w), columns[entry].values, what)
            categories[entry] = words.vocabulary(columns[entry].values[w > 0])
            if not categories[entry]:
                described = arrays.describe(what, self.names[entry])
                warn(f"{described} has no word that {words.FEWEST_ROWS} rows share, so it tells the model nothing.")
        return replace(self, categories=tuple(categories))

    def with_gaps(self, X: Any, w: np.ndarray, validation: Any = None, what: str = "X") -> "Encoder":
        """With a stand-in for each column of numbers, and a flag for each that has a gap in X or in `validation`."""
        if self.was_sparse:  # which has none
            return self
        columns = _as_columns(self._table(X, what))
        arrays.same_rows(len(w), columns[0].values, what)
        scored = columns if validation is None else _as_columns(self._table(validation, f"validation {what}"))
        stand_ins, gapped = [0.0] * len(columns), []
        for entry in (entry for entry, categories in enumerate(self.categories) if categories is None):
            values, described = columns[entry].values, arrays.describe(what, self.names[entry])
            is_gap = arrays.missing(values)
            numbers = _numbers_around(values, is_gap, self.kinds[entry], described)
            stand_ins[entry] = arrays.median(numbers, w * ~is_gap)
            if is_gap.any() or arrays.missing(scored[entry].values).any():
                gapped.append(entry)
        return replace(
            self,
            names=self.names + tuple(self.names[entry] for entry in gapped),
            categories=self.categories + (FLAG_CATEGORIES,) * len(gapped),
            kinds=self.kinds + (TEXT,) * len(gapped),
            stand_ins=(*stand_ins, *[0.0] * len(gapped)),
            flags=tuple((entry, len(columns) + place) for place, entry in enumerate(gapped)),
        )

    def with_stand_ins(self, sample: np.ndarray) -> "Encoder":
        """From some rows of the matrix, if it has none, so that the command can apply any model to a file with gaps."""
        if self.stand_ins:
            return self
        return replace(self, stand_ins=tuple(arrays.medians(sample.T[self._starts]).tolist()))

    def without_categories(self, codes: Sequence[np.ndarray]) -> "Encoder":
        """`codes` has those to forget, for each column of many categories."""
        categories: list[Any] = list(self.categories)
        for entry, forgotten in zip(self.coded, codes, strict=True):
            categories[entry] = tuple(np.delete(np.array(categories[entry], object), forgotten))
        return replace(self, categories=tuple(categories))

    def followed_by(self, more: "Encoder") -> "Encoder":
        """Of the two matrices side by side."""
        count = len(self.names)
        return replace(
            self,
            names=self.names + more.names,
            categories=self.categories + more.categories,
            kinds=self.kinds + more.kinds,
            stand_ins=self.stand_ins + more.stand_ins,
            flags=self.flags + tuple((entry + count, flag + count) for entry, flag in more.flags),
            coded=self.coded + tuple(entry + count for entry in more.coded),
        )

    @property
    def columns(self) -> list[int]:
        """The entries that are the user's columns, and no flags."""
        flags = {flag for _, flag in self.flags}
        return [entry for entry in range(len(self.names)) if entry not in flags]

    @property
    def texts(self) -> list[int]:
        """The entries of free text."""
        return [entry for entry in self.coded if self.kinds[entry] == WORDS]

    @property
    def sources(self) -> tuple[str, ...]:
        """For each column of the matrix, the name of the user's column. A flag has its column's name."""
        return tuple(self.names[entry] for entry in self.owners)

    @property
    def has_sparse_terms(self) -> bool:
        """Whether a polynomial of its columns can only be a line."""
        return self.was_sparse or bool(self.coded)

    @property
    def gap_inputs(self) -> np.ndarray | None:
        """(input with gaps, 2): its column of the matrix, and its flag's."""
        return self._starts[np.array(self.flags)] if self.flags else None

    @property
    def coded_inputs(self) -> Coded:
        return tuple((int(self._starts[entry]), len(self.categories[entry] or ())) for entry in self.coded)

    @cached_property
    def _starts(self) -> np.ndarray:
        """Each entry's first column of the matrix."""
        return first_inputs(self.layout)

    @cached_property
    def layout(self) -> Layout:
        return tuple(
            0 if categories is None or entry in self.coded else len(_indicated(categories))
            for entry, categories in enumerate(self.categories)
        )

    @cached_property
    def inputs(self) -> list[str]:
        """A name for each column of the matrix."""
        return self._names(spells_codes=False)

    @property
    def line_terms(self) -> list[str]:
        """A name for each term of a line, after the intercept."""
        return self._names(spells_codes=True)

    def _names(self, spells_codes: bool) -> list[str]:
        names = []
        for entry, (name, categories) in enumerate(zip(self.names, self.categories, strict=True)):
            if categories is None or (entry in self.coded and not spells_codes):
                names.append(name)
            else:
                names += [f"{name}={each}" for each in (categories if entry in self.coded else _indicated(categories))]
        return names

    @property
    def term_inputs(self) -> np.ndarray:
        """The column of the matrix for each of `line_terms`."""
        return term_inputs(len(self.owners), self.coded_inputs)

    @cached_property
    def owners(self) -> np.ndarray:
        """For each column of the matrix, which entry it came from."""
        return owners(self.layout)

    def value_inputs(self, names: Sequence[str]) -> np.ndarray:
        """The inputs that come from these columns, without their flags of gaps."""
        return np.flatnonzero(np.isin(self.owners, [entry for entry in self.columns if self.names[entry] in names]))

    def new_value(self, entry: int) -> float:
        """What each of an entry's inputs holds for a category that it does not know."""
        if entry in self.coded:
            return matching.UNKNOWN
        return NEITHER if len(self.categories[entry] or ()) == 2 else 0

    def category_codes(self, entry: int, inputs: np.ndarray) -> np.ndarray:
        """(row,): each row's place among an entry's categories, or -1, from the inputs that encode that entry."""
        if entry in self.coded:
            return inputs[:, 0].astype(int)
        if len(self.categories[entry] or ()) == 2:  # which have one indicator
            return np.where(inputs[:, 0] == NEITHER, matching.UNKNOWN, inputs[:, 0]).astype(int)
        return (inputs @ np.arange(1, inputs.shape[1] + 1)).astype(int) - 1

    def matrix(self, X: Any, what: str = "X", lenient: bool = False, copy: bool = True) -> Any:
        """A checked float64 copy; a JAX array stays as and where it is, and a large sparse one stays sparse.

        With text, it is `Worded`.

        Args:
            lenient: warn of a new category, in place of refusing it, and count its rows in no known one.
                In a column of many categories new values are usual, so it warns only if every value is new.
            copy: False where the matrix is not kept, so that it may be X itself.
        """
        table = self._table(X, what)
        is_plain = not (self.coded or any(self.categories)) and set(self.kinds) <= {NUMBERS}
        if sparse.is_sparse(table):
            if is_plain:
                return sparse.checked(table, self.names, what)
            table = table.toarray()
        if isinstance(table, list) or not is_plain or (self.fills and np.isnan(table).any()):
            return self._written(_as_columns(table), what, lenient)
        _refuse_non_finite(table, self.names, what)
        return table if isinstance(table, jax.Array) else np.array(table, np.float64, order="C", copy=copy or None)

    def blank_row(self) -> Any:
        """A matrix of one row, with zeros and no words."""
        counts = {
            int(self._starts[entry]): words.counted(np.array([""]), self.categories[entry] or ())
            for entry in self.texts
        }
        return words.worded(np.zeros((1, len(self.owners))), counts)

    def _table(self, X: Any, what: str) -> Any:
        """As `_read` gives it, with the user's columns in their order."""
        X = images.flattened(X, self.row_shape, what)
        table, names = _read(X, what), [self.names[entry] for entry in self.columns]
        if isinstance(table, list) and self.named and frames.is_frame(X):
            by_name = {column.name: column for column in table}
            for name in names:
                if name not in by_name:
                    raise ValueError(f"{what} lacks the column {quoted([name])}. {suggestion(name, by_name)}")
            table = [by_name[name] for name in names]
        count = len(table) if isinstance(table, list) else table.shape[1]
        if count != len(names):
            raise ValueError(
                f"{what} has {count} columns, but the model's data has {len(names)}. "
                f"Give it the shape (rows, {len(names)})."
            )
        return table

    def _written(self, columns: list[Column], what: str, lenient: bool) -> Any:
        """The matrix, written a column at a time so that it is held only once."""
        matrix = np.empty((len(columns[0].values), len(self.owners)))
        blocks = np.split(matrix, self._starts[1:], axis=1)  # views, one an entry
        flag_of, counts = dict(self.flags), {}
        for entry, column in zip(self.columns, columns, strict=True):
            values, categories = column.values, self.categories[entry]
            kind = self.kinds[entry] if self.kinds else None
            if kind == WORDS:
                blocks[entry][:] = matching.UNKNOWN
                counts[int(self._starts[entry])] = words.counted(values, categories or ())
                continue
            described = arrays.describe(what, self.names[entry])
            is_gap = _find_gaps(values, described, self.fills)
            if categories is not None:
                codes = _codes(values, is_gap, categories, kind)
                if entry in self.coded:
                    _warn_if_all_new(values[~is_gap], codes[~is_gap], categories, described)
                    blocks[entry][:, 0] = codes
                else:
                    _report_new(values, np.where(is_gap, 0, codes), categories, described, lenient)
                    _indicate(blocks[entry], codes, len(categories))
                continue
            blocks[entry][:, 0] = _numbers_around(values, is_gap, kind, described)
            if self.fills:
                blocks[entry][is_gap] = self.stand_ins[entry]
            if entry in flag_of:
                blocks[flag_of[entry]][:, 0] = is_gap
        return words.worded(matrix, counts)


def _as_columns(table: Any) -> list[Column]:
    table = table.toarray() if sparse.is_sparse(table) else table
    return table if isinstance(table, list) else [Column(None, values) for values in np.asarray(table).T]


def _numbers_around(values: np.ndarray, is_gap: np.ndarray, expected: str | None, what: str) -> np.ndarray:
    """One column as floats, with any number in its gaps. Its rows keep their places, for an error to name them."""
    if is_gap.all():
        return np.zeros(len(values))
    return _numbers(np.where(is_gap, values[[np.argmin(is_gap)]], values) if is_gap.any() else values, expected, what)


def _codes(values: np.ndarray, is_gap: np.ndarray, categories: tuple[str, ...], kind: str | None) -> np.ndarray:
    """Each row's place among the categories. Where no training row had a gap, a gap is in none of them."""
    codes = np.zeros(len(values), int)
    codes[~is_gap] = matching.codes(values[~is_gap], categories, known_as_text=kind in (TEXT, None))
    codes[is_gap] = categories.index(MISSING_CATEGORY) if MISSING_CATEGORY in categories else matching.UNKNOWN
    return codes


def _numbers(values: np.ndarray, expected: str | None, what: str) -> np.ndarray:
    """One column as floats. `expected` is what it held in training, where that is known."""
    kind = arrays.kind_of(values)
    numerals = kind == TEXT and expected == NUMBERS
    if expected not in (kind, None) and not numerals:
        raise ValueError(f"{what} holds {kind}, but the model was fitted on {expected} there. Pass {expected}.")
    return arrays.floats(_days(values) if kind in (DATES, DURATIONS) else values, what)


def _report_new(values: np.ndarray, codes: np.ndarray, categories: tuple[str, ...], what: str, lenient: bool) -> None:
    rows = np.flatnonzero(codes == matching.UNKNOWN)
    if not len(rows):
        return
    message = (
        f"{what} has {quoted([matching.spelling_of(values[rows[0]])])} in row {rows[0]}, a category that the model has "
        f"not seen. It knows {quoted(categories)}."
    )
    if not lenient:
        raise ValueError(message)
    warn(f"{message} Rows with a new category ({len(rows)} of {len(codes)}) are scored as in none of those.")


def _warn_if_all_new(values: np.ndarray, codes: np.ndarray, categories: tuple[str, ...], what: str) -> None:
    if len(codes) and categories and (codes == matching.UNKNOWN).all():
        warn(
            f"{what} has only values that the model does not know, in {len(codes):,} row(s), so it tells the model "
            f"nothing. The first is {quoted([matching.spelling_of(values[0])])}, and the model knows "
            f"{quoted(categories, CATEGORIES_SHOWN)}. Check that both are spelt alike, with any leading zeros."
        )


def _indicate(block: np.ndarray, codes: np.ndarray, count: int) -> None:
    """Write the indicators of `count` categories into (row, indicator)."""
    if count == 2:
        block[:, 0] = np.where(codes == matching.UNKNOWN, NEITHER, codes)
    else:
        np.equal(codes[:, None], np.arange(count), out=block)
