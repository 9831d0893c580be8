"""Take a design's rows a few at a time: random batches to train on, and blocks in order to evaluate on."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxbv.core.cost import Design, Hypothesis


def sampler(design: Design, size: int) -> Callable[[Array], Design]:
    """A function from a key to a batch of `size` rows, whose cost is an unbiased estimate of the design's.

    The sampling is stratified: the rows are laid end to end, each as long as its weight, and one is drawn from each of
    `size` equal stretches. So a weight of 2 is the row twice, and padding changes nothing.
    If no more than `size` rows have any weight, every batch is all of them.
    """
    total, size = len(design.share), min(size, len(design.share))
    count = jnp.count_nonzero(design.share)
    (counted,) = jnp.nonzero(design.share, size=total)  # padded with row 0
    share = jnp.where(jnp.arange(total) < count, design.share[counted], 0)
    ends, rows = jnp.cumsum(share), design.columns.T

    def draw(key: Array) -> Design:
        points = (jnp.arange(size) + jax.random.uniform(key, (size,), jnp.float32).astype(ends.dtype)) / size
        drawn = jnp.minimum(jnp.searchsorted(ends, points * ends[-1], side="right", method="scan_unrolled"), count - 1)
        index = jnp.where(count <= size, counted[:size], counted[drawn])
        shares = jnp.where(count <= size, share[:size], ends[-1] / size)
        return Design(rows[index].T, design.y[..., index], shares, design.m)

    return draw


def in_blocks(model: Hypothesis, size: int) -> Hypothesis:
    """The same model, which holds the hidden values of only `size` rows at once, also for its gradient."""

    def predict(theta: Any, columns: Array) -> Array:
        rows = columns.shape[1]
        if rows <= size:
            return model.predict(theta, columns)
        blocks = jnp.minimum(jnp.arange(0, rows, size)[:, None] + jnp.arange(size), rows - 1)  # (block, row)
        linear = lax.map(jax.checkpoint(lambda block: model.predict(theta, columns[:, block])), blocks)
        return jnp.moveaxis(linear, 0, -2).reshape(*linear.shape[1:-1], -1)[..., :rows]

    return model._replace(predict=predict)
