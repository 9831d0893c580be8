"""Use fewer folds or rows than the user's own, where those would take long and add little."""

from dataclasses import replace

import numpy as np

from jaxbv.data.problem import Problem
from jaxbv.diagnosis.case import Case
from jaxbv.grid import folds
from jaxbv.grid.linear import by_leverage, planning
from jaxbv.grid.splits import Splits
from jaxbv.inputs.options import Splitting
from jaxbv.models.linear import LinearFamily, linear_job
from jaxbv.models.registry import family_of
from jaxbv.sweeps import axes
from jaxbv.text.messages import warn

MOST_FOLDS = 10
ENOUGH_UNITS = 3500  # independent validation rows or groups
MOST_LEAVE_ONE_OUT_FLOPS = 2e11  # several seconds
MOST_LEAVE_ONE_OUT_REFITS = 60  # of a model that is not linear
REDRAWABLE = ("loo", "folds", "folds of whole groups")


def on_few_folds(case: Case) -> Case:
    """One round of at most ten folds, and only as many of those as hold enough validation rows."""
    splits = one_round(case)
    if not case.is_time_ordered:  # or else each fold is unlike the others
        units = np.cumsum([len(np.unique(case.units[val])) for _, val in splits])
        splits = Splits(splits[: np.searchsorted(units, ENOUGH_UNITS) + 1], kind=splits.kind)
    return replace(case, splits=splits)


def with_affordable_folds(case: Case) -> Case:
    """The case as it is, unless refitting its whole grid once a row would take more than seconds."""
    problem, splits = case.problem, case.splits
    if not splits.leaves_one_out:
        return case
    if isinstance(family_of(problem.fitting), LinearFamily) and not (
        bool(problem.encoder.coded) or not problem.data.source.can_be_dense
    ):
        job = linear_job(problem, axes.models(problem), axes.lams(problem), splits)
        work = len(splits) * planning.flops(job, problem.rows, float(job.counts[-1]), len(job.counts))
        if work <= MOST_LEAVE_ONE_OUT_FLOPS:
            return case
        # A larger category makes its indicators dependent, and its rare values cannot be left out by formula.
        if by_leverage.suits(replace(job, keeps_scale=True)) and np.max(job.layout) <= 1:
            return replace(case, problem=replace(problem, keeps_scale=True))
    elif len(splits) <= MOST_LEAVE_ONE_OUT_REFITS:
        return case
    warn(
        f"Leave-one-out would fit each of a diagnosis's models {len(splits):,} times, so it uses {MOST_FOLDS} folds "
        "instead. A sweep gives the leave-one-out error of the models that you name."
    )
    return replace(case, splits=one_round(case))


def sampled(case: Case, sizes: np.ndarray) -> Case:
    """With at most `sizes` training rows in each fold, and every class among them."""
    pairs = [
        (sample(case.problem, train, size, case.seed), val)
        for (train, val), size in zip(case.splits, sizes.tolist(), strict=True)
    ]
    return replace(case, splits=Splits(pairs, kind=case.splits.kind))


def sample(problem: Problem, rows: np.ndarray, most: int, seed: int | None) -> np.ndarray:
    if len(rows) <= most:
        return rows
    return problem.strata.order(np.random.default_rng(seed).permutation(rows))[:most]


def one_round(case: Case) -> Splits:
    """At most ten folds: some of the case's own, or new ones in place of very many."""
    splits = case.splits
    count = len(splits) // splits.repeats
    if count > MOST_FOLDS and splits.kind in REDRAWABLE:
        return folds.make(case.problem, Splitting(cv=MOST_FOLDS, seed=case.seed))
    return folds.at_most(splits, min(count, MOST_FOLDS))
