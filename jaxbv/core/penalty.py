"""The elastic net: (λ/m) Σ fⱼ (ρ |θⱼ| + (1 − ρ) θⱼ² / 2). Its squared part belongs to the smooth cost."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array


class Penalty(NamedTuple):
    """What multiplies λ for each term, (term,). Both are 0 for the intercept, and for any other term that is free."""

    l1: Any  # fⱼ ρ
    l2: Any  # fⱼ (1 − ρ)

    @classmethod
    def of(cls, l1_ratio: float, factors: np.ndarray) -> "Penalty":
        return cls(factors * l1_ratio, factors * (1 - l1_ratio))

    @property
    def is_free(self) -> Any:
        return (self.l1 == 0) & (self.l2 == 0)

    def sized(self, terms: int) -> "Penalty":
        """For a builder that has fewer terms, or has unused ones after its own."""
        return Penalty(*(np.pad(part, (0, terms), constant_values=1)[:terms] for part in self))


def least_subgradient(theta: Array, gradient: Array, l1: Array) -> Array:
    """The smallest subgradient of smooth cost + Σ l1 |θ|, given the smooth part's. It is 0 just at the minimum."""
    return jnp.where(theta == 0, soft_threshold(gradient, l1), gradient + l1 * jnp.sign(theta))


def entry_lam(theta: Array, summed_gradient: Array, l1: Array, axis: int | tuple[int, ...]) -> Array:
    """The λ below which another term would come in, were the gradient to stay as it is. `l1` is a `Penalty`'s."""
    is_out = (theta == 0) & (l1 > 0) & jnp.isfinite(summed_gradient)
    return jnp.where(is_out, jnp.abs(summed_gradient) / l1, 0).max(axis)


def soft_threshold(values: Array, by: Array) -> Array:
    """Moved toward 0, and exactly 0 where `by` reaches it."""
    return values - jnp.clip(values, -by, by)
