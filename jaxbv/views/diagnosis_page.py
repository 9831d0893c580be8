"""A diagnosis as a page, for the report and the notebook."""

from collections.abc import Sequence
from functools import partial
from platform import python_version
from typing import TYPE_CHECKING, NamedTuple

import jax
import numpy as np

from jaxbv import __version__
from jaxbv.diagnosis.decomposition import Components
from jaxbv.diagnosis.findings import Findings
from jaxbv.diagnosis.scores import confusion
from jaxbv.study.errors import SweepErrors
from jaxbv.study.fitting import Fit
from jaxbv.study.metrics import Outcome
from jaxbv.study.problem import Data
from jaxbv.views import advice, decompositions, sweeps
from jaxbv.views.effects import plot_effect
from jaxbv.views.evidence import headline
from jaxbv.views.model_plots import plot_calibration, plot_fit
from jaxbv.views.page import Bar, Code, Figure, Folded, Items, Note, Part, Section, Table
from jaxbv.views.remedies import Remedy, by_outcome
from jaxbv.views.words import Unit, model_name, plain_unit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

EFFECTS_SHOWN, COLUMNS_LISTED = 4, 15
FORECAST_REACH, FORECAST_POINTS = 10, 30  # times the rows, and on the way there


class Wording(NamedTuple):
    """The sentences of a diagnosis, which a stored one keeps as they were."""

    evidence: str
    remedies: list[Remedy]
    cautions: Sequence[str]


class Exhibits(NamedTuple):
    """What a report draws that the text does not need."""

    curve: SweepErrors
    decompositions: dict[str, Components] | str
    model: Fit  # the winner
    outcome: Outcome  # its predictions for `shown_rows`


class Extras(NamedTuple):
    """What the caller adds."""

    title: str = ""
    notes: Sequence[str] = ()
    forecast_rows: int | None = None


def shown_rows(found: Findings) -> tuple[Data, str]:
    """The rows on which the winner is shown, and what they are called."""
    if found.test is not None:
        return found.test, "test"
    return found.problem.scored, "validation" if found.problem.validation else "training"


def sections(found: Findings, wording: Wording, exhibits: Exhibits, extras: Extras) -> list[Section]:
    opening: list[Part] = [Note("next", advice.next_step(found)), advice.winner_line(found)]
    opening += [Note("caution", text) for text in wording.cautions]
    if extras.notes:
        opening.append(Items(extras.notes))
    unit, models = plain_unit(found.problem), found.survey.sweep.models
    axis, has_several = models.family.axis, len(models.values) > 1
    draw_curve = partial(learning_curve, found, exhibits.curve, unit=unit)
    curve = Figure("This model's learning curve, and forecasts with 90% intervals", draw_curve)
    findings = [
        Section(headline(found), opening, extras.title),
        Section("Where the error comes from", _error_parts(found, wording.evidence)),
        Section("Remedies, best first", [*_remedies(wording.remedies), *advice.runner_up(found)]),
        Section("Which columns matter", _columns(found, exhibits.model)),
    ]
    errors = [
        Section("The best model's predictions", _predictions(found, exhibits)),
        Section("More rows, and the learning curve", [*advice.outlook(found, extras.forecast_rows), [curve]]),
        Section(f"Other {axis}s and λ" if has_several else "Other values of λ", _grid(found, unit)),
        Section("Decomposition into bias, variance and noise", _decomposed(exhibits.decompositions, axis, unit)),
    ]
    is_exact = found.val_error <= found.survey.sweep.resolution  # its plots of errors would show only rounding
    return [*findings, *([] if is_exact else errors), Section("Settings and versions", [Code(_settings(found))])]


def _error_parts(found: Findings, evidence: str) -> list[Part]:
    if not found.survey.sweep.resolution < found.val_error < np.inf:
        return [evidence]
    parts = {"Noise": found.noise, "Bias": found.bias2, "Variance": found.variance}
    return [Bar({name: value / found.val_error for name, value in parts.items()}), evidence]


def _remedies(remedies: list[Remedy]) -> list[Part]:
    helpful, others = by_outcome(remedies)
    table = Table(("Remedy", "What was found on validation rows"), [(own.title, own.text) for own in helpful])
    return [table, others] if helpful else [others]


def _columns(found: Findings, model: Fit) -> list[Part]:
    if found.verdict == "no_signal":
        return ["None does, beyond chance."]
    leading = advice.leading_columns(found)[:EFFECTS_SHOWN]
    figures = [
        Figure(f"The best model's mean prediction along {name}", partial(plot_effect, model, found.problem.data, name))
        for name in leading
    ]
    method = (
        "Each column was shuffled among the validation rows. That shows what the model uses, not what causes what. "
        "Refitted without a column, a model may lose far less, if others hold the same information."
    )
    table = advice.column_table(found, len(found.importance))
    parts: list[Part] = [method, table._replace(rows=table.rows[:COLUMNS_LISTED])]
    if rest := table.rows[COLUMNS_LISTED:]:
        parts.append(Folded(f"{len(rest):,} more", table._replace(rows=rest)))
    return [*parts, figures]


def _predictions(found: Findings, exhibits: Exhibits) -> list[Part]:
    (rows, where), classes = shown_rows(found), found.problem.target.classes
    if classes is None:
        return [[Figure(f"The fit and its residuals, on the {where} rows", partial(plot_fit, exhibits.model, rows))]]
    counts = confusion(exhibits.outcome)
    lines = [(f"{label}", *(f"{count:,.0f}" for count in line)) for label, line in zip(classes, counts, strict=True)]
    table = Table((f"Actual, on the {where} rows", *(f"Predicted {label}" for label in classes)), lines)
    calibration = Figure(f"Calibration on the {where} rows", partial(plot_calibration, exhibits.model, rows))
    return [table, [calibration]]


def learning_curve(found: Findings, curve: SweepErrors, ax: "Axes | None", unit: Unit | None = None) -> "Axes":
    from jaxbv.views.plots import curves

    ax, shown = sweeps.plot(curve, "size", ax, unit), unit or Unit(found.problem.target.error_name)
    rows = np.geomspace(found.parts.rows, FORECAST_REACH * found.parts.rows, FORECAST_POINTS)
    forecasts = {
        "forecast, this model": found.forecaster(rows),
        "forecast, best model": found.winning_choice.forecast(rows),
    }
    projections = [
        curves.Projection(name, rows, *map(shown.of, (at.error, at.low, at.high))) for name, at in forecasts.items()
    ]
    return curves.forecast(ax, projections, shown.of(found.noise))


def _grid(found: Findings, unit: Unit) -> list[Part]:
    sweep = found.survey.sweep
    draw, axis = partial(sweeps.plot, sweep, unit=unit), sweep.models.family.axis
    own = {axis: sweep.models.values[found.survey.own[0]]}
    figures = [Figure("Error against λ, for this model", partial(draw, "lam", **own))]
    parts: list[Part] = [*filter(None, [sweep.failures]), figures]
    if len(sweep.models.values) > 1:
        figures.append(Figure(f"Error against {axis}, at this λ", partial(draw, axis, lam=found.lam)))
        figures.append(Figure("Heat map of the validation error", partial(draw, "heatmap")))
        parts.append(_about_the_star(found))
    return parts


def _about_the_star(found: Findings) -> str:
    best, chosen = model_name(found.survey.sweep.choice(*found.survey.best)), model_name(found.choice)
    star = f"The heat map's star is the lowest validation error, at {best}"
    if best == chosen:
        return f"{star}, which is the recommended {found.choice.family}."
    return (
        f"{star}. The recommendation is {chosen}, since it also allows for luck in the lowest error, and for how a "
        "model behaves just outside these rows."
    )


def _decomposed(found: dict[str, Components] | str, axis: str, unit: Unit) -> list[Part]:
    if isinstance(found, str):
        return [f"Not drawn. {found}"]
    figures = [
        Figure(
            f"By resampling, against {'λ' if x == 'lam' else axis}", partial(decompositions.plot, along, x, unit=unit)
        )
        for x, along in found.items()
    ]
    return ["The squares of the parts add up to the square of the error.", figures] if unit.is_root else [figures]


def _settings(found: Findings) -> str:
    sweep, problem = found.survey.sweep, found.problem
    fitting, (family, values) = problem.fitting, sweep.models
    settings = {
        "target": problem.target.name,
        "columns": ", ".join(dict.fromkeys(problem.encoder.names)),
        "rows": f"{problem.rows:,}" + (" (weighted)" if (problem.data.w != 1).any() else ""),
        "model": f"family={family.name}, {family.axis}={values[found.survey.own[0]]}, lam={found.lam:g}",
        "loss": found.loss,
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
