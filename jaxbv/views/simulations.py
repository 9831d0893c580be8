"""A simulation in words and plots."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxbv.sweeps.simulation import Risk
from jaxbv.text.messages import quoted

if TYPE_CHECKING:
    from matplotlib.axes import Axes

UNIT = "half the MSE"
Place = tuple[Any, ...]  # on each axis, an index or a slice


def named_axes(risk: Risk) -> dict[str, np.ndarray]:
    return {risk.models.family.axis: risk.models.values, "lam": risk.lams, "size": risk.sizes}


def _parts(risk: Risk) -> dict[str, np.ndarray]:
    return {"error": risk.error, "bias²": risk.bias2, "variance": risk.variance, "noise": risk.noise}


def _cell(risk: Risk, fixed: Mapping[str, Any]) -> Place:
    """The cell with the lowest error among those that `fixed` allows, at the largest size unless it names one."""
    axes = named_axes(risk)
    allowed = {name: np.arange(len(values)) for name, values in axes.items()}
    for name, value in ({"size": risk.sizes.max()} | dict(fixed)).items():
        if np.ndim(value):
            raise ValueError(f"{name} must be one number here, since each part of the error has a line of its own.")
        if name not in axes or not np.isclose(axes[name], value, atol=0).any():
            raise ValueError(f"This simulation has no {name} = {value}. Its axes are {axes}.")
        allowed[name] = np.flatnonzero(np.isclose(axes[name], value, atol=0))
    errors = np.where(risk.failed, np.inf, risk.error)[np.ix_(*allowed.values())]
    lowest = np.unravel_index(np.argmin(errors), errors.shape)
    return tuple(int(places[at]) for places, at in zip(allowed.values(), lowest, strict=True))


def _described(risk: Risk, at: Place) -> str:
    words = (risk.models.label, lambda i: f"λ = {risk.lams[i]:.3g}", lambda i: f"{risk.sizes[i]:,} training rows")
    return ", ".join(word(i) for word, i in zip(words, at, strict=True) if not isinstance(i, slice))


def plot(risk: Risk, x: str | None, ax: "Axes | None", fixed: Mapping[str, Any]) -> "Axes":
    from jaxbv.views.plots import curves

    axes = named_axes(risk)
    x = x or next((name for name, values in axes.items() if len(values) > 1 and name not in fixed), "size")
    x = risk.models.family.axis if x == "degree" else x
    if x not in axes:
        raise ValueError(f"Unknown x {x!r}. Use {quoted(axes)}.")
    line = tuple(slice(None) if name == x else at for name, at in zip(axes, _cell(risk, fixed), strict=True))
    shown = {name: np.where(risk.failed, np.nan, values)[line] for name, values in _parts(risk).items()}
    ax = curves.decomposition(x, axes[x], shown, risk.failed[line], UNIT, ax)
    ax.set_title(_described(risk, line))
    return ax


def plot_fits(risk: Risk, ax: "Axes | None", fixed: Mapping[str, Any]) -> "Axes":
    from jaxbv.views.plots import fits

    if risk.curves is None:
        raise ValueError("Fitted curves can be drawn only for one numeric input. Use plot().")
    at, (x, truth, mean, rounds) = _cell(risk, fixed), risk.curves
    ax = fits.around_truth(x, truth, mean[at], rounds[at], ax)
    ax.set_title(_described(risk, at))
    return ax


def summary(risk: Risk) -> str:
    counts = " × ".join(f"{len(values)} {name}" for name, values in named_axes(risk).items()).replace("lam", "λ")
    lines, at = [f"Simulation: {counts} × {risk.rounds:,} fresh training sets, in {UNIT}"], _cell(risk, {})
    if not risk.failed[at]:
        error, *terms = (f"{name} {values[at]:.4g}" for name, values in _parts(risk).items())
        lines.append(f"lowest at {_described(risk, at)}: {error} = {' + '.join(terms)}")
    return "\n  ".join(filter(None, [*lines, risk.failures]))
