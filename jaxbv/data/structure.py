"""Tell from a table's columns whether it is a panel or a series, where random folds would give too low an error.

A panel has rows of the same units, such as firms, on several occasions. In a series, neighbours in time are alike.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from jaxbv.inputs.arrays import DATES, DURATIONS, NUMBERS, TEXT
from jaxbv.inputs.encoding import Encoder
from jaxbv.text.contents import MOST_CATEGORIES

# Words in a column's name, without a plural's s. Those of the calendar run from the longest span to the shortest.
YEAR_WORDS = ("year", "yr")
CALENDAR_WORDS = (*YEAR_WORDS, "quarter", "qtr", "month", "week", "wk", "day", "hour", "minute")
TIME_WORDS = ("date", "datetime", "timestamp", *CALENDAR_WORDS, "time", "period", "t")
OCCASION_WORDS = (*TIME_WORDS, "wave", "visit", "age", "session", "occasion", "round", "season", "trial")

FEWEST_UNITS = 8  # with fewer, the column is a category
LEAST_ROWS_A_UNIT = 1.5  # on average
# A clash is a pair of rows with the same unit and occasion. Chance must predict many, and the table have hardly any.
FEWEST_CHANCE_CLASHES = 6
MOST_CLASHES = 0.02  # of those that chance predicts
FEWEST_COUNTS = 3  # values, in a column that numbers each unit's rows
SMOOTH_SHARE = 0.95  # of the variance between a column's values, if a parabola explains it: the column is an amount
CLEAR_F, NO_CLEAR_F = 10, 2  # F statistics, for an effect that is surely there and one that may well not be

FEWEST_TIMES = 12
LONGEST_CYCLE = 60  # a column with no more values, each on several rows, may be the month or the minute
EVEN_SHARE = 0.75  # of the steps between times are the usual one, if the times are evenly spaced
STEP_TOLERANCE = 0.15  # of the usual step, since months differ in length and fractions of a year are rounded
LEAST_AUTOCORRELATION = 0.25
LEAST_STANDARD_ERRORS = 2.5  # of the autocorrelation, each 1/√rows
MOST_ROWS, MOST_TERMS, ROWS_A_TERM = 20_000, 200, 4  # of the line whose residuals are looked at
EXACT_FIT = 1e-12  # residual variance over the target's


def words_in(name: str) -> list[str]:
    return [word.lower().removesuffix("s") for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    kind: str  # NUMBERS, DATES, DURATIONS or TEXT
    values: np.ndarray  # (row,) floats: numbers, days (since 1970, for dates) or a number for each text. NaN is a gap

    @cached_property
    def words(self) -> list[str]:
        return words_in(self.name)

    @cached_property
    def is_known(self) -> np.ndarray:
        return ~np.isnan(self.values)

    @cached_property
    def distinct(self) -> np.ndarray:
        return np.unique(self.values[self.is_known])

    @cached_property
    def codes(self) -> np.ndarray:
        """Each row's place in `distinct`, and one past its end for a gap."""
        return np.searchsorted(self.distinct, self.values)

    @property
    def is_whole(self) -> bool:
        return self.kind == NUMBERS and not (self.distinct % 1).any()

    @property
    def is_numbering(self) -> bool:
        """Whether its values are 1, 2, 3 and so on, from 0 or 1."""
        first = self.distinct[:1]
        return self.is_whole and bool(np.isin(first, (0, 1)).any() and (np.diff(self.distinct) == 1).all())

    def is_named(self, words: Sequence[str]) -> bool:
        return any(word in words for word in self.words)


class Panel(NamedTuple):
    unit: str
    occasion: str | None
    aliases: tuple[str, ...]  # other columns that only name the same units, such as a state's code


def columns_of(encoder: Encoder, X: np.ndarray) -> list[Column]:
    """The user's columns, from their encoded matrix. A gap among categories is one of them."""
    columns, flag_of = [], dict(encoder.flags)
    for entry in encoder.columns:
        block, name = X[:, encoder.owners == entry], encoder.names[entry]
        if encoder.categories[entry] is None:
            kind = encoder.kinds[entry] if encoder.kinds else NUMBERS  # format 1 did not store it
            is_gap = X[:, encoder.owners == flag_of[entry]][:, 0] == 1 if entry in flag_of else False
            columns.append(Column(name, kind, np.where(is_gap, np.nan, block[:, 0])))
        else:
            columns.append(Column(name, TEXT, block @ np.arange(1.0, block.shape[1] + 1)))
    return columns


def commonest_class(codes: np.ndarray) -> np.ndarray:
    """Its indicator, which stands for a target of classes in the functions below."""
    return (codes == np.bincount(codes.astype(int)).argmax()).astype(float)


def find_panel(columns: Sequence[Column], y: np.ndarray) -> Panel | None:
    """The unit that, with an occasion, names each row. `y` is (row,), and may have NaN."""
    timed = [column for column in columns if is_occasion(column)]
    counters = [column for column in columns if column not in timed and _could_count_rows(column)]
    found = []
    for unit in filter(could_be_unit, columns if timed or counters else ()):
        occasions = [occasion for occasion in timed if name_each_row(unit, occasion)]
        occasions += [counter for counter in counters if _counts_rows_of(unit, counter)]
        if occasions and not _is_amount(unit, y):
            found.append((unit, occasions[0]))
    if not found:
        return None
    unit, occasion = min(found, key=lambda pair: (not is_label(pair[0]), len(pair[0].distinct)))
    aliases = (
        other.name
        for other, _ in found
        if other is not unit and is_label(other) and fixes(unit, other) and fixes(other, unit)
    )
    return Panel(unit.name, occasion.name, tuple(aliases))


def is_occasion(column: Column) -> bool:
    return column.kind in (DATES, DURATIONS) or column.is_named(OCCASION_WORDS)


def could_be_unit(column: Column) -> bool:
    if is_occasion(column) or not (column.kind == TEXT or column.is_whole):
        return False
    return FEWEST_UNITS <= len(column.distinct) <= column.is_known.sum() / LEAST_ROWS_A_UNIT


def is_label(column: Column) -> bool:
    return column.kind == TEXT or column.is_numbering or "id" in column.words


def joint_codes(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """From 0, and equal for rows that agree in both codes."""
    return np.unique(first * (second.max() + 1) + second, return_inverse=True)[1]


def deviations(codes: np.ndarray, y: np.ndarray) -> np.ndarray:
    """From the mean of the rows that share a code."""
    return y - (np.bincount(codes, y) / np.maximum(np.bincount(codes), 1))[codes]


def variance_within(codes: np.ndarray, y: np.ndarray) -> float:
    """Of y among the rows that share a code. It is infinite if no two do."""
    residuals, freedom = deviations(codes, y), len(y) - np.count_nonzero(np.bincount(codes))
    return float(residuals @ residuals / freedom) if freedom else np.inf


def fixes(first: Column, second: Column) -> bool:
    """Whether rows that agree in the first column agree in the second."""
    return joint_codes(first.codes, second.codes).max() == first.codes.max()


def _equal_pairs(codes: np.ndarray) -> float:
    counts = np.unique(codes, return_counts=True)[1]
    return float(counts @ (counts - 1) / 2)


def name_each_row(first: Column, second: Column) -> bool:
    """Whether rows agree in both columns far less often than if the columns were independent."""
    is_known = first.is_known & second.is_known
    rows = int(is_known.sum())
    if rows <= len(is_known) / 2 or rows < 2 or len(first.distinct) * len(second.distinct) < rows / 2:
        return False
    by_chance = _equal_pairs(first.codes[is_known]) * _equal_pairs(second.codes[is_known]) / (rows * (rows - 1) / 2)
    clashes = _equal_pairs(joint_codes(first.codes, second.codes)[is_known])
    return by_chance >= FEWEST_CHANCE_CLASHES and clashes <= MOST_CLASHES * by_chance


def _could_count_rows(column: Column) -> bool:
    """Whether each number is at most as common as the one before. If all were equally common, it could be a grid."""
    if not column.is_numbering or len(column.distinct) < FEWEST_COUNTS or not column.is_known.all():
        return False
    counts = np.bincount(column.codes)
    return bool((np.diff(counts) <= 0).all() and counts[-1] < counts[0] / 2)


def _counts_rows_of(unit: Column, counter: Column) -> bool:
    """Whether `counter` runs 1, 2, 3 through the rows of each unit, as the number of a household's purchase does."""
    if np.sum(counter.codes == 0) != len(unit.distinct):
        return False
    is_within = counter.codes < np.bincount(unit.codes)[unit.codes]
    return bool(is_within.all()) and not _equal_pairs(joint_codes(unit.codes, counter.codes))


def _is_amount(column: Column, y: np.ndarray) -> bool:
    """Whether the target follows its numbers smoothly, as it would a dose. This is a test for lack of fit."""
    is_known = column.is_known & ~np.isnan(y)
    x, place, counts = np.unique(column.values[is_known], return_inverse=True, return_counts=True)
    if column.kind == TEXT or "id" in column.words or not FEWEST_UNITS <= len(x) < len(place):
        return False
    y = y[is_known] - y[is_known].mean()
    means = np.bincount(place, y) / counts
    parabola = np.polynomial.Polynomial.fit(x, means, 2, w=np.sqrt(counts))(x)
    smooth, rough = counts @ parabola**2, counts @ (means - parabola) ** 2
    noise = np.sum((y - means[place]) ** 2) / (len(y) - len(x))
    fits_but_for_noise = smooth / 2 > CLEAR_F * noise and rough / (len(x) - 3) < NO_CLEAR_F * noise
    # Units are often numbered by site or by treatment, which gives their numbers a slope too.
    could_be_serial = column.is_numbering or len(x) > MOST_CATEGORIES
    return bool(smooth > SMOOTH_SHARE * (smooth + rough) or (fits_but_for_noise and not could_be_serial))


def find_time(columns: Sequence[Column], y: np.ndarray, inputs: Sequence[Column] | None = None) -> str | None:
    """The column of times along which a line's residuals are autocorrelated. The line is on `inputs`, or `columns`."""
    times = sorted(filter(could_be_time, columns), key=precedence)
    for place, time in enumerate(times):
        others = [column for column in (columns if inputs is None else inputs) if column.name != time.name]
        # A year may share its rows among months, or a date among a few shops, each with a series of its own.
        finer = [other for other in times[place + 1 :] if name_each_row(time, other)][:1]
        owner = [other for other in others if len(other.distinct) < FEWEST_UNITS and name_each_row(time, other)][:1]
        keys = [time, *finer] if finer else [*owner, time]
        is_regular = is_evenly_spaced(time) and (len(keys) > 1 or len(time.distinct) == time.is_known.sum())
        if not _has_enough_times(time, finer) or not (is_regular or _may_be_irregular(time)):
            continue
        ties = np.random.default_rng(0).random(len(y))  # so that the file's own order has no say
        order = np.lexsort([ties, *(key.values for key in reversed(keys))])
        order = order[time.is_known[order]][-MOST_ROWS:]
        # A trend alone makes no series of irregular times, which may be dates of birth or a car's model year.
        if is_autocorrelated(line_terms(others if is_regular else [time, *others], order), y[order]):
            return time.name
    return None


def could_be_time(column: Column) -> bool:
    if column.kind == DATES:
        is_time_of_day = ((column.distinct >= 0) & (column.distinct < 1)).all()
        return not is_time_of_day
    return column.kind != TEXT and column.is_named(TIME_WORDS) and len(column.distinct) > 1


def is_time_axis(column: Column) -> bool:
    """Whether it says when each row was recorded: it holds dates or years, or is named as a time and sorted."""
    steps = np.diff(column.values[column.is_known])
    is_sorted = bool((steps >= 0).all() or (steps <= 0).all())
    return could_be_time(column) and (column.kind == DATES or column.is_named(YEAR_WORDS) or is_sorted)


def precedence(column: Column) -> tuple[int, int]:
    """Dates come first, the finest of them leading, and then numbers from the longest span to the shortest."""
    if column.kind == DATES:
        return -1, -len(column.distinct)
    return min(TIME_WORDS.index(word) for word in column.words if word in TIME_WORDS), -len(column.distinct)


def _has_enough_times(time: Column, finer: list[Column]) -> bool:
    """A few years of months are enough rows, but can be cut only between years."""
    return len(time.distinct) >= (FEWEST_TIMES // 3 if finer else FEWEST_TIMES)


def is_evenly_spaced(time: Column) -> bool:
    steps = np.diff(time.distinct)
    usual = np.median(steps) if len(steps) else 0
    return bool(usual and np.mean(np.abs(steps - usual) <= STEP_TOLERANCE * usual) >= EVEN_SHARE)


def _may_be_irregular(time: Column) -> bool:
    """Whether it surely tells when a row was observed. Other times may be lengths of survival, or go round."""
    is_date = time.kind == DATES or time.is_named(("date", "datetime", "timestamp"))
    is_long_count = len(time.words) == 1 and len(time.distinct) > LONGEST_CYCLE and is_evenly_spaced(time)
    return is_date or time.name.lower() in YEAR_WORDS or is_long_count


def line_terms(inputs: Sequence[Column], rows: np.ndarray) -> np.ndarray:
    """(row, term): centred and scaled, with indicators for text and the mean in each gap."""
    blocks = [np.empty((len(rows), 0))]
    for column in inputs:
        values, is_known = column.values[rows], column.is_known[rows]
        if column.kind != TEXT and is_known.any():
            blocks.append(np.where(is_known, values, values[is_known].mean())[:, None])
        elif len(column.distinct) <= MOST_CATEGORIES:
            blocks.append(values[:, None] == column.distinct)
    terms = np.hstack(blocks)
    terms = terms[:, np.ptp(terms, axis=0) > 0]
    return (terms - terms.mean(0)) / terms.std(0)


def line_residuals(terms: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Of a line on the centred terms that are most correlated with y."""
    y = y - y.mean()
    leading = np.argsort(-np.abs(y @ terms))[: min(MOST_TERMS, len(y) // ROWS_A_TERM)]
    return y - terms[:, leading] @ np.linalg.lstsq(terms[:, leading], y)[0]


def is_autocorrelated(terms: np.ndarray, y: np.ndarray) -> bool:
    """Whether each residual of a line is like the one before it."""
    residuals = line_residuals(terms, y)
    if residuals @ residuals <= EXACT_FIT * len(y) * y.var():
        return False
    return is_beyond_chance(residuals[1:] @ residuals[:-1] / (residuals @ residuals), len(y))


def is_beyond_chance(autocorrelation: float, rows: int) -> bool:
    return bool(autocorrelation > max(LEAST_AUTOCORRELATION, LEAST_STANDARD_ERRORS / np.sqrt(rows)))
