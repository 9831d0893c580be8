"""Try the lasso as a way to fewer features."""

from dataclasses import replace

import numpy as np

from jaxbv.diagnosis.parts import Parts
from jaxbv.diagnosis.survey import Survey, cross_validate
from jaxbv.diagnosis.tally import Tally
from jaxbv.grid.splits import Splits
from jaxbv.study import axes

LEAST_VARIANCE = 0.10  # of the error. The lasso removes only variance, and its solver takes seconds to compile
FEWEST_TERMS, MOST_VALUES = 5, 500_000  # rows × terms
RUNGS = 7  # of the ladder of λ


def tried(survey: Survey, parts: Parts, splits: Splits) -> Survey | None:
    """The model's own terms along the lasso's path. None where that is dear, or could gain little."""
    sweep, own = survey.sweep, survey.own
    problem, model, fitting = sweep.problem, sweep.models.one(own[0]), sweep.problem.fitting
    if not model.family.grows or fitting.l1_ratio or not fitting.scale:
        return None
    terms = int(problem.counts(model)[0])
    is_cheap = problem.rows * terms * max(problem.classes, 1) <= MOST_VALUES
    if terms <= FEWEST_TERMS or not is_cheap or not parts.variance[own] > LEAST_VARIANCE * survey.val[own]:
        return None

    # A standardised term's slope is at most y's spread, so no term is in use above this λ.
    _, y, w = problem.data
    spread = 1 / 2 if problem.target.classes is not None else np.sqrt(np.cov(y, aweights=w, ddof=0))
    top = round(2 * np.log10(w.sum() * spread)) - 1
    lams = np.sort(np.concatenate([axes.ladder(top - RUNGS + 1, top), 2 * axes.ladder(top - RUNGS + 1, top - 1)]))
    lasso = replace(problem, fitting=replace(fitting, l1_ratio=1.0, solver="auto", steps=None))
    tally = Tally.in_buckets(lasso, splits, survey.tally.bucket, (1, len(lams)))
    found, _ = cross_validate(tally, splits, survey.groups, model, lams, (0, 0))
    return found if found.usable.any() else None
