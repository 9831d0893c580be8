"""The axes of a sweep or a simulation, and its cells by name."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxbv.models.family import Axis
from jaxbv.sweeps.errors import SweepErrors
from jaxbv.sweeps.simulation import Risk
from jaxbv.text.messages import quoted

if TYPE_CHECKING:
    import pandas as pd

Grid = SweepErrors | Risk
Cell = dict[str, int]  # a place on each of some axes. Along any other, it stands for a line of cells


def axes_of(grid: Grid) -> dict[str, Axis]:
    axes = (*grid.models.family.axes(grid.models.values, grid.lams), Axis("size", grid.sizes, None))
    return {axis.name: axis for axis in axes}


def named_axes(grid: Grid) -> dict[str, np.ndarray]:
    return {name: axis.values for name, axis in axes_of(grid).items()}


def without(by_axis: Mapping[str, Any], *names: str) -> dict[str, Any]:
    return {name: value for name, value in by_axis.items() if name not in names}


def index(grid: Grid, cell: Cell) -> tuple[Any, ...]:
    return tuple(cell.get(name, slice(None)) for name in named_axes(grid))


def checked_axis(grid: Grid, x: str, known: Sequence[str], unlisted: str = "") -> str:
    """The name "degree" means the first axis, whatever the family calls it."""
    x = grid.models.family.axis if x == "degree" and x not in known else x
    if x not in (*known, unlisted):
        raise ValueError(f"Unknown x {x!r}. Use {quoted(filter(None, known))}.")
    return x


def _matches(values: np.ndarray, value: Any) -> np.ndarray:
    if values.dtype != object and isinstance(value, int | float | np.number | np.ndarray):
        return np.isclose(values, value, atol=0)
    return np.array([each == value for each in values.tolist()])


def is_several(grid: Grid, name: str, value: Any) -> bool:
    """Whether it is a list of an axis's values. One value may be a tuple, as for a network's layers."""
    if isinstance(value, list | tuple):
        return name not in named_axes(grid) or not _matches(named_axes(grid)[name], value).any()
    return bool(np.ndim(value))


def places(grid: Grid, fixed: Mapping[str, Any]) -> Cell:
    """Of the values that the user gave."""
    axes, cell = named_axes(grid), {}
    for name, value in fixed.items():
        if is_several(grid, name, value):
            raise ValueError(f"{name} must be one number here. Only a sweep's curve along another axis takes a list.")
        if name not in axes or not (is_equal := _matches(axes[name], value)).any():
            known = without(axes, "")
            raise ValueError(f"This {type(grid).__name__.lower()} has no {name} = {value}. Its axes are {known}.")
        cell[name] = int(np.argmax(is_equal))
    return cell


def best_through(sweep: SweepErrors, fixed: Mapping[str, Any], metric: str | None = None) -> Cell:
    """On each axis, the value in `fixed` or else the best cell's."""
    largest, means = int(np.argmax(sweep.sizes)), sweep.mean_val if metric is None else sweep.mean_scores[metric]
    has_best = (~sweep.failed & np.isfinite(means))[..., largest].any()
    best = sweep.best_index("min", metric) if has_best else (0, 0, largest)
    return dict(zip(named_axes(sweep), best, strict=True)) | places(sweep, fixed)


def lowest(grid: Grid, errors: np.ndarray, fixed: Mapping[str, Any]) -> Cell:
    """Among the cells that `fixed` allows, at the largest size unless it names one. Failed cells are passed over."""
    cell = places(grid, {"size": grid.sizes.max(), **fixed})
    allowed = np.where(grid.failed, np.inf, errors)[index(grid, cell)]
    free = map(int, np.unravel_index(np.argmin(allowed), allowed.shape))
    return cell | dict(zip(without(named_axes(grid), *cell), free, strict=True))


def describe_cell(grid: Grid, cell: Cell, digits: int = 6) -> str:
    """Such as "degree 3, λ = 0.1, 80 training rows". `digits` are those of λ."""
    first, second, _ = named_axes(grid)
    words = [grid.models.label(cell[first])] if first in cell else []
    if second in cell:
        words.append(grid.models.family.second_label(grid.lams[cell[second]], digits))
    if "size" in cell:
        words.append(f"{grid.sizes[cell['size']]:,} training rows")
    return ", ".join(filter(None, words))


def frame(axes: dict[str, np.ndarray], columns: dict[str, np.ndarray]) -> "pd.DataFrame":
    """One row for each cell, with its value on each axis."""
    import pandas as pd

    coordinates = dict(zip(axes, np.meshgrid(*axes.values(), indexing="ij"), strict=True))
    return pd.DataFrame({name: values.ravel() for name, values in (coordinates | columns).items() if name})
