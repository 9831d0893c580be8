"""What each remedy gains, on the folds that the user's model was judged on."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from jaxbv.diagnosis.choice import Finalists, is_far_below
from jaxbv.diagnosis.forecast import Forecaster
from jaxbv.diagnosis.table import Candidate, Gain
from jaxbv.models.family import DEGREE, LAM, OWN_SETTING, STEPS
from jaxbv.models.fitting import Choice

Part = Literal["bias", "variance"]
CURE_BIAS = ("higher_degree", "wider_model", "richer_model", "lower_lam", "more_steps", "more_features")
SIMPLIFYING = ("fewer_features", "narrower_model", "simpler_model", "higher_lam", "fewer_steps")

State = Literal[
    "measured",
    "of the best model",  # measured, but not on the user's model
    "no room",
    "no further",  # along any of an estimator's parameters
    "no terms",
    "not tried",
    "no setting",
    "no parameter",
    "not named",
    "failed",
    "unsafe",
]


class Change(NamedTuple):
    """What was tried. What is not named stayed as it was."""

    label: str | None = None  # of another model in the user's family, such as "degree 3"
    lam: float | None = None
    kept: tuple[str, ...] = ()
    dropped: tuple[str, ...] = ()
    added: tuple[str, ...] = ()
    model: Choice | None = None  # of another family
    terms_in_use: float | None = None  # by the lasso, at `lam`
    steps: int | None = None
    params: Mapping[str, Any] = {}  # of an estimator


class Trial(NamedTuple):
    action: str
    change: Change
    model: Candidate | None  # None if its fits failed

    @property
    def is_constant(self) -> bool:
        """Whether it is a lasso whose typical fit keeps no term."""
        return self.change.terms_in_use is not None and round(self.change.terms_in_use) == 0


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
    cures: Part | None = None  # None if it may take away either, as another family's model does


def effects(own: Candidate, finalists: Finalists, trials: list[Trial], forecaster: Forecaster) -> list[Effect]:
    """Of each remedy on the user's model, best first. Of several ways to one remedy, the best stands for it."""
    found = [more_rows(own, forecaster), _other_family(own, finalists.other_family), *_in_grid(own, finalists.winner)]
    found += [*(_of_trial(own, trial) for trial in trials), Effect("more_features", "not tried")]
    if own.table.family.has_own_settings:
        found += [_untried_way(own, trials, OWN_SETTING.action(is_richer)) for is_richer in (True, False)]
    if rule := finalists.rule:
        found.append(_measured("rule_of_thumb", Change(model=rule.choice), own, rule.gain_over(own)))
    if STEPS in own.table.family.others:
        found.append(_no_room("fewer_steps"))
    actions = dict.fromkeys(effect.action for effect in found)
    best = [max((each for each in found if each.action == action), key=_merit) for action in actions]
    best = [replace(effect, cures=cured_by(effect.action, own.case.is_time_ordered)) for effect in best]
    return sorted(best, key=lambda effect: np.inf if effect.gain is None else -effect.gain)


def is_floor_shown(remedies: Iterable[Any]) -> bool:
    """Not where an estimator alone was fitted, as it is. `remedies` are effects, or their sentences."""
    unmeasured = {remedy.action for remedy in remedies if remedy.gain is None}
    return not {"richer_model", "flexible_model"} <= unmeasured


def cured_by(action: str, is_time_ordered: bool) -> Part | None:
    """On later rows, carrying an old trend too far is bias, and a simpler model cures that too."""
    if action in CURE_BIAS:
        return "bias"
    return "variance" if action == "more_rows" or (action in SIMPLIFYING and not is_time_ordered) else None


def more_rows(model: Candidate, forecaster: Forecaster, rows: float | None = None) -> Effect:
    """Of twice `rows`, which by default are those that the model trained on."""
    now = model.val_error if rows is None else forecaster(rows).error
    gain = float(now - forecaster(2 * (rows or forecaster.trained_on)).error)
    return _measured("more_rows", Change(), model, Gain(gain, abs(gain) * forecaster.gain_se))


def _merit(effect: Effect) -> float:
    """Of those with no figure, the first stands."""
    return -np.inf if effect.se is None else effect.gain or 0.0


def _no_room(action: str) -> Effect:
    return Effect(action, "no room", gain=0.0, helps=False)


def _untried_way(own: Candidate, trials: list[Trial], action: str) -> Effect:
    if own.case.params is not None:
        return Effect(action, "not named")
    if any(trial.change.params for trial in trials):
        return Effect(action, "no further", gain=0.0, helps=False)
    return Effect(action, "no parameter")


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
    """The best step each way along each setting. A cell far below the winner was passed over as unsafe."""
    table, (row, column), family = own.table, own.cell, own.table.family
    first = family.first or DEGREE
    rows, columns = np.indices(table.val.shape)
    is_safe = ~is_far_below(table.val, winner)

    def step(action: str, cells: np.ndarray, is_settable: bool, is_at_limit: bool = True) -> Effect:
        if not is_settable:
            return Effect(action, "no setting")
        if not cells.any():
            return _no_room(action) if is_at_limit else Effect(action, "not tried")
        if not (cells & table.usable & is_safe).any():
            return Effect(action, "unsafe" if (cells & table.usable).any() else "failed")
        best = table.lowest(table.val, cells & is_safe)
        change = Change(lam=best.lam) if best.cell[0] == row else Change(best.models.label())
        return _measured(action, change, own, best.gain_over(own))

    has_settings, can_drop = bool(family.first or family.has_lam), family.can_drop_columns(own.case.problem)
    richness = np.asarray(rows - row) * (1 if first.is_richer_when_raised else -1)
    richer = step(first.richer, (richness > 0) & (columns == column), has_settings, is_at_limit=False)
    best = table.lowest(table.val, is_safe)
    return [
        step(LAM.simpler, (rows == row) & (columns > column), family.has_lam),
        step(LAM.richer, (rows == row) & (columns < column), family.has_lam),
        step(first.simpler, (richness < 0) & (columns == column), has_settings, can_drop or first != DEGREE),
        _with_lam_tuned(richer, own, best) if richness[best.cell] > 0 else richer,
        *([_no_room("fewer_features")] if can_drop else [Effect("fewer_features", "not tried")]),
    ]


def _with_lam_tuned(alone: Effect, own: Candidate, best: Candidate) -> Effect:
    """A richer model often pays only with a λ to match, so credit it with what it adds to the best λ alone."""
    table, (row, column) = own.table, own.cell
    if alone.helps or best.cell[1] == column:
        return alone
    tuned = table.lowest(table.val, np.indices(table.val.shape)[0] == row)
    together = _measured(alone.action, Change(best.models.label(), best.lam), tuned, best.gain_over(tuned))
    return alone if together.helps is False or (together.gain or 0) < (alone.gain or 0) else together
