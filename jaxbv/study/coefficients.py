"""A polynomial's coefficients: on the terms that its convention names, and in the user's units."""

from typing import Any

import numpy as np

from jaxbv.features.monomials import Terms, monomials
from jaxbv.features.standardise import Basis, Monomials
from jaxbv.grid.job import Job
from jaxbv.inputs.encoding import Encoder
from jaxbv.study.problem import Models


def published_theta(weights: np.ndarray, basis: Any, job: Job) -> np.ndarray:
    """θ on the terms that the convention names, from θ on each subset's centred terms. The last axis is the term."""
    recipe, theta = job.recipe, weights.copy()
    if not isinstance(recipe, Monomials):
        return theta
    if recipe.scale is not None:
        *_, mean, gain = basis
        count = min(len(gain), weights.shape[-1])
        offset = (mean * gain)[:count] - (0 if job.course_mean is None else job.course_mean[:count])
        theta[..., 0] -= weights[..., 1:count] @ offset[1:]
    return theta if recipe.stretch is None else theta / recipe.stretch


def in_raw_terms(terms: Terms, origin: np.ndarray, basis: Basis, weights: np.ndarray) -> np.ndarray:
    """The coefficient of each raw monomial, summed in extended precision where the machine has it."""
    count = weights.shape[-1]
    centre, unit, mean, gain = (part.astype(np.longdouble) for part in basis)
    raw = (weights * gain[:count]).T
    raw[0] -= mean[:count] @ raw
    # Taylor's series moves the origin of one input at a time.
    for offset, entries in zip((origin + centre) / unit, terms.derivatives, strict=True):
        term, lowered, power = entries[:, entries[0] < count]
        series = raw.copy()
        for order in range(1, power.max(initial=0) + 1):
            step = (series[term].T * (power * -offset / order)).T
            series[term] = 0
            series[lowered] = step
            raw[lowered] += step
    return (raw.T / monomials(unit, terms.factors[:count])).T.astype(np.float64)


def term_names(models: Models, encoder: Encoder, count: int) -> list[str]:
    """Of the first `count` terms, without the intercept."""
    terms = models.family.monomials(models.top, encoder.layout)
    if terms is None:
        return [f"{models.family.name} term {j}" for j in range(1, count)]
    return terms.names(encoder.inputs)[: count - 1]
