"""Values of λ that suit a problem. λ is weighed against a sum over the rows, so they follow the rows' weights."""

import math

import numpy as np

from jaxbv.core.losses import LOGISTIC, SOFTMAX, SQUARED, identity
from jaxbv.data.problem import Problem
from jaxbv.inputs.frames import Column
from jaxbv.inputs.target import holds_classes

FLAT = 10  # times the rows' weight: a λ at which a fit is all but a constant


def ladder(low: int, high: int) -> np.ndarray:
    """The logarithmic grid ..., 0.1, 0.3, 1, 3, ... Rung 0 is 1, and two rungs make a factor of ten."""
    return np.array([float(f"{3 if rung % 2 else 1}e{rung // 2}") for rung in range(low, high + 1)])


def _nearest_rung(lam: float) -> int:
    return round(2 * math.log10(lam))


def widened_lams(lams: np.ndarray, upward: bool, rungs: int) -> np.ndarray:
    """`lams`, sorted, with more rungs of the ladder above them or below the least that is positive."""
    edge = _nearest_rung(lams.max() if upward else lams[lams > 0].min())
    return np.union1d(lams, ladder(edge + 1, edge + rungs) if upward else ladder(edge - rungs, edge - 1))


def for_rows(problem: Problem, lam: float) -> float:
    """A λ that suits squared loss on rows of weight 1, made smaller where Σ w · loss is."""
    return lam * min(1.0, _mean_weight(problem)) * _relative_curvature(problem)


def unit_rung(problem: Problem) -> int:
    """Of the λ that acts as 1 does on rows of weight 1, under squared loss."""
    return _nearest_rung(_mean_weight(problem) * _relative_curvature(problem))


def up_to_flat(problem: Problem, rungs_below_unit: int) -> np.ndarray:
    return ladder(unit_rung(problem) - rungs_below_unit, _nearest_rung(FLAT * problem.data.w.sum()))


def _mean_weight(problem: Problem) -> float:
    return float(problem.data.w[problem.data.w > 0].mean())


def needs_penalty(problem: Problem) -> bool:
    """Whether the cost often has no minimum at λ = 0: with a link, as for counts, and for classes under any loss."""
    loss = problem.target.loss
    if loss.location:
        return False
    has_link = loss in (LOGISTIC, SOFTMAX) or loss.inverse_link is not identity
    return has_link or holds_classes(Column(None, problem.data.y))


def _relative_curvature(problem: Problem) -> float:
    """How much flatter than squared loss a regression's loss is at a typical residual, as a power of ten up to 1.

    A robust loss grows only linearly, so with y in large units a λ that suits squared loss would outweigh it.
    """
    if problem.target.loss == SQUARED or needs_penalty(problem):
        return 1.0
    y, w = problem.data.y, problem.data.w
    centre, residual = np.full(3, np.average(y, weights=w)), problem.data.robust_spread()
    below, exact, above = problem.target.losses(centre + [-residual, 0, residual], centre)
    if not exact < min(below, above):  # predictions are not on y's scale, though no link was declared
        return 1.0
    second_difference = (below - 2 * exact + above) / residual**2
    return 10.0 ** round(math.log10(min(second_difference, 1.0)))
