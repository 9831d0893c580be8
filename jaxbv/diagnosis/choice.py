"""Choose the recommended degree and λ, and the best model of all."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from jaxbv.data.rows import Rows
from jaxbv.data.source import DenseRows
from jaxbv.diagnosis import tails
from jaxbv.diagnosis.bias_variance import BiasVariance
from jaxbv.diagnosis.cross_validation import Candidate, CVResult
from jaxbv.diagnosis.families import Families, best_flexible
from jaxbv.diagnosis.few_folds import one_round
from jaxbv.diagnosis.wide import NoisePosterior
from jaxbv.grid.job import Scored
from jaxbv.grid.splits import Splits
from jaxbv.models import linear
from jaxbv.models.estimator.family import Estimator
from jaxbv.models.family import Models
from jaxbv.models.registry import family_of
from jaxbv.sweeps.running import run

SMALL_MODEL, SMALL_DESIGN = 250, 500_000  # terms, and rows × terms
JACKKNIFE_SHARE = 1 / 3  # the jackknife errs high, and the folds' own outermost rows have shown some of its variance
DEGREE_MARGIN = 0.10  # of the line's error. A higher degree that gains so much need not be a standard error ahead
NEAR = 1.05  # the best model's error is at most this many times that of any other that is offered


class Finalists(NamedTuple):
    recommended: Candidate
    flexible: Candidate | None
    winner: Candidate
    other_family: Candidate | None  # the best that the remedy of that name offers


def choose(families: Families, parts: Mapping[CVResult, BiasVariance], variants: Iterable[Candidate]) -> Finalists:
    """`variants`, such as a model on fewer columns, are each the luckiest of several tries, and need a wide lead."""
    recommended, flexible, own = _recommended(families.base, parts), best_flexible(families.every), families.own.own
    # Polynomials are the base of any diagnosis but a network's, where they are one more rival.
    polynomials = [_recommended(cv, parts) for cv in families.others if cv.family.grows and cv is not families.base]
    rival = _lowest([flexible, *polynomials])
    winner = recommended if rival is None else _better(recommended, rival)
    lowest = _lowest(variants) or winner
    if winner.val_error > NEAR * lowest.val_error + winner.cv.grid.resolution:
        winner = lowest
    if isinstance(family_of(own.cv.case.problem.fitting), Estimator) and families.others:
        return Finalists(recommended, flexible, _better(own, winner), winner)
    return Finalists(recommended, flexible, winner, _lowest([best_flexible(families.others), *polynomials]))


def _lowest(models: Iterable[Candidate | None]) -> Candidate | None:
    return min(filter(None, models), key=lambda model: model.val_error, default=None)


def _better(holder: Candidate, challenger: Candidate) -> Candidate:
    return challenger if challenger.is_clearly_ahead_of(holder, margin=1 - 1 / NEAR) else holder


def _recommended(cv: CVResult, parts_of: Mapping[CVResult, BiasVariance]) -> Candidate:
    """The cell with the least validation error, once the risks that the folds understate are added."""
    if cv.best.val_error <= cv.grid.resolution or not (cv.family.grows and cv.has_hat_matrix):
        return cv.best
    parts = parts_of[cv]
    if parts.wide is not None:
        return _on_a_wide_line(cv, parts.wide)
    # A cell's luck on the folds grows with its variance, so half of that counts against it again.
    risk = cv.val + parts.expected_variance(cv.val) / 2
    is_line = (cv.grid.degrees <= 1)[:, None]
    line, chosen = cv.lowest(risk, is_line), cv.lowest(risk)
    if is_line[chosen.cell[0]]:
        return chosen
    risk += np.nan_to_num(_beyond_the_rows(chosen, line), nan=np.inf, posinf=np.inf)
    chosen = cv.lowest(risk) if np.isfinite(risk[cv.usable]).any() else cv.best
    line = cv.lowest(risk, is_line)
    # A higher degree is never quite safe on new rows, so it has to earn its place.
    return chosen if not cv.usable[line.cell] or chosen.is_clearly_ahead_of(line, DEGREE_MARGIN) else line


def _on_a_wide_line(cv: CVResult, posterior: NoisePosterior) -> Candidate:
    """So few rows make the folds noisy, so the spectrum has as much say as they do."""
    expected = [posterior.probability @ posterior.errors(lam, posterior.rows)[1] for lam in cv.grid.lams]
    is_line = np.arange(len(cv.val)) == cv.best.cell[0]
    return cv.lowest(cv.val * expected, is_line[:, None])


def _beyond_the_rows(chosen: Candidate, line: Candidate) -> np.ndarray:
    """The error added by new rows that fall outside the inputs' range, where a high degree can run wild.

    One new row in n falls past each end. The variance there is the jackknife's, from the folds' disagreement.
    """
    cv = chosen.cv
    sweep, problem, splits = cv.grid, cv.case.problem, one_round(cv.case)
    X = problem.data.source.take(np.flatnonzero(problem.data.w))
    left_out = problem.rows - splits.train_rows.mean()
    probes, is_far = tails.probes(X)
    if problem.target.classes is not None or cv.case.is_time_ordered:
        probes, is_far = probes[is_far], is_far[is_far]
    later = tails.later_rows(X) if cv.case.is_time_ordered else X[:0]
    # Every new row of a series lies past its end.
    chances = np.repeat([1 / len(X), 1], [len(probes), len(later)]) / tails.TAIL
    probes, is_far = np.concatenate([probes, later]), np.pad(is_far, (0, len(later)))
    if not len(probes):
        return np.zeros_like(cv.val)
    # A large model that is already behind is not worth refitting.
    small = min(SMALL_MODEL, SMALL_DESIGN // problem.rows)
    tried = (np.arange(len(sweep.degrees)) <= chosen.cell[0]) | (linear.counts(problem, sweep.models) <= small)
    with np.errstate(all="ignore"):
        mean, spread = _predictions_at(probes, cv, splits, sweep.models._replace(values=sweep.degrees[tried]))
        variance = spread * (problem.rows - left_out) / left_out if left_out > 0 else 0 * spread
        # Far out on a long tail every fold can be wrong alike. Trust a bend only as far as it explains these rows.
        unexplained = np.minimum(cv.val[tried] / line.val_error, 1)[..., None]
        bend = ((mean - mean[line.cell]) ** 2).sum(2) * unexplained
        squared_miss = np.where(is_far, variance + bend, JACKKNIFE_SHARE * variance)
        losses = squared_miss / 2 if problem.target.classes is None else _log_loss_of(np.sqrt(squared_miss))
    added = np.full(cv.val.shape, np.inf)
    added[tried] = losses @ chances
    return added


def _log_loss_of(miss: np.ndarray) -> np.ndarray:
    """What log-odds that are off by `miss` cost at even odds: log cosh (miss / 2)."""
    return np.logaddexp(miss / 2, -miss / 2) - np.log(2)


def _predictions_at(probes: np.ndarray, cv: CVResult, splits: Splits, models: Models) -> tuple[Any, Any]:
    """The folds' mean prediction, (model, lam, output, probe), and their variance, (model, lam, probe)."""
    problem, lams = cv.grid.problem, cv.grid.lams
    mean, squares = np.zeros((2, len(models.values), len(lams), max(problem.classes, 1), len(probes)))
    seen = np.zeros((*mean.shape[:2], 1, 1))

    def observe(scored: Scored) -> None:
        at = scored.cells
        linear = scored.linear.reshape(mean[at].shape)
        seen[at] += 1
        before = linear - mean[at]
        mean[at] += before / seen[at]
        squares[at] += before * (linear - mean[at])

    held = Rows(DenseRows(probes), np.full(len(probes), problem.data.y[0]), np.ones(len(probes)))
    pairs = [(train, np.arange(len(probes))) for train, _ in splits]
    run(replace(problem, validation=held), Splits(pairs), models, lams, observer=observe)
    return mean, (squares / seen).sum(2)
