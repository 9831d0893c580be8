"""Name the larger removable part of the error."""

from typing import Literal, NamedTuple

import numpy as np

from jaxbv.diagnosis.parts import Parts
from jaxbv.diagnosis.survey import Z_90, Survey
from jaxbv.solvers.solution import Status

# Shares of the error that can be removed: clearly little, clearly much, and the line midway between.
LITTLE, MUCH = 0.05, 0.20
LINE = (LITTLE + MUCH) / 2
FEWEST_ROWS = 15
PLAIN_GAIN = 0.9  # another model is ten times better, which even a few rows can show

VerdictName = Literal["high_bias", "high_variance", "good_fit", "inconclusive"]


class Judgement(NamedTuple):
    name: VerdictName
    status: Status  # the worst of the model's folds
    doubt: Literal["", "few rows", "few validation rows", "wide margin"] = ""
    most_removable: float = 0.0  # under a wide margin, the share of the error
    rows_needed: float = 0.0  # to settle the doubt


def judge(survey: Survey, parts: Parts) -> Judgement:
    own, problem = survey.own, survey.sweep.problem
    val, bias, variance = float(survey.val[own]), parts.bias(own), float(parts.variance[own])
    status = Status(survey.sweep.status[own].max())
    if status not in (Status.CONVERGED, Status.NO_MINIMUM):
        return Judgement("inconclusive", status)
    if val <= survey.sweep.resolution:
        return Judgement("good_fit", status)

    rows = np.count_nonzero(problem.data.w) + (np.count_nonzero(problem.validation.w) if problem.validation else 0)
    gain, se = survey.gain(survey.best)
    if not np.isfinite(se):
        return Judgement("inconclusive", status, "few validation rows")
    if rows < FEWEST_ROWS and not gain > max(PLAIN_GAIN * val, se):
        return Judgement("inconclusive", status, "few rows", rows_needed=2 * FEWEST_ROWS)
    removable, margin = (bias + variance) / val, Z_90 * se / val
    if LINE <= removable < MUCH and removable < margin:
        needed = rows * (margin / (LINE - LITTLE)) ** 2
        return Judgement("inconclusive", status, "wide margin", min(removable + margin, 1), float(needed))
    if removable < LINE:
        return Judgement("good_fit" if status == Status.CONVERGED else "inconclusive", status)
    return Judgement("high_bias" if bias > variance else "high_variance", status)
