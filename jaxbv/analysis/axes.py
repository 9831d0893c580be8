"""The axes of a grid: check those that the user gave, and choose the others to suit the data."""

import math
import numbers
from typing import Any

import numpy as np

from jaxbv.analysis import limits
from jaxbv.analysis.arrays import whole_number
from jaxbv.analysis.problem import Models, Problem
from jaxbv.analysis.target import Target
from jaxbv.core.losses import SQUARED
from jaxbv.core.polynomial import count_terms

EVERY_SIZE_UP_TO = 30


def _listed(values: Any, what: str) -> list[Any]:
    if hasattr(values, "tolist"):
        values = values.tolist()
    if isinstance(values, range):
        limits.check_cells(len(values))
    values = list(values) if hasattr(values, "__iter__") and not isinstance(values, str) else [values]
    if not values:
        raise ValueError(f"{what} is empty. Give at least one value, or leave it out.")
    return [value.item() if getattr(value, "ndim", None) == 0 else value for value in values]


def one(value: Any, what: str) -> list[Any]:
    if np.ndim(value):
        raise ValueError(f"{what} must be one number here. Use sweep to try several.")
    return [value]


def terms_at(problem: Problem, degree: int) -> int:
    """Terms that can vary: a constant column must not change the grid."""
    live = np.bincount(problem.encoder.owners, problem.varies) > 0
    return count_terms(tuple(np.array(problem.encoder.layout)[live].tolist()), degree)


def affordable(problem: Problem, degree: int, comfort: float = 1.0) -> bool:
    """Whether a grid of jaxbv's own choosing may go this high: within the limits, and a matter of seconds."""
    terms, squared = terms_at(problem, degree), problem.target.loss == SQUARED
    parameters = terms * max(problem.classes, 1)
    work = problem.rows * parameters * min(parameters, problem.rows)
    return (
        degree <= limits.DEGREE
        and count_terms(problem.encoder.layout, degree) <= problem.most_terms
        and terms > terms_at(problem, degree - 1)
        and parameters <= comfort * (400 if squared else 150) * (4 if degree == 2 else 1)
        and work <= comfort * (5e10 if squared else 2e9)
    )


def models(problem: Problem, degrees: Any = None, widths: Any = None) -> Models:
    if widths is not None:
        if degrees is not None:
            raise ValueError("Pass degrees or widths, not both: either one is the first axis of the grid.")
        values = [whole_number(width, "A width", 1) for width in _listed(widths, "widths")]
        if max(values) > len(problem.varies):
            raise ValueError(f"Width {max(values)} is more than the {len(problem.varies)} columns of X.")
        return Models("width", np.array(values))
    if degrees is not None:
        values = [whole_number(degree, "A degree", 0) for degree in _listed(degrees, "degrees")]
        limits.check_terms(problem.encoder.layout, max(values), problem.rows, problem.most_terms)
        return Models("degree", np.array(values))
    top, highest = 1, 8 if problem.target.loss == SQUARED else 6
    while top < highest and affordable(problem, top + 1) and terms_at(problem, top) < problem.rows:
        top += 1
    return Models("degree", np.arange(1, top + 1))


def ladder(low: int, high: int) -> np.ndarray:
    """..., 0.1, 0.3, 1, 3, ...: rung 0 is 1, and two rungs make a factor of ten."""
    return np.array([float(f"{3 if rung % 2 else 1}e{rung // 2}") for rung in range(low, high + 1)])


def lams(problem: Problem, values: Any = None) -> np.ndarray:
    if values is None:
        # λ is weighed against sums over the rows, so its range follows their total weight.
        w = problem.data.w
        unit, top = (round(2 * math.log10(size)) for size in (w[w > 0].mean(), 10 * w.sum()))
        if problem.target.loss == SQUARED:
            return np.append(0.0, ladder(unit - 8, top))
        return ladder(unit - 6, top)
    values = _listed(values, "lams")
    for lam in values:
        if not isinstance(lam, numbers.Real) or not math.isfinite(lam):
            raise ValueError(f"λ (lam) must be a finite number, but one value is {lam!r}.")
        if lam < 0:
            raise ValueError(f"λ (lam) cannot be negative, but one value is {lam}. Use 0 for no regularisation.")
    return np.array(values, float) + 0.0


def widened(lams: np.ndarray, upward: bool, rungs: int) -> np.ndarray:
    """`lams`, sorted, with more rungs of the ladder above them or below the least that is positive."""
    edge = round(2 * math.log10(lams.max() if upward else lams[lams > 0].min()))
    return np.union1d(lams, ladder(edge + 1, edge + rungs) if upward else ladder(edge - rungs, edge - 1))


def default_lam(target: Target, w: np.ndarray) -> float:
    """1 for the losses that often have no minimum at 0. λ is weighed against the weights, so small ones shrink it."""
    return 0.0 if target.loss == SQUARED else min(1.0, float(w[w > 0].mean()))


def lam(problem: Problem, value: Any) -> np.ndarray:
    return lams(problem, one(default_lam(problem.target, problem.data.w) if value is None else value, "lam"))


def sizes(values: Any, most: int) -> np.ndarray:
    """Rows for each size. `most` is the smallest training fold."""
    values = _listed(values, "sizes")
    fractional = not all(isinstance(value, numbers.Integral) for value in values)
    rows = []
    for value in values:
        if not isinstance(value, numbers.Real) or not float(value) > 0:
            raise ValueError(f"A size must be a positive number of rows or a fraction, but one is {value!r}.")
        if fractional and value <= 1:
            rows.append(max(1, math.floor(float(value) * most + 1e-9)))
        elif not isinstance(value, numbers.Integral):
            raise ValueError(f"The size {value} is a float, so a fraction, but is above 1. Give rows as integers.")
        elif int(value) > most:
            raise ValueError(f"The size {value} is more than the {most} rows of the smallest training fold.")
        else:
            rows.append(int(value))
    return np.array(rows)


def curve_sizes(problem: Problem, most: int) -> np.ndarray:
    """The sizes of a learning curve: every one on tiny data, otherwise ten."""
    least = min(most, 1 if problem.target.classes is None else len(problem.target.classes))
    if most <= EVERY_SIZE_UP_TO:
        return np.arange(least, most + 1)
    return np.unique(np.maximum(sizes(np.linspace(0.1, 1, 10), most), least))
