"""Compare the models with a constant prediction."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from jaxbv.diagnosis import paired
from jaxbv.diagnosis.case import Case
from jaxbv.diagnosis.cross_validation import Candidate
from jaxbv.diagnosis.few_folds import one_round
from jaxbv.diagnosis.paired import SURE, Z_90, Losses
from jaxbv.diagnosis.scores import constant_losses
from jaxbv.models.polynomial import terms_at

MISSED_GAIN = 0.10  # of the constant's error: there is no signal only where the rows rule this out
CLEARLY_WORSE = 0.10  # of the model's error
NO_GAIN = 0.02  # of the constant's error


class Signal(NamedTuple):
    explained: float  # how far the user's model lies below a constant's error
    is_absent: bool  # no model beats a constant by more than chance, and the rows rule out a gain worth having
    is_unseen: bool  # no model gains anything, whatever the rows may hide
    own_is_worse: bool  # the model under diagnosis is clearly worse than a constant


def compare(own: Candidate, best: Candidate) -> Signal:
    case, problem = own.cv.case, own.cv.case.problem
    constant = _constant_losses(case)
    error = constant.error
    gain, se = paired.gain(case, constant, best.losses)
    loss, loss_se = paired.gain(case, own.losses, constant)

    # The best model of noise is all but a constant, so their paired error is tiny and says nothing of what may hide.
    # A gain's spread follows from the chi-squared law instead: each term gains about `unit` / rows by chance.
    rows, terms = np.count_nonzero(problem.data.w), (terms_at(problem, 1) - 1) * max(problem.classes - 1, 1)
    unit = error if problem.target.classes is None else 1 / 2
    by_chance = unit * np.sqrt(2 * terms) / rows
    if_missed = np.hypot(by_chance, np.sqrt(4 * unit * MISSED_GAIN * error / rows))
    is_chance = not gain > SURE * np.fmax(se, by_chance)
    is_ruled_out = max(gain, 0) + Z_90 * if_missed < MISSED_GAIN * error
    own_is_worse = loss > max(CLEARLY_WORSE * own.val_error, np.fmin(loss_se, error))
    return Signal(
        -loss, bool(is_chance and is_ruled_out), bool(is_chance and gain < NO_GAIN * error), bool(own_is_worse)
    )


def _constant_losses(case: Case) -> Losses:
    """Of each fold's own mean, or shares of the classes."""
    problem, few = case.problem, replace(case, splits=one_round(case))
    y, w = problem.data.y, problem.data.w
    by_row = np.where(few.times_scored > 0, 0.0, np.nan)
    for train, val in few.splits:
        by_row[val] += (
            constant_losses(problem.target, y[train], w[train], problem.scored.y[val]) / few.times_scored[val]
        )
    is_counted = few.weights > 0
    return Losses(float(np.average(by_row[is_counted], weights=few.weights[is_counted])), by_row)
