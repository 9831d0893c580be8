"""Name the larger removable part of the error."""

from typing import Literal, NamedTuple

import numpy as np

from jaxbv.diagnosis.bias_variance import BiasVariance
from jaxbv.diagnosis.paired import Z_90
from jaxbv.diagnosis.remedies import Effect
from jaxbv.diagnosis.signal import Signal
from jaxbv.solvers.solution import Status

# Shares of the error that can be removed: clearly little, clearly much, and the line midway between.
LITTLE, MUCH = 0.05, 0.20
LINE = (LITTLE + MUCH) / 2
SURE_GAIN = 0.10  # a remedy that surely removes this share is worth the verdict
LARGE_BESIDE_EXPLAINED = 0.25  # so is one that removes `LITTLE`, if it adds this share to what the model explains
FEWEST_ROWS = 15
PLAIN_GAIN = 0.9  # another model is ten times better, which even a few rows can show

VerdictName = Literal["high_bias", "high_variance", "good_fit", "no_signal", "inconclusive"]
CURE_BIAS = ("higher_degree", "lower_lam", "more_features", "flexible_model", "wider_model", "more_steps")
SHRINK = ("higher_lam", "fewer_features")
RICHER = ("higher_degree", "flexible_model", "wider_model")


class Judgement(NamedTuple):
    name: VerdictName
    status: Status  # the worst of the model's folds
    doubt: Literal[
        "", "few rows", "few validation rows", "wide margin", "hidden noise", "unseen signal", "nothing richer"
    ] = ""
    most_removable: float = 0.0  # under a wide margin, the share of the error
    rows_needed: float = 0.0  # to settle the doubt


def judge(parts: BiasVariance, signal: Signal, effects: list[Effect]) -> Judgement:
    """`effects` are those of the remedies on the user's model, best first."""
    cv, own, problem = parts.cv, parts.cv.own, parts.cv.case.problem
    val, bias, variance = own.val_error, parts.bias(own.cell), float(parts.variance[own.cell])
    status = cv.grid.worst_status(own.cell)
    if status not in (Status.CONVERGED, Status.NO_MINIMUM):
        return Judgement("inconclusive", status)
    if val <= cv.grid.resolution:
        return Judgement("good_fit", status)

    rows = np.count_nonzero(problem.data.w) + (np.count_nonzero(problem.validation.w) if problem.validation else 0)
    gain, se = cv.best.gain_over(own)
    if not np.isfinite(se):
        return Judgement("inconclusive", status, "few validation rows")
    if rows < FEWEST_ROWS and not gain > max(PLAIN_GAIN * val, se):
        return Judgement("inconclusive", status, "few rows", rows_needed=2 * FEWEST_ROWS)
    if signal.is_unseen and signal.own_is_worse:
        return Judgement("high_variance", status)
    if signal.is_absent:
        return Judgement("high_variance" if signal.own_is_worse else "no_signal", status)

    removable, margin = (bias + variance) / val, Z_90 * se / val
    if parts.wide is not None:
        _, least_noise, most_noise = parts.wide.interval(parts.wide.noise)
        if 1 - most_noise / val < LITTLE and 1 - least_noise / val > MUCH:
            return Judgement("inconclusive", status, "hidden noise", 1 - least_noise / val)
    if LINE <= removable < MUCH and removable < margin:
        needed = rows * (margin / (LINE - LITTLE)) ** 2
        return Judgement("inconclusive", status, "wide margin", min(removable + margin, 1), float(needed))
    if removable >= LINE:
        return Judgement("high_bias" if bias > variance else "high_variance", status)
    return _with_little_to_remove(status, signal, effects, val, int(rows))


def _with_little_to_remove(status: Status, signal: Signal, effects: list[Effect], val: float, rows: int) -> Judgement:
    """A good fit, if richer models were tried and no remedy gains much."""
    worthwhile = min(SURE_GAIN * val, max(LITTLE * val, LARGE_BESIDE_EXPLAINED * signal.explained))
    # Another family may gain just by shrinking more, which is no cure for bias.
    by_shrinking = max((effect.gain or 0 for effect in effects if effect.action in SHRINK), default=0)
    for effect in effects:
        if effect.helps and effect.gain is not None and effect.gain >= worthwhile:
            cures_bias = effect.action in CURE_BIAS and by_shrinking < effect.gain / 2
            return Judgement("high_bias" if cures_bias else "high_variance", status)
    best = effects[0]
    if best.gain is not None and best.gain >= LINE * val:
        margin = Z_90 * (best.se or 0) / val
        needed = rows * (margin / (LINE - LITTLE)) ** 2
        return Judgement("inconclusive", status, "wide margin", min(best.gain / val + margin, 1), needed)
    if signal.is_unseen:
        return Judgement("inconclusive", status, "unseen signal")
    if not any(effect.state == "measured" for effect in effects if effect.action in RICHER):
        return Judgement("inconclusive", status, "nothing richer")
    return Judgement("good_fit" if status == Status.CONVERGED else "inconclusive", status)
