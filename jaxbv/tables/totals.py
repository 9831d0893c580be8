"""Find totals, subtotals and averages among the data: rows labelled so, whose numbers sum up the rows they cover."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxbv.tables import numerals
from jaxbv.tables.grid import TEXT

_SUM_WORDS = (
    r"(?:grand |sub-? ?|sous-)?tota(?:ls?|le|al|ux)|(?:zwischen|gesamt)?summe|sum|(?:ins)?gesamt(?:ergebnis)?|all"
)
_MEAN_WORDS = r"mean|average|avg|mittelwert|durchschnitt"
_LABEL = re.compile(rf"\b(?:{_SUM_WORDS}|(?P<mean>{_MEAN_WORDS}))\b", re.IGNORECASE)
_LINKING_WORD = re.compile(r"^(?:for|of) ")
PUNCTUATION = " :.-–()*"

ROUNDING = 5e-3  # by which a sum of rounded numbers may miss its rounded total
MEAN_ROUNDING = 2e-2
EXACT = 1e-4  # for a row that its label alone does not give away
RATE_SPREAD = 0.25  # a total's number this near the mean is a rate or a price, which nobody sums
MOST_COVERED_TOTALS = 64  # between a total and the start of its rows, unless that is the table's start
MOST_MISSES = 20  # after which a label is taken for a category
FEWEST_ROWS_UNLABELLED = 8


class _Candidate(NamedTuple):
    at: int  # the row's position
    label: str
    is_mean: bool
    is_plain: bool  # "Total" or "North total", unlike "Total knee replacement"


def find(body: pd.DataFrame) -> tuple[list[int], list[int]]:
    """The numbers of the rows that are totals, and of those that look like one but must be taken for data."""
    candidates = _candidates(body)
    found = _confirmed(body, candidates) if candidates else set()
    uses = Counter(candidate.label for candidate in candidates)
    doubtful = [c.at for c in candidates if c.is_plain and uses[c.label] == 1 and c.at not in found]
    last = len(body) - 1
    if last not in {*found, *doubtful} and _last_row_sums_all(body.drop(body.index[sorted(found)])):
        # With its names left blank the row is no example, whatever else it may be.
        if _lacks_its_text(body):
            found.add(last)
        else:
            doubtful.append(last)
    return body.index[sorted(found)].tolist(), body.index[doubtful].tolist()


def _candidates(body: pd.DataFrame) -> list[_Candidate]:
    found: dict[int, _Candidate] = {}
    for j in body:
        labelled = np.flatnonzero(numerals.matches(body[j], rf"(?is).*\b(?:{_SUM_WORDS}|{_MEAN_WORDS})\b.*"))
        if not len(labelled):
            continue
        names = {name.casefold() for name in body[j].unique()}
        for at, label in zip(labelled.tolist(), body[j].iloc[labelled].tolist(), strict=True):
            if word := _LABEL.search(label):
                rest = _LINKING_WORD.sub("", _LABEL.sub("", label).strip(PUNCTUATION).casefold())
                found.setdefault(at, _Candidate(at, label, bool(word["mean"]), not rest or rest in names))
    return [found[at] for at in sorted(found)]


def _confirmed(body: pd.DataFrame, candidates: list[_Candidate]) -> set[int]:
    parsed = [numerals.parse(body[j]) for j in body]
    votes = sum(column.votes for column in parsed)
    for mark in ".," if votes == 0 else "." if votes > 0 else ",":
        values = np.column_stack([column.values(mark) for column in parsed])
        values[~np.isfinite(values)] = np.nan
        if found := _totals_among(values, candidates):
            return found
    return set()


def _totals_among(values: np.ndarray, candidates: list[_Candidate]) -> set[int]:
    """Totals stand below their rows or above them, so the table is searched downwards and upwards."""
    last = len(values) - 1
    upwards = [candidate._replace(at=last - candidate.at) for candidate in reversed(candidates)]
    found = _below_their_rows(values, candidates, set())
    found |= {last - at for at in _below_their_rows(values[::-1], upwards, {last - at for at in found})}
    found |= _below_their_rows(values, candidates, found)  # a grand total below subtotals that head their rows

    # A label that mostly marks data, such as the rating "Average", fits a sum now and then by chance.
    uses = Counter(candidate.label for candidate in candidates)
    hits = Counter(candidate.label for candidate in candidates if candidate.at in found)
    by_chance = {label for label in hits if hits[label] <= uses[label] / 2}
    if by_chance:
        return _totals_among(values, [candidate for candidate in candidates if candidate.label not in by_chance])
    return found


def _below_their_rows(values: np.ndarray, candidates: list[_Candidate], known: set[int]) -> set[int]:
    """The candidates that sum the data back to the start, to an earlier total, or to the candidate before them."""
    # Each row's numbers and their counts, as (row, 2, column). A stretch of rows is a difference of running sums.
    tallies = np.stack([np.nan_to_num(values), ~np.isnan(values)], axis=1)
    running = np.cumsum(tallies, axis=0)
    start = np.zeros_like(tallies[0])
    in_totals, after_previous = start, start
    after_totals: list[np.ndarray] = []
    after_first = None
    found, misses = set(known), Counter[str]()
    for candidate in candidates:
        if misses[candidate.label] > MOST_MISSES and candidate.at not in known:
            continue
        before = running[candidate.at] - tallies[candidate.at] - in_totals
        starts = [start, after_previous, *after_totals[-MOST_COVERED_TOTALS:]]
        if after_first is not None:  # which may be the same grand total, on top
            starts.append(after_first)
        if candidate.at in known or _sums_up(candidate, values[candidate.at], before - np.array(starts)):
            found.add(candidate.at)
            in_totals = in_totals + tallies[candidate.at]
            after_totals.append(before)
        else:
            misses[candidate.label] += 1
        after_previous = running[candidate.at] - in_totals
        if after_first is None:
            after_first = after_previous
    return found


def _sums_up(candidate: _Candidate, row: np.ndarray, stretches: np.ndarray) -> bool:
    """Whether the row's numbers sum up any of the stretches, which are (stretch, 2, column)."""
    has_number = ~np.isnan(row)
    numbers = row[has_number]
    sums, counts = stretches[:, 0, has_number], stretches[:, 1, has_number]
    means = sums / np.maximum(counts, 1)
    covers_several = counts.max(1, initial=0) > 1

    def near(expected: np.ndarray, tolerance: float) -> np.ndarray:
        return np.abs(expected - numbers) <= tolerance * np.abs(numbers)

    if not numbers.any():
        return False
    if candidate.is_mean:
        return bool((covers_several & near(means, MEAN_ROUNDING if candidate.is_plain else EXACT).all(1)).any())
    is_exact = near(sums, EXACT).all(1)
    if not candidate.is_plain:
        return bool((is_exact & covers_several).any())
    is_sum = near(sums, ROUNDING)
    summed = (is_sum & (numbers != 0)).sum(1)
    unexplained = (~is_sum & ~near(means, RATE_SPREAD)).sum(1)
    return bool((is_exact | (covers_several & (summed >= np.maximum(unexplained, 1)))).any())


def _last_row_sums_all(body: pd.DataFrame) -> bool:
    if len(body) <= FEWEST_ROWS_UNLABELLED:
        return False
    numeric = body.columns[numerals.could_be_numbers(body.iloc[-1].astype(TEXT))]

    def is_summed(j: int) -> bool:
        found = numerals.parse(body[j])
        values = found.values("." if found.votes >= 0 else ",")
        above, last = values[:-1], values[-1]
        return bool(abs(last) > np.nanmax(np.abs(above), initial=0) and np.isclose(np.nansum(above), last, EXACT))

    return len(numeric) > 0 and all(map(is_summed, numeric))


def _lacks_its_text(body: pd.DataFrame) -> bool:
    """Whether the last row holds only numbers, and is blank in a column that every other row fills."""
    last = body.iloc[-1].astype(TEXT)
    is_blank = (last == "").to_numpy(bool)
    always_filled = (body.iloc[:-1] != "").all().to_numpy(bool)
    return bool((is_blank & always_filled).any() and numerals.could_be_numbers(last[~is_blank]).all())
