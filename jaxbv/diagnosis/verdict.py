"""Name the larger removable part of the error."""

from typing import Literal, NamedTuple

import numpy as np

from jaxbv.diagnosis.case import Case
from jaxbv.diagnosis.parts import Parts
from jaxbv.diagnosis.remedies import Effect, is_floor_shown
from jaxbv.diagnosis.table import Candidate
from jaxbv.diagnosis.thresholds import LITTLE, MUCH, NOTABLE, SURE, TRIFLE, Z_90
from jaxbv.models.polynomial import terms_at
from jaxbv.solvers.solution import Status
from jaxbv.sweeps.scores import constant_losses

LINE = (LITTLE + MUCH) / 2  # of the error. With so much to remove, a fit is not good
LARGE_BESIDE_EXPLAINED = 0.25  # a little gain is worth the verdict if it adds this share to what the model explains
FEWEST_ROWS = 15

VerdictName = Literal["high_bias", "high_variance", "good_fit", "no_signal", "inconclusive"]
Doubt = Literal[
    "",
    "few rows",
    "few validation rows",
    "wide margin",
    "hidden noise",
    "unseen signal",
    "nothing richer",
    "mixed",
    "level with a constant",
]
RICHER = ("higher_degree", "flexible_model", "wider_model", "richer_model")


class Judgement(NamedTuple):
    name: VerdictName
    status: Status  # the worst of the model's folds
    doubt: Doubt = ""
    most_removable: float = 0.0  # under a wide margin, the share of the error
    rows_needed: float = 0.0  # to settle the doubt


class Signal(NamedTuple):
    explained: float  # how far the user's model lies below a constant's error
    is_absent: bool  # no model beats a constant by more than chance, and the rows rule out a notable gain
    is_unseen: bool  # no model gains anything, whatever the rows may hide
    own_is_worse: bool  # the model under diagnosis is clearly worse than a constant
    is_level: bool = False  # on new groups or later rows, the winner is no better than a constant


def beside_a_constant(own: Candidate, winner: Candidate, best: Candidate, few: Case) -> Signal:
    """The constant is each fold's own mean, or shares of the classes, on the folds of `few`."""
    case, problem, y, w = own.case, own.case.problem, own.case.problem.data.y, own.case.problem.data.w
    constant, is_counted = np.where(few.times_scored > 0, 0.0, np.nan), few.weights > 0
    for train, val in few.splits:
        losses = constant_losses(problem.target, y[train], w[train], problem.scored.y[val])
        constant[val] += losses / few.times_scored[val]
    error = float(np.average(constant[is_counted], weights=few.weights[is_counted]))
    gain, loss = error - (best.val_error - best.overconfidence), own.val_error - error
    with np.errstate(invalid="ignore"):
        se, loss_se, lead_se = (case.standard_error(model.losses - constant) for model in (best, own, winner))

    # The best model of noise is all but a constant, so their paired error is tiny and says nothing of what may hide.
    # A gain's spread follows from the chi-squared law instead: each term gains about `unit` / rows by chance.
    rows, terms = np.count_nonzero(w), (terms_at(problem, 1) - 1) * max(problem.classes - 1, 1)
    unit = error if problem.target.classes is None else 1 / 2
    by_chance = unit * np.sqrt(2 * terms) / rows
    if_missed = np.hypot(by_chance, np.sqrt(4 * unit * NOTABLE * error / rows))
    is_chance = not gain > SURE * np.fmax(se, by_chance)
    is_absent = is_chance and max(gain, 0) + Z_90 * if_missed < NOTABLE * error
    own_is_worse = loss > max(NOTABLE * own.val_error, np.fmin(loss_se, error))
    least_lead = np.clip(SURE * np.nan_to_num(lead_se), TRIFLE * error, NOTABLE * error)
    is_level = case.are_rows_related and (is_absent or error - winner.val_error < least_lead)
    is_unseen = is_chance and gain < 2 * TRIFLE * error
    return Signal(-loss, bool(is_absent), bool(is_unseen), bool(own_is_worse), bool(is_level))


def judge(
    own: Candidate,
    parts: Parts,
    noise_range: tuple[float, float] | None,
    signal: Signal,
    effects: list[Effect],
) -> Judgement:
    """`effects` are those of the remedies on the user's model, best first."""
    problem, val, status = own.case.problem, own.val_error, own.table.grid.worst_status(own.cell)
    if status not in (Status.CONVERGED, Status.NO_MINIMUM):
        return Judgement("inconclusive", status)
    if own.is_exact:
        return Judgement("good_fit", status)

    rows = sum(int(np.count_nonzero(each.w)) for each in (problem.data, problem.validation) if each)
    gain, se = own.table.best.gain_over(own)
    if not np.isfinite(se):
        return Judgement("inconclusive", status, "few validation rows")
    if rows < FEWEST_ROWS and not gain > max((1 - NOTABLE) * val, se):  # even a few rows can show a tenfold gain
        return Judgement("inconclusive", status, "few rows", rows_needed=2 * FEWEST_ROWS)
    if signal.is_level and is_floor_shown(effects):
        return Judgement("no_signal", status, "level with a constant")
    if signal.own_is_worse and (signal.is_unseen or signal.is_absent):
        return _larger_part(status, parts, effects[0])
    if signal.is_absent and is_floor_shown(effects):
        return Judgement("no_signal", status)

    if noise_range and 1 - noise_range[1] / val < LITTLE and 1 - noise_range[0] / val > MUCH:
        return Judgement("inconclusive", status, "hidden noise", 1 - noise_range[0] / val)
    removable = (parts.bias + parts.variance) / val
    if LINE <= removable < min(MUCH, Z_90 * se / val):
        return _with_wide_margin(status, removable, se / val, rows)
    if removable >= LINE:
        return _larger_part(status, parts, effects[0])
    return _with_little_to_remove(status, signal, effects, parts, rows)


def _larger_part(status: Status, parts: Parts, best: Effect) -> Judgement:
    """Unless the remedy that helps most cures the other."""
    is_bias = parts.bias > parts.variance
    if best.helps and best.cures == ("variance" if is_bias else "bias"):
        return Judgement("inconclusive", status, "mixed")
    return Judgement("high_bias" if is_bias else "high_variance", status)


def _with_wide_margin(status: Status, removable: float, se: float, rows: int) -> Judgement:
    """Both are shares of the error."""
    needed = rows * (Z_90 * se / (LINE - LITTLE)) ** 2
    return Judgement("inconclusive", status, "wide margin", min(removable + Z_90 * se, 1), needed)


def _with_little_to_remove(status: Status, signal: Signal, effects: list[Effect], parts: Parts, rows: int) -> Judgement:
    """A good fit, if richer models were tried and no remedy gains much."""
    val = sum(parts)
    worthwhile = min(NOTABLE * val, max(LITTLE * val, LARGE_BESIDE_EXPLAINED * signal.explained))
    if any(effect.helps and (effect.gain or 0) >= worthwhile for effect in effects):
        return _larger_part(status, parts, effects[0])
    best = effects[0]
    if best.gain is not None and best.gain >= LINE * val:
        return _with_wide_margin(status, best.gain / val, (best.se or 0) / val, rows)
    if signal.is_unseen and is_floor_shown(effects):
        return Judgement("inconclusive", status, "unseen signal")
    # An estimator's own parameters cannot show what another shape would gain.
    if not any(
        effect.state == "measured" for effect in effects if effect.action in RICHER and not effect.change.params
    ):
        return Judgement("inconclusive", status, "nothing richer")
    return Judgement("good_fit" if status == Status.CONVERGED else "inconclusive", status)
