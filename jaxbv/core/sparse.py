"""Terms that are only ever multiplied: a sparse matrix, with the intercept and the centring inside the product."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

RUN_ENTRIES, BLOCK_RUNS = 4, 4096


class CSR(NamedTuple):
    """Compressed sparse rows, which a GPU multiplies by cuSPARSE. The last row ends in zeros, as padding."""

    data: Any
    indices: Any
    indptr: Any

    @classmethod
    def of(cls, matrix: "CSR", rows: int, entries: int) -> "CSR":
        """Padded to so many rows and entries."""
        more = (0, entries - len(matrix.data))
        indptr = np.pad(matrix.indptr, (0, rows + 1 - len(matrix.indptr)), "edge")
        indptr[-1] = entries
        return cls(np.pad(matrix.data, more), np.pad(matrix.indices, more).astype(np.int32), indptr.astype(np.int32))

    def times(self, dense: Array) -> Array:
        """(column, output) -> (row, output)."""
        from jax.experimental import sparse  # which is slow to import

        # Unlike BCSR, this format gets cuSPARSE with no global flag.
        return sparse.csr_matmat(sparse.CSR(tuple(self), shape=(len(self.indptr) - 1, len(dense))), dense)


class Runs(NamedTuple):
    """Each row's entries in runs of one length, which a CPU multiplies eight times as fast as JAX's CSR."""

    data: Any  # (block, entry, run)
    indices: Any  # likewise
    owners: Any  # (block, run): the row of each
    used: Any  # how many blocks come before the padding
    zero: Any  # (row,)

    @classmethod
    def of(cls, matrix: CSR, rows: int, entries: int) -> "Runs":
        """In shapes that hold any matrix of so many rows and entries."""
        lengths = np.diff(matrix.indptr)
        runs, most_runs = -(-lengths // RUN_ENTRIES), min(entries, entries // RUN_ENTRIES + rows)
        block_runs = min(BLOCK_RUNS, most_runs)
        owners = np.zeros((-(-most_runs // block_runs), block_runs), np.uint32)
        owners.flat[: runs.sum()] = np.repeat(np.arange(len(runs)), runs)
        starts = (np.cumsum(runs) - runs) * RUN_ENTRIES
        places = np.arange(len(matrix.data)) + np.repeat(starts - matrix.indptr[:-1], lengths)

        def in_runs(values: np.ndarray) -> np.ndarray:
            padded = np.zeros(owners.size * RUN_ENTRIES, values.dtype)
            padded[places] = values
            return padded.reshape(*owners.shape, RUN_ENTRIES).swapaxes(1, 2).copy()

        used = np.array(-(-runs.sum() // block_runs), np.int32)
        return cls(in_runs(matrix.data), in_runs(matrix.indices.astype(np.uint32)), owners, used, np.zeros(rows))

    def times(self, dense: Array) -> Array:
        def add(block: Array, total: Array) -> Array:
            data, indices = self.data[block], self.indices[block]
            parts = (data[k, :, None] * dense.at[indices[k]].get(mode="promise_in_bounds") for k in range(RUN_ENTRIES))
            return total.at[self.owners[block]].add(sum(parts), mode="promise_in_bounds")

        return lax.fori_loop(jnp.int32(0), self.used, add, jnp.zeros((len(self.zero), dense.shape[1]), dense.dtype))


class SparseTerms(NamedTuple):
    """Term j of row i is matrix[i, j] − mean[j]. The intercept's term has no entries, and a mean of −1."""

    matrix: CSR | Runs  # (row, term)
    transpose: CSR | Runs  # the gradient's product is far quicker with this than with the matrix itself
    mean: Any  # (term,)


def _times(matrix: CSR | Runs, dense: Array) -> Array:
    return matrix.times(dense.reshape(len(dense), -1)).reshape(-1, *dense.shape[1:])


def _product(terms: SparseTerms, theta: Array) -> Array:
    """(term, class, lam) -> linear predictions, (row, class, lam)."""
    return _times(terms.matrix, theta) - jnp.tensordot(terms.mean, theta, 1)


def _transposed_product(terms: SparseTerms, slopes: Array) -> tuple[None, Array]:
    return None, _times(terms.transpose, slopes) - terms.mean[:, None, None] * slopes.sum(0)


product = jax.custom_vjp(_product)
product.defvjp(lambda terms, theta: (_product(terms, theta), terms), _transposed_product)
