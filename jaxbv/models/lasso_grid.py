"""The default λ under an L1 penalty: from where every penalised term is zero, down in equal ratios."""

import math

import numpy as np

from jaxbv.data.problem import Problem
from jaxbv.grid.job import LinearJob

COUNT = 48
TALL_RANGE, WIDE_RANGE = 1e-4, 1e-2  # the least λ over the greatest. With more terms than rows, less only interpolates
DIGITS = 3
FAR_ABOVE = 1e12  # times any gradient on standardised terms


def beyond_entry(problem: Problem) -> float:
    """A λ at which no penalised term is in use."""
    if not problem.fitting.scale:
        return float(np.finfo(problem.fitting.precision).max) ** 0.9
    return FAR_ABOVE * problem.data.w.sum() * max(np.abs(problem.data.y).max(), 1)


def lams(job: LinearJob, entry_lam: float, l1_ratio: float) -> np.ndarray:
    """Rising. `job` is of one model on all the rows, whose first penalised term comes in at `entry_lam`."""
    top = entry_lam or 1.0
    bottom = top * l1_ratio * (TALL_RANGE if np.count_nonzero(job.w) > job.counts[0] else WIDE_RANGE)
    return np.array([_rounded_up(lam) for lam in np.geomspace(bottom, top, COUNT)])


def _rounded_up(value: float) -> float:
    """So that a λ that is printed can be typed in again."""
    power = math.floor(math.log10(value)) - DIGITS + 1
    return float(f"{math.floor(value / 10.0**power) + 1}e{power}")
