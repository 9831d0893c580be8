"""The default λ under an L1 penalty: from where every penalised term is zero, down in equal ratios."""

import math
from dataclasses import replace

import numpy as np

from jaxbv.data.problem import Problem
from jaxbv.features.family import Models
from jaxbv.grid import folds
from jaxbv.grid.engine import evaluate, linear_fitters
from jaxbv.grid.linear import by_products
from jaxbv.grid.linear.gradient import summed_gradient
from jaxbv.models.jobs import linear_job

COUNT = 48
TALL_RANGE, WIDE_RANGE = 1e-4, 1e-2  # the least λ over the greatest. With more terms than rows, less only interpolates
DIGITS = 3
FAR_ABOVE = 1e12  # times any gradient on standardised terms


def entry_lam(problem: Problem, models: Models) -> float:
    """The least λ at which the largest model, on all the rows, has no penalised term in use."""
    _, y, w = problem.data
    huge = FAR_ABOVE * w.sum() * max(np.abs(y).max(), 1)
    if not problem.fitting.scale:
        huge = float(np.finfo(problem.fitting.precision).max) ** 0.9
    largest = models.one(int(np.argmax(models.values)))
    job = replace(linear_job(problem, largest, np.array([huge]), folds.whole(problem)), keep_predictors=True)
    assert job.penalty is not None
    weights = evaluate(job, linear_fitters(job)).predictors.item().weights
    theta = np.zeros((*weights.shape[:-1], job.builder.size))
    theta[..., : weights.shape[-1]] = weights
    gradient_of = by_products.summed_gradient if job.is_sparse else summed_gradient
    gradient = np.abs(gradient_of(job, theta)).reshape(-1, job.builder.size).max(0)
    counted = (job.penalty.l1 > 0) & (np.arange(len(gradient)) < job.counts[0]) & np.isfinite(gradient)
    return float(np.max(gradient[counted] / job.penalty.l1[counted], initial=0))


def lams(problem: Problem, models: Models) -> np.ndarray:
    """Rising."""
    top = entry_lam(problem, models) or 1.0
    is_tall = np.count_nonzero(problem.data.w) > problem.counts(models).max()
    bottom = top * problem.fitting.l1_ratio * (TALL_RANGE if is_tall else WIDE_RANGE)
    return np.array([_rounded_up(lam) for lam in np.geomspace(bottom, top, COUNT)])


def _rounded_up(value: float) -> float:
    """So that a λ that is printed can be typed in again."""
    power = math.floor(math.log10(value)) - DIGITS + 1
    return float(f"{math.floor(value / 10.0**power) + 1}e{power}")
