"""Cross-validate the user's family, and the others on the same rows."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from jaxbv.diagnosis.case import Case
from jaxbv.diagnosis.cross_validation import Candidate, CVResult, cross_validate
from jaxbv.diagnosis.few_folds import on_few_folds, sampled, with_affordable_folds
from jaxbv.diagnosis.search import search, search_further
from jaxbv.features.kernel import MOST_CENTRES
from jaxbv.grid.splits import Splits
from jaxbv.models.family import STEPS, Family
from jaxbv.models.flexible import KERNELS, SPLINES, Flexible
from jaxbv.models.polynomial import POLYNOMIALS
from jaxbv.models.registry import family_of
from jaxbv.models.trees.family import TREES
from jaxbv.runtime import progress
from jaxbv.runtime.overlap import in_parallel
from jaxbv.sweeps import axes

FEWEST_TRAINING_ROWS, FEWEST_TREE_ROWS = 20, 500
TRIAL_VALUES = 3_000_000  # rows × terms in one fold of a flexible family. A larger fold is sampled
FAR_BEHIND, SURELY_BEHIND = 0.15, 3  # on its first fold: a share of a family's error, and standard errors
MANY_INPUTS = 1000  # on more, splines are costly too, and trees would take minutes
MUCH_TO_GAIN = 0.15  # try costlier models if another family cuts the error by this share, or if none was tried


class Families(NamedTuple):
    own: CVResult
    others: tuple[CVResult, ...]

    @property
    def every(self) -> tuple[CVResult, ...]:
        return self.own, *self.others

    @property
    def best(self) -> Candidate:
        return min((cv.best for cv in self.every), key=lambda best: best.val_error)

    @property
    def base(self) -> CVResult:
        """The family of the recommendation: a network's own, or else the polynomials if they were tried."""
        if STEPS in family_of(self.own.case.problem.fitting).others:
            return self.own
        return next((cv for cv in self.every if cv.family.grows), self.own)


def best_flexible(results: tuple[CVResult, ...]) -> Candidate | None:
    flexible = [cv.best for cv in results if cv.family in (SPLINES, KERNELS, TREES)]
    return min(flexible, key=lambda best: best.val_error, default=None)


def cross_validate_families(case: Case) -> Families:
    case = with_affordable_folds(case)
    jobs: list[Callable[[], CVResult]] = [partial(search, case), *(other_families(case) if case.flexible else [])]
    with progress.showing("Cross-validating each family" if len(jobs) > 1 else "Cross-validating"):
        own, *tried = in_parallel(jobs, case.placement)
        others = _with_contenders_on_every_fold(own, [cv for cv in tried if cv.usable.any()])
    if min((cv.best.val_error for cv in others), default=-np.inf) >= (1 - MUCH_TO_GAIN) * own.best.val_error:
        return Families(own, others)
    with progress.showing("Trying costlier models"):
        jobs = [partial(search_further, own), *(_trees_on_a_small_table(own) if others else [])]
        own, *trees = in_parallel(jobs, case.placement)
    return Families(own, (*others, *(cv for cv in trees if cv.usable.any())))


def other_families(case: Case) -> list[Callable[[], CVResult]]:
    """For each, a function that cross-validates it. On a large table, the costly ones start with one fold."""
    few = on_few_folds(case)
    rows = _training_rows(few)
    if min(rows) < FEWEST_TRAINING_ROWS or not case.problem.data.source.can_be_dense:
        return []
    is_large = max(rows) > MOST_CENTRES
    first = replace(few, splits=Splits(few.splits[:1], kind=few.splits.kind))
    costly = first if is_large and not case.is_time_ordered else few
    splines = costly if _is_wide(case) else few
    cases: dict[Family, Case] = {POLYNOMIALS: few, **dict.fromkeys([SPLINES], splines), KERNELS: costly}
    if is_large and _suits_trees(case):
        cases[TREES] = costly
    own = family_of(case.problem.fitting).name
    return [partial(_cross_validated, cases[family], family) for family in cases if family.name != own]


def _trees_on_a_small_table(own: CVResult) -> list[Callable[[], CVResult]]:
    """They take seconds, and on so few rows they beat the kernel only where there is much to gain."""
    few = on_few_folds(own.case)
    if not (FEWEST_TREE_ROWS <= max(_training_rows(few)) <= MOST_CENTRES and _suits_trees(few)):
        return []
    return [lambda: _cross_validated(few, TREES).comparable_with(own.best.losses)]


def _training_rows(case: Case) -> list[int]:
    """Of each fold."""
    return [int(np.count_nonzero(case.problem.data.w[train])) for train, _ in case.splits]


def _is_wide(case: Case) -> bool:
    return case.problem.data.source.inputs > MANY_INPUTS


def _suits_trees(case: Case) -> bool:
    problem = case.problem
    if case.trees_failure:
        return False
    return family_of(problem.fitting).name != TREES.name and TREES.suits(problem) and not _is_wide(case)


def _cross_validated(case: Case, family: Family) -> CVResult:
    problem = case.problem.in_family(family.name)
    models, case = axes.models(problem), replace(case, problem=problem)
    if isinstance(family, Flexible):
        case = sampled(case, np.full(len(case.splits), TRIAL_VALUES // family.count(models.top, problem.data_shape())))
    return cross_validate(case, models, axes.lams(problem))


def _with_contenders_on_every_fold(own: CVResult, tried: list[CVResult]) -> tuple[CVResult, ...]:
    """A family that has had one fold gets the others if it could still be the best."""
    few, reference = on_few_folds(own.case), own.best
    tried = [cv.comparable_with(reference.losses) for cv in tried]
    leader = Families(own, tuple(tried)).best

    def completed(cv: CVResult) -> CVResult:
        could_win = cv.best.val_error < reference.val_error - reference.negligible
        lag, se = leader.gain_over(cv.best)
        is_behind = lag > np.fmin(FAR_BEHIND * cv.best.val_error, SURELY_BEHIND * se)
        if len(cv.case.splits) == len(few.splits) or not could_win or is_behind:
            return cv
        return _cross_validated(few, cv.family).comparable_with(reference.losses)

    return tuple(in_parallel([partial(completed, cv) for cv in tried], own.case.placement))
