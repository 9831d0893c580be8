"""From blocks of rows to a subset's basis, and to a square design that has the same cost under squared loss.

The design comes from the terms' Gram matrix. Where that loses digits, the terms are whitened by it and summed again,
which is as accurate as a QR factorisation (Stathopoulos and Wu's SVQB).
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbv.core.cost import Design
from jaxbv.features.design import TiledRows
from jaxbv.features.monomials import monomials
from jaxbv.features.standardise import Basis, Monomials, gain_of
from jaxbv.grid.linear.blocks import Blocks
from jaxbv.runtime import programs

EPS = np.finfo(np.float64).eps
CONSTANT = EPS**0.75  # a term is constant if its spread is under this share of its size
NOISE = 16 * EPS  # eigenvalues under this share of the largest are rounding
WELL_CONDITIONED = 1e-6  # with none under this share, one Gram matrix is enough


class Compressed(NamedTuple):
    basis: Basis  # in which constant terms have no gain
    design: Design  # its y is (row,), or (target, row)


class _Products(NamedTuple):
    """Weighted sums, of the terms besides the intercept."""

    gram: Any  # (term, term)
    with_y: Any  # (term,), or (term, target)


def _sum_inputs(rows: TiledRows, *_: None) -> tuple[Array, ...]:
    x = jnp.where(rows.w[:, None] > 0, rows.x, 0)
    return rows.w @ x, rows.w @ jnp.abs(x), rows.w @ rows.y


def _terms(rows: TiledRows, builder: Monomials, basis: Basis) -> Array:
    return jnp.where(rows.w > 0, builder.expand(rows.x, basis), 0)[1:]


def _sum_terms(rows: TiledRows, shared: tuple[Monomials, Basis], _: None) -> Array:
    return _terms(rows, *shared) @ rows.w


def _sum_products(rows: TiledRows, shared: tuple[Monomials, Basis, Array, Array | None], _: None) -> _Products:
    builder, basis, y_mean, whitening = shared
    root = jnp.sqrt(rows.w)
    terms = _terms(rows, builder, basis) * root
    if whitening is not None:
        terms = whitening @ terms
    return _Products(terms @ terms.T, terms @ ((rows.y - y_mean).T * root).T)


def _unscaled_basis(blocks: Blocks, builder: Monomials) -> tuple[Basis, np.ndarray]:
    """With a gain of 1, and the mean of y. Without an intercept, the means are 0."""
    job, m = blocks.run.job, blocks.weight
    x_sum, size_sum, y_sum = blocks.total(_sum_inputs, None, None)
    unit = np.ldexp(1.0, np.frexp(size_sum / m)[1])  # a power of two costs no digit
    basis = Basis(x_sum / m * job.centred, unit, np.zeros(builder.size), np.ones(builder.size))
    if job.intercept:
        basis = basis._replace(mean=np.append(0, blocks.total(_sum_terms, None, (builder, basis)) / m))
    return basis, np.asarray(y_sum / m * job.intercept)


def compressed(blocks: Blocks) -> Compressed:
    job, builder, m = blocks.run.job, blocks.run.job.builder, blocks.weight
    assert isinstance(builder, Monomials)
    basis, y_mean = _unscaled_basis(blocks, builder)
    gram, with_y = (sums / m for sums in blocks.total(_sum_products, None, (builder, basis, y_mean, None)))

    spread = np.sqrt(np.append(1, np.diag(gram)))
    size = np.maximum(np.abs(basis.mean), monomials(spread[1:], builder.factors) * job.centred)
    varies = spread > CONSTANT * size
    spread = np.where(varies, spread, 0)
    inverse = np.divide(1, spread, out=np.zeros_like(spread), where=varies)[1:]
    # A constant term gets a unit diagonal, so that it does not pass for a dependence.
    empty = np.diag(~varies[1:])
    gram, with_y = gram * inverse * inverse[:, None] + empty, (with_y.T * inverse).T

    values, vectors = _eigen(gram)
    colouring = np.eye(len(values))  # undoes the whitening
    if values[0] < WELL_CONDITIONED * values[-1]:
        root = np.sqrt(np.maximum(values, NOISE * values[-1]))
        whitening, colouring = (vectors / root).T * inverse, vectors * root
        gram, with_y = (sums / m for sums in blocks.total(_sum_products, None, (builder, basis, y_mean, whitening)))
        values, vectors = _eigen(gram)
    root = np.sqrt(np.where(values > NOISE * values[-1], values, 0))
    along_y = np.divide(with_y.T @ vectors, root, out=np.zeros(with_y.T.shape), where=root > 0)

    gain = programs.call(gain_of, spread, basis.unit, builder, np.array(job.intercept)) * varies
    columns = np.pad(colouring @ (vectors * root), ((1, 0), (1, 0))) * (spread * gain)[:, None]
    columns[0, 0] = job.intercept
    y = np.concatenate([y_mean[..., None], along_y], axis=-1)
    design: tuple[Any, ...] = columns, y, np.ones(builder.size), np.array(m)
    return Compressed(basis._replace(gain=gain), Design(*design))


def _eigen(gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rising values, and their vectors. They are NaN after an overflow, from which LAPACK might never return."""
    if not np.isfinite(gram).all():
        return np.full(len(gram), np.nan), np.full(gram.shape, np.nan)
    return programs.call(_eigh, gram)


def _eigh(gram: Array) -> tuple[Array, Array]:
    return tuple(jnp.linalg.eigh(gram))
