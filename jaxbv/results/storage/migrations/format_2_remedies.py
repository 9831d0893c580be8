"""The remedies that format 2 measured, in sentences. It stored each as an effect, with the change that was tried."""

import math

import numpy as np

from jaxbv.models.fitting import Choice
from jaxbv.results.storage.migrations.format_2 import Node, Values
from jaxbv.results.storage.models import MODELS
from jaxbv.text.messages import quoted
from jaxbv.views.report.remedies import Remedy
from jaxbv.views.words import about_terms, capitalised, columns_changed, model_name, plain_unit

NAMES_SHOWN = 5
BY_STATE = {
    "failed": "Could not be measured, because those fits did not converge.",
    "no terms": "Will not help: the lasso drops every term, which leaves only a constant.",
    "no setting": "Not measured: jaxbv does not change this model's own settings.",
    "unsafe": "Not advised: its lower error on these rows may be luck, and it could run wild on new ones.",
}
UNMEASURED = {
    "narrower_model": "Will not help: the model is already as narrow as it can be.",
    "fewer_steps": "Will not help: the model already takes hardly any steps.",
    "fewer_features": "Will not help: the model has no degree or column to spare.",
    "higher_lam": "Will not help: λ is already as large as it can usefully be.",
    "lower_lam": "Will not help: λ is already as small as it can usefully be.",
    "more_features": "Not measured: no extra features were given to try.",
    "higher_degree": "Not tried: a higher degree adds no terms, or too many.",
    "flexible_model": "Not tried: other families were ruled out, or the rows are too few or too wide for them.",
}


def worded(effects: list[Node], own: Choice, negligible: float, is_grouped: bool) -> list[Remedy]:
    """Best first."""
    remedies = [
        Remedy(old["action"], old["gain"], old["se"], old["helps"], _text(old, own, negligible, is_grouped))
        for old in (effect.values for effect in effects)
    ]
    return sorted(remedies, key=lambda each: math.inf if each.gain is None else -each.gain)


def _text(effect: Values, own: Choice, negligible: float, is_grouped: bool) -> str:
    action, gain, before = effect["action"], effect["gain"], effect["before"]
    if (action, effect["state"]) == ("fewer_features", "not tried"):
        return "Not tried: there are too many terms. The lasso can select among them."
    if effect["state"] in BY_STATE:
        return BY_STATE[effect["state"]]
    if gain is None or before is None:
        return UNMEASURED[action]
    if action == "more_rows":
        start, change = before, f"twice as many {'groups' if is_grouped else 'rows'}"
    else:
        start, change = own.val_error, _change(effect["change"].values, own)
    if effect["helps"] is False:
        outcome = "raises the error" if gain < -negligible else "leaves the error about as it is"
        return f"Will not help: {change} {outcome}."
    fall = plain_unit(own.problem).change(start, before - gain)
    return f"{capitalised(change)}: {fall}{'' if effect['helps'] else ', which may be chance'}."


def _change(change: Values, own: Choice) -> str:
    degree, lam = change["degree"], change["lam"]
    if change["family"]:
        models = MODELS.read({"family": change["family"], "values": np.array([degree or 1])})
        return model_name(Choice(own.problem, models, lam, np.nan))
    if change["terms_in_use"] is not None:
        return f"the lasso (l1_ratio 1) with λ = {lam:g}, which keeps {about_terms(change['terms_in_use'])}"
    if change.get("width") is not None:
        return f"width {change['width']} at the same λ"
    if change.get("steps") is not None:
        return f"training for {change['steps']:,} steps"
    if change["added"]:
        return f"adding {quoted(change['added'], NAMES_SHOWN)}"
    if change["dropped"]:
        return columns_changed(change["kept"], change["dropped"], "keeping only", "dropping")
    if degree is None:
        return f"λ = {lam:g}"
    return f"degree {degree}" + (" at the same λ" if lam is None else f" with λ = {lam:g}")
