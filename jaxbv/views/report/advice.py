"""What to do next, and which model is best, in sentences."""

from jaxbv.diagnosis.case import USERS_MODEL
from jaxbv.diagnosis.cautions import Leak
from jaxbv.diagnosis.final_fit import ChosenModel
from jaxbv.diagnosis.findings import Examination
from jaxbv.diagnosis.remedies import Effect
from jaxbv.models.family import STEPS
from jaxbv.solvers.solution import Status
from jaxbv.text.messages import as_arguments, quoted
from jaxbv.views.report.evidence import class_scores, unseen_rows
from jaxbv.views.report.remedies import remedy
from jaxbv.views.report.top_rows import top_rows
from jaxbv.views.words import capitalised, columns_changed, figure, model_name, plain_unit

NOT_IN_A_NETWORK = ("more_rows", "more_features", "flexible_model", "rule_of_thumb")
WITH_NOTHING_TO_CHANGE = {
    "good_fit": "Keep {}: only new columns could lower its error much.",
    "high_bias": "Keep {} for now: it has bias, but no richer model does clearly better on so few rows.",
    "high_variance": "Keep {} for now: no setting that was tried removes its variance.",
    "no_signal": "Find other columns, since these do not predict the target{}.",
    "inconclusive": "Collect more rows, since these cannot show what would help.",
}
WITH_NO_PARAMETER = "Diagnose again with some values of its parameters to try, as in params={'name': [1, 10, 100]}."


def next_step(found: Examination) -> str:
    clues = [clue for each in found.cautions if isinstance(each, Leak) for clue in each.clues]
    if not clues or found.is_exact(found.winner):
        return _step(found)
    columns = quoted([clue.column for clue in clues])
    return f"Check {columns} for a leak, as the caution says. If there is none: {_step(found)}"


def _step(found: Examination) -> str:
    verdict, gain = found.verdict, found.winner_gain
    is_worth_it = gain.value > found.negligible and (gain.value > gain.se or verdict != "good_fit")
    if verdict == "no_signal":
        whose = f" of {unseen_rows(found.problem)}" if found.judgement.doubt else ""
        return WITH_NOTHING_TO_CHANGE[verdict].format(whose)
    if found.is_exact(found.winner) and not is_worth_it:
        return f"Check that the exact fit is no leak; if it is none, keep {found.name}."
    extra = _effect(found, "more_features")
    if extra.helps and (extra.gain or 0) > gain.value:
        return _trying(extra, found)
    if STEPS in found.own.models.family.others and (in_network := _in_the_network(found)):
        return in_network
    if setting := _setting_beside_the_winner(found):
        return setting
    more_rows = _effect(found, "more_rows")
    are_rows_surer = more_rows.helps and (more_rows.gain or 0) > gain.value and not gain.is_sure(found.val_error)
    needs_rows = verdict == "high_variance" or found.judgement.doubt == "mixed"
    if found.winner.models.family.is_rule_of_thumb and not is_worth_it:
        return f"Use {name_of(found.winner)}, which follows the latest rows. No model is safely ahead of it."
    if is_worth_it and not (are_rows_surer and needs_rows):
        return _using_the_winner(found)
    if found.judgement.status not in (Status.CONVERGED, Status.NO_MINIMUM):
        return f"Use {name_of(found.winner)}, which converged."
    if verdict != "good_fit" and any(effect.state == "no parameter" for effect in found.effects):
        return WITH_NO_PARAMETER
    if more_rows.helps and needs_rows:
        return f"Collect more rows. {remedy(more_rows, found).text}"
    if more_rows.helps and verdict == "good_fit":
        return f"Keep {found.name}: more rows would lower its error a little, and only new columns could lower it much."
    if found.judgement.doubt in ("nothing richer", "mixed"):
        return f"Keep {found.name} for now: no change that was tried does clearly better."
    return WITH_NOTHING_TO_CHANGE[verdict].format(found.name)


def _setting_beside_the_winner(found: Examination) -> str:
    """A change to an estimator's parameters comes first if it surely gains half of what another model does."""
    best = next((each for each in found.effects if each.change.params and each.helps), None)
    if best is None or found.winner.params or found.verdict == "good_fit":
        return ""
    gain, error = best.gain or 0, plain_unit(found.problem).told(found.winner.val_error)
    other = f" Or use {name_of(found.winner)}, for {error}." if found.winner_gain.value > gain else ""
    return remedy(best, found).text + other if gain > found.winner_gain.value / 2 else ""


def _effect(found: Examination, action: str) -> Effect:
    return next(effect for effect in found.effects if effect.action == action)


def _trying(effect: Effect, found: Examination) -> str:
    text = remedy(effect, found).text
    return f"Try {text[0].lower() if text[0].isascii() else text[0]}{text[1:]}"


def _in_the_network(found: Examination) -> str:
    """The best change to the user's network, if any helps. Another family's lead is only evidence."""
    changes = [
        each for each in found.effects if each.action not in NOT_IN_A_NETWORK and each.gain and each.helps is not False
    ]
    if not changes or found.verdict == "good_fit":
        return ""
    step = _trying(changes[0], found)
    if found.winner.family == found.own.family:
        return step
    error = plain_unit(found.problem).told(found.winner.val_error)
    return f"{step} These columns allow {error}, as {name_of(found.winner)} shows."


def _using_the_winner(found: Examination) -> str:
    params, is_sure = found.winner.params, _is_winner_surely_better(found)
    step = f"set {as_arguments(params)}" if params else f"use {name_of(found.winner)}"
    fall = plain_unit(found.problem).change(found.val_error, found.winner.val_error)
    if found.verdict == "good_fit":
        return f"Keep {found.name}, or {step} for a small gain{'' if is_sure else ' that may be chance'}: {fall}."
    return f"{capitalised(step)}: {fall}{'' if is_sure else ', though that gain may be chance'}."


def _is_winner_surely_better(found: Examination) -> bool:
    """By its own gain, or by being as good as a remedy whose gain is sure."""
    gain = found.winner_gain
    sure = [each for each in found.effects if each.helps and each.action not in ("more_rows", "more_features")]
    return gain.is_sure(found.val_error) or any((each.gain or 0) <= gain.value + found.negligible for each in sure)


def name_of(model: ChosenModel) -> str:
    """With its columns, if it ignores some."""
    if not model.dropped:
        return model_name(model)
    kept = [name for name in dict.fromkeys(model.problem.encoder.sources) if name not in model.dropped]
    return f"{model_name(model)} {columns_changed(kept, model.dropped, 'on only', 'and without')}"


def best_model(found: Examination) -> str:
    is_own = found.winner.val_error == found.val_error
    yours = "yours" if found.name == USERS_MODEL else found.name
    name = f"{yours}, {name_of(found.winner)}" if is_own else name_of(found.winner)
    opening = f"The best model is {name}, which {_performance(found)}."
    is_level = not is_own and abs(found.winner_gain.value) <= found.negligible
    aside = f"It is about as good as {yours}." if is_level else _why_not_lowest(found, yours)
    return " ".join(filter(None, [opening, aside, top_rows(found)]))


def _performance(found: Examination) -> str:
    unit, winner, scores = plain_unit(found.problem), found.winner, found.winner.test_scores
    if max(winner.val_error, winner.test_error or 0) <= found.sweep.resolution:
        return f"is exact on validation{' and test' if scores else ''} rows"
    text = f"has {unit.told(winner.val_error)} on validation rows"
    if scores is None or found.test is None:
        return text
    text += (
        f", and {figure(unit.of(scores['error']))} on {len(found.test.y):,} test rows that took no part in any choice"
    )
    return f"{text} ({class_scores(found.problem, scores)})" if "auc" in scores else text


def _why_not_lowest(found: Examination, yours: str) -> str:
    """Nothing, unless a lower error than the best model's is shown."""
    unit, best = plain_unit(found.problem), found.winner.val_error

    def is_lower(error: float) -> bool:
        return error < best - found.sweep.resolution and figure(unit.of(error)) != figure(unit.of(best))

    shown = [each for each in found.effects if each.helps is not False and each.action != "more_rows"]
    lower = [each for each in shown if each.before and each.gain and is_lower(each.before - each.gain)]
    if any(each.change.added for each in lower):
        return "It does not use the extra columns."
    if lower and found.winner.models.family.is_rule_of_thumb:
        return "Others below have a lower validation error, but that may be luck, and they rest more on old rows."
    if is_lower(found.val_error):
        return f"{capitalised(yours)} is lower on validation rows, but that may be luck, and it is riskier on new ones."
    return "Another model below has a lower error, but by too little to trust." if lower else ""
