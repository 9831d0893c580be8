"""Give each column of text its type: numbers, dates, durations or categories."""

import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxbv.tables import notices
from jaxbv.tables.columns import date_text, numerals
from jaxbv.tables.formats.grid import TEXT
from jaxbv.tables.notices import joined, rows_named
from jaxbv.text import contents
from jaxbv.text.messages import quoted

MOST_VALUES_NAMED = 3
MOST_STRAY = 0.2  # of a column's cells. With more words than that, its numbers may well be codes
SAMPLED_DATES = 200
MOST_SPELLINGS = 20 * contents.MOST_CATEGORIES  # a column with more holds names, which are left as they are
LONGEST_CODE = 2  # short codes may differ in case on purpose, as genotypes do
TYPO_SHARE = 0.1  # unless the other spelling is this rare
FEWEST_MEASURED = 10  # different numbers, for cells such as <0.6 beside them to be limits and not bands
BAND_WIDTH = 5
EXACT_INTEGERS = 2**53
ANSWERS = [("yes", "no"), ("true", "false"), ("y", "n"), ("t", "f"), ("1", "0")]
IF_LISTS = "If it lists answers, name the column in --categories"
TRUTH = {word: word == pair[0] for pair in ANSWERS for word in pair}


class Marks(NamedTuple):
    """How a file writes numbers and dates, as far as it shows."""

    decimal: str | None = None
    day_first: bool | None = None


class Typed(NamedTuple):
    frame: pd.DataFrame
    cell_notices: dict[str, str]  # a notice for each column in which cells were changed
    marks: Marks


def spelling_key(value: Any) -> str:
    """What two spellings of one name or category share."""
    return " ".join(unicodedata.normalize("NFKC", str(value)).casefold().split()).rstrip(".")


def are_na(column: pd.Series) -> np.ndarray:
    """NA is a gap among numbers or dates, but among words it may be North America, Namibia or sodium."""
    return column.isin(["NA", "Na", "na"]).to_numpy(bool)


def typed(frame: pd.DataFrame, separator: str | None, decimal: str | None, assumed: Marks) -> Typed:
    """The frame with its text converted. `assumed` settles what neither `decimal` nor the text itself does."""
    written = {name: as_text(frame[name]) for name in frame if _is_text(frame[name])}
    parsed = {name: numerals.parse_with_limits(cells) for name, cells in written.items()}
    numeric = {name: found for name, found in parsed.items() if holds_numbers(written[name], found)}
    listlike = [name for name, found in numeric.items() if decimal != "," and _could_be_lists(found)]
    lists = [name for name in listlike if _are_lists(written[name][numeric[name].valid])]
    numeric = {name: found for name, found in numeric.items() if name not in lists}
    # A few new answers such as 4,5 must not overrule the training file's decimal point.
    voters = [found for name, found in numeric.items() if name not in listlike or assumed.decimal != "."]
    shown_mark = voted_mark(sum(found.votes for found in voters))
    shows_commas = any(found.votes < 0 for name, found in numeric.items() if name not in listlike)
    file_mark, day_first = decimal or shown_mark, None
    result = {}
    notes: dict[str, str] = {}
    for name in frame:
        column, note = frame[name], ""
        if name in numeric:
            found = numeric[name]
            column_mark = decimal or voted_mark(found.votes) or shown_mark
            mark = column_mark or assumed.decimal or usual_mark(name, found, separator)
            if file_mark is None and found.ambiguous.any():
                file_mark = mark
            column, note = numbers_from_text(written[name], found, mark)
            if column_mark is None and assumed.decimal == ",":
                note = both(_on_commas(written[name][found.ambiguous], "as in the training file"), note)
            with_commas = written[name][found.valid & ~found.with_point]
            if (decimal or shown_mark) == ".":
                note = both(_on_commas(with_commas, f"unlike the others. {IF_LISTS}"), note)
            elif name in listlike and not (assumed.decimal or shows_commas):
                note = both(_on_commas(with_commas, f"though it could separate two answers. {IF_LISTS}"), note)
        elif name in lists:
            column = written[name].astype(object).mask(numerals.are_missing(written[name]))
            example = quoted(written[name][parsed[name].valid & ~parsed[name].with_point].iloc[:1])
            note = f"has cells such as {example}: read as several answers. If they are numbers, pass --decimal comma."
        elif name in written:
            column, note, order = _dates_or_words(written[name], assumed.day_first)
            day_first = day_first if order is None else order
        elif column.dtype.kind == "f":
            values = column.to_numpy(float, na_value=np.nan)
            column, note = _numbers(values, np.isinf(values), column)
        elif isinstance(column.dtype, pd.DatetimeTZDtype):
            column = column.dt.tz_localize(None)  # the local time, as in a text file
        if column.dtype.kind == "f" and (months := date_text.months_from_numbers(column)) is not None:
            example = quoted(frame[name][months.notna()].iloc[:1])
            column, note = months, both(f"has numbers such as {example}: read as a month and a year.", note)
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
            text = as_text(frame[name])
            emptied[name] = text.mask(text.str.lower().isin(keys), "")
    return emptied


def _is_text(column: pd.Series) -> bool:
    return column.dtype == object or isinstance(column.dtype, pd.StringDtype)


def as_text(column: pd.Series) -> pd.Series:
    column = column.map(str, na_action="ignore") if column.dtype == object else column
    return column.astype(TEXT).fillna("").str.strip()


def holds_numbers(cells: pd.Series, found: numerals.Numerals) -> bool:
    if found.plain is not None and found.limits is None:
        return True
    present = ~numerals.are_missing(cells) & (cells.str.lower() != "none").to_numpy(bool)
    is_number = found.valid
    if found.limits is not None and cells[is_number & (found.limits == "")].nunique() <= FEWEST_MEASURED:
        is_number = is_number & (found.limits == "")
    if _are_bands(cells[is_number]):
        return False
    if is_number[present].all():
        return bool(present.any() or (cells.str.lower() != "none").all())
    if are_answers(cells[present].unique()):
        return False
    if np.sum(~is_number[present]) > max(1, MOST_STRAY * present.sum()):
        return False
    _, first, counts = np.unique(pd.factorize(cells[present])[0], return_index=True, return_counts=True)
    return contents.are_numbers(is_number[present][first], counts)


def _could_be_lists(found: numerals.Numerals) -> bool:
    """Whether its commas may separate different answers, as in 4,5. Neither 4,4 nor 4,0 would be such a list."""
    if found.votes >= 0 or not numerals.matches(found.text[found.valid], r"\d\d?(?:,[1-9]\d?)?").all():
        return False
    return all(len(set(cell.split(","))) > cell.count(",") for cell in found.text[found.valid].unique())


def _are_lists(cells: pd.Series) -> bool:
    """Whether the same few answers stand before the commas and after them. Halves, as in 3,5 and 4,5, do not."""
    lists = [cell.split(",") for cell in cells.unique()]
    first, later = {answers[0] for answers in lists}, {answer for answers in lists for answer in answers[1:]}
    return len(later & first) > 1 and len(later - first) <= 1 and len(lists) <= len(cells) / 2


def _are_bands(cells: pd.Series) -> bool:
    """Whether all are labels such as the ages 50-, 55- and 60-, or (1) and (2), which only look negative."""
    cells = cells[cells != "0"]
    if cells.empty or not numerals.matches(cells, r"\d+-|\(\d+\)").all():
        return False
    starts = [int(cell.strip("()-")) for cell in cells.unique()]
    return contents.are_few(len(starts), len(cells)) or all(start % BAND_WIDTH == 0 or start == 1 for start in starts)


def voted_mark(votes: int) -> str | None:
    if votes == 0:
        return None
    return "." if votes > 0 else ","


def usual_mark(name: str, found: numerals.Numerals, separator: str | None) -> str:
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


def both(note: str, other: str) -> str:
    return joined(note, " It ", other) if note and other else note or other


def _on_commas(cells: pd.Series, remark: str) -> str:
    return "" if cells.empty else f"has numbers such as {quoted(cells.iloc[:1])}: read with a decimal comma, {remark}."


def numbers_from_text(cells: pd.Series, found: numerals.Numerals, decimal: str) -> tuple[pd.Series, str]:
    values = found.values(decimal)
    stray = ~np.isfinite(values)
    stray[stray] = ~numerals.are_missing(cells[stray])
    column, note = _numbers(values, stray, cells)
    if found.limits is None:
        return column, note
    limits = cells[found.limits != ""]
    on_limits = joined(
        "has ",
        notices.names(limits.unique(), MOST_VALUES_NAMED),
        " in ",
        rows_named(limits.index),
        ": a value under a positive limit is read as half of it, and any other as its limit.",
    )
    return column, both(on_limits, note)


def _numbers(values: np.ndarray, stray: np.ndarray, cells: pd.Series) -> tuple[pd.Series, str]:
    whole = np.isfinite(values).all() and (np.abs(values) < EXACT_INTEGERS).all() and not (values % 1).any()
    column = pd.Series(values.astype(np.int64) if whole else np.where(stray, np.nan, values), cells.index)
    return column, on_stray("numbers", cells[stray])


def on_stray(kind: str, stray: pd.Series) -> str:
    if stray.empty:
        return ""
    words = notices.names(stray.unique(), MOST_VALUES_NAMED)
    return joined(f"holds {kind}, but has ", words, " in ", rows_named(stray.index), ": taken as missing.")


def _dates_or_words(cells: pd.Series, assumed_day_first: bool | None) -> tuple[pd.Series, str, bool | None]:
    """The column, a notice of the cells that were changed, and whether its dates show that the day comes first."""
    is_missing = numerals.are_missing(cells)
    column = cells.astype(object).mask(is_missing)
    if date_text.are_durations(cells[~is_missing], MOST_STRAY * np.sum(~is_missing)):
        durations = date_text.durations(cells.mask(is_missing, ""))
        return durations, on_stray("durations", cells[durations.isna() & ~is_missing]), None
    if not date_text.are_dates(column.value_counts().index[:SAMPLED_DATES]):
        words = column.mask(are_na(cells), cells.astype(object))
        return *_with_one_spelling(words), None
    dates = date_text.read(column, assumed_day_first)
    return column if dates.values is None else dates.values, "", dates.day_first


def dates_among(cells: pd.Series, assumed_day_first: bool | None) -> pd.Series:
    """For a column that is known to hold dates: NaT for each word, and throughout if the dates cannot be read."""
    numbers = pd.Series(numerals.parse(cells).values("."), cells.index)
    if numbers.notna().any() and (months := date_text.months_from_numbers(numbers, fewest_months=0)) is not None:
        return months
    column = cells.astype(object).where([date_text.is_date(cell) for cell in cells])
    dates = date_text.read(column, assumed_day_first).values if column.notna().any() else None
    return pd.Series(pd.NaT, cells.index) if dates is None else dates


def why_no_dates(column: pd.Series) -> str:
    """For a column of a table that stayed text: sentences that name the cell at fault, and say what to do."""
    text = column.astype(object).map(str, na_action="ignore").astype(object).mask(are_na(column))
    return date_text.read(text).problem or "it is text. Write dates as 2024-12-31."


def _with_one_spelling(column: pd.Series) -> tuple[pd.Series, str]:
    counts = column[~are_na(column)].value_counts()
    if len(counts) > MOST_SPELLINGS:
        return column, ""
    merged = _one_pair_of_answers(counts) if are_answers(counts.index) else _commonest_spellings(counts)
    if not merged:
        return column, ""
    variants = notices.names(merged, MOST_VALUES_NAMED)
    usual = notices.names(dict.fromkeys(merged.values()), MOST_VALUES_NAMED)
    note = joined("has ", variants, ": read as ", usual, ".")
    return column.map(lambda spelling: merged.get(spelling, spelling)).astype(object), note


def _commonest_spellings(counts: pd.Series) -> dict[str, str]:
    commonest: dict[str, str] = {}
    for spelling in counts.index:
        commonest.setdefault(spelling_key(spelling), spelling)
    # Among units such as kg and J, case has a meaning: S is not s.
    has_both_cases = any(map(str.islower, commonest.values())) and any(map(str.isupper, commonest.values()))
    merged = {}
    for spelling, count in counts.items():
        usual = commonest[spelling_key(spelling)]
        is_rare = count <= max(1, TYPO_SHARE * counts[usual])
        if usual != spelling and (len(usual) > LONGEST_CODE or (is_rare and not has_both_cases)):
            merged[spelling] = usual
    return merged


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
