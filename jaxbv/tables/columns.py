"""Give each column of text its type: numbers, dates or categories."""

import unicodedata
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from jaxbv.tables import numerals, text
from jaxbv.tables.text import quoted


def spelling_key(value: Any) -> str:
    """What two spellings of one name or category share."""
    return " ".join(unicodedata.normalize("NFKC", str(value)).casefold().split()).rstrip(".")


def rows_named(rows: Iterable[Any]) -> str:
    listed = [" ".join(map(str, row)) if isinstance(row, tuple) else str(row) for row in rows]
    return f"row{'s' * (len(listed) > 1)} {', '.join(listed[:5])}" + (
        f" and {len(listed) - 5:,} more" if len(listed) > 5 else ""
    )


def typed(frame: pd.DataFrame, separator: str | None, decimal: str | None) -> tuple[pd.DataFrame, dict[str, str]]:
    """The frame with its text converted, and a note for each column that was mended."""
    written = {name: _written(frame[name]) for name in frame if _is_text(frame[name])}
    parsed = {name: numerals.parse(cells) for name, cells in written.items()}
    numeric = {name: found for name, found in parsed.items() if _holds_numbers(written[name], found)}
    votes = sum(found.votes for found in numeric.values())
    result, notes = {}, {}
    for name in frame:
        column, note = frame[name], ""
        if name in numeric:
            found = numeric[name]
            values = found.values(decimal or _decimal_mark(name, found, found.votes or votes, separator))
            stray = ~np.isfinite(values)
            stray[stray] = ~numerals.are_missing(written[name][stray])
            column, note = _numbers(values, stray, written[name])
        elif name in written:
            column, note = _words(written[name])
        elif column.dtype.kind == "f":
            column, note = _numbers(
                column.to_numpy(float, na_value=np.nan), np.isinf(column.to_numpy(float, na_value=0)), column
            )
        result[name] = column
        if note:
            notes[name] = f"The column {quoted([name])} {note}"
    return pd.DataFrame(result, index=frame.index), notes


def _is_text(column: pd.Series) -> bool:
    return column.dtype == object or isinstance(column.dtype, pd.StringDtype)


def _written(column: pd.Series) -> pd.Series:
    column = column.map(str, na_action="ignore") if column.dtype == object else column
    return column.astype("string[pyarrow]").fillna("").str.strip()


def _holds_numbers(cells: pd.Series, found: numerals.Numerals) -> bool:
    if found.valid.all():
        return True
    present = ~numerals.are_missing(cells) & (cells.str.lower() != "none").to_numpy(bool)
    if found.valid[present].all():
        return bool(present.any() or (cells.str.lower() != "none").all())
    _, first, counts = np.unique(pd.factorize(cells[present])[0], return_index=True, return_counts=True)
    return text.are_numbers(found.valid[present][first], counts)


def _decimal_mark(name: str, found: numerals.Numerals, votes: int, separator: str | None) -> str:
    if votes or separator == ",":
        return "," if votes < 0 else "."
    doubtful = found.text[found.ambiguous]
    if doubtful.empty or (separator != ";" and "." in doubtful.iloc[0]):
        return "."
    raise ValueError(
        f"In the column {quoted([name])}, {quoted(doubtful[:1])} in {rows_named(doubtful.index[:1])} could have a "
        "decimal mark or a thousands mark. Say which mark is the decimal one: --decimal point or --decimal comma."
    )


def _numbers(values: np.ndarray, stray: np.ndarray, cells: pd.Series) -> tuple[pd.Series, str]:
    whole = np.isfinite(values).all() and (np.abs(values) < 2**53).all() and not (values % 1).any()
    column = pd.Series(values.astype(np.int64) if whole else np.where(stray, np.nan, values), cells.index)
    if not stray.any():
        return column, ""
    words = quoted(cells[stray].unique(), 3)
    return column, f"holds numbers, but has {words} in {rows_named(cells.index[stray])}: taken as missing."


def _words(cells: pd.Series) -> tuple[pd.Series, str]:
    missing = numerals.are_missing(cells)
    if cells[~missing].str.fullmatch("[A-Z]{2}").all():  # among such codes, NA is one more
        missing = missing & (cells != "NA").to_numpy(bool)
    column = cells.astype(object).mask(missing)
    counts = column.value_counts()
    if text.are_dates(counts.index[:200]):
        times = as_times(column)
        return column if times is None else times, ""
    if len(counts) > 20 * text.MOST_CATEGORIES:
        return column, ""
    commonest: dict[str, str] = {}
    mended = {}
    for spelling, count in counts.items():
        usual = commonest.setdefault(spelling_key(spelling), spelling)
        # Short codes may differ in case on purpose, as genotypes do.
        if usual != spelling and (len(usual) > 2 or count <= max(1, counts[usual] / 10)):
            mended[spelling] = usual
    if not mended:
        return column, ""
    return column.replace(mended), f"has {quoted(mended, 3)}: read as {quoted(dict.fromkeys(mended.values()), 3)}."


def as_times(column: pd.Series) -> pd.Series | None:
    """Dates from text, or None if they cannot all be read, or could be day first or month first."""
    year_first = column.dropna().str.match(r"\d{4}").all()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        ways = [{"format": "mixed"}] if year_first else [{"dayfirst": True}, {"dayfirst": False}]
        readings = [pd.to_datetime(column, errors="coerce", utc=True, **way).dt.tz_localize(None) for way in ways]
    readings = [times for times in readings if times.isna().equals(column.isna())]
    return readings[0] if readings and readings[0].equals(readings[-1]) else None
