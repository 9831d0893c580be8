"""What more rows would bring, in a sentence."""

import numpy as np

from jaxbv.diagnosis.final_fit import ChosenModel
from jaxbv.diagnosis.findings import Findings
from jaxbv.views.words import figure, plain_unit

FORECAST_TIMES = 4  # the rows
CLEARLY_UNDER = 0.97


def outlook(found: Findings, own: ChosenModel, name: str, floor: float | None, rows: int | None = None) -> list[str]:
    """Sentences on the forecasts at `rows`, unless there is no error to forecast. `name` is that of `own`."""
    if found.winner.val_error <= found.sweep.resolution or found.verdict == "no_signal":
        return []
    problem, winner = found.sweep.problem, found.winner
    unit, rows = plain_unit(problem), rows or FORECAST_TIMES * int(np.count_nonzero(problem.data.w))

    def told(model: ChosenModel, source: str) -> str:
        at = model.forecast(rows)
        interval = f"90% interval {figure(unit.of(at.low))} to {figure(unit.of(at.high))}"
        return f"{unit.share_changed(model.val_error, at.error)} from {source}: {unit.told(at.error)} ({interval})."

    sentences = [f"With {rows:,} rows, expect {told(winner, 'the best model')}"]
    if own.val_error != winner.val_error:
        sentences.append(f"Expect {told(own, name)}")
    if own.val_error != winner.val_error and own.forecast(rows).error <= winner.forecast(rows).error:
        sentences.append(f"By then {name} may be as good as any, so diagnose again.")
    elif winner.forecast(rows).error < CLEARLY_UNDER * (floor or 0):
        sentences.append(
            "The best model would pass today's noise floor, since more rows may resolve what now looks like noise."
        )
    return [" ".join(sentences)]
