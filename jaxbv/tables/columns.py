"""Give each column of text its type: numbers, dates or categories."""

import unicodedata
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxbv.tables import notices, numerals
from jaxbv.tables.grid import TEXT
from jaxbv.tables.notices import joined, rows_named
from jaxbv.text import contents
from jaxbv.text.messages import quoted

MOST_VALUES_NAMED = 3
MOST_STRAY = 0.2  # of a column's cells. With more words than that, its numbers may well be codes
SAMPLED_DATES = 200
MOST_SPELLINGS = 20 * contents.MOST_CATEGORIES  # a column with more holds names, which are left as they are
LONGEST_CODE = 2  # short codes may differ in case on purpose, as genotypes do
SLIP_SHARE = 0.1  # unless the other spelling is this rare
EXACT_INTEGERS = 2**53
ANSWERS = [("yes", "no"), ("true", "false"), ("y", "n"), ("t", "f"), ("1", "0")]
TRUTH = {word: word == pair[0] for pair in ANSWERS for word in pair}


class Marks(NamedTuple):
    """How a file writes numbers and dates, as far as it shows."""

    decimal: str | None = None
    day_first: bool | None = None


class Typed(NamedTuple):
    frame: pd.DataFrame
    mended: dict[str, str]  # a note for each column that was
    marks: Marks


def spelling_key(value: Any) -> str:
    """What two spellings of one name or category share."""
    return " ".join(unicodedata.normalize("NFKC", str(value)).casefold().split()).rstrip(".")


def are_na(column: pd.Series) -> np.ndarray:
    """NA is a gap among numbers or dates, but among words it may be North America, Namibia or sodium."""
    return column.isin(["NA", "Na", "na"]).to_numpy(bool)


def typed(frame: pd.DataFrame, separator: str | None, decimal: str | None, assumed: Marks) -> Typed:
    """The frame with its text converted. `assumed` settles what neither `decimal` nor the text itself does."""
    written = {name: _written(frame[name]) for name in frame if _is_text(frame[name])}
    parsed = {name: numerals.parse(cells) for name, cells in written.items()}
    numeric = {name: found for name, found in parsed.items() if _holds_numbers(written[name], found)}
    shown_mark = _voted_mark(sum(found.votes for found in numeric.values()))
    file_mark, day_first = decimal or shown_mark, None
    result = {}
    notes: dict[str, str] = {}
    for name in frame:
        column, note = frame[name], ""
        if name in numeric:
            found = numeric[name]
            own_mark = decimal or _voted_mark(found.votes) or shown_mark
            mark = own_mark or assumed.decimal or _usual_mark(name, found, separator)
            if file_mark is None and found.ambiguous.any():
                file_mark = mark
            values = found.values(mark)
            stray = ~np.isfinite(values)
            stray[stray] = ~numerals.are_missing(written[name][stray])
            column, note = _numbers(values, stray, written[name])
            if own_mark is None and assumed.decimal == "," and found.ambiguous.any():
                note = _on_assumed_comma(written[name][found.ambiguous], note)
        elif name in written:
            column, note, order = _dates_or_words(written[name], assumed.day_first)
            day_first = day_first if order is None else order
        elif column.dtype.kind == "f":
            values = column.to_numpy(float, na_value=np.nan)
            column, note = _numbers(values, np.isinf(values), column)
        result[name] = column
        if note:
            notes[name] = joined(f"The column {quoted([name])} ", note)
    # The numbers of a workbook or a Parquet file are stored as such, and show nothing of how their owner writes.
    marks = Marks(file_mark if separator else decimal, day_first)
    return Typed(pd.DataFrame(result, index=frame.index), notes, marks)


def without_words(frame: pd.DataFrame, words: Sequence[str]) -> pd.DataFrame:
    """With an empty cell wherever it has one of these words, in any letter case."""
    keys, emptied = [word.lower() for word in words], frame.copy()
    for name in frame:
        if _is_text(frame[name]) or frame[name].dtype == "category":
            text = _written(frame[name])
            emptied[name] = text.mask(text.str.lower().isin(keys), "")
    return emptied


def _is_text(column: pd.Series) -> bool:
    return column.dtype == object or isinstance(column.dtype, pd.StringDtype)


def _written(column: pd.Series) -> pd.Series:
    column = column.map(str, na_action="ignore") if column.dtype == object else column
    return column.astype(TEXT).fillna("").str.strip()


def _holds_numbers(cells: pd.Series, found: numerals.Numerals) -> bool:
    if found.valid.all():
        return True
    present = ~numerals.are_missing(cells) & (cells.str.lower() != "none").to_numpy(bool)
    if found.valid[present].all():
        return bool(present.any() or (cells.str.lower() != "none").all())
    if are_answers(cells[present].unique()):
        return False
    if np.sum(~found.valid[present]) > max(1, MOST_STRAY * present.sum()):
        return False
    _, first, counts = np.unique(pd.factorize(cells[present])[0], return_index=True, return_counts=True)
    return contents.are_numbers(found.valid[present][first], counts)


def _voted_mark(votes: int) -> str | None:
    if votes == 0:
        return None
    return "." if votes > 0 else ","


def _usual_mark(name: str, found: numerals.Numerals, separator: str | None) -> str:
    """The decimal mark where no number shows it."""
    if separator == ",":
        return "."
    doubtful = found.text[found.ambiguous]
    if doubtful.empty or (separator != ";" and "." in doubtful.iloc[0]):
        return "."
    raise ValueError(
        f"In the column {quoted([name])}, {quoted(doubtful[:1])} in {rows_named(doubtful.index[:1])} could have a "
        "decimal mark or a thousands mark. Say which mark is the decimal one: --decimal point or --decimal comma."
    )


def _on_assumed_comma(ambiguous: pd.Series, other_note: str) -> str:
    note = f"has numbers such as {quoted(ambiguous.iloc[:1])}: read with a decimal comma, as in the training file."
    return joined(note, " It ", other_note) if other_note else note


def _numbers(values: np.ndarray, stray: np.ndarray, cells: pd.Series) -> tuple[pd.Series, str]:
    whole = np.isfinite(values).all() and (np.abs(values) < EXACT_INTEGERS).all() and not (values % 1).any()
    column = pd.Series(values.astype(np.int64) if whole else np.where(stray, np.nan, values), cells.index)
    if not stray.any():
        return column, ""
    words = notices.names(cells[stray].unique(), MOST_VALUES_NAMED)
    return column, joined(
        "holds numbers, but has ", words, " in ", rows_named(cells.index[stray]), ": taken as missing."
    )


def _dates_or_words(cells: pd.Series, assumed_day_first: bool | None) -> tuple[pd.Series, str, bool | None]:
    """The column, a note on what was mended, and whether its dates show that the day comes first."""
    column = cells.astype(object).mask(numerals.are_missing(cells))
    if not contents.are_dates(column.value_counts().index[:SAMPLED_DATES]):
        words = column.mask(are_na(cells), cells.astype(object))
        return *_with_one_spelling(words), None
    readings = _readings(column)
    if len(readings) == 1:
        ((day_first, times),) = readings.items()
        return times, "", day_first
    if readings and readings[True].equals(readings[False]):
        return readings[True], "", None
    return readings.get(assumed_day_first, column), "", None


def dates_among(cells: pd.Series, assumed_day_first: bool | None) -> pd.Series:
    """For a column that is known to hold dates: NaT for each word, and throughout if the dates cannot be read."""
    is_date = [contents.are_dates([cell]) for cell in cells]
    times = _dates_or_words(cells.where(is_date, ""), assumed_day_first)[0]
    return times if times.dtype.kind == "M" else pd.Series(pd.NaT, cells.index)


def _readings(column: pd.Series) -> dict[bool | None, pd.Series]:
    """The ways in which every date can be read, by whether the day comes first. None is for the year first."""
    ways: dict[bool | None, dict[str, Any]] = {True: {"dayfirst": True}, False: {"dayfirst": False}}
    if column.dropna().str.match(r"\d{4}").all():
        ways = {None: {"format": "mixed"}}
    are_times_of_day = column.dropna().str.match(r"\d{1,2}:").all()
    readings = {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for day_first, way in ways.items():
            times = pd.to_datetime(column, errors="coerce", utc=True, **way).dt.tz_localize(None)
            if are_times_of_day:  # pandas puts them on today's date, which a saved model would outlive
                times = times - times.dt.normalize() + pd.Timestamp(0)
            if times.isna().equals(column.isna()):
                readings[day_first] = times
    if len(readings) == len(ways) == 2 and readings[True].equals(readings[False]):
        # pandas overrules an order that the first date cannot have, so the dates themselves must tell it.
        return _by_leading_number(column, readings[True]) or readings
    return readings


def _by_leading_number(column: pd.Series, times: pd.Series) -> dict[bool | None, pd.Series]:
    leading = pd.to_numeric(column.str.extract(r"^([0-9]+)[-/.] ?[0-9]", expand=False))
    telling = leading.notna() & (times.dt.day != times.dt.month)
    return {bool((leading == times.dt.day)[telling].all()): times} if telling.any() else {}


def _with_one_spelling(column: pd.Series) -> tuple[pd.Series, str]:
    counts = column[~are_na(column)].value_counts()
    if len(counts) > MOST_SPELLINGS:
        return column, ""
    mended = _one_pair_of_answers(counts) if are_answers(counts.index) else _commonest_spellings(counts)
    if not mended:
        return column, ""
    found, usual = (notices.names(own, MOST_VALUES_NAMED) for own in (mended, dict.fromkeys(mended.values())))
    note = joined("has ", found, ": read as ", usual, ".")
    return column.map(lambda spelling: mended.get(spelling, spelling)).astype(object), note


def _commonest_spellings(counts: pd.Series) -> dict[str, str]:
    commonest: dict[str, str] = {}
    mended = {}
    for spelling, count in counts.items():
        usual = commonest.setdefault(spelling_key(spelling), spelling)
        is_slip = len(usual) > LONGEST_CODE or count <= max(1, SLIP_SHARE * counts[usual])
        if usual != spelling and is_slip:
            mended[spelling] = usual
    return mended


def are_answers(spellings: Any) -> bool:
    """Whether all mean yes or no. Single letters alone may be codes for anything."""
    if not all(spelling_key(spelling) in TRUTH for spelling in spellings):
        return False
    return any(len(spelling_key(spelling)) > 1 for spelling in spellings)


def _one_pair_of_answers(counts: pd.Series) -> dict[str, str]:
    """Yes, TRUE and Y become whichever of them the column's commonest pair has, and so do their opposites."""
    keys = {spelling: spelling_key(spelling) for spelling in counts.index}
    pair = max(ANSWERS, key=lambda words: sum(counts[s] for s, key in keys.items() if key in words))
    usual: dict[bool, str] = {}
    for spelling in sorted(keys, key=lambda spelling: keys[spelling] not in pair):
        usual.setdefault(TRUTH[keys[spelling]], spelling)
    return {spelling: usual[TRUTH[key]] for spelling, key in keys.items() if spelling not in usual.values()}
