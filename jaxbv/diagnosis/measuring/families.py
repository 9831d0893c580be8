"""Cross-validate a grid around the user's model, and the other families on the same rows."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from jaxbv.diagnosis.case import MANY_COLUMNS, Case
from jaxbv.diagnosis.measuring.cross_validation import cross_validate, widened
from jaxbv.diagnosis.measuring.few_folds import on_few_folds, sampled, with_affordable_folds
from jaxbv.diagnosis.table import Table, least
from jaxbv.diagnosis.thresholds import VERY_SURE
from jaxbv.features.kernel import MOST_CENTRES
from jaxbv.models.family import Family, Models
from jaxbv.models.flexible import KERNELS, SPLINES
from jaxbv.models.polynomial import POLYNOMIALS
from jaxbv.models.trees.family import TREES
from jaxbv.runtime import progress
from jaxbv.runtime.overlap import in_parallel
from jaxbv.sweeps import axes, widening
from jaxbv.sweeps.errors import SweepErrors

FEWEST_TRAINING_ROWS, FEWEST_TREE_ROWS = 20, 500
TRIAL_VALUES = 3_000_000  # rows × terms in one fold of a family that holds its terms whole. A larger fold is sampled
FAR_APART = 0.15  # of an error. A family so far ahead is worth costlier models, and one so far behind no more folds
LONG_PATIENCE = 10  # times the work of a default degree
HIGH_DEGREE = 6  # past it, on a large table, a trifling gain is real but not worth a wider grid


def cross_validate_families(case: Case) -> list[Table]:
    """The user's own comes first."""
    case = with_affordable_folds(case)
    jobs: list[Callable[[], Table]] = [partial(_own_family, case), *(other_families(case) if case.flexible else [])]
    with progress.showing("Cross-validating each family" if len(jobs) > 1 else "Cross-validating"):
        own, *tried = in_parallel(jobs, case.placement)
        others = _with_contenders_on_every_fold(own, [table for table in tried if table.usable.any()])
    if others and min(table.best.val_error for table in others) >= (1 - FAR_APART) * own.best.val_error:
        return [own, *others]
    with progress.showing("Trying costlier models"):
        jobs = [partial(_with_costly_degrees, own), *(_trees_on_a_small_table(own) if others else [])]
        own, *trees = in_parallel(jobs, case.placement)
    return [own, *others, *(table for table in trees if table.usable.any())]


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
    if few.train_rows.min() < FEWEST_TRAINING_ROWS or not KERNELS.suits(case.problem):
        return []
    is_large = few.train_rows.max() > MOST_CENTRES
    costly = few.on(few.splits[:1]) if is_large and not case.is_time_ordered else few
    cases: dict[Family, Case] = {POLYNOMIALS: few, SPLINES: costly if _is_wide(case) else few, KERNELS: costly}
    if is_large and _tries_trees(case):
        cases[TREES] = costly
    return [partial(_usual_grid, cases[family], family) for family in cases if family.name != case.models.family.name]


def _trees_on_a_small_table(own: Table) -> list[Callable[[], Table]]:
    """They take seconds, and on so few rows they beat the kernel only where there is much to gain."""
    few = on_few_folds(own.case)
    if not (FEWEST_TREE_ROWS <= few.train_rows.max() <= MOST_CENTRES and _tries_trees(few)):
        return []
    return [lambda: _usual_grid(few, TREES).comparable_with(own.best.val_error, own.best.losses)]


def _is_wide(case: Case) -> bool:
    return case.problem.data.source.inputs > MANY_COLUMNS


def _tries_trees(case: Case) -> bool:
    is_rival = case.models.family.name != TREES.name and not case.trees_failure
    return is_rival and TREES.suits(case.problem) and not _is_wide(case)


def _usual_grid(case: Case, family: Family) -> Table:
    problem = case.problem.in_family(family.name)
    case = sampled(replace(case, problem=problem), family.most_rows(problem, TRIAL_VALUES))
    return cross_validate(case, axes.models(problem), axes.lams(problem))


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
