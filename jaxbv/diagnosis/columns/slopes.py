"""What a line's coefficients say of each group of columns, where that is more than chance."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from jaxbv.core.losses import POISSON, SQUARED
from jaxbv.diagnosis.case import MANY_COLUMNS, Case
from jaxbv.diagnosis.columns.groups import Group, are_indicators
from jaxbv.diagnosis.table import Candidate
from jaxbv.diagnosis.thresholds import VERY_SURE
from jaxbv.features.monomials import terms_of
from jaxbv.features.standardise import Basis
from jaxbv.inputs.encoding import Encoder
from jaxbv.models.coefficients import in_raw_terms
from jaxbv.models.fitting import Fit
from jaxbv.runtime.chunks import ceil_div

MOST_FLOPS = 1e9  # rows × inputs². A sample of the rows gives larger standard errors, which errs on the safe side
JITTER = 1e-10  # of a unit diagonal: a slope that the rows leave open gets a huge standard error


class Slope(NamedTuple):
    """The change in the linear prediction for a unit of one input, with the rest of its group moving as in the rows.

    For one of several indicators, it is the change from the average row to that category.
    """

    group: Group
    input: str  # as the encoder names it
    value: float
    is_shift: bool  # for being in a category or a gap, and not for each unit of an amount


def line_of(own: Candidate, groups: Sequence[Group]) -> tuple[dict[str, float], tuple[Slope, ...]]:
    """Coefficients and slopes on all the rows, if the user's model is a line with one coefficient an input."""
    table, problem = own.table, own.case.problem
    is_line = table.has_monomials and own.models.top == 1 and not problem.classes
    if not (is_line and table.usable[own.cell] and table.family.can_drop_columns(problem)):
        return {}, ()
    line = own.choice.fit
    predictor = line.predictor
    raw = in_raw_terms(terms_of(line.encoder.layout, 1), predictor.origin, Basis(*predictor.basis), predictor.weights)
    coefficients = dict(zip(line.encoder.inputs, raw[1:].tolist(), strict=True))
    return coefficients, tuple(_sure_slopes(own.case, line, raw[1:], groups))


def _sure_slopes(case: Case, line: Fit, coefficients: np.ndarray, groups: Sequence[Group]) -> list[Slope]:
    """`coefficients` are those of `line`, in the user's units and without the intercept."""
    names, used = line.encoder.inputs, np.flatnonzero(coefficients)
    rows = np.flatnonzero(case.problem.data.w)
    if not 0 < len(used) <= min(MANY_COLUMNS, len(rows) - 2):
        return []
    rows = rows[:: ceil_div(len(rows) * len(used) ** 2, int(MOST_FLOPS))]
    X = case.problem.data.source.take(rows)
    roots = _covariance_roots(case, rows, X[:, used], line.predictor(X))

    slopes = []
    for group in groups:
        for along, is_shift, contrast in _contrasts(line.encoder, X, group):
            value, se = contrast @ coefficients, max(np.linalg.norm(root @ contrast[used]) for root in roots)
            if abs(value) > VERY_SURE * se:
                slopes.append(Slope(group, names[along], float(value), is_shift))
    return slopes


def _contrasts(encoder: Encoder, X: np.ndarray, group: Group) -> Iterator[tuple[int, bool, np.ndarray]]:
    """Each input that stands for the group, whether it is an indicator, and how all the inputs move with it."""
    inputs = encoder.value_inputs(group)
    centred = X[:, inputs] - X[:, inputs].mean(0)
    leading = inputs if are_indicators(X[:, inputs]) else encoder.value_inputs(group[:1])
    for along in leading[np.ptp(X[:, leading], axis=0) > 0]:
        x, contrast = X[:, along], np.zeros(X.shape[1])
        if len(leading) > 1:
            contrast[inputs] = centred[x == 1].mean(0)
        else:
            contrast[inputs] = (x - x.mean()) @ centred / (len(x) * x.var())
        yield along, len(leading) > 1 or encoder.categories[encoder.owners[along]] is not None, contrast
    for values, flag in () if encoder.gap_inputs is None else encoder.gap_inputs:
        if values == inputs[0]:
            yield flag, True, 1.0 * (np.arange(X.shape[1]) == flag)


def _covariance_roots(case: Case, rows: np.ndarray, X: np.ndarray, linear: np.ndarray) -> list[np.ndarray]:
    """Matrices R for which RᵀR estimates the covariance of unpenalised coefficients.

    The usual estimate is too small where rows are related or their noise is uneven, and the cluster-robust
    sandwich is too small for a rare category. So both are given.
    """
    problem, target = case.problem, case.problem.target
    w = problem.data.w[rows] / problem.data.w[rows].mean()
    mean = target.response(linear) if target.classes is None else target.probabilities(linear)[1]
    variance = np.ones(len(rows)) if target.loss == SQUARED else mean if target.loss == POISSON else mean * (1 - mean)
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

    blocks = np.arange(len(rows)) if problem.validation else case.blocks[rows]
    gradients = np.zeros((blocks.max() + 1, X.shape[1]))  # (block, input)
    np.add.at(gradients, blocks, X * (w * residuals)[:, None])
    return [np.sqrt(dispersion) * root / norms, gradients @ root.T @ root / norms]
