"""What each remedy gains, on the folds that the user's model was judged on."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from jaxbv.diagnosis.choice import NEAR
from jaxbv.diagnosis.cross_validation import Candidate
from jaxbv.diagnosis.forecast import Forecaster
from jaxbv.diagnosis.paired import Gain
from jaxbv.diagnosis.trials import Change, Trial
from jaxbv.models.family import STEPS
from jaxbv.models.registry import family_of

State = Literal["measured", "no room", "no terms", "not tried", "no setting", "failed", "unsafe"]


@dataclass(frozen=True)
class Effect:
    """`gain` is the fall in validation error and `se` its standard error; None where they could not be measured."""

    action: str
    state: State
    change: Change = Change()
    gain: float | None = None
    se: float | None = None
    helps: bool | None = None  # None where the data cannot tell
    before: float | None = None  # the error that the gain is taken from


def effects(
    own: Candidate, winner: Candidate, other_family: Candidate | None, trials: list[Trial], forecaster: Forecaster
) -> list[Effect]:
    """Of each remedy on the user's model, best first."""
    tried = [_of_trial(own, trial) for trial in trials]
    found = [more_rows(own, forecaster), _other_family(own, other_family), *_in_grid(own, winner), *tried]
    found += [Effect("more_features", "not tried"), _no_room("fewer_features")]
    if (
        bool(own.cv.case.problem.encoder.coded) or not own.cv.case.problem.data.source.can_be_dense
    ):  # no column was dropped, so only the lasso can tell
        found = [effect for effect in found if (effect.action, effect.state) != ("fewer_features", "no room")]
        found.append(Effect("fewer_features", "not tried"))
    if STEPS in family_of(own.cv.case.problem.fitting).others:
        found.append(_no_room("fewer_steps"))
    actions = dict.fromkeys(effect.action for effect in found)
    return best_first([max((each for each in found if each.action == action), key=_merit) for action in actions])


def best_first(found: list[Effect]) -> list[Effect]:
    return sorted(found, key=lambda effect: np.inf if effect.gain is None else -effect.gain)


def more_rows(model: Candidate, forecaster: Forecaster, rows: float | None = None) -> Effect:
    """Of twice `rows`, which by default are those that the model trained on."""
    now = model.val_error if rows is None else forecaster(rows).error
    gain = float(now - forecaster(2 * (rows or forecaster.trained_on)).error)
    return _measured("more_rows", Change(), model, Gain(gain, abs(gain) * forecaster.gain_se))


def _merit(effect: Effect) -> float:
    """For choosing among several ways to one remedy. Of those with no figure, the first stands."""
    return -np.inf if effect.se is None else effect.gain or 0.0


def _no_room(action: str) -> Effect:
    return Effect(action, "no room", gain=0.0, helps=False)


def _measured(action: str, change: Change, before: Candidate, gain: Gain) -> Effect:
    if not np.isfinite(gain.value):
        return Effect(action, "failed", change)
    helps = False if gain.value <= before.negligible else gain.is_sure(before.val_error) or None
    return Effect(action, "measured", change, *gain, helps, before.val_error)


def _of_trial(own: Candidate, trial: Trial) -> Effect:
    if trial.model is None:
        return Effect(trial.action, "failed", trial.change)
    if trial.is_constant:
        return Effect(trial.action, "no terms", gain=0.0, helps=False)
    return _measured(trial.action, trial.change, own, trial.model.gain_over(own))


def _other_family(own: Candidate, other: Candidate | None) -> Effect:
    if other is None:
        return Effect("flexible_model", "not tried")
    return _measured("flexible_model", Change(model=other.choice), own, other.gain_over(own))


def _in_grid(own: Candidate, winner: Candidate) -> list[Effect]:
    """Each direction's best cell. One far below the winner was passed over as unsafe, and is not offered."""
    cv, (row, column) = own.cv, own.cell
    if not cv.family.has_lam:
        return [
            Effect(action, "no setting") for action in ("higher_lam", "lower_lam", "fewer_features", "higher_degree")
        ]
    rows, columns = np.indices(cv.val.shape)
    is_safe = ~(winner.val_error > NEAR * cv.val + cv.grid.resolution)

    def along(action: str, cells: np.ndarray) -> Effect:
        if not cells.any():
            return _no_room(action)
        if not (cells & cv.usable & is_safe).any():
            return Effect(action, "unsafe" if (cells & cv.usable).any() else "failed")
        best = cv.lowest(cv.val, cells & is_safe)
        change = Change(lam=best.lam) if best.cell[0] == row else Change(best.choice.degree, width=best.choice.width)
        return _measured(action, change, own, best.gain_over(own))

    found = [
        along("higher_lam", (rows == row) & (columns > column)),
        along("lower_lam", (rows == row) & (columns < column)),
    ]
    larger, smaller = (rows > row) & (columns == column), (rows < row) & (columns == column)
    if STEPS in family_of(cv.case.problem.fitting).others:
        return [*found, along("wider_model", larger), along("narrower_model", smaller)]
    higher = along("higher_degree", larger) if larger.any() else Effect("higher_degree", "not tried")
    return [*found, along("fewer_features", smaller), _with_lam_tuned(higher, own, cv.lowest(cv.val, is_safe))]


def _with_lam_tuned(alone: Effect, own: Candidate, best: Candidate) -> Effect:
    """More terms often pay only with a λ to match, so credit them with what they add to the best λ alone."""
    cv, (row, column) = own.cv, own.cell
    if alone.helps or best.cell[0] <= row or best.cell[1] == column:
        return alone
    tuned = cv.lowest(cv.val, np.indices(cv.val.shape)[0] == row)
    together = _measured("higher_degree", Change(best.choice.degree, best.lam), tuned, best.gain_over(tuned))
    return alone if together.helps is False or (together.gain or 0) < (alone.gain or 0) else together
