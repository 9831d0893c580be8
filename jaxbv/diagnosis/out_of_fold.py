"""A model's predictions for rows that it was not trained on."""

from typing import NamedTuple

import numpy as np

from jaxbv.data.problem import Problem
from jaxbv.diagnosis.cross_validation import Candidate
from jaxbv.grid.job import Scored
from jaxbv.grid.splits import Splits
from jaxbv.models.fitting import Choice
from jaxbv.sweeps.running import run

MOST_ROWS = 10_000
SEED = 0


class OutOfFold(NamedTuple):
    """One linear prediction for each of some rows that count."""

    rows: np.ndarray  # of the problem's scored rows
    linear: np.ndarray  # (row,) or (class, row)


def from_predictors(model: Candidate) -> OutOfFold | None:
    """From each fold's fit, if those were kept."""
    problem, splits = model.cv.case.problem, model.cv.case.splits
    if model.predictors is None:
        return None
    rows, folds = _sampled_rows(splits, problem.scored.w)
    linear = _room_for(problem, len(rows))
    for fold in np.unique(folds):
        blocks = problem.scored.source.subset(rows[folds == fold]).blocks()
        linear[..., folds == fold] = np.concatenate([model.predictors[fold](block) for block in blocks], axis=-1)
    return OutOfFold(rows, linear)


def by_refitting(model: Choice, splits: Splits, is_used: np.ndarray) -> OutOfFold:
    """Cross-validate the model again, on the inputs that are marked."""
    w = model.problem.scored.w
    linear = _room_for(model.problem, len(w))

    def observe(scored: Scored) -> None:
        linear[..., splits.val(scored.fold)] = scored.linear[0, 0]

    columns = None if is_used.all() else np.tile(is_used, (len(splits), 1))
    run(model.problem, splits, model.models, np.array([model.lam or 0.0]), observer=observe, columns=columns)
    rows, _ = _sampled_rows(splits, w)
    return OutOfFold(rows, linear[..., rows])


def _room_for(problem: Problem, rows: int) -> np.ndarray:
    return np.empty((problem.classes, rows) if problem.classes else rows)


def _sampled_rows(splits: Splits, w: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Some of the validation rows, and for each a fold that scores it."""
    folds = np.full(len(w), -1)
    for fold in range(len(splits)):
        folds[splits.val(fold)] = fold
    rows = np.sort(np.random.default_rng(SEED).permutation(np.flatnonzero((folds >= 0) & (w > 0)))[:MOST_ROWS])
    return rows, folds[rows]
