"""Keep a diagnosis by leave-one-out to seconds: refitting its whole grid once a row would take hours."""

from dataclasses import replace

import numpy as np

from jaxbv.grid import by_leverage, planning
from jaxbv.grid.splits import Splits
from jaxbv.inputs.options import Splitting
from jaxbv.study import axes, folds
from jaxbv.study.problem import Problem
from jaxbv.text.messages import warn

MOST_FLOPS = 2e11  # several seconds
MOST_STEPS = 60_000  # of one network, over all the folds
FOLDS_INSTEAD = 10


def within_reach(problem: Problem, splits: Splits, seed: int | None) -> tuple[Problem, Splits]:
    """The problem and splits to diagnose. They are the user's own unless leave-one-out is dear."""
    if not splits.leaves_one_out:
        return problem, splits
    if problem.fitting.model is not None:
        if len(splits) * problem.fitting.optax_steps <= MOST_STEPS:
            return problem, splits
    else:
        job = problem.job(axes.models(problem), axes.lams(problem), splits)
        if len(splits) * planning.flops(job, problem.rows, float(job.counts[-1]), len(job.counts)) <= MOST_FLOPS:
            return problem, splits
        # A larger category makes its indicators dependent, and its rare values cannot be left out by formula.
        if by_leverage.suits(replace(job, keeps_scale=True)) and np.max(job.layout) <= 1:
            return replace(problem, keeps_scale=True), splits
    warn(
        f"Leave-one-out would fit each of a diagnosis's models {len(splits):,} times, so it uses {FOLDS_INSTEAD} folds "
        "instead. A sweep gives the leave-one-out error of the models that you name."
    )
    return problem, folds.make(problem, Splitting(cv=FOLDS_INSTEAD, seed=seed))
