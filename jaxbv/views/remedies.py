"""The remedies in sentences."""

from dataclasses import dataclass

from jaxbv.diagnosis.remedies import Change, Effect, negligible
from jaxbv.diagnosis.survey import Survey
from jaxbv.text.messages import quoted
from jaxbv.views.words import capitalised

NAMES_SHOWN = 5
TITLES = {
    "more_rows": "More rows",
    "fewer_features": "Fewer features",
    "higher_lam": "Larger λ",
    "more_features": "More features",
    "higher_degree": "Higher degree",
    "lower_lam": "Smaller λ",
}
UNMEASURED = {
    "fewer_features": "Will not help: the model has no degree or column to spare.",
    "higher_lam": "Will not help: λ is already as large as it can usefully be.",
    "lower_lam": "Will not help: λ is already as small as it can usefully be.",
    "more_features": "Not measured: no extra features were given to try.",
    "higher_degree": "Not tried: a higher degree adds no terms, or too many.",
}


@dataclass(frozen=True, repr=False)
class Remedy:
    """`gain` is the fall in validation error and `se` its standard error; None where they could not be measured."""

    action: str
    gain: float | None
    se: float | None
    helps: bool | None  # None where the data cannot tell
    text: str

    @property
    def title(self) -> str:
        return TITLES[self.action]

    def __repr__(self) -> str:
        return f"{self.action}: {self.text}"


def remedy(effect: Effect, survey: Survey) -> Remedy:
    return Remedy(effect.action, effect.gain, effect.se, effect.helps, _text(effect, survey))


def _text(effect: Effect, survey: Survey) -> str:
    if effect.state == "failed":
        return "Could not be measured, because those fits did not converge."
    if effect.state != "measured" or effect.gain is None:
        return UNMEASURED[effect.action]
    change = _change(effect.change)
    if effect.helps is False:
        outcome = "raises the error" if effect.gain < -negligible(survey) else "leaves the error about as it is"
        return f"Will not help: {change} {outcome}."
    doubt = "" if effect.helps else ", which may be chance"
    return f"{capitalised(change)} lowers the error by {effect.gain / survey.val[survey.own]:.0%}{doubt}."


def _change(change: Change) -> str:
    if change.added:
        return f"adding {quoted(change.added, NAMES_SHOWN)}"
    if len(change.kept) < len(change.dropped):
        return f"keeping only {quoted(change.kept, NAMES_SHOWN)}"
    if change.dropped:
        return f"dropping {quoted(change.dropped, NAMES_SHOWN)}"
    if change.degree is not None and change.lam is not None:
        return f"degree {change.degree} with λ = {change.lam:g}, beyond what λ alone gains,"
    if change.degree is None and change.lam is None:
        return "twice as many rows"
    setting = f"degree {change.degree}" if change.lam is None else f"λ = {change.lam:g}"
    return f"{setting}, the best tried," if change.of_many else setting
