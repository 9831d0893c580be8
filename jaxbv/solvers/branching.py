"""Conditions that stay conditions under `vmap`, where `lax.cond` would otherwise run both of its branches."""

from jax import Array
from jax.custom_batching import custom_vmap


@custom_vmap
def anywhere(flag: Array) -> Array:
    """The scalar `flag` or, under `vmap`, whether it holds for any item: one value for the whole batch."""
    return flag


@anywhere.def_vmap
def _over_the_batch(items: int, is_batched: list[bool], flag: Array) -> tuple[Array, bool]:
    return anywhere(flag.any()), False
