"""The rules of thumb as a family, which a diagnosis tries on rows in time order."""

from dataclasses import dataclass, replace

import numpy as np

from jaxbv.core.losses import POISSON
from jaxbv.data.problem import Problem
from jaxbv.data.timeline import Timeline
from jaxbv.grid.fitter import Fitter
from jaxbv.grid.job import Grid, Job
from jaxbv.models.family import Predict
from jaxbv.models.on_host import Cell, HostFamily
from jaxbv.models.rules.model import FittedRule, Places, mixed
from jaxbv.models.rules.outlook import History, Outlook, Rule, outlook_of, simple_rules
from jaxbv.text.calendar import span_of
from jaxbv.text.messages import quoted

BLENDED_CYCLES = 6
MOST_SLOTS_A_ROW = 4  # in a table of each unit's seasons
LEAST_COUNT = 0.05  # of the mean, since Poisson loss cannot predict 0


@dataclass(eq=False)
class Rules(HostFamily):
    """A model's value is its place in `rules`."""

    timeline: Timeline
    rules: tuple[Rule, ...]
    places: Places | None = None  # in the rows of one job
    name, title = "rule", "a rule of thumb"
    is_rule_of_thumb = True

    @classmethod
    def affordable(cls, problem: Problem, timeline: Timeline, rows: np.ndarray) -> "Rules":
        """Those that a fit to these rows, the fewest of any fold, has the history for."""
        places, X = Places.of(problem, timeline), problem.data.source.take(rows)
        times = len(np.unique(places.steps(X, 0))) if timeline.time else len(rows)
        units = len(np.unique(mixed(places.units(X))))
        cycles = [each for each in timeline.cycles if each <= times and units * each <= MOST_SLOTS_A_ROW * len(rows)]
        rules = [each for each in simple_rules(cycles) if each.cycle > 1 or each.span + each.grows <= times]
        blends = [Rule(cycle, BLENDED_CYCLES, True, is_blend=True) for cycle in cycles if times >= 2 * cycle]
        return cls(timeline, (*(each for each in rules if timeline.time or not each.grows), *blends))

    def label(self, value: int) -> str:
        (cycle, span, grows, is_blend), line = self.rules[value], self.timeline
        whose = f" for each {quoted(line.keys)}" if line.keys else ""
        if cycle == 1:
            last = f"the last {span} {'periods' if line.time else 'rows'}"
            if grows:
                return f"the last value{whose}, with its slope over {last}"
            return f"the last value{whose}" if span == 1 else f"the mean of {last}{whose}"
        one, several = f"cycle of {cycle} steps", f"cycles of {cycle} steps"
        if line.is_in_days:
            one = span_of(cycle * line.step).removeprefix("1 ")
            several = f"{one.removesuffix('s')}s"
        if is_blend:
            return f"a blend of the recent level, the same season of past {several}, and their growth{whose}"
        which = f"the last {one}" if span == 1 else f"up to {span} past {several}"
        return f"the same season of {which}{whose}" + ", with its growth" * grows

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
        step = np.arange(1 - len(X), 1) if places.time is None else places.steps(X, origin)
        step = step if rule.cycle == 1 else np.round(step).astype(int)
        keys = places.units(X)
        _, first, unit = np.unique(mixed(keys), return_index=True, return_inverse=True)
        history = History.of(unit, step, y, w)
        tables = outlook_of(history, rule).with_past(history)
        outlook = Outlook(*(np.append(table, table.mean(0, keepdims=True), axis=0) for table in tables))
        least_count = LEAST_COUNT * (np.average(y, weights=w) or 1.0) if cell.job.loss == POISSON else None
        return FittedRule(places, origin, keys[first], outlook, least_count)
