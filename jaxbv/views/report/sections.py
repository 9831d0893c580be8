"""The figures and tables in each section of a diagnosis's page. An exact fit's errors are rounding, and get no plot."""

from functools import partial

import numpy as np

from jaxbv.data.rows import Rows
from jaxbv.diagnosis.columns.groups import Group
from jaxbv.diagnosis.decomposition import Components
from jaxbv.diagnosis.final_fit import ChosenModel
from jaxbv.diagnosis.findings import Findings
from jaxbv.diagnosis.forecast import Curve
from jaxbv.diagnosis.remedies import is_floor_shown
from jaxbv.diagnosis.thresholds import SURE
from jaxbv.models.fitting import Outcome
from jaxbv.sweeps.scores import rarest_class
from jaxbv.views.bars import Estimate, bar, error_bars, side_by_side
from jaxbv.views.page import Figure, Part, Table, folded, long_table
from jaxbv.views.plots import fits, sweeps
from jaxbv.views.plots.effects import plot_effect
from jaxbv.views.plots.forecasts import plot_forecasts
from jaxbv.views.plots.parts import plot_decomposition
from jaxbv.views.plots.series import over_time
from jaxbv.views.report.columns import by_group, group_name
from jaxbv.views.report.confusion import confusion_table
from jaxbv.views.report.remedies import Remedy, by_outcome
from jaxbv.views.report.text import strongest_words
from jaxbv.views.words import model_name, percentages, plain_unit

EFFECTS_SHOWN, COLUMNS_LISTED = 4, 15
RARE = 0.6  # times the average class
SHUFFLING = (
    "Each column was shuffled among the validation rows, and columns that share a line were shuffled together. That "
    "shows what the model uses, not what causes what. Refitted without a column, a model may lose far less, if others "
    "hold the same information."
)


def best_model(
    found: Findings, curve: Curve | None, floor: float | None, rows: Rows, outcome: Outcome, which_rows: str
) -> list[Part]:
    """`outcome` has its predictions for the "test" rows, or for the "validation" rows."""
    if not found.winner.val_error > found.sweep.resolution:
        return []
    problem, target, counted = found.sweep.problem, outcome.target, f"{len(rows):,} {which_rows} rows"
    learning = []
    if curve is not None:
        draw = partial(plot_forecasts, curve, {"best model": found.winner}, floor, plain_unit(problem))
        learning = [Figure("Its learning curve, and the forecast with a 90% interval", draw)]
    if target.classes is not None:
        calibration = Figure(f"Calibration on {counted}", partial(fits.calibration, outcome))
        rare, shares = rarest_class(problem), np.bincount(problem.data.y.astype(int), problem.data.w)
        is_rare = shares[rare] < RARE * shares.mean() and outcome.w[outcome.y == rare].any()
        caption = f"Precision and recall of the rarest class, on {counted}"
        by_threshold = [Figure(caption, partial(fits.by_threshold, outcome, rare))] if is_rare else []
        return [[*learning, calibration, *by_threshold], *confusion_table(outcome, counted)]
    predicted = target.response(outcome.linear)
    if problem.data.is_time_ordered:
        return [
            [*learning, Figure(f"Actual and predicted {which_rows} rows", partial(over_time, problem, rows, predicted))]
        ]
    draw = partial(fits.against_actual, predicted, outcome.y, target.name)
    return [[*learning, Figure(f"Actual and predicted, on {counted}", draw)]]


def columns(found: Findings, table: Table | None, groups: tuple[Group, ...]) -> list[Part]:
    if table is None:
        return ["None does, beyond chance."] if found.verdict == "no_signal" else []
    rises = by_group(found.importance, groups)
    encoder = found.sweep.problem.encoder
    of_text = [(encoder.names[entry],) for entry in encoder.texts]
    leading = [group for group, rise in rises.items() if rise > found.sweep.resolution and group not in of_text]
    if found.winner.models.family.own_model(found.winner.fit.predictor) is not None:  # it takes no encoded rows
        leading = []
    draw = partial(plot_effect, found.winner.fit, found.winner.problem.data)
    figures = [
        Figure(f"The best model's mean prediction along {group_name(each)}", partial(draw, each))
        for each in leading[:EFFECTS_SHOWN]
    ]
    is_line = found.recommended.models.family.monomials(1, encoder.layout) is not None
    words = strongest_words(found.recommended.fit) if of_text and is_line else []
    return [SHUFFLING, *long_table(table, COLUMNS_LISTED), *words, figures]


def parts_and_gains(found: Findings, name: str, every: list[Remedy]) -> list[Part]:
    """One bar of the error's parts and, beside it, what each measured remedy takes off that error."""
    if not found.sweep.resolution < found.val_error < np.inf:
        return []
    parts = {"Noise": found.noise, "Bias": found.bias2, "Variance": found.variance}
    if not is_floor_shown(every):
        parts = {"Bias or noise": found.noise + found.bias2, "Variance": found.variance}
    shares = dict(zip(parts, percentages(list(parts.values())), strict=True))
    gains = [
        Estimate(each.title, each.gain / found.val_error, each.se / found.val_error, bool(each.helps))
        for each in every
        if each.gain is not None and each.se is not None and each.state != "of the best model"
    ]
    error = "squared error" if plain_unit(found.sweep.problem).is_root else "error"
    charts = {f"What {name}'s {error} is made of": bar(shares)}
    if gains:
        charts[f"How much of it each remedy removes, ± {SURE} standard errors"] = error_bars(gains, SURE)
    return [side_by_side(charts)]


def own_curve(found: Findings, own: dict[str, ChosenModel], curve: Curve, floor: float | None) -> list[Part]:
    """`own` has the user's model, by its name."""
    if not found.sweep.resolution < found.val_error < np.inf or found.val_error == found.winner.val_error:
        return []
    draw = partial(plot_forecasts, curve, own, floor, plain_unit(found.sweep.problem))
    return [[Figure("Its learning curve, and the forecast with a 90% interval", draw)]]


def remedies(every: list[Remedy]) -> list[Part]:
    helpful, others = by_outcome(every)
    table = Table(("Remedy", "What was found on validation rows"), [(each.title, each.text) for each in helpful])
    return [table, others] if helpful else [others]


def other_settings(found: Findings, own: ChosenModel, name: str, mean_fit_error: np.ndarray | None) -> list[Part]:
    """The errors of your model's family, along λ and the degree or width."""
    sweep = found.sweep
    if len(sweep.lams) == 1 or not sweep.resolution < found.val_error < np.inf:
        return []
    unit, axis = plain_unit(sweep.problem), sweep.models.family.axis
    through = {"lam": {axis: own.models.top}} | ({axis: {"lam": own.lam}} if len(sweep.models.values) > 1 else {})
    names = {"lam": "λ", axis: axis}
    draw = partial(sweeps.plot, sweep, unit=unit)
    figures = [
        Figure(f"Error against {names[x]}, starting from {name}", partial(draw, x, **at)) for x, at in through.items()
    ]
    if axis in through:
        figures.append(Figure("Heat map of the validation error", partial(draw, "heatmap")))
    title = f"Other {axis}s and λ" if axis in through else "Other values of λ"
    curves: list[Part] = [folded(title, [*filter(None, [sweep.failures]), figures, *_about_the_star(found)])]
    if mean_fit_error is None:
        return curves

    noise = np.full(mean_fit_error.shape, found.noise)
    variance = np.maximum(sweep.mean_val[..., 0] - mean_fit_error, 0)
    draw = partial(plot_decomposition, Components(sweep, mean_fit_error - noise, variance, noise), unit=unit)
    figures = [Figure(f"Against {names[x]}, starting from {name}", partial(draw, x, **at)) for x, at in through.items()]
    sums = ["The squares of the parts add up to the square of the error."] if unit.is_root else []
    return [*curves, folded("Decomposition into bias, variance and noise", [*sums, figures])]


def _about_the_star(found: Findings) -> list[str]:
    sweep, chosen = found.sweep, found.recommended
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
