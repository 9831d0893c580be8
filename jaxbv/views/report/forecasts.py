"""What more rows would bring, in a sentence."""

import numpy as np

from jaxbv.diagnosis.final_fit import ChosenModel
from jaxbv.diagnosis.findings import Findings
from jaxbv.views.words import figure, plain_unit

FORECAST_TIMES = 4  # the rows
CLEARLY_UNDER = 0.97


def outlook(found: Findings, own: ChosenModel, rows: int | None = None) -> list[str]:
    """A sentence on the forecasts at `rows`, unless there is no error to forecast."""
    if found.winner.val_error <= found.sweep.resolution or found.verdict == "no_signal":
        return []
    problem, is_own_best = found.sweep.problem, own.val_error == found.winner.val_error
    unit, rows = plain_unit(problem), rows or FORECAST_TIMES * int(np.count_nonzero(problem.data.w))

    def told(model: ChosenModel) -> str:
        at = model.forecast(rows)
        return f"{unit.told(at.error)} (90% interval {figure(unit.of(at.low))} to {figure(unit.of(at.high))})"

    text = f"With {rows:,} rows, expect {told(found.winner)} from the best model"
    text += "." if is_own_best else f", and {told(own)} from yours."
    if not is_own_best and own.forecast(rows).error < CLEARLY_UNDER * found.winner.forecast(rows).error:
        text += " So diagnose again when you have them: the best model may change."
    elif found.winner.forecast(rows).error < CLEARLY_UNDER * found.noise:
        text += " The best model would pass today's noise floor, since more rows may resolve what now looks like noise."
    return [text]
