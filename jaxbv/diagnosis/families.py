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
from jaxbv.features.family import Family
from jaxbv.features.flexible import Flexible
from jaxbv.features.kernel import MOST_CENTRES
from jaxbv.features.polynomial import POLYNOMIALS
from jaxbv.features.registry import FLEXIBLE
from jaxbv.grid import by_boosting
from jaxbv.grid.by_boosting import TREES
from jaxbv.grid.splits import Splits
from jaxbv.runtime import progress
from jaxbv.runtime.overlap import side_by_side
from jaxbv.study import axes

FEWEST_TRAINING_ROWS = 20
TRIAL_VALUES = 3_000_000  # rows × terms in one fold of a flexible family. A larger fold is sampled
FEWEST_TO_SCREEN = 3  # folds. With so many, trees are tried on one first
MUCH_TO_GAIN = 0.15  # try costly degrees if another family cuts the error by this share, or if none was tried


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
        if self.own.case.problem.fitting.model is not None:
            return self.own
        return next((cv for cv in self.every if cv.family.grows), self.own)


def best_flexible(results: tuple[CVResult, ...]) -> Candidate | None:
    flexible = [cv.best for cv in results if cv.family in (*FLEXIBLE, TREES)]
    return min(flexible, key=lambda best: best.val_error, default=None)


def cross_validate_families(case: Case) -> Families:
    case = with_affordable_folds(case)
    jobs: list[Callable[[], CVResult]] = [partial(search, case), *(other_families(case) if case.flexible else [])]
    with progress.showing("Cross-validating each family" if len(jobs) > 1 else "Cross-validating"):
        own, *tried = side_by_side(jobs, case.placement)
    others = tuple(cv.comparable_with(own.best.losses) for cv in tried if cv.usable.any() and cv.family is not TREES)
    others += tuple(_judged_trees(cv, Families(own, others)) for cv in tried if cv.usable.any() and cv.family is TREES)
    if min((cv.best.val_error for cv in others), default=-np.inf) < (1 - MUCH_TO_GAIN) * own.best.val_error:
        with progress.showing("Trying a higher degree"):
            own = search_further(own)
    return Families(own, others)


def other_families(case: Case) -> list[Callable[[], CVResult]]:
    """For each, a function that cross-validates it."""
    few = on_few_folds(case)
    rows = min(np.count_nonzero(case.problem.data.w[train]) for train, _ in few.splits)
    if rows < FEWEST_TRAINING_ROWS:
        return []
    families: list[Family] = [POLYNOMIALS, *FLEXIBLE]
    if rows > MOST_CENTRES and case.problem.target.loss in by_boosting.LOSSES:  # on fewer, the kernel does as well
        families.append(TREES)
    return [partial(_cross_validated, few, family) for family in families if family.name != case.problem.family.name]


def _cross_validated(case: Case, family: Family) -> CVResult:
    problem = case.problem.in_family(family)
    models, case = axes.models(problem), replace(case, problem=problem)
    if family is TREES and len(case.splits) >= FEWEST_TO_SCREEN and not case.is_time_ordered:
        case = replace(case, splits=Splits(case.splits[:1], kind=case.splits.kind))
    if isinstance(family, Flexible):
        case = sampled(case, np.full(len(case.splits), TRIAL_VALUES // family.count(models.top, problem.setting())))
    return cross_validate(case, models, axes.lams(problem))


def _judged_trees(trees: CVResult, rivals: Families) -> CVResult:
    """They are compared with the best of the rest. If they lead on their first fold, they get the others too."""
    splits, reference = on_few_folds(rivals.own.case).splits, rivals.best.losses
    trees = trees.comparable_with(reference)
    if len(splits) == len(trees.case.splits) or trees.best.val_error > reference.error:
        return trees
    case = replace(trees.case, splits=splits)
    return cross_validate(case, trees.grid.models, trees.grid.lams).comparable_with(reference)
