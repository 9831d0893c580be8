"""The remedies in sentences."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from jaxbv.diagnosis.findings import Examination
from jaxbv.diagnosis.remedies import Effect, State
from jaxbv.text.console import for_console
from jaxbv.text.messages import as_arguments, quoted
from jaxbv.views.words import NAMES_SHOWN, about_terms, capitalised, columns_changed, model_name, plain_unit

TITLES = {
    "more_rows": "More rows",
    "fewer_features": "Fewer features",
    "higher_lam": "Larger λ",
    "more_features": "More features",
    "higher_degree": "Higher degree",
    "lower_lam": "Smaller λ",
    "flexible_model": "Flexible model",
    "rule_of_thumb": "Rule of thumb",
    "wider_model": "Wider model",
    "narrower_model": "Narrower model",
    "richer_model": "Richer model",
    "simpler_model": "Simpler model",
    "more_steps": "More steps",
    "fewer_steps": "Fewer steps",
}
NO_PARAMETER = "jaxbv knows no parameter of this estimator to change. Name some in params=."
BY_STATE = {
    "failed": "Could not be measured, because those fits failed or did not converge.",
    "no terms": "Will not help: the lasso drops every term, which leaves only a constant.",
    "no setting": "Not measured: this model has no such setting.",
    "no further": "Will not help: its parameters can go no further that way.",
    "no parameter": f"Not measured: {NO_PARAMETER}",
    "not named": "Not measured: no value in params= makes it so.",
    "unsafe": "Not advised: its lower error on these rows may be luck, and it could run wild on new ones.",
}
UNMEASURED = {
    "richer_model": "Not tried: the model is already the richest of its family's usual ones.",
    "simpler_model": "Will not help: the model is already the simplest of its family's usual ones.",
    "narrower_model": "Will not help: the model is already as narrow as it can be.",
    "fewer_steps": "Will not help: the model already takes hardly any steps.",
    "fewer_features": "Will not help: the model has no degree or column to spare.",
    "higher_lam": "Will not help: λ is already as large as it can usefully be.",
    "lower_lam": "Will not help: λ is already as small as it can usefully be.",
    "more_features": "Not measured: no extra features were given to try.",
    "higher_degree": "Not tried: a higher degree adds no terms, or too many.",
    "flexible_model": "Not tried: other families were ruled out, or the rows are too few or too wide for them.",
}


@dataclass(frozen=True, repr=False)
class Remedy:
    """`gain` is the fall in validation error and `se` its standard error; None where they could not be measured."""

    action: str
    gain: float | None
    se: float | None
    helps: bool | None  # None where the data cannot tell
    text: str
    params: dict[str, Any] = field(default_factory=dict, hash=False)  # for an estimator's `set_params`
    state: State = field(default="measured", compare=False)  # so that no view has to read `text`

    @property
    def title(self) -> str:
        return TITLES[self.action]

    def __repr__(self) -> str:
        return for_console(f"{self.action}: {self.text}")


def remedies(found: Examination) -> list[Remedy]:
    """Best first."""
    told = [_more_rows(found, each) if each.action == "more_rows" else remedy(each, found) for each in found.effects]
    return sorted(told, key=lambda each: math.inf if each.gain is None else -each.gain)


def remedy(effect: Effect, found: Examination) -> Remedy:
    text, params = _text(effect, found), dict(effect.change.params)
    return Remedy(effect.action, effect.gain, effect.se, effect.helps, text, params, effect.state)


def _more_rows(found: Examination, for_own: Effect) -> Remedy:
    """For the user's model and, where it fares otherwise, for the best one."""
    own, for_best = remedy(for_own, found), found.winner_more_rows
    if for_own.gain is None or for_best.gain is None:
        return own
    for_both = replace(own, text=f"{own.text} For the best model: {_outcome(for_best, found)}.")
    if found.verdict == "high_bias" and for_best.gain > (found.effects[0].gain or 0):  # it must not head the list
        return for_both
    if found.winner.val_error == found.val_error:  # the best model's forecast differs only by being tuned again
        return own if own.helps is not False else remedy(for_best, found)
    if for_best.helps is False:
        return own if own.helps is False else replace(own, text=f"{own.text} The best model would gain little.")
    if own.helps is False:
        text = f"The best model on {_change(for_best, found)}: {_outcome(for_best, found)}."
        text += f" {capitalised(found.name)} would gain little."
        return replace(remedy(for_best, found), text=text, state="of the best model")
    return for_both


def _text(effect: Effect, found: Examination) -> str:
    if (effect.action, effect.state) == ("fewer_features", "not tried"):
        return "Not tried: there are too many terms. The lasso can select among them."
    if effect.state in BY_STATE:
        return BY_STATE[effect.state]
    if effect.gain is None or effect.before is None:
        return UNMEASURED[effect.action]
    change = _change(effect, found)
    if effect.helps is False:
        outcome = "raises the error" if effect.gain < -found.negligible else "leaves the error about as it is"
        return f"Will not help: {change} {outcome}."
    if effect.change.params:
        change = f"set {as_arguments(effect.change.params)}"
    return f"{capitalised(change)}: {_outcome(effect, found)}."


def _outcome(effect: Effect, found: Examination) -> str:
    assert effect.before is not None and effect.gain is not None
    unit, after = plain_unit(found.problem), effect.before - effect.gain
    if effect.action == "more_rows":
        fall = f"{unit.share_changed(effect.before, after)}, {unit.change(effect.before, after)}"
    else:
        fall = unit.change(found.val_error, after)
    return fall if effect.helps else f"{fall}, which may be chance"


def _change(effect: Effect, found: Examination) -> str:
    change = effect.change
    if change.params:
        return as_arguments(change.params)
    if change.model is not None:
        return model_name(change.model)
    if change.terms_in_use is not None:
        return f"the lasso (l1_ratio 1) with λ = {change.lam:g}, which keeps {about_terms(change.terms_in_use)}"
    if change.steps is not None:
        return f"training for {change.steps:,} steps"
    if change.added:
        return f"adding {quoted(change.added, NAMES_SHOWN)}"
    if change.dropped:
        return columns_changed(change.kept, change.dropped, "keeping only", "dropping")
    if effect.action == "more_rows":
        is_grouped = found.problem.data.groups is not None and not found.problem.data.is_time_ordered
        return "twice as many groups" if is_grouped else "twice as many rows"
    if change.label is None:
        return f"λ = {change.lam:g}"
    return change.label + (" at the same λ" if change.lam is None else f" with λ = {change.lam:g}")


def by_outcome(remedies: Sequence[Remedy]) -> tuple[list[Remedy], str]:
    """Those that help or may, and one line on the others."""
    helpful = [own for own in remedies if own.gain is not None and own.helps is not False]
    useless = [own.title.lower() for own in remedies if own.helps is False]
    unmeasured = [own.title.lower() for own in remedies if own.gain is None and own.state != "no setting"]
    sentences = [
        f"{start}: {', '.join(names)}."
        for start, names in (("No help", useless), ("Not measured", unmeasured))
        if names
    ]
    if any(own.state == "no parameter" for own in remedies):
        sentences.append(NO_PARAMETER)
    return helpful, " ".join(sentences)


def remedy_lines(remedies: Sequence[Remedy]) -> list[str]:
    helpful, others = by_outcome(remedies)
    heading = "What helps:" if any(remedy.helps for remedy in helpful) else "What may help:"
    lines = [heading, *(f"- {remedy.title}. {remedy.text}" for remedy in helpful)] if helpful else []
    return [*lines, others] if others else lines
