"""A fit's coefficients: on the terms it was fitted in, on those its convention names, and in the user's units."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxbv.core.features import Basis, expand
from jaxbv.core.polynomial import Terms, monomials
from jaxbv.grid.job import Job

BLOCK_VALUES = 2**22


@dataclass(frozen=True)
class Polynomial:
    """A fitted polynomial in the centred terms that it was fitted in, where evaluating it loses no digits."""

    terms: Terms
    anchor: np.ndarray
    basis: Basis
    weights: np.ndarray  # (term,), or (class, term)

    def columns(self, X: Any) -> np.ndarray:
        """(term, row)."""
        factors = self.terms.factors[: self.weights.shape[-1]]
        return expand(np.asarray(X, np.float64) - self.anchor, self.basis, factors)

    def __call__(self, X: Any) -> np.ndarray:
        X, step = np.asarray(X), max(1, BLOCK_VALUES // self.weights.shape[-1])
        return np.concatenate([self.weights @ self.columns(X[i : i + step]) for i in range(0, len(X), step)], axis=-1)

    def in_raw_terms(self) -> np.ndarray:
        """The coefficient of each raw monomial, summed in extended precision where the machine has it."""
        count = self.weights.shape[-1]
        centre, unit, mean, gain = (part.astype(np.longdouble) for part in self.basis)
        raw = (self.weights * gain).T
        raw[0] -= mean @ raw
        # Taylor's series moves the origin of one input at a time.
        for offset, (term, lowered, power) in zip((self.anchor + centre) / unit, self.terms.derivatives, strict=True):
            term, lowered, power = term[term < count], lowered[term < count], power[term < count]
            series = raw.copy()
            for order in range(1, power.max(initial=0) + 1):
                step = (series[term].T * (power * -offset / order)).T
                series[term] = 0
                series[lowered] = step
                raw[lowered] += step
        return (raw.T / monomials(unit, self.terms.factors[:count])).T.astype(np.float64)


def published_theta(weights: np.ndarray, basis: Basis, job: Job) -> np.ndarray:
    """θ on the terms that the convention names, from θ on each subset's centred terms. The last axis is the term."""
    count = len(basis.gain)
    theta = weights.copy()
    if job.recipe.scale is not None:
        offset = basis.mean * basis.gain - (0 if job.origin is None else job.origin[:count])
        theta[..., 0] -= weights[..., 1:count] @ offset[1:]
    return theta if job.recipe.stretch is None else theta / job.recipe.stretch
