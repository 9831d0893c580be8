"""The verdict, and the evidence for it, in plain sentences."""

import numpy as np

from jaxbv.data.problem import Problem
from jaxbv.diagnosis.case import USERS_MODEL
from jaxbv.diagnosis.findings import Examination
from jaxbv.diagnosis.remedies import SIMPLIFYING, is_floor_shown
from jaxbv.diagnosis.verdict import Judgement
from jaxbv.solvers.solution import Status
from jaxbv.sweeps.scores import rarest_class
from jaxbv.text.messages import printable, quoted
from jaxbv.views.report.horizons import horizons
from jaxbv.views.words import figure, lam_of, percentages, plain_unit

HEADLINES = {
    "high_bias": "High bias: {} underfits",
    "high_variance": "High variance: {} overfits",
    "good_fit": "Good fit: little of the error can be removed",
    "no_signal": "No signal: no model beats a constant",
    "inconclusive": "Inconclusive: the data cannot tell",
}
WRONG_SHAPE = "High bias: {} fits its own rows, but has the wrong shape for new ones"
MIXED = "Inconclusive: the evidence is mixed"
FLOOR_CAVEAT = "That floor is an estimate of what the models tried cannot remove: a missing feature looks like noise."
OLD_TREND = "On later rows, carrying an old trend too far is bias too, so a simpler model can help."
NO_BETTER = 0.005
NO_SIGNAL = "No model that was tried does better than chance, and these rows would have shown a gain of 10%."
LEVEL = "On {}, the best model is no better than that constant, but for chance."
DOUBTS = {
    "unseen signal": "No model that was tried beats a constant, but the rows are too few to rule out a signal.",
    "nothing richer": "No richer kind of model could be tried, so bias may be passing for noise.",
    "mixed": "Of bias and variance, the remedy that helps most is one for the smaller, so neither names the trouble.",
    "few validation rows": "There is too little data to tell bias from variance. More validation rows or groups would "
    "settle it.",
}


def headline(found: Examination) -> str:
    lam = "" if found.own.lam is None else f", {lam_of(found.problem, found.own.lam)}"
    verdict = MIXED if found.judgement.doubt == "mixed" else HEADLINES[found.verdict]
    if found.verdict == "high_bias" and found.train_error < max(found.noise, found.val_error / 2):  # as for a forest
        verdict = WRONG_SHAPE
    model = "the model" if found.name == USERS_MODEL else found.name
    return f"{verdict.format(model)} ({found.own.models.label()}{lam})"


def evidence(found: Examination) -> str:
    if found.verdict == "no_signal":
        level = LEVEL.format(unseen_rows(found.problem))
        return f"{_beside_a_constant(found)} {level if found.judgement.doubt else NO_SIGNAL}"
    if found.is_exact(found.own):
        exact = f"On rows it was not trained on, {found.name} is an exact fit, to within rounding."
        return f"{exact} {_doubt(found.judgement)}".strip()
    if not is_floor_shown(found.effects):
        doubt = "" if found.judgement.doubt == "nothing richer" else _doubt(found.judgement)
        return " ".join(filter(None, [_beside_a_constant(found), _variance_alone(found), doubt]))
    caveat = _doubt(found.judgement) or FLOOR_CAVEAT
    return " ".join(filter(None, [_beside_a_constant(found), _shares(found), _old_trend(found), caveat]))


def class_scores(problem: Problem, scores: dict[str, float]) -> str:
    """Accuracy and AUC, and how the rarest class fares."""
    text = f"accuracy {scores['accuracy']:.1%}, AUC {scores['auc']:.3f}"
    if problem.target.classes is None or not np.isfinite(scores.get("recall", np.nan)):
        return text
    rare = quoted([problem.target.classes[rarest_class(problem)]])
    if np.isnan(scores["precision"]):
        return f"{text}; it never predicts {rare}, so its recall of that class is 0%"
    return f"{text}; for {rare}, recall {scores['recall']:.0%} and precision {scores['precision']:.0%}"


def _beside_a_constant(found: Examination) -> str:
    unit, target = plain_unit(found.problem), found.problem.target
    own, constant = found.scores["error"], found.baseline["error"]
    if target.classes is None:
        detail = f"in units of {printable(target.name)}" if unit.is_root else f"RMSE {figure(found.scores['rmse'])}"
        guess = "always predicting the mean"
    else:
        detail = class_scores(found.problem, found.scores)
        guess = f"a constant (accuracy {found.baseline['accuracy']:.1%})"
    change = 1 - unit.of(own) / unit.of(constant)
    share = f"{change:.0%}" if change < 1 - NO_BETTER else "over 99%"
    worth = f"{share} better" if change >= NO_BETTER else "no better" if change > -NO_BETTER else "worse"
    return (
        f"On rows it was not trained on, {found.name} has {unit.told(own)} ({detail}). That is {worth} than the "
        f"{figure(unit.of(constant))} of {guess}.{_rule(found)}{_horizons(found)}"
    )


def _rule(found: Examination) -> str:
    if found.rule is None:
        return ""
    error = figure(plain_unit(found.problem).of(found.rule.val_error))
    return f" A rule of thumb has {error}: {found.rule.models.label()}."


def _horizons(found: Examination) -> str:
    if not found.problem.data.is_time_ordered:
        return ""
    validated, tested = horizons(found.problem, found.sweep.splits, found.test)
    test = f", and the test error up to {tested}" if tested else ""
    return f" The validation errors were measured up to {validated}{test}."


def unseen_rows(problem: Problem) -> str:
    """What the errors are for, where rows are related."""
    return "later rows" if problem.data.is_time_ordered else "new units"


def _shares(found: Examination) -> str:
    error, unit = found.val_error, plain_unit(found.problem)
    if not np.isfinite(error):
        return ""
    bias, variance, noise = percentages([found.bias2, found.variance, found.noise])
    text = (
        f"Of its {'squared ' if unit.is_root else ''}error, {bias}% is bias, "
        f"{variance}% is variance and {noise}% is the noise floor "
        f"({unit.told(found.noise)})."
    )
    if found.noise_range is None:
        return text
    low, high = found.noise_range
    return (
        f"{text} With so many columns for so few rows, that floor is unsure: it could be anywhere from "
        f"{unit.told(min(low, found.noise))} to {figure(unit.of(high))}."
    )


def _variance_alone(found: Examination) -> str:
    variance, rest = percentages([found.variance, found.bias2 + found.noise])
    return (
        f"Of its {'squared ' if plain_unit(found.problem).is_root else ''}error, {variance}% is variance. The other "
        f"{rest}% is bias or noise, and no richer model was tried that could tell which."
    )


def _old_trend(found: Examination) -> str:
    """Or else "high bias" would stand unexplained beside a cure for variance."""
    is_simpler_better = any(
        each.action in SIMPLIFYING and each.helps is not False and each.gain for each in found.effects
    )
    return (
        OLD_TREND if found.verdict == "high_bias" and is_simpler_better and found.problem.data.is_time_ordered else ""
    )


def _doubt(judgement: Judgement) -> str:
    """What stands in the verdict's way."""
    rows = f"{float(f'{judgement.rows_needed:.2g}'):,.0f}"
    if judgement.doubt in DOUBTS:
        return DOUBTS[judgement.doubt]
    if judgement.doubt == "few rows":
        return f"There is too little data to tell bias from variance. At least {rows} rows would settle it."
    if judgement.doubt == "hidden noise":
        most = judgement.most_removable
        return f"So up to {most:.0%} of the error may be removable, or none. More rows would settle it."
    if judgement.doubt == "wide margin":
        return (
            f"Anything up to {judgement.most_removable:.0%} of the error may be removable, or none of it: about "
            f"{rows} rows would settle it."
        )
    if judgement.status != Status.CONVERGED:
        return f"In some folds the fit did not converge: {judgement.status.reason}."
    return ""
