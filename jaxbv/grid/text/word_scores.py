"""A column of text as one number for each target: what its words add to a ridge line on all the columns."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxbv.grid.text.tfidf import ROW_LENGTH, TfIdf

LAM = ROW_LENGTH**2  # as 1 is for rows of length 1. The family that takes the score rescales it
OTHER_SQUARES = 30 * LAM  # of each other column. That hardly shrinks it, and more would slow conjugate gradients
INNER_FOLDS = 5


class WordScore(NamedTuple):
    tfidf: TfIdf
    weights: np.ndarray  # (word, target)

    def __call__(self, X: Any) -> np.ndarray:
        """(row, target)."""
        return self.tfidf(X) @ self.weights


def cross_fitted(
    texts: Sequence[Any], others: np.ndarray, targets: np.ndarray, w: np.ndarray, folds: np.ndarray
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """For each text's terms: their weights, and (row, target) scores that were learned without each row's fold.

    The `others`, (row, input), are in the line so that what they explain is no noise to the words.
    """
    from scipy.sparse import csr_array, hstack
    from sklearn.linear_model import Ridge

    others = others[:, np.ptp(others, axis=0) > 0]
    squares = w @ (others - np.average(others, axis=0, weights=w)) ** 2
    scaled = (others - np.median(others, axis=0)) * np.sqrt(OTHER_SQUARES / squares)  # indicators stay sparse
    terms, ends = hstack([*texts, csr_array(scaled)], format="csr"), np.cumsum([text.shape[1] for text in texts])

    def weights(rows: np.ndarray) -> list[np.ndarray]:
        coef = np.zeros((targets.shape[1], terms.shape[1]))
        if ends[-1] and rows.sum() > 1:
            coef[:] = Ridge(LAM, solver="sparse_cg").fit(terms[rows], targets[rows], w[rows]).coef_
        return np.split(coef.T, ends)[:-1]

    scores = [np.zeros(targets.shape) for _ in texts]
    for fold in range(INNER_FOLDS):
        is_held = folds % INNER_FOLDS == fold
        for score, text, of_text in zip(scores, texts, weights(~is_held), strict=True):
            score[is_held] = text[is_held] @ of_text
    return weights(np.ones(len(w), bool)), scores
