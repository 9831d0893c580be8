"""A sweep in words and plots."""

import itertools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxbv.models.coefficients import term_names
from jaxbv.models.family import STEPS
from jaxbv.models.fitting import Choice
from jaxbv.models.registry import family_of
from jaxbv.sweeps.errors import SweepErrors
from jaxbv.text.messages import quoted
from jaxbv.views.model_plots import penalty_name
from jaxbv.views.words import Unit, about_terms

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from jaxbv.views.plots.along import Curve
    from jaxbv.views.plots.maps import Star

Place = list[Any]  # on each of the first three axes, an index or a slice


def named_axes(sweep: SweepErrors) -> dict[str, np.ndarray]:
    return {sweep.models.family.axis: sweep.models.values, "lam": sweep.lams, "size": sweep.sizes}


def describe(choice: Choice, terms_in_use: float | None = None) -> str:
    error = f"validation error {choice.val_error:.6g} ({choice.problem.target.error_name})"
    if choice.lam is None:
        return f"{choice.models.label()}: {error}"
    in_use = "" if terms_in_use is None else f", with {about_terms(terms_in_use)} in use"
    lam = (
        f"λ from {np.min(choice.lam):g} to {np.max(choice.lam):g}"
        if np.ptp(choice.lam)
        else f"λ = {np.max(choice.lam):g}"
    )
    return f"{choice.models.label()}, {lam}: {error}{in_use}"


def edge(sweep: SweepErrors, row: int, column: int) -> str:
    """A sentence on where the grid ends at this cell, or nothing if it does not."""
    family, (values, lams, _) = sweep.models.family, named_axes(sweep).values()
    least, greatest = 1 if sweep.rates is None else 0, family.bounds(sweep.problem.encoder.layout)[1]
    is_constant = sweep.terms_in_use is not None and not sweep.terms_in_use[row, column].any()
    at_end = {
        f"a higher {family.axis}": values.min() < values[row] == values.max() < greatest,
        f"a lower {family.axis}": least < values[row] == values.min() < values.max(),
        "a larger λ": lams.min() < lams[column] == lams.max() and not is_constant,
        "a smaller λ": 0 < lams[column] == lams.min() < lams.max(),
    }
    ways = " or ".join(way for way, ends in at_end.items() if ends)
    return f"That is on the edge of the grid: {ways} may be better." if ways else ""


def heading(sweep: SweepErrors) -> str:
    counts = " × ".join(f"{len(values)} {name}" for name, values in named_axes(sweep).items()).replace("lam", "λ")
    grid = f"Sweep: {counts} × {len(sweep.splits)} fold ({sweep.splits!r})"
    targets = f"{len(sweep.problem.target.names):,} targets" if sweep.problem.target.names else ""
    steps = "" if sweep.steps is None else f"{sweep.steps[-1]:,} steps"
    if batch_size := sweep.problem.fitting.batch_size:
        steps += f" of {batch_size:,} rows"
    parts = [
        grid,
        targets,
        f"{sweep.loss} loss",
        steps,
        penalty_name(sweep.problem.fitting.l1_ratio),
        f"on {sweep.device}",
    ]
    return ", ".join(filter(None, parts))


def cell_through(sweep: SweepErrors, fixed: Mapping[str, Any], metric: str | None = None) -> Place:
    """A place on each axis: the value in `fixed`, or else the best cell's."""
    largest, axes = int(np.argmax(sweep.sizes)), named_axes(sweep)
    usable = (~sweep.failed & np.isfinite(_means(sweep, metric)))[..., largest].any()
    at = list(sweep.best_index("min", metric) if usable else (0, 0, largest))
    for name, value in fixed.items():
        if np.ndim(value):
            raise ValueError(f"{name} must be one number here. Only a sweep's curve along another axis takes a list.")
        if name not in axes or not (is_equal := np.isclose(axes[name], value, atol=0)).any():
            raise ValueError(f"This sweep has no {name} = {value}. Its axes are {axes}.")
        at[list(axes).index(name)] = int(np.argmax(is_equal))
    return at


def describe_cell(sweep: SweepErrors, at: Place) -> str:
    """Words for the axes that are held still."""
    words = (sweep.models.label, lambda i: f"λ = {sweep.lams[i]:g}", lambda i: f"{sweep.sizes[i]:,} training rows")
    is_told = (True, sweep.models.family.has_lam, True)
    return ", ".join(
        word(i) for word, i, told in zip(words, at, is_told, strict=True) if told and not isinstance(i, slice)
    )


def _means(sweep: SweepErrors, metric: str | None) -> np.ndarray:
    return sweep.mean_val if metric is None else sweep.mean_scores[metric]


def _higher_is_better(sweep: SweepErrors, metric: str | None) -> bool:
    return metric is not None and sweep.readings[metric].higher_is_better


def plot(
    sweep: SweepErrors,
    x: str | None,
    ax: "Axes | None",
    unit: Unit | None = None,
    metric: Any = None,
    label: str | None = None,
    **fixed: Any,
) -> "Axes":
    """In the error's own unit, or in `unit`, for a report."""
    from jaxbv.views.plots import along, curves

    axes, first = named_axes(sweep), sweep.models.family.axis
    long = [name for name, values in axes.items() if len(set(values)) > 1 and not np.ndim(fixed.get(name, 0))]
    x = x or ("heatmap" if first in long and "lam" in long else (long or ["size"])[0])
    x = {"degree": first}.get(x, x)  # "degree" means the first axis, whatever the family calls it
    if x not in (*axes, "heatmap", "step"):
        raise ValueError(f"Unknown x {x!r}. Use {quoted([*axes, 'heatmap'])}.")
    metric = None if metric is None else sweep.metric_name(metric)
    shown = unit or Unit(sweep.problem.target.error_name)
    if x == "heatmap":
        if label is not None:
            raise ValueError('label names a line, and a heat map has none. Pass x too, as in plot("lam", label=...).')
        return with_width_named(_plot_map(sweep, cell_through(sweep, fixed, metric)[2], metric, shown, ax), sweep, x)

    listed = {name: values for name, values in fixed.items() if np.ndim(values) and name != x}
    if not all(map(len, listed.values())):
        raise ValueError("A list of values to draw is empty. Give at least one.")
    lines, is_listed = [], [name in listed for name in axes]
    for values in itertools.product(*listed.values()):
        at = cell_through(sweep, fixed | dict(zip(listed, values, strict=True)), metric)
        at = [slice(None) if name == x else index for name, index in zip(axes, at, strict=True)]
        own = describe_cell(sweep, [index if on else slice(None) for index, on in zip(at, is_listed, strict=True)])
        curve = _by_step(sweep, at, metric, shown) if x == "step" else _curve(sweep, at, metric, shown)
        lines.append(
            curve._replace(name=", ".join(str(word) for word in (label, own) if word not in (None, "")) or None)
        )
    along_x = axes[x] if sweep.steps is None or x != "step" else sweep.steps[1:]
    y_label = f"error ({shown.name})" if metric is None else f"validation {metric}"
    ax = along.draw(x, along_x, lines, y_label, ax, _higher_is_better(sweep, metric))
    if unit is not None and x in (first, "size"):
        curves.without_wild(ax, along_x, np.where(lines[0].failed, np.nan, lines[0].val.mean))
    title = describe_cell(sweep, [slice(None) if on else index for index, on in zip(at, is_listed, strict=True)])
    is_of_another = label is not None and along.count_curves(ax) > len(lines) and ax.get_title() != title
    ax.set_title("" if is_of_another else title)
    return with_width_named(ax, sweep, x)


def _curve(sweep: SweepErrors, at: Place, metric: str | None, unit: Unit) -> "Curve":
    from jaxbv.views.plots.along import Band, Curve

    index = tuple(at)
    in_use = None if sweep.terms_in_use is None else sweep.terms_in_use[index].mean(-1)

    def band(mean: np.ndarray, se: np.ndarray) -> Band:
        return Band(unit.of(mean[index]), unit.spread(mean[index], se[index]))

    if metric is None:
        train, val = band(sweep.mean_train, sweep.standard_error(sweep.train_error)), band(sweep.mean_val, sweep.se)
    else:
        train, val = None, band(sweep.mean_scores[metric], sweep.standard_error(sweep.scores[metric]))
    return Curve(train, val, sweep.failed[index], terms_in_use=in_use)


def _by_step(sweep: SweepErrors, at: Place, metric: str | None, unit: Unit) -> "Curve":
    from jaxbv.views.plots.along import Band, Curve

    if sweep.train_error_by_step is None or sweep.val_error_by_step is None:
        raise ValueError("Only a sweep with model= keeps its errors by step. For one fit's cost, use plot_history.")
    if metric is not None:
        raise ValueError("Only the errors are kept by step. Leave out metric.")

    def band(errors: np.ndarray) -> Band:
        mean, se = sweep.over_folds(errors[tuple(at)].T[1:])  # step 0 is only the random start
        return Band(unit.of(mean), unit.spread(mean, se))

    val = band(sweep.val_error_by_step)
    return Curve(band(sweep.train_error_by_step), val, ~np.isfinite(val.mean))


def _plot_map(sweep: SweepErrors, size: int, metric: str | None, unit: Unit, ax: "Axes | None") -> "Axes":
    from jaxbv.views.plots import maps

    (first, values), *_ = named_axes(sweep).items()
    means, failed, star = unit.of(_means(sweep, metric)[..., size]), sweep.failed[..., size], _star(sweep, size, metric)
    label = f"validation error ({unit.name})" if metric is None else f"validation {metric}"
    ax = maps.heat_map(first, values, sweep.lams, means, failed, star, label, ax, _higher_is_better(sweep, metric))
    ax.set_title(describe_cell(sweep, [slice(None), slice(None), size]))
    return ax


def with_width_named(ax: "Axes", sweep: SweepErrors, x: str) -> "Axes":
    """A network's width is no count of columns."""
    if STEPS in family_of(sweep.problem.fitting).others and sweep.rates is None and x in ("width", "heatmap"):
        (ax.xaxis if x == "width" else ax.yaxis).set_label_text("width")
    return ax


def _star(sweep: SweepErrors, size: int, metric: str | None) -> "Star | None":
    """The cell that `best` gives. It looks only at the largest size, so at another the star says what it is."""
    from jaxbv.views.plots.maps import Star

    errors = _means(sweep, metric)[:, :, size] * (-1 if _higher_is_better(sweep, metric) else 1)
    usable, (values, lams, _) = ~sweep.failed[:, :, size] & np.isfinite(errors), named_axes(sweep).values()
    if not usable.any():
        return None
    if sweep.sizes[size] == sweep.sizes.max():
        row, column, _ = sweep.best_index("min", metric)
        return Star(values[row], lams[column], "best")
    lowest = np.unravel_index(np.where(usable, errors, np.inf).argmin(), errors.shape)
    extreme = "highest" if _higher_is_better(sweep, metric) else "lowest"
    return Star(values[lowest[0]], lams[lowest[1]], f"{extreme} at this size")


def plot_paths(path: SweepErrors, ax: "Axes | None") -> "Axes":
    """`path` is one model at each λ, fitted to all the rows."""
    from jaxbv.views.plots import along, curves

    assert path.theta is not None
    problem, theta = path.problem, path.theta[0, :, 0, 0, 1:].copy()  # (lam, term), and then class or target
    theta[path.failed[0, :, 0]] = np.nan
    names = term_names(path.models, problem.encoder, theta.shape[1] + 1)
    if theta.ndim == 3:
        outputs = problem.target.names if problem.target.classes is None else problem.target.classes
        names = [f"{name} ({label})" for name in names for label in outputs]
    ax = curves.paths(path.lams, theta.reshape(len(theta), -1), names, ax)
    if path.terms_in_use is not None:
        along.terms_along_top(ax, path.lams, path.terms_in_use[0, :, 0, 0], "terms in use")
    ax.set_title(f"{path.models.label()}, fitted to all {problem.rows:,} rows")
    return ax
