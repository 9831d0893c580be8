"""Rules of thumb for a series: its recent level, or the same season of the last cycles, with or without growth."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from jaxbv.core.losses import POISSON
from jaxbv.data.problem import Problem
from jaxbv.data.timeline import Timeline
from jaxbv.grid.fitter import Fitter
from jaxbv.grid.job import Grid, Job
from jaxbv.models.family import Family, Predict
from jaxbv.models.on_host import Cell, HostFamily
from jaxbv.models.refusals import POISSON_LOSS
from jaxbv.text.calendar import span_of
from jaxbv.text.messages import quoted

LEVEL_SPANS, DRIFT_SPANS, SEASON_SPANS = (1, 3, 12), (3, 12), (1, 3)  # times, times and cycles
MOST_SLOTS_A_ROW = 4  # in a table of each unit's seasons
LEAST_COUNT = 0.05  # of the mean, since Poisson loss cannot predict 0
MIXER = 1e5 * np.pi  # makes one number of several keys


class Rule(NamedTuple):
    cycle: int  # steps. It is 1 for a rule with no seasons
    span: int  # how many of the last cycles it reads
    grows: bool


class Places(NamedTuple):
    """Where an encoded row holds its time and its unit."""

    time: int | None
    time_flag: int | None  # of a gap in the time
    keys: tuple[np.ndarray, ...]  # the inputs of each
    step: float

    @classmethod
    def of(cls, problem: Problem, timeline: Timeline) -> "Places":
        encoder = problem.encoder
        keys = tuple(encoder.value_inputs([key]) for key in timeline.keys)
        time = encoder.sources.index(timeline.time) if timeline.time else None
        flags = {} if encoder.gap_inputs is None else dict(encoder.gap_inputs.tolist())
        return cls(time, flags.get(time), keys, timeline.step)

    def units(self, X: np.ndarray) -> np.ndarray:
        """(row, key): a number for each value."""
        numbers = [X[:, inputs] @ np.arange(1.0, len(inputs) + 1) for inputs in self.keys]
        return np.reshape(numbers, (len(self.keys), len(X))).T

    def steps(self, X: np.ndarray, origin: float) -> np.ndarray:
        """(row,): from `origin`. Where X has no time, all are 0."""
        return np.zeros(len(X)) if self.time is None else (X[:, self.time] - origin) / self.step


def _mixed(units: np.ndarray) -> np.ndarray:
    number = np.zeros(len(units))
    for key in units.T:
        number = number * MIXER + key
    return number


@dataclass(frozen=True, eq=False)
class FittedRule:
    """It holds recent targets. Each table has one more row than `units`, for a new unit."""

    places: Places
    origin: float  # the last time of training
    units: np.ndarray  # (unit, key)
    last: np.ndarray  # (unit + 1,): each one's last step
    seasons: np.ndarray  # (unit + 1, phase): the predictions for the last cycle
    growth: np.ndarray  # (unit + 1, phase): what each later cycle adds
    least_count: float | None = None  # under Poisson loss, whose linear prediction is a logarithm

    def __call__(self, X: np.ndarray) -> np.ndarray:
        known, wanted, cycle = _mixed(self.units), _mixed(self.places.units(X)), self.seasons.shape[1]
        order = np.append(np.argsort(known), -1)
        unit = order[np.searchsorted(known[order[:-1]], wanted)]
        unit[np.append(known, np.nan)[unit] != wanted] = -1
        steps = np.round(self.places.steps(X, self.origin))
        phase, cycles_ahead = (steps % cycle).astype(int), np.ceil((steps - self.last[unit]) / cycle)
        predicted = self.seasons[unit, phase] + cycles_ahead * self.growth[unit, phase]
        return predicted if self.least_count is None else np.log(np.maximum(predicted, self.least_count))

    def without(self, column: int, codes: np.ndarray) -> "FittedRule":
        """For an encoder that has forgotten these codes of an input."""
        rule = self
        for key in (key for key, inputs in enumerate(self.places.keys) if column in inputs):
            is_kept = np.append(~np.isin(self.units[:, key], codes), True)
            units = self.units[is_kept[:-1]]
            units[:, key] -= np.searchsorted(codes, units[:, key])
            tables = {name: getattr(self, name)[is_kept] for name in ("last", "seasons", "growth")}
            rule = replace(self, units=units, **tables)
        return rule


class _History(NamedTuple):
    """The mean of y for each unit and step, by unit and then by step."""

    unit: np.ndarray
    step: np.ndarray
    y: np.ndarray
    ends: np.ndarray  # (unit,): the place of each one's last entry

    @classmethod
    def of(cls, unit: np.ndarray, step: np.ndarray, y: np.ndarray, w: np.ndarray) -> "_History":
        _, first, entry = np.unique(unit * (np.ptp(step) + 1) + step, return_index=True, return_inverse=True)
        means = np.bincount(entry, w * y) / np.bincount(entry, w)
        return cls(unit[first], step[first], means, np.cumsum(np.bincount(unit[first])) - 1)


def _level(history: _History, rule: Rule) -> tuple[np.ndarray, np.ndarray]:
    """The mean of each unit's last times, or its last value and its slope over them. Both are (unit, 1)."""
    unit, step, y, ends = history
    if not rule.grows:
        is_recent = ends[unit] - np.arange(len(unit)) < rule.span
        means = np.bincount(unit, is_recent * y) / np.bincount(unit, is_recent)
        return means[:, None], np.zeros((len(ends), 1))
    starts = np.maximum(ends - rule.span, np.append(0, ends[:-1] + 1))
    return y[ends, None], ((y[ends] - y[starts]) / np.maximum(step[ends] - step[starts], 1))[:, None]


def _seasons(history: _History, rule: Rule) -> tuple[np.ndarray, np.ndarray]:
    """The mean of the last cycles, each moved to the level of the very last, and the growth. Both are (unit, phase).

    A positive series moves by factors, and any other by differences.
    """
    unit, step, y, ends = history
    cycles_back = (step[ends][unit] - step) // rule.cycle
    is_read = cycles_back <= rule.span
    values, is_held = np.zeros((2, rule.span + 1, len(ends), rule.cycle))  # (cycles back, unit, phase)
    at = (cycles_back[is_read], unit[is_read], step[is_read] % rule.cycle)
    values[at], is_held[at] = y[is_read], 1

    is_matched = is_held * is_held[0]  # cycles are compared on the phases that both have
    matches = is_matched.sum(-1, keepdims=True)
    now, then = ((each * is_matched).sum(-1, keepdims=True) / np.maximum(matches, 1) for each in (values[0], values))
    is_positive = bool((y > 0).all())
    change = np.log(np.where(matches, now, 1) / np.where(matches, then, 1)) if is_positive else now - then
    moved = values * np.exp(change) if is_positive else values + change
    counts = is_held[:-1].sum(0)
    seasons = np.where(counts, (moved * is_held)[:-1].sum(0) / np.maximum(counts, 1), now[0])

    farthest = (np.arange(rule.span + 1)[:, None, None] * (matches > 0)).max(0, keepdims=True)
    rate = rule.grows * (np.take_along_axis(change, farthest, 0) / np.maximum(farthest, 1))[0]
    return seasons, seasons * np.expm1(rate) if is_positive else rate + 0 * seasons


@dataclass(eq=False)
class Rules(HostFamily):
    """A model's value is its place in `rules`."""

    timeline: Timeline
    rules: tuple[Rule, ...]
    places: Places | None = None  # in the rows of one job
    name, title = "rule", "a rule of thumb"
    takes = Family.takes | {POISSON_LOSS}
    is_rule_of_thumb = True

    @classmethod
    def affordable(cls, problem: Problem, timeline: Timeline, rows: np.ndarray) -> "Rules":
        """Those that a fit to these rows, the fewest of any fold, has the history for."""
        places, X = Places.of(problem, timeline), problem.data.source.take(rows)
        times = len(np.unique(places.steps(X, 0))) if timeline.time else len(rows)
        units = len(np.unique(_mixed(places.units(X))))
        cycles = [each for each in timeline.cycles if each <= times and units * each <= MOST_SLOTS_A_ROW * len(rows)]
        rules = [Rule(1, span, False) for span in sorted({*LEVEL_SPANS, *cycles}) if span <= times]
        rules += [Rule(1, span, True) for span in DRIFT_SPANS if timeline.time and span < times]
        rules += [Rule(each, span, grows) for each in cycles for span in SEASON_SPANS for grows in (False, True)]
        return cls(timeline, tuple(rules))

    def label(self, value: int) -> str:
        (cycle, span, grows), line = self.rules[value], self.timeline
        whose = f" for each {quoted(line.keys)}" if line.keys else ""
        if cycle > 1:
            name = span_of(cycle * line.step) if line.is_in_days else f"{cycle} steps"
            name = name.removeprefix("1 ") if line.is_in_days else f"cycle of {name}"
            which = f"the last {name}" if span == 1 else f"up to {span} past {name.replace('cycle', 'cycles')}"
            which += "s" * (span > 1 and line.is_in_days)
            return f"the same season of {which}{whose}" + ", with its growth" * grows
        last = f"the last {span} {'times' if line.time else 'rows'}"
        if grows:
            return f"the last value{whose}, with its slope over {last}"
        return f"the last value{whose}" if span == 1 else f"the mean of {last}{whose}"

    def usual_values(self, problem: Problem) -> np.ndarray:
        return np.arange(len(self.rules))

    def job(self, problem: Problem, grid: Grid) -> tuple[Job, list[Fitter]]:
        """It takes the codes of many categories as they are."""
        placed = replace(self, places=Places.of(problem, self.timeline))
        return Job.of(problem, grid, kind=self.name), [placed.fit_cells]

    def fit(self, cell: Cell) -> Predict:
        places, rule, X = self.places, self.rules[cell.value], cell.rows.source.take()
        assert places is not None
        counts = cell.rows.w > 0
        if places.time_flag is not None and not X[counts, places.time_flag].all():
            counts &= X[:, places.time_flag] == 0
        X, y, w = X[counts], cell.rows.y[counts], cell.rows.w[counts]
        origin = 0.0 if places.time is None else float(X[:, places.time].max())
        step = np.arange(1 - len(X), 1) if places.time is None else np.round(places.steps(X, origin)).astype(int)
        keys = places.units(X)
        _, first, unit = np.unique(_mixed(keys), return_index=True, return_inverse=True)
        history = _History.of(unit, step, y, w)
        tables: Any = (history.step[history.ends], *(_level if rule.cycle == 1 else _seasons)(history, rule))
        last, seasons, growth = (np.append(table, table.mean(0, keepdims=True), axis=0) for table in tables)
        least_count = LEAST_COUNT * (np.average(y, weights=w) or 1.0) if cell.job.loss == POISSON else None
        return FittedRule(places, origin, keys[first], last, seasons, growth, least_count)
