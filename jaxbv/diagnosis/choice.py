"""Which cell to recommend: the least validation error, once the risks that the folds understate are added."""

from dataclasses import replace
from typing import Any

import numpy as np

from jaxbv.diagnosis import tails
from jaxbv.diagnosis.parts import Parts
from jaxbv.diagnosis.rivals import Contender, is_clearly_ahead
from jaxbv.diagnosis.survey import Cell, Survey
from jaxbv.diagnosis.wide import Wide
from jaxbv.grid.job import Scored
from jaxbv.grid.source import DenseRows
from jaxbv.grid.splits import Splits
from jaxbv.study import folds
from jaxbv.study.problem import Data, Models
from jaxbv.study.running import run

SMALL_MODEL = 250  # terms
JACKKNIFE_SHARE = 1 / 3  # the jackknife errs high, and the folds' own outermost rows have shown some of its variance


def choose(survey: Survey, parts: Parts, splits: Splits) -> Cell:
    val, sweep = survey.val, survey.sweep
    if val[survey.best] <= sweep.resolution or not sweep.models.family.grows:
        return survey.best
    if parts.wide is not None:
        return _on_a_wide_line(survey, parts.wide)
    # A cell's luck on the folds grows with its variance, so half of that counts against it again.
    risk = val + parts.theory(val, parts.freedom, parts.rows) / 2
    is_line = (sweep.degrees <= 1)[:, None]
    line, chosen = survey.lowest(risk, is_line), survey.lowest(risk)
    if is_line[chosen[0]]:
        return chosen
    risk += np.nan_to_num(_beyond_the_rows(survey, splits, chosen[0], line), nan=np.inf, posinf=np.inf)
    chosen = survey.lowest(risk) if np.isfinite(risk[survey.usable]).any() else survey.best
    line = survey.lowest(risk, is_line)
    # A higher degree is never quite safe on new rows, so it has to earn its place.
    is_earned = not survey.usable[line] or is_clearly_ahead(Contender(survey, chosen), Contender(survey, line))
    return chosen if is_earned else line


def _on_a_wide_line(survey: Survey, spectral: Wide) -> Cell:
    """So few rows make the folds noisy, so the spectrum has as much say as they do."""
    expected = [spectral.chance @ spectral.errors(lam, spectral.rows)[1] for lam in survey.sweep.lams]
    is_line = np.arange(len(survey.val)) == survey.best[0]
    return survey.lowest(survey.val * expected, is_line[:, None])


def _beyond_the_rows(survey: Survey, splits: Splits, row: int, line: Cell) -> np.ndarray:
    """The error added by new rows that fall outside the inputs' range, where a high degree can run wild.

    One new row in n falls past each end. The variance there is the jackknife's, from the folds' disagreement.
    """
    sweep, problem = survey.sweep, survey.sweep.problem
    X = problem.data.source.take(np.flatnonzero(problem.data.w))
    left_out = problem.rows - splits.train_rows.mean()
    probes, is_far = tails.probes(X)
    if problem.target.classes is not None or folds.is_time_ordered(splits):
        probes, is_far = probes[is_far], is_far[is_far]
    if not len(probes):
        return np.zeros_like(survey.val)
    # A large model that is already behind is not worth refitting.
    tried = (np.arange(len(sweep.degrees)) <= row) | (problem.counts(sweep.models) <= SMALL_MODEL)
    with np.errstate(all="ignore"):
        mean, spread = _predictions_at(probes, survey, splits, sweep.models._replace(values=sweep.degrees[tried]))
        variance = spread * (problem.rows - left_out) / left_out if left_out > 0 else 0 * spread
        # Far out on a long tail every fold can be wrong alike. Trust a bend only as far as it explains these rows.
        unexplained = np.minimum(survey.val[tried] / survey.val[line], 1)[..., None]
        bend = ((mean - mean[line]) ** 2).sum(2) * unexplained
        squared_miss = np.where(is_far, variance + bend, JACKKNIFE_SHARE * variance)
        losses = squared_miss / 2 if problem.target.classes is None else _log_loss_of(np.sqrt(squared_miss))
    added = np.full(survey.val.shape, np.inf)
    added[tried] = losses.sum(-1) / (tails.TAIL * len(X))
    return added


def _log_loss_of(miss: np.ndarray) -> np.ndarray:
    """What log-odds that are off by `miss` cost at even odds: log cosh (miss / 2)."""
    return np.logaddexp(miss / 2, -miss / 2) - np.log(2)


def _predictions_at(probes: np.ndarray, survey: Survey, splits: Splits, models: Models) -> tuple[Any, Any]:
    """The folds' mean prediction, (model, lam, output, probe), and their variance, (model, lam, probe)."""
    problem, lams = survey.sweep.problem, survey.sweep.lams
    mean, squares = np.zeros((2, len(models.values), len(lams), max(problem.classes, 1), len(probes)))
    seen = np.zeros((*mean.shape[:2], 1, 1))

    def observe(scored: Scored) -> None:
        at = scored.cells
        linear = scored.linear.reshape(mean[at].shape)
        seen[at] += 1
        before = linear - mean[at]
        mean[at] += before / seen[at]
        squares[at] += before * (linear - mean[at])

    held = Data(DenseRows(probes), np.full(len(probes), problem.data.y[0]), np.ones(len(probes)))
    pairs = [(train, np.arange(len(probes))) for train, _ in splits]
    run(replace(problem, validation=held), Splits(pairs), models, lams, observer=observe)
    return mean, (squares / seen).sum(2)
