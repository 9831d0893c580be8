"""What the text and the page of a finished diagnosis are made from."""

from collections.abc import Sequence
from platform import python_version
from typing import NamedTuple

import jax
import numpy as np

from jaxbv import __version__
from jaxbv.data.rows import Data
from jaxbv.diagnosis.column_groups import Group
from jaxbv.diagnosis.final_fit import ChosenModel
from jaxbv.diagnosis.findings import Findings
from jaxbv.sweeps.errors import SweepErrors
from jaxbv.views.diagnosis import advice
from jaxbv.views.diagnosis.columns import column_table
from jaxbv.views.diagnosis.evidence import headline
from jaxbv.views.diagnosis.remedies import Remedy
from jaxbv.views.page import Table
from jaxbv.views.words import figure, plain_unit

FORECAST_TIMES = 4  # the rows
CLEARLY_UNDER = 0.97


class Summary(NamedTuple):
    """The wording that no public attribute holds. A stored diagnosis keeps it as it was."""

    headline: str
    next_step: str
    best_model: str
    columns: Table | None  # None where none was measured, or there is no signal
    coefficients: dict[str, float]
    settings: str
    column_groups: tuple[Group, ...] = ()  # the rows of `columns` that stand for several


class Report(NamedTuple):
    summary: Summary
    has_signal: bool
    evidence: str
    remedies: Sequence[Remedy]
    cautions: Sequence[str]
    own: ChosenModel
    recommended: ChosenModel
    winner: ChosenModel
    parts: dict[str, float]  # of the error of the user's model: "Noise", "Bias" and "Variance"
    importance: dict[str, float]
    sweep: SweepErrors
    mean_fit_error: np.ndarray | None  # (model, lam)
    test: Data | None

    @property
    def is_own_best(self) -> bool:
        return self.own.val_error == self.winner.val_error


def summary_of(found: Findings) -> Summary:
    columns = None if found.judgement.name == "no_signal" or not found.importance else column_table(found)
    return Summary(
        headline(found),
        advice.next_step(found),
        advice.best_model(found),
        columns,
        found.coefficients,
        _settings(found),
        found.column_groups,
    )


def outlook(report: Report, rows: int | None = None) -> list[str]:
    """A sentence on the forecasts at `rows`, unless there is no error to forecast."""
    if report.winner.val_error <= report.sweep.resolution or not report.has_signal:
        return []
    problem = report.sweep.problem
    unit, rows = plain_unit(problem), rows or FORECAST_TIMES * int(np.count_nonzero(problem.data.w))

    def told(model: ChosenModel) -> str:
        at = model.forecast(rows)
        return f"{unit.told(at.error)} (90% interval {figure(unit.of(at.low))} to {figure(unit.of(at.high))})"

    text = f"With {rows:,} rows, expect {told(report.winner)} from the best model"
    text += "." if report.is_own_best else f", and {told(report.own)} from yours."
    if not report.is_own_best and report.own.forecast(rows).error < CLEARLY_UNDER * report.winner.forecast(rows).error:
        text += " So diagnose again when you have them: the best model may change."
    elif report.winner.forecast(rows).error < CLEARLY_UNDER * report.parts["Noise"]:
        text += " The best model would pass today's noise floor, since more rows may resolve what now looks like noise."
    return [text]


def _settings(found: Findings) -> str:
    sweep, problem = found.sweep, found.problem
    fitting, (family, values) = problem.fitting, sweep.models
    settings = {
        "target": problem.target.name,
        "columns": ", ".join(dict.fromkeys(problem.encoder.names)),
        "rows": f"{problem.rows:,}" + (" (weighted)" if (problem.data.w != 1).any() else ""),
        "model": f"family={family.name}, {family.axis}={found.own.models.top}, lam={found.own.lam}",
        "loss": sweep.loss,
        "validation": f"{sweep.splits!r}, seed={found.seed}",
        "fitting": f"solver={'optax' if fitting.uses_optax else fitting.solver}, scale={fitting.scale}, "
        f"intercept={fitting.intercept}, convention={fitting.convention}, l1_ratio={fitting.l1_ratio:g}",
        "precision": f"{fitting.precision}, tol={fitting.tolerance:g}",
        f"{family.axis}s": ", ".join(map(str, values)),
        "λ": ", ".join(f"{lam:g}" for lam in sweep.lams),
        "device": sweep.device,
        "versions": f"jaxbv {__version__}, jax {jax.__version__}, numpy {np.__version__}, Python {python_version()}",
    }
    return "\n".join(f"{name}: {value}" for name, value in settings.items())
