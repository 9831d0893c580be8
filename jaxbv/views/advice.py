"""What to do next, the best models, their forecasts and the columns that matter, in sentences and tables."""

import numpy as np

from jaxbv.diagnosis import rivals, signal
from jaxbv.diagnosis.findings import Findings
from jaxbv.diagnosis.forecast import Advice, Forecaster
from jaxbv.diagnosis.remedies import negligible
from jaxbv.diagnosis.rivals import Contender
from jaxbv.features.monomials import terms_of
from jaxbv.features.standardise import Basis
from jaxbv.solvers.solution import Status
from jaxbv.study.coefficients import in_raw_terms
from jaxbv.text.messages import printable
from jaxbv.views.evidence import class_scores
from jaxbv.views.page import Table
from jaxbv.views.remedies import remedy
from jaxbv.views.words import figure, model_name, plain_unit

FORECAST_TIMES = 4  # the rows
COLUMNS_SHOWN, SLOPES_SHOWN = 8, 3
WITH_NOTHING_TO_CHANGE = {
    "good_fit": "Keep this model: only new columns could lower its error much.",
    "high_bias": "Collect more rows: a richer model would remove the bias, but does not pay on so few.",
    "high_variance": "Collect more rows: no setting that was tried removes the variance.",
    "no_signal": "Find other columns, since these do not predict the target.",
    "inconclusive": "Collect more rows, since these cannot show what would help.",
}


def next_step(found: Findings) -> str:
    """One sentence."""
    winner, unit = found.winning_choice, plain_unit(found.problem)
    gain, se = rivals.gain(Contender(found.survey, found.survey.own), winner.contender)
    is_worth_it = gain > negligible(found.survey) and (gain > se or found.verdict != "good_fit")
    if found.verdict == "no_signal":
        return WITH_NOTHING_TO_CHANGE[found.verdict]
    if winner.val_error <= found.survey.sweep.resolution and not is_worth_it:
        return "Check that the exact fit is no leak; if it is none, keep this model."
    # The winner has the best degree, λ and family, so only other columns can do better on these rows.
    for effect in found.effects:
        if (effect.change.added or effect.change.dropped) and effect.helps and (effect.gain or 0) > gain:
            text = remedy(effect, found).text
            return f"Try {text[0].lower()}{text[1:]}"
    if is_worth_it:
        doubt = "" if gain > signal.SURE * se or gain > found.val_error / 2 else ", though that gain may be chance"
        return f"Use {model_name(winner)}: {unit.change(found.val_error, winner.val_error)}{doubt}."
    if found.judgement.status not in (Status.CONVERGED, Status.NO_MINIMUM):
        return f"Use {model_name(winner)}, which converged."
    return WITH_NOTHING_TO_CHANGE[found.verdict]


def _performance(found: Findings, advice: Advice) -> str:
    unit = plain_unit(found.problem)
    text = f"{model_name(advice)}, which has {unit.told(advice.val_error)} on validation rows"
    scores = advice.test_scores or (found.test_scores if advice is found.choice else None)
    if scores is None or found.test is None:
        return f"{text}."
    text += (
        f", and {figure(unit.of(scores['error']))} on {len(found.test.y):,} test rows that took no part in any choice"
    )
    return f"{text} ({class_scores(found.problem, scores)})." if "auc" in scores else f"{text}."


def winner_line(found: Findings) -> str:
    return f"The best model is {_performance(found, found.winning_choice)}"


def outlook(found: Findings, rows: int | None = None) -> list[str]:
    """The runner-up, then the forecasts at `rows`."""
    unit, winner = plain_unit(found.problem), found.winning_choice
    rows = rows or FORECAST_TIMES * int(np.count_nonzero(found.problem.data.w))

    def forecast(of: Forecaster) -> str:
        at = of(rows)
        return f"{unit.told(at.error)} (90% interval {figure(unit.of(at.low))} to {figure(unit.of(at.high))})"

    lines = []
    if winner is not found.choice:
        lines.append(f"The recommended polynomial is {_performance(found, found.choice)}")
    lines.append(
        f"With {rows:,} rows, expect {forecast(winner.forecaster)} from the best model, tuned again, and "
        f"{forecast(found.forecaster)} from this one as it is."
    )
    return lines


def coefficients(found: Findings) -> dict[str, float]:
    """Of the model under diagnosis in the user's units, if it is a line."""
    if found.line is None:
        return {}
    predictor = found.line.predictor
    raw = in_raw_terms(
        terms_of(found.line.encoder.layout, 1), predictor.origin, Basis(*predictor.basis), predictor.weights
    )
    return dict(zip(found.line.encoder.inputs, raw[1:].tolist(), strict=True))


def column_table(found: Findings, most: int | None = COLUMNS_SHOWN) -> Table:
    """The leading columns: the best model's error without each, and the line's slope along it."""
    unit, error, slopes = plain_unit(found.problem), found.winning_choice.val_error, coefficients(found)
    encoder = found.problem.encoder

    def slope(column: str) -> str:
        own = {
            name: slopes[name] for name, source in zip(encoder.inputs, encoder.sources, strict=True) if source == column
        }
        largest = sorted(own, key=lambda name: -abs(own[name]))[:SLOPES_SHOWN]
        parts = [
            f"{name.removeprefix(column).removeprefix('=').strip()} {_signed(own[name])}".strip() for name in largest
        ]
        return ", ".join(parts) + (", …" if len(own) > len(largest) else "")

    leading = list(found.importance.items())[:most]
    rows = [[name, unit.change(error, error + rise).removeprefix(unit.name).strip()] for name, rise in leading]
    header = ["Column", f"Best model's {unit.name} without it"]
    if not slopes:
        return Table(header, rows)
    scale = "log-odds" if found.problem.target.classes is not None else printable(found.problem.target.name)
    return Table([*header, f"This line's {scale} for each unit of it"], [[*row, slope(row[0])] for row in rows])


def _signed(value: float) -> str:
    return f"{'+' if value >= 0 else ''}{figure(value)}"
