"""Squared loss by the smaller Gram matrix, of the terms or of the rows. It fails where that loses too many digits."""

from dataclasses import dataclass
from typing import ClassVar

import jax.numpy as jnp
from jax import Array

from jaxbv.core.cost import Norms
from jaxbv.solvers import tiling
from jaxbv.solvers.protocol import Task
from jaxbv.solvers.ridge import moments
from jaxbv.solvers.ridge.direct import Direct, judged
from jaxbv.solvers.rowspace import GRAM_OUTPUTS, intercept_alone
from jaxbv.solvers.solution import Solution, Status


@dataclass(frozen=True)
class Gram(Direct):
    route: ClassVar[str] = "gram"

    def solve(self, task: Task) -> Solution:
        """The other terms are centred, so the intercept stays apart from them in either matrix."""
        design, root = task.design, jnp.sqrt(task.design.share)
        columns, mean = design.columns, intercept_alone(design)
        residual = root * (design.y - mean * columns[0])
        if len(columns) > len(root):
            gram = columns.T @ columns * root[:, None] * root
            # No residual has a part along the intercept or the padding, so neither should count as a small direction.
            ones = root * columns[0]
            unused = ones[:, None] * ones + jnp.diag(root == 0)
            by_row, is_safe = _solved(gram + jnp.diag(gram).max() * unused, residual, task)
            theta = (by_row * root) @ columns.T
        else:
            gram = tiling.gram(design, tiling.count_for(design, GRAM_OUTPUTS))
            theta, is_safe = _solved(gram, columns @ (root * residual), task)
        largest = jnp.sqrt(jnp.linalg.norm(gram))
        solution = judged(theta.at[:, 0].set(mean), task, jnp.ones_like(columns[1:, 0]), largest, ignored=0)
        is_found = is_safe & (solution.status == Status.CONVERGED.value)
        return solution._replace(status=jnp.where(is_found, solution.status, Status.FAILED.value))


def _solved(gram: Array, target: Array, task: Task) -> tuple[Array, Array]:
    """(gram + λ/m)⁻¹ target for each λ, and whether those are accurate."""
    penalty, rounding = task.lams / task.design.m, jnp.finfo(gram.dtype).eps * jnp.linalg.norm(gram)
    if task.norms == Norms.SIMILAR:  # no solver takes more from these terms than their Gram matrix holds
        needed = moments.NOISE * rounding
    else:
        needed = rounding / moments.ACCURACY[gram.dtype.name] + jnp.sum(task.rounding[1:] ** 2)
    is_safe = moments.is_safe(gram, penalty[0], needed)
    bordered = jnp.block([[jnp.zeros_like(target[:1]), target], [target[:, None], gram]])
    harmless = jnp.eye(len(bordered), dtype=gram.dtype)
    return moments.solve(jnp.where(is_safe, bordered, harmless), penalty, tridiagonal=True), is_safe
