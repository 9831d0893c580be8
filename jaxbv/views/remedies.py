"""The remedies in sentences."""

from dataclasses import dataclass

from jaxbv.diagnosis.findings import Findings
from jaxbv.diagnosis.remedies import Effect, negligible
from jaxbv.text.messages import quoted
from jaxbv.views.words import capitalised, plain_unit

NAMES_SHOWN = 5
TITLES = {
    "more_rows": "More rows",
    "fewer_features": "Fewer features",
    "higher_lam": "Larger λ",
    "more_features": "More features",
    "higher_degree": "Higher degree",
    "lower_lam": "Smaller λ",
    "flexible_model": "Flexible model",
    "wider_model": "Wider model",
    "narrower_model": "Narrower model",
    "more_steps": "More steps",
    "fewer_steps": "Fewer steps",
}
UNMEASURED = {
    "narrower_model": "Will not help: the model is already as narrow as it can be.",
    "fewer_steps": "Will not help: the model already takes hardly any steps.",
    "fewer_features": "Will not help: the model has no degree or column to spare.",
    "higher_lam": "Will not help: λ is already as large as it can usefully be.",
    "lower_lam": "Will not help: λ is already as small as it can usefully be.",
    "more_features": "Not measured: no extra features were given to try.",
    "higher_degree": "Not tried: a higher degree adds no terms, or too many.",
    "flexible_model": "Not tried: other families were ruled out, or the rows are too few for them.",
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


def remedy(effect: Effect, found: Findings) -> Remedy:
    return Remedy(effect.action, effect.gain, effect.se, effect.helps, _text(effect, found))


def _text(effect: Effect, found: Findings) -> str:
    if effect.state == "failed":
        return "Could not be measured, because those fits did not converge."
    if effect.gain is None or effect.before is None:
        return UNMEASURED[effect.action]
    change = _change(effect, found.choice.degree)
    if effect.helps is False:
        outcome = "raises the error" if effect.gain < -negligible(found.survey) else "leaves the error about as it is"
        return f"Will not help: {change} {outcome}."
    doubt = "" if effect.helps else ", which may be chance"
    fall = plain_unit(found.problem).change(effect.before, effect.before - effect.gain)
    return f"{capitalised(change)}: {fall}{doubt}."


def _change(effect: Effect, recommended_degree: int) -> str:
    change = effect.change
    if change.family is not None:
        return f"the {change.family} model with λ = {change.lam:g}"
    if change.terms_in_use is not None:
        return f"the lasso (l1_ratio 1) with λ = {change.lam:g}, which keeps about {change.terms_in_use:.0f} term(s)"
    if change.width is not None:
        return f"width {change.width} at the same λ"
    if change.steps is not None:
        return f"training for {change.steps:,} steps"
    if change.added:
        return f"adding {quoted(change.added, NAMES_SHOWN)}"
    if len(change.kept) < len(change.dropped):
        return f"keeping only {quoted(change.kept, NAMES_SHOWN)}"
    if change.dropped:
        return f"dropping {quoted(change.dropped, NAMES_SHOWN)}"
    if change.degree is None:
        return "twice as many rows" if change.lam is None else f"λ = {change.lam:g}"
    # Only the recommendation names a best degree, since it also weighs λ and the risk on new rows.
    way = "higher" if effect.action == "higher_degree" else "lower"
    degree = f"degree {change.degree}" if change.degree == recommended_degree else f"a {way} degree"
    return f"{degree} at the same λ" if change.lam is None else f"{degree}, once λ is tuned"


def by_outcome(remedies: list[Remedy]) -> tuple[list[Remedy], str]:
    """Those that help or may, and one line on the others."""
    helpful = [own for own in remedies if own.gain is not None and own.helps is not False]
    useless = [own.title.lower() for own in remedies if own.helps is False]
    unmeasured = [own.title.lower() for own in remedies if own.gain is None]
    sentences = [
        f"{start}: {', '.join(names)}."
        for start, names in (("No help", useless), ("Not measured", unmeasured))
        if names
    ]
    return helpful, " ".join(sentences)
