"""What L-BFGS remembers of its last steps, and the direction that follows from it. Vectors are (lam, parameter)."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

PAIRS = 8


class Memory(NamedTuple):
    """A ring buffer of the last changes in θ and in the gradient."""

    added: Array  # how many, ever
    theta_diffs: Array  # (PAIRS, lam, parameter)
    grad_diffs: Array  # (PAIRS, lam, parameter)
    rho: Array  # (PAIRS, lam): 1 / (theta_diff · grad_diff), or 0 for a pair not to use

    @classmethod
    def empty(cls, like: Array) -> "Memory":
        pairs = jnp.zeros((PAIRS, *like.shape), like.dtype)
        return cls(jnp.zeros((), jnp.int32), pairs, pairs, jnp.zeros((PAIRS, len(like)), like.dtype))

    def with_pair(self, theta_diff: Array, grad_diff: Array, usable: Array) -> "Memory":
        def put(ring: Array, value: Array) -> Array:
            return lax.dynamic_update_index_in_dim(ring, value, _slot(self.added), 0)

        theta_diff, grad_diff = (jnp.where(usable[:, None], vector, 0) for vector in (theta_diff, grad_diff))
        rho = jnp.where(usable, 1 / dot(theta_diff, grad_diff), 0)
        return Memory(
            self.added + 1, put(self.theta_diffs, theta_diff), put(self.grad_diffs, grad_diff), put(self.rho, rho)
        )

    def apply(self, gradient: Array, precondition: Callable[[Array], Array]) -> Array:
        """The inverse Hessian times the gradient, by the two-loop recursion around `precondition`."""
        stored = jnp.minimum(self.added, PAIRS)

        def pair(age: Array) -> tuple[Array, ...]:
            slot = _slot(self.added - 1 - age)
            return tuple(_at(ring, slot) for ring in (self.theta_diffs, self.grad_diffs, self.rho))

        def first_loop(age: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
            (q, alphas), (theta_diff, grad_diff, rho) = carry, pair(age)
            alpha = rho * dot(theta_diff, q)
            return q - alpha[:, None] * grad_diff, lax.dynamic_update_index_in_dim(alphas, alpha, age, 0)

        q, alphas = lax.fori_loop(jnp.int32(0), stored, first_loop, (gradient, jnp.zeros_like(self.rho)))

        def second_loop(done: Array, r: Array) -> Array:
            age = stored - 1 - done
            theta_diff, grad_diff, rho = pair(age)
            return r + (_at(alphas, age) - rho * dot(grad_diff, r))[:, None] * theta_diff

        return lax.fori_loop(jnp.int32(0), stored, second_loop, precondition(q))


def dot(a: Array, b: Array) -> Array:
    return jnp.sum(a * b, axis=-1)


def _slot(number: Array) -> Array:
    return lax.rem(number, jnp.int32(PAIRS))


def _at(ring: Array, slot: Array) -> Array:
    return lax.dynamic_index_in_dim(ring, slot, keepdims=False, allow_negative_indices=False)
