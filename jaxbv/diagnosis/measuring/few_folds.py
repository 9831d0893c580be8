"""Use fewer folds or rows than the user's own, where those would take long and add little."""

from dataclasses import replace
from typing import Any

import numpy as np

from jaxbv.data.problem import Problem
from jaxbv.diagnosis.case import Case
from jaxbv.grid import folds
from jaxbv.inputs.options import Splitting
from jaxbv.text.messages import warn

MOST_FOLDS = 10
ENOUGH_UNITS = 3500  # independent validation rows or groups
REDRAWABLE = ("loo", "folds", "folds of whole groups")


def one_round(case: Case) -> Case:
    """On at most ten folds: some of the case's own, or new ones in place of very many."""
    splits = case.splits
    count = len(splits) // splits.repeats
    if count > MOST_FOLDS and splits.kind in REDRAWABLE:
        return replace(case, splits=folds.make(case.problem, Splitting(cv=MOST_FOLDS, seed=case.seed)))
    return replace(case, splits=folds.at_most(splits, min(count, MOST_FOLDS)))


def on_few_folds(case: Case) -> Case:
    """One round, and only as many of its folds as hold enough validation rows."""
    case = one_round(case)
    if case.is_time_ordered:  # each fold is unlike the others
        return case
    units = np.cumsum([len(np.unique(case.units[val])) for _, val in case.splits])
    return case.on(case.splits[: np.searchsorted(units, ENOUGH_UNITS) + 1])


def with_affordable_folds(case: Case) -> Case:
    """The case as it is, unless refitting its whole grid once a row would take more than seconds."""
    if not case.splits.leaves_one_out:
        return case
    if problem := case.models.family.for_leave_one_out(case.problem, case.splits):
        return replace(case, problem=problem)
    warn(
        f"Leave-one-out would fit each of a diagnosis's models {len(case.splits):,} times, so it uses {MOST_FOLDS} "
        "folds instead. A sweep gives the leave-one-out error of the models that you name."
    )
    return one_round(case)


def sampled(case: Case, most: Any) -> Case:
    """With at most so many training rows: one number for all the folds, or one for each."""
    sized = zip(case.splits, np.broadcast_to(most, len(case.splits)), strict=True)
    return case.on([(sample(case.problem, train, size, case.seed), val) for (train, val), size in sized])


def sample(problem: Problem, rows: np.ndarray, most: float, seed: int | None) -> np.ndarray:
    """It has every class."""
    if len(rows) <= most:
        return rows
    return problem.strata.order(np.random.default_rng(seed).permutation(rows))[: int(most)]
