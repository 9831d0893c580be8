"""The axes of a grid: check those that the user gave, and choose the others to suit the data."""

import math
import numbers
from collections.abc import Mapping
from typing import Any, cast

import numpy as np

from jaxbv.data import limits
from jaxbv.data.problem import Problem
from jaxbv.grid import folds
from jaxbv.grid.splits import Splits
from jaxbv.inputs.arrays import whole_number
from jaxbv.inputs.options import refuse_tracers
from jaxbv.models.estimator.family import Estimator
from jaxbv.models.estimator.grid import ParameterGrid
from jaxbv.models.estimator.settings import parameter_names
from jaxbv.models.family import DEGREE, LAM, RATE, WIDTH, Models
from jaxbv.models.refusals import HIGHER_DEGREE
from jaxbv.models.registry import family_of
from jaxbv.text.messages import quoted, suggestion

EVERY_SIZE_UP_TO = 30
CURVE_SIZES, HOST_CURVE_SIZES = 10, 6


def listed(values: Any, what: str) -> list[Any]:
    refuse_tracers([values])
    if hasattr(values, "tolist"):
        values = values.tolist()
    if isinstance(values, range):
        limits.check_cells(len(values))
    values = list(values) if hasattr(values, "__iter__") and not isinstance(values, str) else [values]
    if not values:
        raise ValueError(f"{what} is empty. Give at least one value.")
    return [value.item() if getattr(value, "ndim", None) == 0 else value for value in values]


def one(value: Any, what: str) -> list[Any]:
    if np.ndim(value):
        raise ValueError(f"{what} must be one number here. Use sweep to try several.")
    return [value]


def models(problem: Problem, degrees: Any = None, widths: Any = None, rates: Any = None, params: Any = None) -> Models:
    """The first axis: the values that were given, checked, or else those that suit the data."""
    given = {DEGREE.name: degrees, WIDTH.name: widths, RATE.name: rates}
    asked = {name: listed(values, f"{name}s") for name, values in given.items() if values is not None}
    found = _models(problem, asked, [f"{name}s" for name in asked if name != DEGREE.name])
    if params is None:
        return found
    family, checked = cast(Estimator, found.family), parameters(problem, params)
    if len(checked) not in (1, 2):
        raise ValueError(
            f"params takes one or two parameters, but has {len(checked)}. Set the others on the estimator."
        )
    if taken := {"size", "fold"} & checked.keys():
        raise ValueError(f"{quoted(taken)} is another axis's name. Put the estimator in a pipeline, which prefixes it.")
    grid = ParameterGrid(family.estimator, family.classes, params=checked)
    return Models(grid, grid.usual_values(problem))


def parameters(problem: Problem, params: Any) -> dict[str, list[Any]]:
    """An estimator's own, checked, each with a list of its values."""
    family = cast(Estimator, family_of(problem.fitting))
    family.check(problem, "params")
    if not isinstance(params, Mapping):
        raise ValueError('params must be a dictionary of names and values to try, such as {"max_depth": [2, 4, 8]}.')
    known = parameter_names(family.estimator)
    for name in params:
        if name not in known:
            in_steps = [each for each in known if each.endswith(f"__{name}")]
            nearest = f"Did you mean {quoted(in_steps)}?" if in_steps else suggestion(str(name), known)
            raise ValueError(f"Your {family.label(1)} has no parameter {quoted([name])}. {nearest}")
    return {name: listed(values, f"params[{name!r}]") for name, values in params.items()}


def model(problem: Problem, degree: Any, width: Any) -> Models:
    """A first axis with just one model."""
    family, given = family_of(problem.fitting), {DEGREE.name: degree, WIDTH.name: width}
    asked = {name: listed(one(value, name), name) for name, value in given.items() if value is not None}
    return _models(problem, {family.axis: [family.usual_value]} | asked, [] if width is None else [WIDTH.name])


def _models(problem: Problem, asked: dict[str, list[Any]], choices: list[str]) -> Models:
    family, degrees = family_of(problem.fitting), asked.get(DEGREE.name)
    if degrees and (degrees != [1] or family.first == DEGREE):  # any model counts as of degree 1
        is_higher = max(whole_number(degree, "A degree", 0) for degree in degrees) > 1
        choices = [*choices, DEGREE.name, *[HIGHER_DEGREE] * is_higher]
    family.check(problem, *choices)
    return family.models(problem, asked)


def lams(problem: Problem, values: Any = None, first_axis: Models | None = None) -> np.ndarray:
    """`values` checked, or else a rising grid for `first_axis`, which is the default one if it is None."""
    family = family_of(problem.fitting) if first_axis is None else first_axis.family
    if values is None:
        return family.usual_lams(problem, family.usual_values(problem) if first_axis is None else first_axis.values)
    values = listed(values, "lams")
    for lam in values:
        if not isinstance(lam, numbers.Real) or not math.isfinite(lam):
            raise ValueError(f"λ (lam) must be a finite number, but one value is {lam!r}.")
        if lam < 0:
            raise ValueError(f"λ (lam) cannot be negative, but one value is {lam}. Use 0 for no regularisation.")
    family.check(problem, *[LAM.name] * any(values))
    return np.array(values, float) + 0.0 if family.has_lam else lams(problem, None, first_axis)


def lam(problem: Problem, value: Any) -> np.ndarray:
    """One λ, checked, as an axis. None is the default, unless that would switch off a penalty that was asked for."""
    if value is None:
        value = family_of(problem.fitting).usual_lam(problem)
        if not value and not problem.fitting.is_plain_ridge:
            option = "l1_ratio" if problem.fitting.l1_ratio else "penalty_factor"
            raise ValueError(
                f"{option} needs a λ: the default of 0 is no penalty at all. Pass lam=, or choose it by "
                f"cross-validation with jaxbv.lambda_curve(X, y, {option}=...).best(), which has .lam and .model."
            )
    return lams(problem, one(value, "lam"))


def sizes(values: Any, splits: Splits) -> np.ndarray:
    """Rows for each size. Fractions are of the smallest training fold."""
    values, smallest, most = listed(values, "sizes"), int(splits.train_rows.min()), _largest_size(splits)
    fractional = not all(isinstance(value, numbers.Integral) for value in values)
    rows = []
    for value in values:
        if not isinstance(value, numbers.Real) or not float(value) > 0:
            raise ValueError(f"A size must be a positive number of rows or a fraction, but one is {value!r}.")
        if fractional and value <= 1:
            rows.append(max(1, math.floor(float(value) * smallest + 1e-9)))
        elif not isinstance(value, numbers.Integral):
            raise ValueError(f"The size {value} is a float, so a fraction, but is above 1. Give rows as integers.")
        elif int(value) > most:
            fold = "smallest" if most == smallest else "last"
            raise ValueError(f"The size {value} is more than the {most} rows of the {fold} training fold.")
        else:
            rows.append(int(value))
    return np.array(rows)


def curve_sizes(problem: Problem, splits: Splits) -> np.ndarray:
    """The sizes of a learning curve: ten, or every one on tiny data, or six where each costs whole fits."""
    most, count = _largest_size(splits), CURVE_SIZES if family_of(problem.fitting).has_lam else HOST_CURVE_SIZES
    least = min(most, 1 if problem.target.classes is None else len(problem.target.classes))
    if most <= EVERY_SIZE_UP_TO and count == CURVE_SIZES:
        return np.arange(least, most + 1)
    return np.unique(np.maximum(most * np.arange(1, count + 1) // count, least))


def _largest_size(splits: Splits) -> int:
    """In time order the folds grow, and each takes as many rows of a size as it has."""
    return int(splits.train_rows.max() if folds.is_time_ordered(splits) else splits.train_rows.min())
