"""Terms that are only ever multiplied: a sparse matrix, with the intercept and the centring inside the product."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array


class CSR(NamedTuple):
    """Compressed sparse rows. Values past the last row's end are padding, and are 0."""

    data: Any
    indices: Any
    indptr: Any

    def times(self, dense: Array) -> Array:
        """(column, ...) -> (row, ...)."""
        from jax.experimental.sparse import BCSR  # which is slow to import

        matrix = BCSR(tuple(self), shape=(len(self.indptr) - 1, len(dense)))  # type: ignore[arg-type]
        return (matrix @ dense.reshape(len(dense), -1)).reshape(-1, *dense.shape[1:])


class SparseTerms(NamedTuple):
    """Term j of row i is matrix[i, j] − mean[j]. The intercept's term has no entries, and a mean of −1."""

    matrix: CSR  # (row, term)
    transpose: CSR  # the gradient's product is ten times quicker with this than with the matrix itself
    mean: Any  # (term,)


def _product(terms: SparseTerms, theta: Array) -> Array:
    """(term, ...) -> linear predictions, (row, ...)."""
    return terms.matrix.times(theta) - jnp.tensordot(terms.mean, theta, 1)


def _transposed_product(terms: SparseTerms, slopes: Array) -> tuple[None, Array]:
    return None, terms.transpose.times(slopes) - jnp.tensordot(terms.mean, slopes.sum(0), 0)


product = jax.custom_vjp(_product)
product.defvjp(lambda terms, theta: (_product(terms, theta), terms), _transposed_product)
