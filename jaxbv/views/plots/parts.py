"""Bias, variance and noise, from a decomposition or a simulation."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from jaxbv.diagnosis.decomposition import Components
from jaxbv.sweeps.simulation import Risk
from jaxbv.views.cells import Grid, best_through, checked_axis, describe_cell, index, lowest, named_axes, without
from jaxbv.views.plots import along, style
from jaxbv.views.plots.fits import span
from jaxbv.views.plots.style import BLUE, GREY, ORANGE
from jaxbv.views.summaries import SIMULATED_DIGITS, named_parts
from jaxbv.views.words import Unit

LOOKS = (("black", "-o"), (BLUE, "-s"), (ORANGE, "-^"), (GREY, ":"))  # of the error and each part


def plot_decomposition(
    parts: Components, x: str | None, ax: Axes | None, unit: Unit | None = None, **fixed: Any
) -> Axes:
    """In the error's own unit, or in `unit`, for a report."""
    sweep, (first, second, _) = parts.sweep, named_axes(parts.sweep)
    x = checked_axis(sweep, x or (first if len(sweep.models.values) > 1 else second or first), [first, second])
    cell = without(best_through(sweep, fixed), x)
    ax = _draw(parts, sweep, x, index(sweep, cell), unit or Unit(sweep.problem.target.error_name), ax)
    if unit is not None:
        errors = np.where(sweep.failed, np.nan, parts.error[..., None])[index(sweep, cell)]
        along.without_wild(ax, named_axes(sweep)[x], unit.of(errors))
    ax.set_title(describe_cell(sweep, without(cell, "size")))
    return ax


def plot_simulation(risk: Risk, x: str | None, ax: Axes | None, fixed: Mapping[str, Any]) -> Axes:
    axes = named_axes(risk)
    x = x or next((name for name, values in without(axes, *fixed).items() if len(values) > 1), "size")
    x = checked_axis(risk, x, [*axes])
    cell = without(lowest(risk, risk.error, fixed), x)
    ax = _draw(risk, risk, x, index(risk, cell), Unit(risk.error_name), ax)
    ax.set_title(describe_cell(risk, cell, SIMULATED_DIGITS))
    return ax


def _draw(parts: Components | Risk, grid: Grid, x: str, line: tuple[Any, ...], unit: Unit, ax: Axes | None) -> Axes:
    ax = style.prepared(ax, style.axis_label(grid.models.family, x), f"error ({unit.name})")
    values = style.positions(named_axes(grid)[x])
    order = np.argsort(values, kind="stable")
    shown = {name: unit.of(np.where(grid.failed, np.nan, part)[line]) for name, part in named_parts(parts).items()}
    for (name, part), (colour, marks) in zip(shown.items(), LOOKS, strict=True):
        label = name.removesuffix("²") if unit.is_root else name
        ax.plot(values[order], part[order], marks, color=colour, markersize=4, label=label)
    along.mark_failures(ax, values[grid.failed[line]])
    style.scale_x(ax, x, values)
    style.name_ticks(ax, named_axes(grid)[x])
    style.scale_errors(ax, shown["error"], shown["error"])
    style.legend_below(ax)
    return ax


def plot_fits(risk: Risk, ax: Axes | None, fixed: Mapping[str, Any]) -> Axes:
    """Fits to fresh training sets. Their spread is the variance, and their mean's miss the bias."""
    if risk.curves is None:
        raise ValueError("Fitted curves can be drawn only for one numeric input. Use plot().")
    cell, (x, truth, mean, rounds) = lowest(risk, risk.error, fixed), risk.curves
    ax = style.prepared(ax, "x", "y" if risk.misclassified is None else "P(y = 1)")
    lines = ax.plot(x, rounds[index(risk, cell)].T, color=ORANGE, linewidth=0.8, alpha=0.45)
    lines[0].set_label(f"{len(lines)} of the fits")
    ax.plot(x, mean[index(risk, cell)], color=BLUE, linewidth=2.2, label="mean of all the fits")
    ax.plot(x, truth, "--", color="black", linewidth=1.4, label="truth")
    ax.set(ylim=span(truth, 0.45), title=describe_cell(risk, cell, SIMULATED_DIGITS))
    style.legend(ax)
    return ax
