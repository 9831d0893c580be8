"""A sweep's curves and heat map, and its coefficients' paths."""

import itertools
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from jaxbv.models.coefficients import term_names
from jaxbv.models.family import Axis
from jaxbv.sweeps.errors import SweepErrors
from jaxbv.views.cells import axes_of, best_through, checked_axis, describe_cell, index, is_several, without
from jaxbv.views.plots import along, style
from jaxbv.views.plots.along import Band, Curve
from jaxbv.views.plots.heat_map import heat_map
from jaxbv.views.words import Unit

NAMED_PATHS = 7


def plot(
    sweep: SweepErrors,
    x: str | None,
    ax: Axes | None,
    unit: Unit | None = None,
    metric: Any = None,
    label: str | None = None,
    **fixed: Any,
) -> Axes:
    """In the error's own unit, or in `unit`, for a report."""
    axes, several = axes_of(sweep), {name: each for name, each in fixed.items() if is_several(sweep, name, each)}
    first, second, _ = axes
    long = [name for name, axis in axes.items() if len(set(style.positions(axis.values))) > 1 and name not in several]
    x = x or ("heatmap" if first in long and second in long else (long or ["size"])[0])
    x = checked_axis(sweep, x, [*axes, "heatmap"], unlisted="step")
    metric = None if metric is None else sweep.metric_name(metric)
    shown = unit or Unit(sweep.problem.target.error_name)
    if x == "heatmap":
        if label is not None:
            raise ValueError('label names a line, and a heat map has none. Pass x too, as in plot("lam", label=...).')
        return heat_map(sweep, best_through(sweep, fixed, metric)["size"], metric, shown, ax)

    listed = without(several, x)
    if not all(map(len, listed.values())):
        raise ValueError("A list of values to draw is empty. Give at least one.")
    curves = []
    for values in itertools.product(*listed.values()):
        cell = without(best_through(sweep, fixed | dict(zip(listed, values, strict=True)), metric), x)
        curve = (_by_step if x == "step" else _curve)(sweep, index(sweep, cell), metric, shown)
        words = (label, describe_cell(sweep, {name: cell[name] for name in listed}))
        curves.append(curve._replace(name=", ".join(str(word) for word in words if word not in (None, "")) or None))
    along_x = axes[x] if sweep.steps is None or x != "step" else Axis(x, sweep.steps[1:], None)
    y_label = f"error ({shown.name})" if metric is None else f"validation {metric}"
    ax = style.prepared(ax, style.axis_label(sweep.models.family, x), y_label)
    along.draw(ax, along_x, curves, higher_is_better=metric is not None and sweep.readings[metric].higher_is_better)
    if unit is not None and x in (first, "size"):
        along.without_wild(ax, along_x.values, np.where(curves[0].failed, np.nan, curves[0].val.mean))
    title = describe_cell(sweep, without(cell, *listed))
    is_of_another = label is not None and along.count_curves(ax) > len(curves) and ax.get_title() != title
    ax.set_title("" if is_of_another else title)
    return ax


def _curve(sweep: SweepErrors, at: tuple[Any, ...], metric: str | None, unit: Unit) -> Curve:
    if metric is None:
        train = Band.of(sweep.mean_train[at], sweep.standard_error(sweep.train_error)[at], unit)
        val = Band.of(sweep.mean_val[at], sweep.se[at], unit)
    else:
        train, val = None, Band(sweep.mean_scores[metric][at], sweep.standard_error(sweep.scores[metric])[at])
    in_use = None if sweep.terms_in_use is None else sweep.terms_in_use[at].mean(-1)
    return Curve(train, val, sweep.failed[at], terms_in_use=in_use)


def _by_step(sweep: SweepErrors, at: tuple[Any, ...], metric: str | None, unit: Unit) -> Curve:
    if sweep.train_error_by_step is None or sweep.val_error_by_step is None:
        raise ValueError("Only a sweep with model= keeps its errors by step. For one fit's cost, use plot_history.")
    if metric is not None:
        raise ValueError("Only the errors are kept by step. Leave out metric.")
    train, val = (
        Band.of(*sweep.over_folds(errors[at].T[1:]), unit)  # step 0 is only the random start
        for errors in (sweep.train_error_by_step, sweep.val_error_by_step)
    )
    return Curve(train, val, ~np.isfinite(val.mean))


def plot_paths(path: SweepErrors, ax: Axes | None) -> Axes:
    """`path` is one model at each λ, fitted to all the rows. Its largest terms are named."""
    assert path.theta is not None
    problem, theta = path.problem, path.theta[0, :, 0, 0, 1:].copy()  # (lam, term), and then class or target
    theta[path.failed[0, :, 0]] = np.nan
    names = term_names(path.models, problem.encoder, theta.shape[1] + 1)
    if theta.ndim == 3:
        outputs = problem.target.names if problem.target.classes is None else problem.target.classes
        names = [f"{name} ({label})" for name in names for label in outputs]
    lams, theta = np.sort(path.lams), theta.reshape(len(theta), -1)[np.argsort(path.lams)]
    ranked = np.argsort(-np.abs(np.nan_to_num(theta)).mean(0))

    ax = style.prepared(ax, "λ", "θ")
    ax.plot(lams, theta[:, ranked[NAMED_PATHS:]], color="#cccccc", linewidth=0.8)
    for term, colour in zip(ranked[:NAMED_PATHS], style.CYCLE, strict=False):
        ax.plot(lams, theta[:, term], color=colour, label=style.literal(names[term], 30))
    style.scale_x(ax, "lam", lams)
    style.legend_below(ax)
    if path.terms_in_use is not None:
        along.terms_along_top(ax, path.lams, path.terms_in_use[0, :, 0, 0], "terms in use")
    ax.set_title(f"{path.models.label()}, fitted to all {problem.rows:,} rows")
    return ax
