"""A diagnosis as a page, for the report and the notebook."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from jaxbv.diagnosis.decomposition import Components
from jaxbv.diagnosis.final_fit import ChosenModel
from jaxbv.diagnosis.forecast import Curve
from jaxbv.models.fitting import Fit
from jaxbv.sweeps.metrics import Outcome
from jaxbv.views import decompositions, sweeps
from jaxbv.views.diagnosis.columns import by_group, group_name
from jaxbv.views.diagnosis.confusion import confusion_table
from jaxbv.views.diagnosis.effects import plot_effect
from jaxbv.views.diagnosis.remedies import by_outcome
from jaxbv.views.diagnosis.settings import Report, outlook
from jaxbv.views.model_plots import plot_calibration
from jaxbv.views.page import Bar, Code, Figure, Folded, Items, Note, Part, Section, Table
from jaxbv.views.words import Unit, model_name, percentages, plain_unit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

EFFECTS_SHOWN, COLUMNS_LISTED = 4, 15
FORECAST_REACH, FORECAST_POINTS = 10, 30  # times the rows, and on the way there
SHUFFLING = (
    "Each column was shuffled among the validation rows, and columns that share a line were shuffled together. That "
    "shows what the model uses, not what causes what. Refitted without a column, a model may lose far less, if others "
    "hold the same information."
)


class Exhibits(NamedTuple):
    """The further fits that the page draws."""

    own_curve: Curve
    best_curve: Curve
    model: Fit  # the winner
    outcome: Outcome  # its predictions for the test rows or, without those, out of fold


class Extras(NamedTuple):
    """What the caller adds."""

    title: str = ""
    notes: Sequence[str] = ()
    forecast_rows: int | None = None


def sections(report: Report, exhibits: Exhibits, extras: Extras) -> list[Section]:
    summary, resolution = report.summary, report.sweep.resolution
    opening: list[Part] = [Note("next", summary.next_step), summary.best_model]
    opening += [Note("caution", text) for text in report.cautions]
    if extras.notes:
        opening.append(Items(extras.notes))
    # An exact fit's plots of errors would show only rounding.
    best = _best_model(report, exhibits, extras.forecast_rows) if report.winner.val_error > resolution else []
    own, others = [], []
    if resolution < report.own.val_error < np.inf:
        own, others = _own_model(report, exhibits.own_curve), _other_settings(report)
    found = [
        Section(summary.headline, opening, extras.title),
        Section("The best model", best),
        Section("Which columns matter", _columns(report, exhibits.model)),
        Section("Where your model's error comes from", own or [report.evidence]),
        Section("Remedies, best first", _remedies(report)),
        Section("Details", [*others, Folded("Settings and versions", [Code(summary.settings)])]),
    ]
    return [section for section in found if section.parts]


def learning_curve(
    report: Report, curve: Curve, models: dict[str, ChosenModel], unit: Unit, ax: "Axes | None"
) -> "Axes":
    """`curve`, carried on by the forecasts of `models`."""
    from jaxbv.views.plots import curves

    train = curves.Band(unit.of(curve.train_error), np.zeros(len(curve.rows)))
    val = curves.Band(unit.of(curve.val_error), unit.spread(curve.val_error, curve.se))
    ax = curves.errors("size", curve.rows, train, val, ~np.isfinite(curve.val_error), unit.name, ax)
    rows = np.geomspace(1, FORECAST_REACH, FORECAST_POINTS) * curve.rows.max()
    forecasts = {f"forecast, {name}": model.forecast(rows) for name, model in models.items()}
    projections = [
        curves.Projection(name, rows, *map(unit.of, (at.error, at.low, at.high))) for name, at in forecasts.items()
    ]
    return curves.forecast(ax, projections, unit.of(report.parts["Noise"]))


def _best_model(report: Report, exhibits: Exhibits, forecast_rows: int | None) -> list[Part]:
    from jaxbv.views.plots import fits

    problem, outcome = report.sweep.problem, exhibits.outcome
    rows = f"{len(outcome.y):,} {'validation' if report.test is None else 'test'} rows"
    draw = partial(learning_curve, report, exhibits.best_curve, {"best model": report.winner}, plain_unit(problem))
    curve, target = Figure("Its learning curve, and the forecast with a 90% interval", draw), problem.target
    if target.classes is None:
        plot = fits.over_time if problem.is_time_ordered else fits.against_actual
        draw = partial(plot, target.response(outcome.linear), outcome.y, target.name)
        return [*outlook(report, forecast_rows), [curve, Figure(f"Actual and predicted, on {rows}", draw)]]
    calibration = Figure(f"Calibration on {rows}", partial(plot_calibration, outcome))
    return [*outlook(report, forecast_rows), [curve, calibration], *confusion_table(outcome, rows)]


def _columns(report: Report, model: Fit) -> list[Part]:
    table = report.summary.columns
    if table is None:
        return [] if report.has_signal else ["None does, beyond chance."]
    rises = by_group(report.importance, report.summary.column_groups)
    leading = [group for group, rise in rises.items() if rise > report.sweep.resolution][:EFFECTS_SHOWN]
    if report.winner.problem.fitting.estimator is not None:  # it takes no encoded rows
        leading = []
    draw = partial(plot_effect, model, report.winner.problem.data)
    figures = [
        Figure(f"The best model's mean prediction along {group_name(each)}", partial(draw, each)) for each in leading
    ]
    parts: list[Part] = [SHUFFLING, table._replace(rows=table.rows[:COLUMNS_LISTED])]
    if rest := table.rows[COLUMNS_LISTED:]:
        parts.append(Folded(f"{len(rest):,} more", [table._replace(rows=rest)]))
    return [*parts, figures]


def _own_model(report: Report, curve: Curve) -> list[Part]:
    bar = Bar(dict(zip(report.parts, percentages(list(report.parts.values())), strict=True)))
    if report.is_own_best:
        return [bar, report.evidence]
    draw = partial(learning_curve, report, curve, {"your model": report.own}, plain_unit(report.sweep.problem))
    return [bar, report.evidence, [Figure("Your model's learning curve, and the forecast with a 90% interval", draw)]]


def _remedies(report: Report) -> list[Part]:
    helpful, others = by_outcome(report.remedies)
    table = Table(("Remedy", "What was found on validation rows"), [(each.title, each.text) for each in helpful])
    return [table, others] if helpful else [others]


def _other_settings(report: Report) -> list[Part]:
    """The errors of your model's family, along λ and the degree or width."""
    sweep, own = report.sweep, report.own
    if len(sweep.lams) == 1:
        return []
    unit, axis = plain_unit(sweep.problem), sweep.models.family.axis
    through = {"lam": {axis: own.models.top}} | ({axis: {"lam": own.lam}} if len(sweep.models.values) > 1 else {})
    names = {"lam": "λ", axis: axis}
    draw = partial(sweeps.plot, sweep, unit=unit)
    figures = [
        Figure(f"Error against {names[x]}, through your model", partial(draw, x, **at)) for x, at in through.items()
    ]
    if axis in through:
        figures.append(Figure("Heat map of the validation error", partial(draw, "heatmap")))
    title = f"Other {axis}s and λ" if axis in through else "Other values of λ"
    folded: list[Part] = [Folded(title, [*filter(None, [sweep.failures]), figures, *_about_the_star(report)])]
    if report.mean_fit_error is None:
        return folded

    noise = np.full(report.mean_fit_error.shape, report.parts["Noise"])
    variance = np.maximum(sweep.mean_val[..., 0] - report.mean_fit_error, 0)
    draw = partial(decompositions.plot, Components(sweep, report.mean_fit_error - noise, variance, noise), unit=unit)
    figures = [Figure(f"Against {names[x]}, through your model", partial(draw, x, **at)) for x, at in through.items()]
    sums = ["The squares of the parts add up to the square of the error."] if unit.is_root else []
    return [*folded, Folded("Decomposition into bias, variance and noise", [*sums, figures])]


def _about_the_star(report: Report) -> list[str]:
    sweep, chosen = report.sweep, report.recommended
    if len(sweep.models.values) == 1:
        return []
    lowest = model_name(sweep.choice(*sweep.best_index()[:2]))
    star = f"The heat map's star is the lowest validation error, at {lowest}"
    if lowest == model_name(chosen):
        return [f"{star}, which is the recommended {chosen.family}."]
    return [
        f"{star}. The recommendation is {model_name(chosen)}, since it also allows for luck in the lowest error, and "
        "for how a model behaves just outside these rows."
    ]
