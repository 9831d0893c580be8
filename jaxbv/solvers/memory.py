"""What L-BFGS remembers of its last steps, and the direction that follows from it. Vectors are (lam, parameter)."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

PAIRS = 8


class Memory(NamedTuple):
    """A ring of pairs."""

    added: Array  # how many, ever
    moves: Array  # (PAIRS, lam, parameter): changes of θ
    turns: Array  # (PAIRS, lam, parameter): changes of the gradient
    rho: Array  # (PAIRS, lam): 1 / (move · turn), or 0 for a pair not to use

    @classmethod
    def empty(cls, like: Array) -> "Memory":
        pairs = jnp.zeros((PAIRS, *like.shape), like.dtype)
        return cls(jnp.zeros((), jnp.int32), pairs, pairs, jnp.zeros((PAIRS, len(like)), like.dtype))

    def with_pair(self, move: Array, turn: Array, usable: Array) -> "Memory":
        def put(ring: Array, value: Array) -> Array:
            return lax.dynamic_update_index_in_dim(ring, value, _slot(self.added), 0)

        move, turn = (jnp.where(usable[:, None], vector, 0) for vector in (move, turn))
        rho = jnp.where(usable, 1 / dot(move, turn), 0)
        return Memory(self.added + 1, put(self.moves, move), put(self.turns, turn), put(self.rho, rho))

    def apply(self, gradient: Array, first_guess: Callable[[Array], Array]) -> Array:
        """The inverse Hessian times the gradient, by the two-loop recursion from that of `first_guess`."""
        held = jnp.minimum(self.added, PAIRS)

        def pair(age: Array) -> tuple[Array, ...]:
            slot = _slot(self.added - 1 - age)
            return tuple(_at(ring, slot) for ring in (self.moves, self.turns, self.rho))

        def back(age: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
            (q, alphas), (move, turn, rho) = carry, pair(age)
            alpha = rho * dot(move, q)
            return q - alpha[:, None] * turn, lax.dynamic_update_index_in_dim(alphas, alpha, age, 0)

        q, alphas = lax.fori_loop(jnp.int32(0), held, back, (gradient, jnp.zeros_like(self.rho)))

        def forth(done: Array, r: Array) -> Array:
            age = held - 1 - done
            move, turn, rho = pair(age)
            return r + (_at(alphas, age) - rho * dot(turn, r))[:, None] * move

        return lax.fori_loop(jnp.int32(0), held, forth, first_guess(q))


def dot(a: Array, b: Array) -> Array:
    return jnp.sum(a * b, axis=-1)


def _slot(number: Array) -> Array:
    return lax.rem(number, jnp.int32(PAIRS))


def _at(ring: Array, slot: Array) -> Array:
    return lax.dynamic_index_in_dim(ring, slot, keepdims=False, allow_negative_indices=False)
