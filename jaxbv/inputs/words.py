"""Columns of free text as counts of words. A pair of neighbouring words, such as "not good", counts as one more word.

In the matrix, such a column is one input that holds no information. The counts lie beside it, in a `Worded`.
"""

import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxbv.inputs import arrays

FEWEST_ROWS = 3  # that a word needs. A rarer one teaches little, and in a saved model could give its rows away
WORD = r"(?u)\b\w\w+\b"  # stored vocabularies rest on this, so it must not follow scikit-learn's default

Counts = Mapping[int, Any]  # for each input of text, a `csr_array` of (row, word)


@dataclass(frozen=True, eq=False)
class Worded:
    """A matrix of (row, input) with its rows' words. NumPy sees the matrix alone."""

    numbers: np.ndarray
    counts: Counts

    @property
    def shape(self) -> tuple[int, ...]:
        return self.numbers.shape

    def __len__(self) -> int:
        return len(self.numbers)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.numbers, dtype, copy=copy)

    def __getitem__(self, index: Any) -> Any:
        """Some rows with their words or, given columns too, plain numbers."""
        return (
            self.numbers[index] if isinstance(index, tuple) else Worded(self.numbers[index], taken(self.counts, index))
        )


def worded(numbers: np.ndarray, counts: Counts) -> Any:
    """The plain matrix, if there is no text."""
    return Worded(numbers, counts) if counts else numbers


def counts_in(X: Any) -> Counts:
    return X.counts if isinstance(X, Worded) else {}


def taken(counts: Counts, rows: Any) -> Counts:
    return {column: matrix[rows] for column, matrix in counts.items()}


def end_to_end(first: Counts, second: Counts) -> Counts:
    if not first:  # and SciPy need not be there
        return first
    from scipy.sparse import vstack

    return {column: vstack([matrix, second[column]], format="csr") for column, matrix in first.items()}


def vocabulary(texts: np.ndarray) -> tuple[str, ...]:
    vectoriser = _vectoriser(min_df=FEWEST_ROWS)
    try:
        return tuple(vectoriser.fit(_as_strings(texts)).get_feature_names_out())
    except ValueError:  # as scikit-learn says that no word is left
        return ()


def counted(texts: np.ndarray, known: tuple[str, ...]) -> Any:
    """(row, word), as a `csr_array`."""
    from scipy.sparse import csr_array

    return csr_array(_vectoriser(vocabulary=known).transform(_as_strings(texts)) if known else (len(texts), 0))


def _vectoriser(**options: Any) -> Any:
    from sklearn.feature_extraction.text import CountVectorizer

    return CountVectorizer(preprocessor=_folded, token_pattern=WORD, ngram_range=(1, 2), dtype=np.float32, **options)


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).lower()


def _as_strings(texts: np.ndarray) -> list[str]:
    """A gap has no words."""
    return ["" if is_gap else str(text) for text, is_gap in zip(texts, arrays.missing(texts), strict=True)]
