"""The table of the columns that matter, for a diagnosis of format 1 or 2. Those shuffled each column alone."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from jaxbv.core.losses import SQUARED
from jaxbv.data.problem import Problem
from jaxbv.inputs.arrays import DATES, DURATIONS
from jaxbv.inputs.encoding import Encoder
from jaxbv.results.diagnosis import Diagnosis
from jaxbv.results.model import Model
from jaxbv.text.messages import printable, quoted
from jaxbv.views.page import Table
from jaxbv.views.words import Unit, figure, plain_unit

LEAST_RISE = 0.002  # of the error: a smaller one would not show in four digits of its root
SLOPES_SHOWN = 2
BLOCKS = 200  # of rows, which are taken to be independent
SURELY = 2.5  # standard errors
MOST_INPUTS = 1000
MOST_FLOPS = 1e9  # rows × inputs². A sample of the rows gives larger standard errors, which errs on the safe side
JITTER = 1e-10  # of a unit diagonal: a slope that the rows leave open gets a huge standard error


class Slope(NamedTuple):
    column: str
    input: str  # as the encoder names it
    value: float
    is_shift: bool  # for being in a category or a gap, and not for each unit of an amount


def column_table(found: Diagnosis, line: Model | None, groups: np.ndarray | None) -> Table | None:
    """For each column, the best model's error with it shuffled, and the slope along it of the user's line."""
    if found.verdict == "no_signal" or not found.importance:
        return None
    problem, resolution = found.sweep.problem, found.sweep.resolution
    unit, error = plain_unit(problem), 0.0 if found.winner.val_error <= resolution else found.winner.val_error
    rows = [[name, _rise(unit, error, rise)] for name, rise in found.importance.items() if error or rise > resolution]
    header = ["Column", f"Best model's {unit.name} if it is shuffled"]
    slopes = [] if line is None else _sure_slopes(problem, line, list(found.importance), groups)
    if not slopes:
        return Table(header, rows)
    target = problem.target
    scale = target.name if target.classes is None else f"log-odds of {quoted(target.classes[-1:])}"
    header.append(f"Your line's coefficient, in {printable(scale)}")
    for row in rows:
        row.append(_slopes_text([slope for slope in slopes if slope.column == row[0]], problem.encoder))
    return Table(header, rows)


def _rise(unit: Unit, error: float, rise: float) -> str:
    return unit.change(error, error + rise).removeprefix(unit.name).strip() if rise > LEAST_RISE * error else "no worse"


def _slopes_text(slopes: list[Slope], encoder: Encoder) -> str:
    """A number's slope and then its gaps' shift, or the largest shifts of the categories."""
    largest = sorted(slopes, key=lambda slope: (slope.is_shift, -abs(slope.value)))
    parts = [_slope_text(slope, encoder) for slope in largest[:SLOPES_SHOWN]]
    return ", ".join(parts or ["unsure"]) + (", …" if len(slopes) > len(parts) else "")


def _slope_text(slope: Slope, encoder: Encoder) -> str:
    value = f"{'+' if slope.value > 0 else ''}{figure(slope.value)}"
    if slope.is_shift:
        return f"{value} if {slope.input.removeprefix(f'{slope.column}=')}"
    is_time = encoder.kinds[encoder.names.index(slope.column)] in (DATES, DURATIONS) if encoder.kinds else False
    return f"{value} a {'day' if is_time else 'unit'}"


def _sure_slopes(problem: Problem, line: Model, columns: list[str], groups: np.ndarray | None) -> list[Slope]:
    """Those that are more than chance."""
    coefficients, rows = line.coef, np.flatnonzero(problem.data.w)
    used = np.flatnonzero(coefficients)
    if not 0 < len(used) <= min(MOST_INPUTS, len(rows) - 2):
        return []
    rows = rows[:: int(np.ceil(len(rows) * len(used) ** 2 / MOST_FLOPS))]
    X = problem.data.source.take(rows)
    blocks = np.arange(len(rows)) if problem.validation else (rows if groups is None else groups[rows]) % BLOCKS
    roots = _covariance_roots(problem, rows, blocks, X[:, used], line.predictor(X))

    slopes = []
    for column in columns:
        for along, is_shift, contrast in _contrasts(line.encoder, X, column):
            value, se = contrast @ coefficients, max(np.linalg.norm(root @ contrast[used]) for root in roots)
            if abs(value) > SURELY * se:
                slopes.append(Slope(column, line.encoder.inputs[along], float(value), is_shift))
    return slopes


def _contrasts(encoder: Encoder, X: np.ndarray, column: str) -> Iterator[tuple[int, bool, np.ndarray]]:
    """Each input that stands for the column, whether it is an indicator, and how all the inputs move with it."""
    entries = [entry for entry in encoder.columns if encoder.names[entry] == column]
    inputs = np.flatnonzero(np.isin(encoder.owners, entries))
    centred = X[:, inputs] - X[:, inputs].mean(0)
    for along in inputs[np.ptp(X[:, inputs], axis=0) > 0]:
        x, contrast = X[:, along], np.zeros(X.shape[1])
        if len(inputs) > 1:
            contrast[inputs] = centred[x == 1].mean(0)
        else:
            contrast[inputs] = (x - x.mean()) @ centred / (len(x) * x.var())
        yield along, len(inputs) > 1 or encoder.categories[encoder.owners[along]] is not None, contrast
    for values, flag in () if encoder.gap_inputs is None else encoder.gap_inputs:
        if values == inputs[0]:
            yield flag, True, 1.0 * (np.arange(X.shape[1]) == flag)


def _covariance_roots(
    problem: Problem, rows: np.ndarray, blocks: np.ndarray, X: np.ndarray, linear: np.ndarray
) -> list[np.ndarray]:
    """Matrices R for which RᵀR estimates the covariance of unpenalised coefficients.

    The usual estimate is too small where rows are related or their noise is uneven, and the cluster-robust
    sandwich is too small for a rare category. So both are given.
    """
    target = problem.target
    w = problem.data.w[rows] / problem.data.w[rows].mean()
    mean = target.response(linear) if target.classes is None else target.probabilities(linear)[1]
    variance = np.ones(len(rows)) if target.loss == SQUARED else mean * (1 - mean)
    residuals, curvature = problem.data.y[rows] - mean, w * variance + np.finfo(float).tiny
    dispersion = w @ residuals**2 / curvature.sum() * len(rows) / max(len(rows) - X.shape[1] - 1, 1)
    if target.loss != SQUARED:
        dispersion = max(dispersion, 1)

    X = X - np.average(X, axis=0, weights=curvature)
    norms = np.sqrt(curvature @ X**2)
    norms[norms == 0] = 1
    X = X / norms
    eigenvalues, vectors = np.linalg.eigh((X.T * curvature) @ X)
    root = (vectors / np.sqrt(np.maximum(eigenvalues, JITTER))).T  # of the inverse Hessian

    gradients = np.zeros((blocks.max() + 1, X.shape[1]))  # (block, input)
    np.add.at(gradients, blocks, X * (w * residuals)[:, None])
    return [np.sqrt(dispersion) * root / norms, gradients @ root.T @ root / norms]
