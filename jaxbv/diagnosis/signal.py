"""Compare the models with a constant prediction."""

from typing import NamedTuple

import numpy as np

from jaxbv.diagnosis.rivals import Contender
from jaxbv.diagnosis.scores import constant_losses
from jaxbv.diagnosis.survey import Z_90, Survey
from jaxbv.diagnosis.tally import Tally
from jaxbv.grid.splits import Splits
from jaxbv.study import axes

SURE = 2  # standard errors
MISSED_GAIN = 0.10  # of the constant's error: there is no signal only where the rows rule this out
CLEARLY_WORSE = 0.10  # of the model's error
NO_GAIN = 0.02  # of the constant's error


class Signal(NamedTuple):
    is_absent: bool  # no model beats a constant by more than chance, and the rows rule out a gain worth having
    is_unseen: bool  # no model gains anything, whatever the rows may hide
    own_is_worse: bool  # the model under diagnosis is clearly worse than a constant


def compare(own: Survey, best: Contender, splits: Splits) -> Signal:
    problem, tally = own.sweep.problem, own.tally
    constant = _constant_losses(tally, splits)
    error = tally.mean(constant)[0]
    gain, se = tally.mean(constant - best.sums(tally))
    loss, loss_se = tally.mean(tally.sums[own.own] - constant)

    # The best model of noise is all but a constant, so their paired error is tiny and says nothing of what may hide.
    # A gain's spread follows from the chi-squared law instead: each term gains about `unit` / rows by chance.
    rows, terms = np.count_nonzero(problem.data.w), (axes.terms_at(problem, 1) - 1) * max(problem.classes - 1, 1)
    unit = error if problem.target.classes is None else 1 / 2
    by_chance = unit * np.sqrt(2 * terms) / rows
    if_missed = np.hypot(by_chance, np.sqrt(4 * unit * MISSED_GAIN * error / rows))
    is_chance = not gain > SURE * np.fmax(se, by_chance)
    is_ruled_out = max(gain, 0) + Z_90 * if_missed < MISSED_GAIN * error
    own_is_worse = loss > max(CLEARLY_WORSE * own.val[own.own], np.fmin(loss_se, error))
    return Signal(bool(is_chance and is_ruled_out), bool(is_chance and gain < NO_GAIN * error), bool(own_is_worse))


def _constant_losses(like: Tally, splits: Splits) -> np.ndarray:
    """In the buckets of `like`, for each fold's own mean or shares of the classes."""
    problem = like.problem
    tally, (_, y, w) = Tally.in_buckets(problem, splits, like.bucket, ()), problem.data
    for train, val in splits:
        tally.add((), val, constant_losses(problem.target, y[train], w[train], problem.scored.y[val]))
    return like.aligned(tally, tally.sums)
