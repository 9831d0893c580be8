"""Cross-validate a grid around the user's model, and the other families on the same rows."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from jaxbv.data.timeline import timeline_of
from jaxbv.diagnosis.case import Case
from jaxbv.diagnosis.measuring.cross_validation import cross_validate, widened
from jaxbv.diagnosis.measuring.few_folds import on_few_folds, sampled, with_affordable_folds
from jaxbv.diagnosis.table import Table, least
from jaxbv.diagnosis.thresholds import LITTLE, VERY_SURE
from jaxbv.features.kernel import MOST_CENTRES
from jaxbv.models.family import Family, Models
from jaxbv.models.registry import RIVALS, Rival
from jaxbv.runtime import progress
from jaxbv.runtime.overlap import in_parallel
from jaxbv.sweeps import axes, widening
from jaxbv.sweeps.errors import SweepErrors

FEWEST_TRAINING_ROWS = 20
TRIAL_VALUES = 3_000_000  # rows × terms in one fold of a family that holds its terms whole. A larger fold is sampled
FAR_APART = 0.15  # of an error. A family so far ahead is worth costlier models, and one so far behind no more folds
LONG_PATIENCE = 10  # times the work of a default degree
HIGH_DEGREE = 6  # past it, on a large table, a trifling gain is real but not worth a wider grid


def cross_validate_families(case: Case) -> list[Table]:
    """The user's own comes first."""
    case = with_affordable_folds(case)
    tries_others = case.flexible and case.problem.varies.any()
    jobs: list[Callable[[], Table]] = [partial(_own_family, case), *(other_families(case) if tries_others else [])]
    with progress.showing("Cross-validating each family" if len(jobs) > 1 else "Cross-validating"):
        own, *tried = in_parallel(jobs, case.placement)
        others = _with_contenders_on_every_fold(own, [table for table in tried if table.usable.any()])
    if others and min(table.best.val_error for table in others) >= (1 - FAR_APART) * own.best.val_error:
        return [own, *others]
    with progress.showing("Trying costlier models"):
        jobs = [partial(_with_costly_degrees, own), *(_late_rivals(own) if others else [])]
        own, *late = in_parallel(jobs, case.placement)
    return [own, *others, *(table for table in late if table.usable.any())]


def _own_family(case: Case) -> Table:
    """Its grid widens until it holds the best of that family."""
    family = case.models.family
    values, lams = family.around(case.problem, case.models.top, case.lam)
    table = cross_validate(case, Models(family, values), family.quick_lams(case.problem, values, lams, case.lam))
    return widened(table, partial(_wider, case, widening.EXTRA_BUDGET if case.problem.target.is_squared else 1))


def _with_costly_degrees(own: Table) -> Table:
    """An iterative solver's higher degrees are worth a long wait only where there is much to gain."""
    if own.case.problem.target.is_squared or not own.family.grows:
        return own
    return widened(own, partial(_wider, own.case, LONG_PATIENCE))


def _wider(case: Case, work_factor: float, sweep: SweepErrors) -> tuple[Models, np.ndarray]:
    is_costly = case.problem.rows > MOST_CENTRES and sweep.models.top >= HIGH_DEGREE
    models, lams = widening.wider_axes(sweep, widening.Rule(needs_clear_gain=is_costly, work_factor=work_factor))
    if len(models.values) == len(sweep.models.values):
        return models, lams
    return models, models.family.quick_lams(case.problem, models.values, lams, case.lam)


def other_families(case: Case) -> list[Callable[[], Table]]:
    """For each, a function that cross-validates it. On a large table, the costly ones start with one fold."""
    few = on_few_folds(case)
    rows, slopes = few.train_rows.max(), case.problem.data.source.inputs * max(case.problem.classes, 1)
    costly = few.on(few.splits[:1]) if rows > MOST_CENTRES and not case.is_time_ordered else few
    return [
        partial(_usual_grid, costly if slopes > rival.cheap_slopes else few, rival.family)
        for rival in _rivals(few)
        if rows >= rival.fewest_rows
    ]


def _late_rivals(own: Table) -> list[Callable[[], Table]]:
    """Those that so few rows are worth only where there is much to gain."""
    few = on_few_folds(own.case)

    def compared(family: Family) -> Table:
        return _usual_grid(few, family).comparable_with(own.best.val_error, own.best.losses)

    return [
        partial(compared, rival.family)
        for rival in _rivals(few)
        if rival.fewest_rows_with_much_to_gain <= few.train_rows.max() < rival.fewest_rows
    ]


def _rivals(case: Case) -> list[Rival]:
    if case.train_rows.min() < FEWEST_TRAINING_ROWS:
        return []
    inputs = case.problem.data.source.inputs
    suitable = (rival for rival in RIVALS if rival.family.suits(case.problem) and inputs <= rival.most_inputs)
    rivals = [rival for rival in suitable if rival.family.name != (case.failure and case.failure.family)]
    if inputs == 1 and case.problem.encoder.texts:
        rivals = [rival for rival in rivals if rival.suits_text_alone]
    time = _trending_time(case)
    detrended = [rival._replace(family=each) for rival in rivals if time and (each := rival.family.after_a_trend(time))]
    return [*(rival for rival in rivals if rival.family.name != case.models.family.name), *detrended]


def _trending_time(case: Case) -> str:
    """The column of times, if a line in it explains some of the target."""
    problem, timeline = case.problem, timeline_of(case.problem)
    if not (timeline.time and problem.target.is_squared):
        return ""
    explained = np.corrcoef(timeline.times(problem, problem.data), problem.data.y)[0, 1] ** 2
    return timeline.time if explained > LITTLE else ""


def _usual_grid(case: Case, family: Family) -> Table:
    problem = case.problem.in_family(family.name, family.takes)
    case = sampled(replace(case, problem=problem), family.most_rows(problem, TRIAL_VALUES))
    return cross_validate(case, Models(family, family.usual_values(problem)), axes.lams(problem))


def _with_contenders_on_every_fold(own: Table, tried: list[Table]) -> list[Table]:
    """A family that has had one fold gets the others if it could still be the best."""
    few, reference = on_few_folds(own.case), own.best
    tried = [table.comparable_with(reference.val_error, reference.losses) for table in tried]
    leader = least(reference, *(table.best for table in tried))

    def completed(table: Table) -> Table:
        could_win = table.best.val_error < reference.val_error - reference.negligible
        lag, se = leader.gain_over(table.best)
        is_behind = lag > np.fmin(FAR_APART * table.best.val_error, VERY_SURE * se)
        if len(table.case.splits) == len(few.splits) or not could_win or is_behind:
            return table
        return _usual_grid(few, table.family).comparable_with(reference.val_error, reference.losses)

    return list(in_parallel([partial(completed, table) for table in tried], own.case.placement))
