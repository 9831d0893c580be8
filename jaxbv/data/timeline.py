"""What the columns of rows in time order say: which is the time, what comes round in it, and whose series a row is."""

from typing import NamedTuple

import numpy as np

from jaxbv.data import structure
from jaxbv.data.problem import Problem
from jaxbv.data.rows import Rows
from jaxbv.data.structure import Column
from jaxbv.inputs.arrays import DATES, DURATIONS, TEXT
from jaxbv.text.calendar import DAYS_IN

MOST_BACKWARD = 0.01  # of the steps from row to row, as where clocks are put back
WEEKS_A_YEAR = 52  # of daily rows too, so that a day is compared with the same weekday
LONGEST_FOUND_CYCLE = 60  # steps
FEWEST_CYCLES = 3  # in the rows that a cycle is found in
NEAR_THE_PEAK = 0.8  # of the highest autocorrelation, which may lie at a multiple of the cycle
LEAST_EXPLAINED = 0.1  # of the variance of y, by a column that tells series apart


class Timeline(NamedTuple):
    time: str = ""  # the column, if X has one
    step: float = 1.0  # the usual one between times, in that column's units
    cycles: tuple[int, ...] = ()  # the lengths, in steps, of what comes round
    keys: tuple[str, ...] = ()  # the columns that tell one unit's series from another's
    is_in_days: bool = False

    def times(self, problem: Problem, rows: Rows) -> np.ndarray:
        """(row,): of rows with the problem's columns. A gap counts as the earliest time."""
        sources = np.array(problem.encoder.sources)
        values, *flag = rows.source.take(columns=np.flatnonzero(sources == self.time)).T
        return np.where(flag[0], values.min(), values) if flag else values


def timeline_of(problem: Problem) -> Timeline:
    """Whatever rests on y is read from the first half of the rows, on which every usual fold trains."""
    if not (problem.data.is_time_ordered and problem.data.source.can_be_dense):
        return Timeline()
    columns = structure.columns_of(problem.encoder, problem.data.source.take())
    time = max(filter(_rises, columns), key=_plainness, default=None)
    if time is None:
        return Timeline()
    y = problem.data.y if problem.target.classes is None else structure.commonest_class(problem.data.y)
    is_early = time.is_known & (np.arange(len(y)) <= len(y) // 2)
    steps, is_in_days = np.diff(time.distinct), time.kind in (DATES, DURATIONS)
    step = float(steps.sum() / np.round(steps / np.median(steps)).sum())  # months differ in length
    cycles: tuple[int, ...] = ()
    if structure.is_evenly_spaced(time):
        cycles = _calendar_cycles(step) if is_in_days else _found_cycle(time.codes[is_early], y[is_early])
    return Timeline(time.name, step, cycles, _keys(time, columns, y, is_early), is_in_days)


def _rises(column: Column) -> bool:
    steps = np.diff(column.values[column.is_known])
    has_enough = len(column.distinct) > (1 if structure.is_occasion(column) else 2)  # and is no mere flag
    return column.kind != TEXT and has_enough and bool(np.sum(steps < 0) <= MOST_BACKWARD * np.sum(steps > 0))


def _plainness(time: Column) -> tuple[bool, bool, bool, int]:
    """An amount may happen to rise in every row, as a price index does."""
    return time.kind == DATES, structure.is_occasion(time), structure.is_evenly_spaced(time), len(time.distinct)


def _calendar_cycles(step: float) -> tuple[int, ...]:
    year = (
        DAYS_IN["year"] if step > DAYS_IN["week"] * (1 + structure.STEP_TOLERANCE) else WEEKS_A_YEAR * DAYS_IN["week"]
    )
    return tuple(round(days / step) for days in (DAYS_IN["day"], DAYS_IN["week"], year) if round(days / step) > 1)


def _found_cycle(times: np.ndarray, y: np.ndarray) -> tuple[int, ...]:
    """The lag at which the changes from one time to the next are most alike, if that is more than chance."""
    changes = np.diff(np.bincount(times, y) / np.maximum(np.bincount(times), 1))
    lags = np.arange(2, min(len(changes) // FEWEST_CYCLES, LONGEST_FOUND_CYCLE) + 1)
    if not len(lags) or not np.ptp(changes):
        return ()
    changes -= changes.mean()
    alike = np.array([changes[lag:] @ changes[:-lag] for lag in lags]) / (changes @ changes)
    if not structure.is_beyond_chance(alike.max(), len(changes)):
        return ()
    return (int(lags[np.argmax(alike >= NEAR_THE_PEAK * alike.max())]),)


def _keys(time: Column, columns: list[Column], y: np.ndarray, is_early: np.ndarray) -> tuple[str, ...]:
    """The label that explains most of y, and then others while rows of one series still share a time."""
    labels = [column for column in columns if column is not time and _could_be_key(column, time)]
    keys: list[str] = []
    series, y = np.zeros(np.count_nonzero(is_early), int), y[is_early]
    times = time.codes[is_early]
    if len(times) >= 2 * len(np.unique(times)):  # units differ from one another at the same time
        y = structure.deviations(times, y)
    while labels:
        finer = {each: structure.joint_codes(series, each.codes[is_early]) for each in labels}
        best = min(labels, key=lambda each: structure.variance_within(finer[each], y))
        if not structure.variance_within(finer[best], y) < (1 - LEAST_EXPLAINED) * structure.variance_within(series, y):
            break
        keys, series = [*keys, best.name], finer[best]
        is_settled = structure.joint_codes(series, times).max() + 1 == len(series)
        labels = [] if is_settled else [each for each in labels if each is not best]
    return tuple(keys)


def _could_be_key(column: Column, time: Column) -> bool:
    """What the time fixes, such as its month, belongs to every series."""
    if column.kind != TEXT:
        return column.is_whole and structure.name_each_row(column, time)
    is_fixed = structure.fixes(time, column)
    return not (is_fixed and (structure.is_evenly_spaced(time) or column.name.startswith(f"{time.name} (")))
