"""A sweep in words and plots."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxbv.study.axes import has_lam
from jaxbv.study.coefficients import term_names
from jaxbv.study.errors import SweepErrors
from jaxbv.study.fitting import Choice
from jaxbv.text.messages import quoted
from jaxbv.views.model_plots import penalty_name
from jaxbv.views.words import Unit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from jaxbv.views.plots.maps import Star

Place = list[Any]  # on each of the first three axes, an index or a slice


def named_axes(sweep: SweepErrors) -> dict[str, np.ndarray]:
    return {sweep.models.family.axis: sweep.models.values, "lam": sweep.lams, "size": sweep.sizes}


def describe(choice: Choice, terms_in_use: float | None = None) -> str:
    error = f"validation error {choice.val_error:.6g} ({choice.problem.target.error_name})"
    if choice.lam is None:
        return f"{choice.models.label()}: {error}"
    in_use = "" if terms_in_use is None else f", with about {terms_in_use:.0f} term(s) in use"
    lam = (
        f"λ from {np.min(choice.lam):g} to {np.max(choice.lam):g}"
        if np.ptp(choice.lam)
        else f"λ = {np.max(choice.lam):g}"
    )
    return f"{choice.models.label()}, {lam}: {error}{in_use}"


def edge(sweep: SweepErrors, row: int, column: int) -> str:
    """A sentence on where the grid ends at this cell, or nothing if it does not."""
    (family, values), lams = sweep.models, sweep.lams
    greatest = family.bounds(sweep.problem.encoder.layout)[1]
    is_constant = sweep.terms_in_use is not None and not sweep.terms_in_use[row, column].any()
    at_end = {
        f"a higher {family.axis}": values.min() < values[row] == values.max() < greatest,
        f"a lower {family.axis}": 1 < values[row] == values.min() < values.max(),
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
    parts = [
        grid,
        targets,
        f"{sweep.loss} loss",
        steps,
        penalty_name(sweep.problem.fitting.l1_ratio),
        f"on {sweep.device}",
    ]
    return ", ".join(filter(None, parts))


def cell_through(sweep: SweepErrors, fixed: Mapping[str, float]) -> Place:
    """A place on each axis: the value in `fixed`, or else the best cell's."""
    largest, axes = int(np.argmax(sweep.sizes)), named_axes(sweep)
    usable = (~sweep.failed & np.isfinite(sweep.mean_val))[..., largest].any()
    at = list(sweep.best_index() if usable else (0, 0, largest))
    for name, value in fixed.items():
        if name not in axes or not np.isclose(axes[name], value, atol=0).any():
            raise ValueError(f"This sweep has no {name} = {value}. Its axes are {axes}.")
        at[list(axes).index(name)] = int(np.argmax(np.isclose(axes[name], value, atol=0)))
    return at


def describe_cell(sweep: SweepErrors, at: Place) -> str:
    """Words for the axes that are held still."""
    words = (sweep.models.label, lambda i: f"λ = {sweep.lams[i]:g}", lambda i: f"{sweep.sizes[i]:,} training rows")
    is_told = (True, has_lam(sweep.models.family), True)
    return ", ".join(
        word(i) for word, i, told in zip(words, at, is_told, strict=True) if told and not isinstance(i, slice)
    )


def plot(sweep: SweepErrors, x: str | None, ax: "Axes | None", unit: Unit | None = None, **fixed: Any) -> "Axes":
    """In the error's own unit, or in `unit`, for a report."""
    from jaxbv.views.plots import curves, maps

    axes, first = named_axes(sweep), sweep.models.family.axis
    long = [name for name, values in axes.items() if len(set(values)) > 1]
    x = x or ("heatmap" if first in long and "lam" in long else (long or ["size"])[0])
    x = {"degree": first}.get(x, x)  # "degree" means the first axis, whatever the family calls it
    if x == "step":
        return _plot_steps(sweep, ax, unit, fixed)
    if x not in (*axes, "heatmap"):
        raise ValueError(f"Unknown x {x!r}. Use {quoted([*axes, 'heatmap'])}.")
    at, shown = cell_through(sweep, fixed), unit or Unit(sweep.problem.target.error_name)
    for moving in (0, 1) if x == "heatmap" else (list(axes).index(x),):
        at[moving] = slice(None)
    index = tuple(at)
    errors, failed, label = shown.of(sweep.mean_val[index]), sweep.failed[index], shown.name

    def band(mean: np.ndarray, se: np.ndarray) -> curves.Band:
        return curves.Band(shown.of(mean[index]), shown.spread(mean[index], se[index]))

    if x == "heatmap":
        ax = maps.heat_map(first, sweep.models.values, sweep.lams, errors, failed, _star(sweep, at[2]), label, ax)
    else:
        train = band(sweep.mean_train, sweep.standard_error(sweep.train_error))
        ax = curves.errors(x, axes[x], train, band(sweep.mean_val, sweep.se), failed, label, ax)
        if unit is not None:
            curves.without_wild(ax, axes[x], np.where(failed, np.nan, errors))
    ax.set_title(describe_cell(sweep, at))
    return with_width_named(ax, sweep, x)


def with_width_named(ax: "Axes", sweep: SweepErrors, x: str) -> "Axes":
    """A network's width is no count of columns."""
    if sweep.problem.fitting.model is not None and x in ("width", "heatmap"):
        (ax.xaxis if x == "width" else ax.yaxis).set_label_text("width")
    return ax


def _plot_steps(sweep: SweepErrors, ax: "Axes | None", unit: Unit | None, fixed: Mapping[str, float]) -> "Axes":
    from jaxbv.views.plots import curves

    if sweep.steps is None or sweep.train_error_by_step is None or sweep.val_error_by_step is None:
        raise ValueError("Only a sweep with model= keeps its errors by step. For one fit's cost, use plot_history.")
    at, shown = cell_through(sweep, fixed), unit or Unit(sweep.problem.target.error_name)

    def band(errors: np.ndarray) -> curves.Band:
        mean, se = sweep.over_folds(errors[tuple(at)].T[1:])  # step 0 is only the random start
        return curves.Band(shown.of(mean), shown.spread(mean, se))

    train, val = band(sweep.train_error_by_step), band(sweep.val_error_by_step)
    ax = curves.errors("step", sweep.steps[1:], train, val, ~np.isfinite(val.mean), shown.name, ax)
    ax.set_title(describe_cell(sweep, at))
    return ax


def _star(sweep: SweepErrors, size: int) -> "Star | None":
    """The cell that `best` gives. It looks only at the largest size, so at another the star says what it is."""
    from jaxbv.views.plots.maps import Star

    errors = sweep.mean_val[:, :, size]
    usable = ~sweep.failed[:, :, size] & np.isfinite(errors)
    if not usable.any():
        return None
    if sweep.sizes[size] == sweep.sizes.max():
        row, column, _ = sweep.best_index()
        return Star(sweep.models.values[row], sweep.lams[column], "best")
    lowest = np.unravel_index(np.where(usable, errors, np.inf).argmin(), errors.shape)
    return Star(sweep.models.values[lowest[0]], sweep.lams[lowest[1]], "lowest at this size")


def plot_paths(path: SweepErrors, ax: "Axes | None") -> "Axes":
    """`path` is one model at each λ, fitted to all the rows."""
    from jaxbv.views.plots import curves

    assert path.theta is not None
    problem, theta = path.problem, path.theta[0, :, 0, 0, 1:].copy()  # (lam, term), and then class or target
    theta[path.failed[0, :, 0]] = np.nan
    names = term_names(path.models, problem.encoder, theta.shape[1] + 1)
    if theta.ndim == 3:
        outputs = problem.target.names if problem.target.classes is None else problem.target.classes
        names = [f"{name} ({label})" for name in names for label in outputs]
    ax = curves.paths(path.lams, theta.reshape(len(theta), -1), names, ax)
    if path.terms_in_use is not None:
        curves.terms_along_top(ax, path.lams, path.terms_in_use[0, :, 0, 0])
    ax.set_title(f"{path.models.label()}, fitted to all {problem.rows:,} rows")
    return ax
