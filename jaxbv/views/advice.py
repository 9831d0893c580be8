"""What to do next, the best models, their forecasts and the columns that matter, in sentences and tables."""

import numpy as np

from jaxbv.diagnosis import rivals, signal
from jaxbv.diagnosis.findings import Findings
from jaxbv.diagnosis.forecast import Advice, Forecaster
from jaxbv.diagnosis.remedies import Change, negligible
from jaxbv.diagnosis.rivals import Contender
from jaxbv.features.monomials import terms_of
from jaxbv.features.standardise import Basis
from jaxbv.inputs.arrays import DATES, DURATIONS
from jaxbv.inputs.encoding import Encoder
from jaxbv.solvers.solution import Status
from jaxbv.study.coefficients import in_raw_terms
from jaxbv.text.messages import printable, quoted
from jaxbv.views.evidence import class_scores
from jaxbv.views.page import Table
from jaxbv.views.remedies import remedy
from jaxbv.views.words import figure, model_name, plain_unit

FORECAST_TIMES = 4  # the rows
COLUMNS_SHOWN, SLOPES_SHOWN = 8, 2
WITH_NOTHING_TO_CHANGE = {
    "good_fit": "Keep this model: only new columns could lower its error much.",
    "high_bias": "Collect more rows: a richer model would remove the bias, but does not pay on so few.",
    "high_variance": "Collect more rows: no setting that was tried removes the variance.",
    "no_signal": "Find other columns, since these do not predict the target.",
    "inconclusive": "Collect more rows, since these cannot show what would help.",
}


def _is_exact(found: Findings) -> bool:
    return found.winning_choice.val_error <= found.survey.sweep.resolution


def _is_off_the_grid(change: Change) -> bool:
    """The winner has the best degree, λ and family, so only such a change can do better on these rows."""
    return bool(change.added or change.dropped or change.steps or change.terms_in_use is not None)


def next_step(found: Findings) -> str:
    """One sentence."""
    winner, unit = found.winning_choice, plain_unit(found.problem)
    gain, se = rivals.gain(Contender(found.survey, found.survey.own), winner.contender)
    is_worth_it = gain > negligible(found.survey) and (gain > se or found.verdict != "good_fit")
    if found.verdict == "no_signal":
        return WITH_NOTHING_TO_CHANGE[found.verdict]
    if _is_exact(found) and not is_worth_it:
        return "Check that the exact fit is no leak; if it is none, keep this model."
    for effect in found.effects:
        if _is_off_the_grid(effect.change) and effect.helps and (effect.gain or 0) > gain:
            text = remedy(effect, found).text
            return f"Try {text[0].lower()}{text[1:]}"
    if is_worth_it:
        is_sure = gain > signal.SURE * se or gain > found.val_error / 2
        fall = unit.change(found.val_error, winner.val_error)
        if found.verdict == "good_fit":
            doubt = "" if is_sure else " that may be chance"
            return f"Keep this model, or use {model_name(winner)} for a small gain{doubt}: {fall}."
        return f"Use {model_name(winner)}: {fall}{'' if is_sure else ', though that gain may be chance'}."
    if found.judgement.status not in (Status.CONVERGED, Status.NO_MINIMUM):
        return f"Use {model_name(winner)}, which converged."
    return WITH_NOTHING_TO_CHANGE[found.verdict]


def _performance(found: Findings, advice: Advice) -> str:
    unit = plain_unit(found.problem)
    scores = advice.test_scores or (found.test_scores if advice is found.choice else None)
    if max(advice.val_error, scores["error"] if scores else 0) <= found.survey.sweep.resolution:
        return f"{model_name(advice)}, which is exact on validation{' and test' if scores else ''} rows."
    text = f"{model_name(advice)}, which has {unit.told(advice.val_error)} on validation rows"
    if scores is None or found.test is None:
        return f"{text}."
    text += (
        f", and {figure(unit.of(scores['error']))} on {len(found.test.y):,} test rows that took no part in any choice"
    )
    return f"{text} ({class_scores(found.problem, scores)})." if "auc" in scores else f"{text}."


def winner_line(found: Findings) -> str:
    return f"The best model is {_performance(found, found.winning_choice)}"


def runner_up(found: Findings) -> list[str]:
    """A sentence, if a flexible model is the winner."""
    if found.winning_choice is found.choice:
        return []
    return [f"The recommended {found.choice.family} is {_performance(found, found.choice)}"]


def outlook(found: Findings, rows: int | None = None) -> list[str]:
    """A sentence on the forecasts at `rows`, unless there is no error to forecast."""
    if _is_exact(found):
        return []
    unit, winner = plain_unit(found.problem), found.winning_choice
    rows = rows or FORECAST_TIMES * int(np.count_nonzero(found.problem.data.w))

    def forecast(of: Forecaster) -> str:
        at = of(rows)
        return f"{unit.told(at.error)} (90% interval {figure(unit.of(at.low))} to {figure(unit.of(at.high))})"

    text = (
        f"With {rows:,} rows, expect {forecast(winner.forecaster)} from the best model, tuned again, and "
        f"{forecast(found.forecaster)} from this one as it is."
    )
    if winner.forecaster(rows).error < found.noise - negligible(found.survey):
        text += (
            " The first is under today's noise floor, since more rows may resolve some of what now looks like noise."
        )
    return [text]


def coefficients(found: Findings) -> dict[str, float]:
    """Of the model under diagnosis in the user's units, if it is a line."""
    if found.line is None:
        return {}
    predictor = found.line.predictor
    raw = in_raw_terms(
        terms_of(found.line.encoder.layout, 1), predictor.origin, Basis(*predictor.basis), predictor.weights
    )
    return dict(zip(found.line.encoder.inputs, raw[1:].tolist(), strict=True))


def leading_columns(found: Findings) -> list[str]:
    """Those that the best model does worse without, by more than rounding."""
    return [name for name, rise in found.importance.items() if rise > found.survey.sweep.resolution]


def column_table(found: Findings, most: int = COLUMNS_SHOWN) -> Table:
    """The leading columns: the best model's error with each one shuffled, and the line's slope along it."""
    unit, slopes, target = plain_unit(found.problem), coefficients(found), found.problem.target
    error = 0.0 if _is_exact(found) else found.winning_choice.val_error
    names = (leading_columns(found) if _is_exact(found) else list(found.importance))[:most]
    rows = [
        [name, unit.change(error, error + found.importance[name]).removeprefix(unit.name).strip()] for name in names
    ]
    header = ["Column", f"Best model's {unit.name} if it is shuffled"]
    if not slopes:
        return Table(header, rows)
    scale = target.name if target.classes is None else f"log-odds of {quoted(target.classes[-1:])}"
    header.append(f"Line's coefficient, in {printable(scale)}")
    return Table(header, [[*row, _slopes_of(row[0], slopes, found.problem.encoder)] for row in rows])


def _slopes_of(column: str, slopes: dict[str, float], encoder: Encoder) -> str:
    """A number's slope and then its gaps' shift, or the largest shifts of a column's categories."""
    own = {name: slopes[name] for name, source in zip(encoder.inputs, encoder.sources, strict=True) if source == column}
    shifts = {name.removeprefix(f"{column}="): value for name, value in own.items() if name != column and value}
    largest = sorted(shifts, key=lambda name: -abs(shifts[name]))[:SLOPES_SHOWN]
    parts = [f"{_signed(shifts[name])} if {name}" for name in largest]
    if column in own:
        is_time = encoder.kinds[encoder.names.index(column)] in (DATES, DURATIONS) if encoder.kinds else False
        parts.insert(0, f"{_signed(own[column])} a {'day' if is_time else 'unit'}")
    return ", ".join(parts or ["0"]) + (", …" if len(shifts) > len(largest) else "")


def _signed(value: float) -> str:
    return f"{'+' if value >= 0 else ''}{figure(value)}"
