"""The directions of θ that the rows can see. Staying within them gives the least-norm answer at λ = 0."""

from typing import NamedTuple

import jax.numpy as jnp
import jax.scipy.linalg
from jax import Array, lax

from jaxbv.core.cost import Design, Norms
from jaxbv.solvers.protocol import Task
from jaxbv.solvers.solution import Solution, Status

# Singular values under this many roundings of the largest are the SVD's own error.
DOUBLE_NOISE, SINGLE_NOISE = 256, 16
GRAM_NOISE = 16  # likewise for the eigenvalues of a Gram matrix
WIDE = 1.25  # terms a row, from which a QR before the SVD pays
SMALL_FLOPS = 1e7


class RowSpace(NamedTuple):
    """The SVD of the penalised columns, each divided by its norm. Directions past the rank are zero throughout."""

    norm: Array  # (term,): 0 for an empty column
    v: Array  # (term, direction)
    s: Array  # (direction,)
    q: Array  # (term, direction): orthonormal, with the same span as norm · v; v itself if all norms are equal
    ignored: Array  # the largest singular value that was taken for rounding. NaN if a factorisation failed


def _weighted(task: Task) -> tuple[Array, Array]:
    a = task.design.columns[1:] * jnp.sqrt(task.design.share)
    norm = jnp.linalg.norm(a, axis=1)
    if task.norms == Norms.SIMILAR:
        return a, (norm > 0).astype(a.dtype)
    return jnp.where(norm[:, None] > 0, a / norm[:, None], 0), norm


def _by_gram(a: Array) -> tuple[Array, Array]:
    """The singular vectors along the terms, and the singular values, with 0 for those that squaring loses."""
    values, v = jnp.linalg.eigh(a @ a.T, symmetrize_input=False)
    lost = values <= GRAM_NOISE * jnp.finfo(a.dtype).eps * values[-1]
    return v[:, ::-1], jnp.sqrt(jnp.where(lost, 0, values))[::-1]


def _svd(a: Array) -> tuple[Array, Array, Array]:
    """Thin SVD by way of QR, since a GPU's SVD builds the full square factor."""
    terms, rows = a.shape
    if terms > WIDE * rows:
        q, r = jnp.linalg.qr(a)
        v, s, ut = jnp.linalg.svd(r)
        return q @ v, s, ut
    v, s, ut = jnp.linalg.svd(a, full_matrices=False)
    return v, s, ut


def _truncated(norm: Array, v: Array, s: Array, task: Task) -> tuple[RowSpace, Array]:
    """The row space of this SVD, and the order that puts the directions that it keeps first."""
    eps = jnp.finfo(s.dtype).eps
    from_arithmetic = eps * (max(DOUBLE_NOISE, len(v)) if s.dtype == jnp.float64 else SINGLE_NOISE) * s[0]
    from_inputs = jnp.linalg.norm(v.T @ jnp.where(norm[:, None] > 0, task.rounding[1:] / norm[:, None], 0), axis=1)
    kept = (s > jnp.maximum(from_arithmetic, from_inputs)) & (jnp.arange(len(s)) < task.most_rank)
    ignored = jnp.where(jnp.isfinite(s.sum() + v.sum()), jnp.where(kept, 0, s).max(), jnp.nan)
    order = jnp.argsort(~kept, stable=True)
    kept, v, s = kept[order], v[:, order], s[order]
    v, s = jnp.where(kept & (norm[:, None] > 0), v, 0), jnp.where(kept, s, 0)
    if task.norms != Norms.UNEQUAL:
        return RowSpace(norm, v, s, v, ignored), order
    # With its rows sorted and its columns pivoted, QR is accurate row by row, whatever the spread of the norms.
    by_norm = jnp.argsort(-norm)
    q = jax.scipy.linalg.qr((norm[:, None] * v)[by_norm], mode="economic", pivoting=True)[0]
    q = jnp.where(kept & (norm[:, None] > 0), q[jnp.argsort(by_norm)], 0)
    return RowSpace(norm, v, s, q, jnp.where(jnp.isfinite(q.sum()), ignored, jnp.nan)), order


def decompose(task: Task) -> tuple[RowSpace, Array]:
    """The row space, and y's coordinates along its left singular vectors."""
    design = task.design
    a, norm = _weighted(task)
    residual = jnp.sqrt(design.share) * (design.y - intercept_alone(design) * design.columns[0])
    if task.norms == Norms.SIMILAR:
        space = row_space(task)
        return space, jnp.where(space.s > 0, (a @ residual) @ space.v / space.s, 0)
    v, s, ut = _svd(a)
    space, order = _truncated(norm, v, s, task)
    return space, (ut @ residual)[order]


def row_space(task: Task) -> RowSpace:
    """The row space alone, from the Gram matrix where that is safe."""
    a, norm = _weighted(task)
    if task.norms == Norms.SIMILAR:
        v, s = _by_gram(a)
        space = _truncated(norm, v, s, task)[0]
        return space._replace(ignored=space.ignored + jnp.sqrt(GRAM_NOISE * jnp.finfo(a.dtype).eps) * s[0])
    return _truncated(norm, *_directions(a, norm), task)[0]


def _directions(a: Array, norm: Array) -> tuple[Array, Array]:
    """The singular vectors along the terms, and the singular values."""
    terms, rows = a.shape
    if rows <= 2 * terms:
        return _svd(a)[:2]

    def by_qr() -> tuple[Array, Array]:
        return _svd(jnp.linalg.qr(a.T, mode="r").T)[:2]

    if rows * terms**2 < SMALL_FLOPS:  # too little to save for what a second branch takes to compile
        return by_qr()
    values, v = jnp.linalg.eigh(a @ a.T - jnp.diag(norm == 0))  # an empty column gets the eigenvalue −1
    safe = jnp.all(jnp.abs(values) > jnp.finfo(a.dtype).eps ** 0.5 * values[-1])
    return lax.cond(safe, lambda: (v[:, ::-1], jnp.sqrt(jnp.maximum(values[::-1], 0))), by_qr)


def finished(solution: Solution, space: RowSpace) -> Solution:
    """With the spectrum, and marked if a factorisation failed: that raises nothing, and would pass for a rank of 0."""
    failed = jnp.isnan(space.ignored)
    status = jnp.where(failed, Status.FAILED.value, solution.status).astype(solution.status.dtype)
    return solution._replace(theta=jnp.where(failed, jnp.nan, solution.theta), status=status, spectrum=space.s**2)


def intercept_alone(design: Design) -> Array:
    """The mean of y, or 0 for a model without an intercept."""
    return jnp.sum(design.share * design.columns[0] * design.y)


def rotated(design: Design, basis: Array) -> Design:
    """The design whose penalised columns are the combinations in `basis`, (term, direction)."""
    return design._replace(columns=jnp.concatenate([design.columns[:1], basis.T @ design.columns[1:]]))


def whitened(design: Design, space: RowSpace) -> Design:
    scale = space.norm[:, None] * space.s
    return rotated(design, jnp.where(scale > 0, space.v / scale, 0))


def from_directions(z: Array, space: RowSpace) -> Array:
    """θ from its intercept and its coordinates along `space.q`."""
    return jnp.concatenate([z[..., :1], z[..., 1:] @ space.q.T], axis=-1)


def least_norm_with_intercept(solution: Solution, space: RowSpace, task: Task) -> Solution:
    """At λ = 0, of the θ with the same fit, the least in |θ₁:|² + (θ₀ − offset · θ₁:)²."""
    if task.offset is None:
        return solution
    theta, offset = solution.theta[0], task.offset
    seen = space.q @ (offset @ space.q)
    free = jnp.where(jnp.sum(space.s > 0) < jnp.sum(offset != 0), offset - seen, 0)
    intercept = theta[..., :1] - (theta[..., 1:] @ offset)[..., None]
    least = theta.at[..., 1:].add(intercept * free / (1 + free @ free))
    return solution._replace(theta=solution.theta.at[0].set(jnp.where(task.lams[0] == 0, least, theta)))
