"""Find totals, subtotals and averages among the data: rows labelled so, whose numbers sum up the rows they cover."""

import re

import numpy as np
import pandas as pd

from jaxbv.tables.columns import numerals
from jaxbv.tables.formats.sheet import TEXT

_SUM_WORDS = (
    r"(?:grand |sub-? ?|sous-)?tota(?:ls?|le|al|ux)|(?:zwischen|gesamt)?summe|sum|(?:ins)?gesamt(?:ergebnis)?|all"
)
_MEAN_WORDS = r"mean|average|avg|mittelwert|durchschnitt"
_LABEL = re.compile(rf"\b(?:{_SUM_WORDS}|(?P<mean>{_MEAN_WORDS}))\b(?: for | of )?", re.IGNORECASE)
PUNCTUATION = " :.-–()*"
MOST_LABEL_WORDS = 5  # a longer cell is a comment

ROUNDING = 5e-3  # by which a sum of rounded numbers may miss its rounded total
MEAN_ROUNDING = 2e-2
EXACT = 1e-4  # for a row without a plain label
LEAST_SUMMED = 0.5  # of a total's numbers
LEAST_CONFIRMED = 0.5  # of the rows with one label
MOST_SUBTOTALS = 64  # among the rows of one total, unless these reach an end of the table
FEWEST_ROWS_UNLABELLED = 8


def find(body: pd.DataFrame) -> tuple[list[int], list[int]]:
    """The numbers of the rows that are totals, and of those that look like one but must be taken for data."""
    labels = _labels(body)
    is_total = np.zeros(len(labels), bool)
    for values in _readings(body) if len(labels) else []:
        is_total |= _are_totals(values, labels)
    totals = body.index[labels.index[is_total]].tolist()
    is_category = labels["text"].duplicated(keep=False) & ~labels["text"].isin(labels["text"][is_total])
    doubtful = body.index[labels.index[labels["is_plain"] & ~is_total & ~is_category]].tolist()

    last = body.index[-1]
    if last not in (*totals, *doubtful) and _last_row_sums_all(body.drop(totals)):
        # With its text cells blank the row is no example, whatever else it may be.
        (totals if _last_row_lacks_text(body) else doubtful).append(last)
    return totals, doubtful


def _labels(body: pd.DataFrame) -> pd.DataFrame:
    """By the position of its row. A plain label is "Total" or "North total", unlike "Total knee replacement"."""
    found: dict[int, tuple[str, bool, bool]] = {}
    for j in body:
        labelled = np.flatnonzero(numerals.matches(body[j], rf"(?is).*\b(?:{_SUM_WORDS}|{_MEAN_WORDS})\b.*"))
        names = {name.casefold() for name in body[j].unique()} if len(labelled) else set()
        for at, text in zip(labelled.tolist(), body[j].iloc[labelled].tolist(), strict=True):
            word = _LABEL.search(text)
            rest = _LABEL.sub("", text).strip(PUNCTUATION).casefold()
            is_plain = not rest or rest in names
            if word and (is_plain or len(text.split()) <= MOST_LABEL_WORDS):
                found.setdefault(at, (text, bool(word["mean"]), is_plain))
    labels = pd.DataFrame(list(found.values()), list(found), ["text", "is_mean", "is_plain"])
    return labels.astype({"is_mean": bool, "is_plain": bool}).set_axis(labels.index.astype(int)).sort_index()


def _readings(cells: pd.DataFrame) -> list[np.ndarray]:
    """The numbers as (row, column), with NaN for text, under each decimal mark that the cells may have."""
    parsed = [numerals.parse(cells[j]) for j in cells]
    votes = sum(column.votes for column in parsed)
    marks = ".," if votes == 0 else "." if votes > 0 else ","
    readings = [np.column_stack([column.values(mark) for column in parsed]) for mark in marks]
    return [np.where(np.isfinite(values), values, np.nan) for values in readings]


def _are_totals(values: np.ndarray, labels: pd.DataFrame) -> np.ndarray:
    """For each label. Subtotals are found first, and then the totals of the rows that remain."""
    is_total = np.zeros(len(labels), bool)
    while True:
        sums_up = pd.Series(is_total | _sums_up(values, labels, labels.index.to_numpy()[is_total]), labels.index)
        # A label that mostly marks data, such as the rating "Average", fits a sum now and then by chance.
        found = (sums_up & (sums_up.groupby(labels["text"]).transform("mean") >= LEAST_CONFIRMED)).to_numpy()
        if (found == is_total).all():
            return is_total
        is_total = found


def _sums_up(values: np.ndarray, labels: pd.DataFrame, totals: np.ndarray) -> np.ndarray:
    """Whether each labelled row sums up a run of rows above or below it, less the `totals` among them."""
    data = values.copy()
    data[totals] = np.nan
    running_sums = np.pad(np.nancumsum(data, axis=0), [(1, 0), (0, 0)])
    running_counts = np.pad(np.cumsum(~np.isnan(data), axis=0), [(1, 0), (0, 0)])
    rows = labels.index.to_numpy()
    found = np.zeros(len(labels), bool)
    for far_ends in _far_ends(rows, totals, len(data)):
        first, stop = np.minimum(rows, far_ends) + 1, np.maximum(rows, far_ends)
        sums, counts = running_sums[stop] - running_sums[first], running_counts[stop] - running_counts[first]
        # Any row may equal the mean of a few neighbours, so a comment with "average" in it needs more.
        is_enough = labels["is_plain"] | ~labels["is_mean"] | (counts.max(1) > len(data) / 2)
        found |= is_enough.to_numpy() & (first < stop) & _agree(values[rows], sums, counts, labels)
    return found


def _far_ends(rows: np.ndarray, totals: np.ndarray, length: int) -> list[np.ndarray]:
    """Where the run of each of `rows` may end: an end of the table, the next or outermost label, or a total."""
    ends = [np.full(len(rows), end) for end in (-1, length, rows[0], rows[-1])]
    neighbours = [np.append(-1, rows[:-1]), np.append(rows[1:], length)]
    reach, places = min(MOST_SUBTOTALS, len(totals)), np.searchsorted(totals, rows)
    return ends + neighbours + [totals.take(places + step, mode="clip") for step in range(-reach, reach)]


def _agree(numbers: np.ndarray, sums: np.ndarray, counts: np.ndarray, labels: pd.DataFrame) -> np.ndarray:
    """The arrays are (label, column). Not every column of a plain total need be a sum: nobody adds up prices."""
    is_mean, is_plain = labels["is_mean"].to_numpy(), labels["is_plain"].to_numpy()
    expected = np.where(is_mean[:, None], sums / np.maximum(counts, 1), sums)
    is_compared = ~np.isnan(numbers) & ((numbers != 0) | (expected != 0))

    def share_within(tolerance: float | np.ndarray) -> np.ndarray:
        is_near = np.abs(expected - numbers) <= tolerance
        return (is_compared & is_near).sum(1) / np.maximum(is_compared.sum(1), 1)

    size = np.abs(numbers)
    last_digit = np.select([np.round(numbers, places) == numbers for places in (0, 1, 2)], [1, 0.1, 0.01], EXACT * size)
    is_exact = share_within(EXACT * size) == 1
    is_close_mean = share_within(np.minimum(MEAN_ROUNDING * size, last_digit)) == 1
    is_close = np.where(is_mean, is_close_mean, share_within(ROUNDING * size) >= LEAST_SUMMED)
    covers_several = counts.max(1) > 1
    return (covers_several & np.where(is_plain, is_close, is_exact)) | (is_exact & is_plain & ~is_mean)


def _last_row_sums_all(body: pd.DataFrame) -> bool:
    if len(body) <= FEWEST_ROWS_UNLABELLED:
        return False

    def is_summed(j: int) -> bool:
        values = _readings(body[[j]])[0][:, 0]
        above, last = values[:-1], values[-1]
        return bool(abs(last) > np.nanmax(np.abs(above), initial=0) and np.isclose(np.nansum(above), last, EXACT))

    numeric = body.columns[numerals.could_be_numbers(body.iloc[-1].astype(TEXT))]
    return len(numeric) > 0 and all(map(is_summed, numeric))


def _last_row_lacks_text(body: pd.DataFrame) -> bool:
    """Whether it holds only numbers, and is blank in a column that every other row fills."""
    last = body.iloc[-1].astype(TEXT)
    is_blank = (last == "").to_numpy(bool)
    always_filled = (body.iloc[:-1] != "").all().to_numpy(bool)
    return bool((is_blank & always_filled).any() and numerals.could_be_numbers(last[~is_blank]).all())
