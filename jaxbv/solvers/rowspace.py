"""The row space of a design. Keeping θ within it gives the least-norm answer at λ = 0."""

import math
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jaxbv.core.cost import Design, Norms
from jaxbv.solvers import graded, tiling
from jaxbv.solvers.branching import anywhere
from jaxbv.solvers.protocol import Task
from jaxbv.solvers.solution import Solution, Status
from jaxbv.solvers.tiling import Tiles

# Singular values under this many roundings of the largest are the SVD's own error.
DOUBLE_NOISE, SINGLE_NOISE = 256, 16
GRAM_NOISE = 16  # likewise for the eigenvalues of a Gram matrix
WIDE = 1.25  # terms per row, from which a QR before the SVD pays
SMALL_FLOPS = 1e7  # too little to save for what a second branch takes to compile
LARGE_POWER = 0.2  # of eps. A Gram matrix gives singular values above this share of the largest to nine digits
MOST_BATCHED_TERMS = 1024  # up to here, an accelerator takes the terms' Gram matrix however few the rows
GRAM_OUTPUTS = 16  # a Gram matrix is summed in the tiles that suit this many


class RowSpace(NamedTuple):
    """The SVD of the penalised columns, each divided by its norm. Directions that are left out are zero throughout."""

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


def _by_gram(gram: Array) -> tuple[Array, Array]:
    """The singular vectors and values of a, from a aᵀ, largest first. Values that squaring loses are 0."""
    values, v = jnp.linalg.eigh(-gram, symmetrize_input=False)
    s = jnp.sqrt(jnp.maximum(-values, 0))
    return v, jnp.where(s <= _lost_by_squaring(s), 0, s)


def _lost_by_squaring(s: Array) -> Array:
    return math.sqrt(GRAM_NOISE * jnp.finfo(s.dtype).eps) * s[0]


def _svd(a: Array) -> tuple[Array, Array, Array]:
    """Thin SVD. That of a wide matrix comes from the rows' Gram matrix, where that is as good."""
    terms, rows = a.shape
    if terms <= WIDE * rows:
        v, s, ut = jnp.linalg.svd(a, full_matrices=False)
        return v, s, ut

    def by_qr() -> tuple[Array, Array, Array]:  # since a GPU's SVD builds the full square factor
        q, r = jnp.linalg.qr(a)
        v, s, ut = jnp.linalg.svd(r)
        return q @ v, s, ut

    if terms * rows**2 < SMALL_FLOPS:
        return by_qr()
    v, s, u, is_safe = _by_rows_gram(a)
    return lax.cond(anywhere(~is_safe), by_qr, lambda: (v, s, u.T))


def _from_arithmetic(s: Array, terms: int) -> Array:
    """The singular value that an SVD's own error could give a direction."""
    return jnp.finfo(s.dtype).eps * (max(DOUBLE_NOISE, terms) if s.dtype == jnp.float64 else SINGLE_NOISE) * s[0]


def _from_inputs(norm: Array, v: Array, task: Task) -> Array:
    """(direction,): the singular value that the inputs' own rounding could give each."""
    return jnp.linalg.norm(v.T @ jnp.where(norm[:, None] > 0, task.rounding[1:] / norm[:, None], 0), axis=1)


def _truncated(norm: Array, v: Array, s: Array, task: Task) -> tuple[RowSpace, Array]:
    """The row space of this SVD, and the order that puts the directions that it keeps first."""
    rounding = jnp.maximum(_from_arithmetic(s, len(v)), _from_inputs(norm, v, task))
    kept = (s > rounding) & (jnp.arange(len(s)) < task.most_rank)
    ignored = jnp.where(jnp.isfinite(s.sum() + v.sum()), jnp.where(kept, 0, s).max(), jnp.nan)
    v, s, order = jnp.where(kept & (norm[:, None] > 0), v, 0), jnp.where(kept, s, 0), jnp.arange(len(s))
    if task.norms != Norms.UNEQUAL:
        return RowSpace(norm, v, s, v, ignored), order
    order = jnp.argsort(~kept, stable=True)
    kept, v, s = kept[order], v[:, order], s[order]
    q = jnp.where(kept & (norm[:, None] > 0), graded.orthonormal(v, norm), 0)
    return RowSpace(norm, v, s, q, jnp.where(jnp.isfinite(q.sum()), ignored, jnp.nan)), order


def decompose(task: Task) -> tuple[RowSpace, Array]:
    """The row space, and y's coordinates along its left singular vectors."""
    design = task.design
    a, norm = _weighted(task)
    residual = jnp.sqrt(design.share) * (design.y - intercept_alone(design) * design.columns[0])
    if task.norms == Norms.SIMILAR or task.conditions.first_try:
        space = _with_rank(task)
        return space, jnp.where(space.s > 0, (a @ residual) @ space.v / space.s, 0)
    v, s, ut = _svd(a)
    space, order = _truncated(norm, v, s, task)
    return space, (ut @ residual)[order]


def row_space(task: Task) -> RowSpace:
    """For an iterative solver. Where the penalty fixes θ, it keeps the null space too."""
    return _whole(task) if task.conditions.penalised and task.norms != Norms.UNEQUAL else _with_rank(task)


def _whole(task: Task) -> RowSpace:
    """Orthonormal directions in which the Gram matrix is diagonal. No rank need be judged, so squaring does no harm."""
    design, accelerated = task.design, task.conditions.accelerated
    terms, rows = design.columns[1:].shape
    if terms > WIDE * rows and not (accelerated and terms <= MOST_BATCHED_TERMS):
        a = design.columns[1:] * jnp.sqrt(design.share)
        q, r = jnp.linalg.qr(a)
        v, s = _by_gram(r @ r.T)
        v, norm = q @ v, a.any(1).astype(a.dtype)
    else:
        gram = tiling.gram(design, 1 if accelerated else tiling.count_for(design, GRAM_OUTPUTS))[1:, 1:]
        (v, s), norm = _by_gram(gram), (jnp.diag(gram) > 0).astype(gram.dtype)
    kept = jnp.maximum(s, _lost_by_squaring(s)) >= _from_inputs(norm, v, task)
    ignored = jnp.where(jnp.isfinite(s.sum() + v.sum()), jnp.where(kept, 0, s).max(), jnp.nan)
    v = jnp.where(kept & (norm[:, None] > 0), v, 0)
    return RowSpace(norm, v, jnp.where(kept, s, 0), v, ignored)


def _with_rank(task: Task) -> RowSpace:
    a, norm = _weighted(task)
    if task.norms == Norms.SIMILAR:
        v, s = _by_gram(a @ a.T)
        space = _truncated(norm, v, s, task)[0]
        return space._replace(ignored=space.ignored + _lost_by_squaring(s))
    if task.conditions.first_try:
        v, s, is_safe = _by_checked_gram(a)
        return _truncated(norm, v, jnp.where(is_safe, s, jnp.nan), task)[0]
    return _truncated(norm, *_directions(a), task)[0]


def _by_checked_gram(a: Array) -> tuple[Array, Array, Array]:
    """`_by_gram`, and whether it is as good as an SVD."""
    terms, rows = a.shape
    if terms > max(rows, MOST_BATCHED_TERMS):
        v, s, _, is_safe = _by_rows_gram(a)
        return v, s, is_safe
    v, s = _by_gram(a @ a.T)
    return v, *_checked(s, jnp.linalg.norm(v.T @ a, axis=1), terms)


def _by_rows_gram(a: Array) -> tuple[Array, Array, Array, Array]:
    """Likewise, with the singular vectors along the rows too."""
    u, s = _by_gram(lax.optimization_barrier(a.T) @ a)  # a product that transposes its first factor is far slower
    v = a @ u
    s, is_safe = _checked(s, jnp.linalg.norm(v, axis=0), len(a))
    return jnp.where(s > 0, v / s, 0), s, u, is_safe


def _checked(s: Array, sizes: Array, terms: int) -> tuple[Array, Array]:
    """The large singular values, and whether every other direction's own size is no more than rounding."""
    eps = jnp.finfo(s.dtype).eps
    is_large = s > eps**LARGE_POWER * s[0]
    condition = s[0] / jnp.where(is_large, s, jnp.inf).min()
    rounding = jnp.maximum(GRAM_NOISE * eps * condition * s[0], _from_arithmetic(s, terms))
    return jnp.where(is_large, s, 0), jnp.all(is_large | (sizes <= rounding))


def _directions(a: Array) -> tuple[Array, Array]:
    """The singular vectors along the terms, and the singular values."""
    terms, rows = a.shape
    if rows <= 2 * terms:
        return _svd(a)[:2]

    def by_qr() -> tuple[Array, Array]:
        return _svd(jnp.linalg.qr(a.T, mode="r").T)[:2]

    if rows * terms**2 < SMALL_FLOPS:
        return by_qr()
    v, s, is_safe = _by_checked_gram(a)
    return lax.cond(anywhere(~is_safe), by_qr, lambda: (v, s))


def finished(solution: Solution, space: RowSpace) -> Solution:
    """Marked if a factorisation failed: that raises nothing, and would pass for a rank of 0."""
    failed = jnp.isnan(space.ignored)
    status = jnp.where(failed, Status.FAILED.value, solution.status).astype(solution.status.dtype)
    return solution._replace(theta=jnp.where(failed, jnp.nan, solution.theta), status=status)


def intercept_alone(design: Design) -> Array:
    """The mean of y, or 0 for a model without an intercept."""
    return jnp.sum(design.share * design.columns[0] * design.y)


def with_intercept(basis: Array) -> Array:
    """(term, direction), with the intercept as the first of each."""
    return jnp.pad(basis, ((1, 0), (1, 0))).at[0, 0].set(1)


def rotated(design: Design, basis: Array, tiles: int = 1) -> Tiles:
    """The design whose penalised columns are the combinations in `basis`, (term, direction)."""
    combinations = with_intercept(basis).T  # one product, and no copy of the design
    return Tiles.of(design, tiles, lambda columns: combinations @ columns)


def is_empty(design: Design, space: RowSpace) -> Array:
    """For the intercept and each direction, whether its column is all zeros."""
    return ~jnp.append(design.columns[0].any(), space.q.any(0))


def whitened(design: Design, space: RowSpace) -> Design:
    scale = space.norm[:, None] * space.s
    return design._replace(columns=rotated(design, jnp.where(scale > 0, space.v / scale, 0)).stack.columns[0])


def from_directions(z: Array, space: RowSpace) -> Array:
    """θ from its intercept and its coordinates along `space.q`."""
    return jnp.concatenate([z[..., :1], z[..., 1:] @ space.q.T], axis=-1)


def least_norm_with_intercept(solution: Solution, space: RowSpace, task: Task) -> Solution:
    """At λ = 0, of the θ with the same fit, the least in |θ₁:|² + (θ₀ − offset · θ₁:)²."""
    if task.offset is None:
        return solution
    theta, offset = solution.theta[0], task.offset
    in_span = space.q @ (offset @ space.q)
    free = jnp.where(jnp.sum(space.s > 0) < jnp.sum(offset != 0), offset - in_span, 0)
    intercept = theta[..., :1] - (theta[..., 1:] @ offset)[..., None]
    least = theta.at[..., 1:].add(intercept * free / (1 + free @ free))
    return solution._replace(theta=solution.theta.at[0].set(jnp.where(task.lams[0] == 0, least, theta)))
