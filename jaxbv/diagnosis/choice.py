"""Which cell to recommend: the least validation error, once the risks that the folds understate are added."""

from dataclasses import replace

import numpy as np

from jaxbv.diagnosis.parts import Parts
from jaxbv.diagnosis.survey import Cell, Survey
from jaxbv.grid.job import Scored
from jaxbv.grid.splits import Splits
from jaxbv.study import folds
from jaxbv.study.problem import Data
from jaxbv.study.running import run

TAIL = 8  # rows at each end of an input, whose spacing tells how far out the next row may fall
SMALL_MODEL = 250  # terms


def choose(survey: Survey, parts: Parts, splits: Splits) -> Cell:
    val = survey.val
    if val[survey.best] <= survey.sweep.resolution:
        return survey.best
    # A cell's luck on the folds grows with its variance, so half of that counts against it again.
    risk = val + parts.theory(val, parts.freedom, parts.rows) / 2
    row = survey.lowest(risk)[0]
    if parts.squared and survey.sweep.degrees[row] > 1:
        # In part only: the jackknife errs high, and the folds' own outermost rows have shown some of it.
        risk += np.nan_to_num(_beyond_the_rows(survey, splits, row), nan=np.inf, posinf=np.inf) / 3
    return survey.lowest(risk) if np.isfinite(risk[survey.usable]).any() else survey.best


def _probes(X: np.ndarray) -> np.ndarray:
    """The outermost rows, moved past each input's end by the quantiles of an exponential tail."""
    steps, probes = -np.log((np.arange(TAIL) + 0.5) / TAIL), []
    for j, column in enumerate(X.T):
        order = np.argsort(column, kind="stable")
        for outer in (order[: TAIL + 1], order[: -TAIL - 2 : -1]):
            rows, spacing = X[outer[:-1]], np.mean(column[outer[:-1]] - column[outer[-1]])
            rows[:, j] = column[outer[0]] + spacing * steps
            if len(np.unique(column[outer])) > 2:  # a few fixed values have no tail
                probes.append(rows)
    return np.concatenate([X[:0], *probes])


def _beyond_the_rows(survey: Survey, splits: Splits, row: int) -> np.ndarray:
    """The variance added by new rows that fall outside the inputs' range, where a high degree can run wild.

    One new row in n falls past each end. The variance there is the jackknife's, from the folds' disagreement.
    """
    sweep, problem = survey.sweep, survey.sweep.problem
    X = np.asarray(problem.data.X, np.float64)[problem.data.w > 0]
    left_out = problem.rows - splits.train_rows.mean()
    probes = _probes(X) if len(X) > 2 * TAIL and left_out > 0 and not folds.is_time_ordered(splits) else X[:0]
    if not len(probes):
        return np.zeros_like(survey.val)
    # A large model that is already behind is not worth refitting.
    tried = (np.arange(len(sweep.degrees)) <= row) | (problem.counts(sweep.models) <= SMALL_MODEL)
    models = sweep.models._replace(values=sweep.degrees[tried])
    mean, squares, seen = np.zeros((3, len(models.values), len(sweep.lams), len(probes)))

    def observe(scored: Scored) -> None:
        at, linear = scored.cells, scored.linear
        seen[at] += 1
        before = linear - mean[at]
        mean[at] += before / seen[at]
        squares[at] += before * (linear - mean[at])

    held = Data(probes, np.full(len(probes), problem.data.y.mean()), np.ones(len(probes)))
    pairs = [(train, np.arange(len(probes))) for train, _ in splits]
    with np.errstate(all="ignore"):
        run(replace(problem, validation=held), Splits(pairs), models, sweep.lams, observer=observe)
        variance = squares / seen * (problem.rows - left_out) / left_out
    added = np.full(survey.val.shape, np.inf)
    added[tried] = variance.sum(-1) / (2 * TAIL * len(X))
    return added
