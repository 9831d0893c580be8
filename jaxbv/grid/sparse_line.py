"""A fitted line whose terms stay sparse: the columns of a sparse X, or an indicator for each of many categories."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxbv.data.gaps import Filling
from jaxbv.features.layout import Coded, term_inputs
from jaxbv.grid.job import Job


@dataclass(frozen=True)
class SparseLine:
    basis: tuple[np.ndarray, ...]  # a `Basis` with an entry for each term
    weights: np.ndarray  # (..., term)
    filling: Filling | None
    coded: Coded
    pairs = ()  # its weights already put a row in neither category halfway

    @classmethod
    def of(cls, job: Job, basis: tuple[np.ndarray, ...], filling: Filling | None, weights: np.ndarray) -> "SparseLine":
        return cls(basis, weights, filling, job.coded)

    @property
    def origin(self) -> np.ndarray:
        return self.basis[0]

    def __call__(self, X: Any) -> np.ndarray:
        return self.of_prepared(sparse_terms(X, self.coded, self.filling))

    def of_prepared(self, terms: Any) -> Any:
        """Of `sparse_terms`, or of a JAX array of the same numbers."""
        *_, mean, gain = self.basis
        raw = (self.weights * gain).reshape(-1, len(gain))
        linear = (terms @ raw[:, 1:].T + (raw[:, 0] - raw @ mean)).T
        return linear.reshape(*self.weights.shape[:-1], terms.shape[0])

    def from_the_middle(self) -> "SparseLine":
        """Its origin is no training row."""
        return self


def terms_of(job: Job, rows: Any, filling: Filling | None) -> Any:
    """The `sparse_terms` of some of a job's rows."""
    return sparse_terms(job.source.stored(rows), job.coded, filling)


def sparse_terms(x: Any, coded: Coded, filling: Filling | None) -> Any:
    """(row, input) as a `csr_array`, with an indicator for each category in place of a column of codes."""
    from scipy.sparse import csr_array

    if filling is not None:
        x = np.array(x, np.float64)
        filling.apply(x)
    if not coded:
        return csr_array(x)
    inputs = term_inputs(x.shape[1], coded)
    values, columns = np.array(x, np.float64), np.tile(np.searchsorted(inputs, np.arange(x.shape[1])), (len(x), 1))
    for column, categories in coded:
        values[:, column] = (x[:, column] >= 0) & (x[:, column] < categories)  # a new value is in no category
        columns[:, column] += x[:, column].astype(int)
    is_entry = values != 0
    starts = np.append(0, np.cumsum(is_entry.sum(1)))
    return csr_array((values[is_entry], columns[is_entry], starts), shape=(len(x), len(inputs)))
