"""Weigh a column's words by what one subset's rows say of them, as scikit-learn's TF-IDF with `sublinear_tf` does."""

from typing import Any, NamedTuple

import numpy as np

from jaxbv.inputs.words import FEWEST_ROWS, counts_in

ROW_LENGTH = 3.0  # and not 1, so that about the same λ suits words as suits the indicators of many categories


class TfIdf(NamedTuple):
    input: int
    idf: np.ndarray  # (word,): 0 for one that too few of the subset's rows have

    def __call__(self, X: Any) -> Any:
        """(row, word), as a `csr_array`. X is `Worded`."""
        terms = X.counts[self.input].astype(np.float64)
        terms.data = (1 + np.log(terms.data)) * self.idf[terms.indices]
        terms.eliminate_zeros()
        rows = np.repeat(np.arange(len(X)), np.diff(terms.indptr))
        terms.data *= ROW_LENGTH / np.sqrt(np.bincount(rows, terms.data**2))[rows]
        return terms


def learned(X: Any, w: np.ndarray) -> tuple[TfIdf, ...]:
    """For each of X's columns of text. Every weight is positive."""

    def idf(counts: Any) -> np.ndarray:
        weights = np.repeat(w, np.diff(counts.indptr))
        rows, weight = (np.bincount(counts.indices, each, counts.shape[1]) for each in (None, weights))
        return np.where(rows >= FEWEST_ROWS, 1 + np.log((1 + w.sum()) / (1 + weight)), 0)

    return tuple(TfIdf(column, idf(counts)) for column, counts in counts_in(X).items())


def of_every_word(X: Any) -> tuple[TfIdf, ...]:
    """With as many terms and entries as any subset can have."""
    return tuple(TfIdf(column, np.ones(counts.shape[1])) for column, counts in counts_in(X).items())
