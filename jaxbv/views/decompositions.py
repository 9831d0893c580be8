"""A decomposition in words and plots."""

from typing import TYPE_CHECKING, Any

import numpy as np

from jaxbv.diagnosis.decomposition import Components
from jaxbv.views import sweeps
from jaxbv.views.words import Unit

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def _named(parts: Components) -> dict[str, np.ndarray]:
    return {"error": parts.error, "bias²": parts.bias2, "variance": parts.variance, "noise": parts.noise}


def plot(parts: Components, x: str | None, ax: "Axes | None", unit: Unit | None = None, **fixed: Any) -> "Axes":
    from jaxbv.views.plots import curves

    sweep, first = parts.sweep, parts.sweep.models.family.axis
    x = x or (first if len(sweep.models.values) > 1 else "lam")
    if x not in ("degree", first, "lam"):
        raise ValueError(f"Unknown x {x!r}. Use '{first}' or 'lam'.")
    at = sweeps.cell_through(sweep, fixed)
    at[1 if x == "lam" else 0] = at[2] = slice(None)
    line = tuple(at[:2])
    told = unit or Unit(sweep.problem.target.error_name)
    shown = {name: told.of(np.where(parts.converged, values, np.nan)[line]) for name, values in _named(parts).items()}
    if told.is_root:
        shown = {name.removesuffix("²"): values for name, values in shown.items()}
    axis = ("lam", sweep.lams) if x == "lam" else (first, sweep.models.values)
    ax = curves.decomposition(*axis, shown, ~parts.converged[line], told.name, ax)
    if unit is not None:
        curves.without_wild(ax, axis[1], shown["error"])
    ax.set_title(sweeps.describe_cell(sweep, at))
    return sweeps.with_width_named(ax, sweep, axis[0])


def summary(parts: Components) -> str:
    sweep, models = parts.sweep, parts.sweep.models
    shape = f"{len(models.values)} {models.family.axis} × {len(sweep.lams)} λ"
    lines = [f"Decomposition: {shape}, {sweep.splits!r}, in {sweep.problem.target.error_name}"]
    if parts.converged.any():
        at = np.unravel_index(np.argmin(np.where(parts.converged, parts.error, np.inf)), parts.error.shape)
        error, *terms = (f"{name} {values[at]:.4g}" for name, values in _named(parts).items())
        lines.append(f"lowest at {sweeps.describe_cell(sweep, [*at, slice(None)])}: {error} = {' + '.join(terms)}")
    return "\n  ".join(filter(None, [*lines, sweep.failures]))
