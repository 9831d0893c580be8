"""What each rule expects of a unit's later steps, from its history."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

LEVEL_SPANS, DRIFT_SPANS, SEASON_SPANS = (1, 3, 12), (3, 12), (1, 3)  # times, times and cycles
BLEND_POWER = 4  # a rule with twice the squared error gets a sixteenth of the weight


class Rule(NamedTuple):
    cycle: int  # steps. It is 1 for a rule with no seasons
    span: int  # how many of the last cycles it reads
    grows: bool
    is_blend: bool = False  # of all the others


class History(NamedTuple):
    """The mean of y for each unit and step, by unit and then by step."""

    unit: np.ndarray
    step: np.ndarray
    y: np.ndarray
    ends: np.ndarray  # (unit,): the place of each one's last entry

    @classmethod
    def of(cls, unit: np.ndarray, step: np.ndarray, y: np.ndarray, w: np.ndarray) -> "History":
        _, first, entry = np.unique(unit * (np.ptp(step) + 1) + step, return_index=True, return_inverse=True)
        means = np.bincount(entry, w * y) / np.bincount(entry, w)
        return cls(unit[first], step[first], means, np.cumsum(np.bincount(unit[first])) - 1)

    def part(self, is_taken: np.ndarray) -> tuple["History", np.ndarray]:
        """With the former numbers of the units that it still has."""
        units, unit = np.unique(self.unit[is_taken], return_inverse=True)
        return History(unit, self.step[is_taken], self.y[is_taken], np.cumsum(np.bincount(unit)) - 1), units


class Outlook(NamedTuple):
    last: np.ndarray  # (unit,): each one's last step
    seasons: np.ndarray  # (unit, phase): the predictions for its last cycle
    growth: np.ndarray  # (unit, phase): what each later cycle adds
    past_growth: np.ndarray  # (unit,): what a cycle added on average, for rows that lie before the last

    def at(self, unit: np.ndarray, step: np.ndarray) -> np.ndarray:
        phase, ahead = (np.round(step) % self.seasons.shape[1]).astype(int), self.cycles_ahead(unit, step)
        return self.seasons[unit, phase] + ahead * np.where(ahead > 0, self.growth[unit, phase], self.past_growth[unit])

    def cycles_ahead(self, unit: np.ndarray, step: np.ndarray) -> np.ndarray:
        cycle = self.seasons.shape[1]
        return step - self.last[unit] if cycle == 1 else np.ceil((np.round(step) - self.last[unit]) / cycle)

    def with_past(self, history: History) -> "Outlook":
        """By least squares."""
        unit, step, y, _ = history
        ahead = self.cycles_ahead(unit, step)
        rises, spans = np.bincount(unit, ahead * (y - self.at(unit, step))), np.bincount(unit, ahead**2)
        return self._replace(past_growth=self.past_growth + rises / np.where(spans, spans, 1))


def simple_rules(cycles: Sequence[int]) -> list[Rule]:
    levels = [Rule(1, span, False) for span in sorted({*LEVEL_SPANS, *cycles})]
    seasons = [Rule(cycle, span, grows) for cycle in cycles for span in SEASON_SPANS for grows in (False, True)]
    return [*levels, *(Rule(1, span, True) for span in DRIFT_SPANS), *seasons]


def outlook_of(history: History, rule: Rule) -> Outlook:
    fit = _blend if rule.is_blend else _level if rule.cycle == 1 else _seasons
    return Outlook(history.step[history.ends], *fit(history, rule), np.zeros(len(history.ends)))


def _blend(history: History, blend: Rule) -> tuple[np.ndarray, np.ndarray]:
    """Of the simple rules, each weighted by how it would have predicted the last cycles. Both are (unit, phase)."""
    rules, cycle = simple_rules([blend.cycle]), blend.cycle
    errors, cycles_back = np.zeros(len(rules)), (history.step.max() - history.step) // cycle
    for back in range(min(blend.span, max(cycles_back.max() - 1, 1), cycles_back.max())):  # growth takes two cycles
        past, units = history.part(cycles_back > back)
        is_scored = (cycles_back == back) & np.isin(history.unit, units)
        unit, step, y = np.searchsorted(units, history.unit[is_scored]), history.step[is_scored], history.y[is_scored]
        errors += [np.sum((outlook_of(past, rule).at(unit, step) - y) ** 2) for rule in rules]
    weights = np.divide(errors.min(), errors, out=np.ones(len(rules)), where=errors > 0) ** BLEND_POWER

    unit, last = np.arange(len(history.ends))[:, None], history.step[history.ends, None]
    steps = last - (last - np.arange(cycle)) % cycle  # (unit, phase): of the last cycle
    outlooks = [outlook_of(history, rule) for rule in rules]
    now, later = (np.average([each.at(unit, at) for each in outlooks], 0, weights) for at in (steps, steps + cycle))
    return now, later - now


def _level(history: History, rule: Rule) -> tuple[np.ndarray, np.ndarray]:
    """The mean of each unit's last times, or its last value and its slope over them. Both are (unit, 1)."""
    unit, step, y, ends = history
    if not rule.grows:
        is_recent = ends[unit] - np.arange(len(unit)) < rule.span
        means = np.bincount(unit, is_recent * y) / np.bincount(unit, is_recent)
        return means[:, None], np.zeros((len(ends), 1))
    starts = np.maximum(ends - rule.span, np.append(0, ends[:-1] + 1))
    return y[ends, None], ((y[ends] - y[starts]) / np.where(starts < ends, step[ends] - step[starts], 1))[:, None]


def _seasons(history: History, rule: Rule) -> tuple[np.ndarray, np.ndarray]:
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
