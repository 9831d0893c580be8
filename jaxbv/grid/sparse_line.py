"""A fitted line whose terms stay sparse: the columns of a sparse X, indicators of many categories, or words."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxbv.data.gaps import Filling
from jaxbv.features.layout import Coded, term_inputs
from jaxbv.grid.text.tfidf import TfIdf


@dataclass(frozen=True)
class SparseLine:
    basis: tuple[np.ndarray, ...]  # a `Basis` with an entry for each term
    weights: np.ndarray  # (..., term)
    filling: Filling | None
    coded: Coded
    weightings: tuple[TfIdf, ...] = ()  # of each column of text
    pairs = ()  # its weights already put a row in neither category halfway

    @property
    def origin(self) -> np.ndarray:
        return self.basis[0]

    def __call__(self, X: Any) -> np.ndarray:
        return self.of_prepared(sparse_terms(X, self.coded, self.filling, self.weightings))

    def of_prepared(self, terms: Any) -> Any:
        """Of `sparse_terms`, or of a JAX array of the same numbers."""
        *_, mean, gain = self.basis
        raw = (self.weights * gain).reshape(-1, len(gain))
        linear = (terms @ raw[:, 1:].T + (raw[:, 0] - raw @ mean)).T
        return linear.reshape(*self.weights.shape[:-1], terms.shape[0])

    def from_the_middle(self) -> "SparseLine":
        """Its origin is no training row."""
        return self


def sparse_terms(X: Any, coded: Coded, filling: Filling | None, weightings: tuple[TfIdf, ...]) -> Any:
    """(row, input) as a `csr_array`, with a term for each category of a column of codes, and for each word."""
    from scipy.sparse import csr_array

    x = X if filling is None and not coded else np.array(X, np.float64)
    if filling is not None:
        filling.apply(x)
    if not coded:
        return csr_array(x)
    inputs = term_inputs(x.shape[1], coded)
    first_terms = np.searchsorted(inputs, np.arange(x.shape[1]))
    columns = np.tile(first_terms, (len(x), 1))
    for column, categories in coded:
        columns[:, column] += x[:, column].astype(int)
        x[:, column] = (x[:, column] >= 0) & (x[:, column] < categories)  # a new value is in no category
    is_entry, shape = x != 0, (len(x), len(inputs))
    terms = csr_array((x[is_entry], columns[is_entry], np.append(0, np.cumsum(is_entry.sum(1)))), shape=shape)
    for weighting in weightings:
        words = weighting(X)
        terms += csr_array((words.data, words.indices + first_terms[weighting.input], words.indptr), shape=shape)
    return terms
