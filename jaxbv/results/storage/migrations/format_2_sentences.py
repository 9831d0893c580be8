"""The sentences that formats 1 and 2 did not store, worded from the numbers that they did."""

from dataclasses import dataclass

import numpy as np

from jaxbv.data.problem import Problem
from jaxbv.results.diagnosis import Diagnosis
from jaxbv.results.storage.migrations.format_2 import Values
from jaxbv.results.storage.migrations.format_2_scores import rarest_class
from jaxbv.solvers.solution import Status
from jaxbv.text.messages import printable, quoted
from jaxbv.views.report.remedies import Remedy
from jaxbv.views.words import figure, lam_of, model_name, percentages, plain_unit

TRIFLE = 0.01  # of the error: a change that is not worth having
SURE = 2  # standard errors
HEADLINES = {
    "high_bias": "High bias: the model underfits",
    "high_variance": "High variance: the model overfits",
    "good_fit": "Good fit: little of the error can be removed",
    "no_signal": "No signal: no model beats a constant",
    "inconclusive": "Inconclusive: the data cannot tell",
}
FLOOR_CAVEAT = "That floor is an estimate of what the models tried cannot remove: a missing feature looks like noise."
OLD_TREND = "On later rows, carrying an old trend too far is bias too, so a simpler model can help."
SIMPLIFYING = ("higher_lam", "fewer_features")
NO_BETTER = 0.005
NO_SIGNAL = "No model that was tried does better than chance, and these rows would have shown a gain of 10%."
DOUBTS = {
    "unseen signal": "No model that was tried beats a constant, but the rows are too few to rule out a signal.",
    "nothing richer": "No richer model could be tried, so bias may be passing for noise.",
    "few validation rows": "There is too little data to tell bias from variance. More validation rows or groups would "
    "settle it.",
}
NOT_IN_A_NETWORK = ("more_rows", "more_features", "flexible_model")
WITH_NOTHING_TO_CHANGE = {
    "good_fit": "Keep your model: only new columns could lower its error much.",
    "high_bias": "Keep your model for now: it has bias, but no richer model does clearly better on so few rows.",
    "high_variance": "Keep your model for now: no setting that was tried removes its variance.",
    "no_signal": "Find other columns, since these do not predict the target.",
    "inconclusive": "Collect more rows, since these cannot show what would help.",
}


def negligible(found: Diagnosis) -> float:
    return TRIFLE * found.val_error + found.sweep.resolution


def headline(found: Diagnosis) -> str:
    lam = "" if found.lam is None else f", {lam_of(found.sweep.problem, found.lam)}"
    return f"{HEADLINES[found.verdict]} ({found._own.models.label()}{lam})"


def evidence(found: Diagnosis, judgement: Values, noise_range: tuple[float, float] | None, in_time: bool) -> str:
    if found.verdict == "no_signal":
        return f"{_beside_a_constant(found)} {NO_SIGNAL}"
    if found.val_error <= found.sweep.resolution:
        exact = "On rows it was not trained on, your model is an exact fit, to within rounding."
        return f"{exact} {_doubt(judgement)}".strip()
    is_simpler_better = any(each.action in SIMPLIFYING and _may_help(each) for each in found.remedies)
    trend = OLD_TREND if found.verdict == "high_bias" and is_simpler_better and in_time else ""
    sentences = [_beside_a_constant(found), _shares(found, noise_range), trend, _doubt(judgement) or FLOOR_CAVEAT]
    return " ".join(filter(None, sentences))


def _may_help(remedy: Remedy) -> bool:
    return bool(remedy.gain) and remedy.helps is not False


def _class_scores(problem: Problem, scores: dict[str, float]) -> str:
    """Accuracy and AUC, and how the rarest class fares."""
    text = f"accuracy {scores['accuracy']:.1%}, AUC {scores['auc']:.3f}"
    if problem.target.classes is None or not np.isfinite(scores.get("recall", np.nan)):
        return text
    rare = quoted([problem.target.classes[rarest_class(problem)]])
    if np.isnan(scores["precision"]):
        return f"{text}; it never predicts {rare}, so its recall of that class is 0%"
    return f"{text}; for {rare}, recall {scores['recall']:.0%} and precision {scores['precision']:.0%}"


def _beside_a_constant(found: Diagnosis) -> str:
    unit, target = plain_unit(found.sweep.problem), found.sweep.problem.target
    own, constant = found.scores["error"], found.baseline["error"]
    if target.classes is None:
        detail = f"in units of {printable(target.name)}" if unit.is_root else f"RMSE {figure(found.scores['rmse'])}"
        guess = "always predicting the mean"
    else:
        detail = _class_scores(found.sweep.problem, found.scores)
        guess = f"a constant (accuracy {found.baseline['accuracy']:.1%})"
    change = 1 - unit.of(own) / unit.of(constant)
    share = f"{change:.0%}" if change < 1 - NO_BETTER else "over 99%"
    worth = f"{share} better" if change >= NO_BETTER else "no better" if change > -NO_BETTER else "worse"
    return (
        f"On rows it was not trained on, your model has {unit.told(own)} ({detail}). That is {worth} than the "
        f"{figure(unit.of(constant))} of {guess}."
    )


def _shares(found: Diagnosis, noise_range: tuple[float, float] | None) -> str:
    error, unit = found.val_error, plain_unit(found.sweep.problem)
    if not np.isfinite(error):
        return ""
    bias, variance, noise = percentages([found.bias2, found.variance, found.noise])
    text = (
        f"Of its {'squared ' if unit.is_root else ''}error, {bias}% is bias, "
        f"{variance}% is variance and {noise}% is the noise floor "
        f"({unit.told(found.noise)})."
    )
    if noise_range is None:
        return text
    low, high = noise_range
    return (
        f"{text} With so many columns for so few rows, that floor is unsure: it could be anywhere from "
        f"{unit.told(min(low, found.noise))} to {figure(unit.of(high))}."
    )


def _doubt(judgement: Values) -> str:
    """What stands in the verdict's way. Format 1 stored only the status."""
    doubt, status = judgement.get("doubt", ""), Status(judgement["status"])
    most, needed = judgement.get("most_removable", 0), judgement.get("rows_needed", 0)
    rows = f"{float(f'{needed:.2g}'):,.0f}"
    if doubt in DOUBTS:
        return DOUBTS[doubt]
    if doubt == "few rows":
        return f"There is too little data to tell bias from variance. At least {rows} rows would settle it."
    if doubt == "hidden noise":
        return f"So up to {most:.0%} of the error may be removable, or none. More rows would settle it."
    if doubt == "wide margin":
        removable = f"Anything up to {most:.0%} of the error may be removable, or none of it"
        return f"{removable}: about {rows} rows would settle it."
    return "" if status == Status.CONVERGED else f"In some folds your model did not converge: {status.reason}."


@dataclass(frozen=True)
class Lead:
    """The winner's gain over the user's model."""

    value: float
    se: float

    def is_sure(self, error: float) -> bool:
        return self.value > SURE * self.se or self.value > error / 2


def next_step(found: Diagnosis, lead: Lead, status: Status) -> str:
    verdict, by_action = found.verdict, {remedy.action: remedy for remedy in found.remedies}
    is_worth_it = lead.value > negligible(found) and (lead.value > lead.se or verdict != "good_fit")
    if verdict == "no_signal":
        return WITH_NOTHING_TO_CHANGE[verdict]
    if found.winner.val_error <= found.sweep.resolution and not is_worth_it:
        return "Check that the exact fit is no leak; if it is none, keep your model."
    extra, more_rows = by_action["more_features"], by_action["more_rows"]
    if extra.helps and (extra.gain or 0) > lead.value:
        return _trying(extra)
    if "wider_model" in by_action and (in_network := _in_the_network(found)):
        return in_network
    are_rows_surer = more_rows.helps and (more_rows.gain or 0) > lead.value and not lead.is_sure(found.val_error)
    if is_worth_it and not (are_rows_surer and verdict == "high_variance"):
        return _using_the_winner(found, lead)
    if status not in (Status.CONVERGED, Status.NO_MINIMUM):
        return f"Use {model_name(found.winner)}, which converged."
    if more_rows.helps and verdict == "high_variance":
        return f"Collect more rows. {more_rows.text}"
    if more_rows.helps and verdict == "good_fit":
        return "Keep your model: more rows would lower its error a little, and only new columns could lower it much."
    return WITH_NOTHING_TO_CHANGE[verdict]


def _trying(remedy: Remedy) -> str:
    text = remedy.text
    return f"Try {text[0].lower() if text[0].isascii() else text[0]}{text[1:]}"


def _in_the_network(found: Diagnosis) -> str:
    changes = [each for each in found.remedies if each.action not in NOT_IN_A_NETWORK and _may_help(each)]
    if not changes or found.verdict == "good_fit":
        return ""
    if found.winner.family == found._own.family:
        return _trying(changes[0])
    error = plain_unit(found.sweep.problem).told(found.winner.val_error)
    return f"{_trying(changes[0])} These columns allow {error}, as {model_name(found.winner)} shows."


def _using_the_winner(found: Diagnosis, lead: Lead) -> str:
    sure = [each for each in found.remedies if each.helps and each.action not in ("more_rows", "more_features")]
    is_sure = lead.is_sure(found.val_error) or any((each.gain or 0) <= lead.value + negligible(found) for each in sure)
    name = model_name(found.winner)
    fall = plain_unit(found.sweep.problem).change(found.val_error, found.winner.val_error)
    if found.verdict == "good_fit":
        return f"Keep your model, or use {name} for a small gain{'' if is_sure else ' that may be chance'}: {fall}."
    return f"Use {name}: {fall}{'' if is_sure else ', though that gain may be chance'}."


def best_model(found: Diagnosis, lead: Lead) -> str:
    is_own = found.winner.val_error == found.val_error
    opening = f"The best model is {'yours, ' if is_own else ''}{model_name(found.winner)}, which {_performance(found)}."
    is_level = not is_own and abs(lead.value) <= negligible(found)
    return f"{opening} {'It is about as good as yours.' if is_level else _why_not_lowest(found)}".strip()


def _performance(found: Diagnosis) -> str:
    unit, winner, scores = plain_unit(found.sweep.problem), found.winner, found.winner.test_scores
    if max(winner.val_error, winner.test_error or 0) <= found.sweep.resolution:
        return f"is exact on validation{' and test' if scores else ''} rows"
    text = f"has {unit.told(winner.val_error)} on validation rows"
    if scores is None or found._test is None:
        return text
    text += (
        f", and {figure(unit.of(scores['error']))} on {len(found._test.y):,} test rows that took no part in any choice"
    )
    return f"{text} ({_class_scores(found.sweep.problem, scores)})" if "auc" in scores else text


def _why_not_lowest(found: Diagnosis) -> str:
    """Nothing, unless a lower error than the best model's is shown."""
    unit, best = plain_unit(found.sweep.problem), found.winner.val_error

    def is_lower(error: float) -> bool:
        return error < best - found.sweep.resolution and figure(unit.of(error)) != figure(unit.of(best))

    shown = [each for each in found.remedies if _may_help(each) and each.action != "more_rows"]
    lower = [each.action for each in shown if is_lower(found.val_error - (each.gain or 0))]
    if "more_features" in lower:
        return "It does not use the extra columns."
    if is_lower(found.val_error):
        return "Yours is lower on validation rows, but that may be luck, and it is the riskier on new ones."
    return "Another model below has a lower error, but by too little to trust." if lower else ""
