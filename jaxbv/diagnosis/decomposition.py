"""Bias, variance and noise by rounds that each leave some rows out. The rounds are the grid's fold axis.

A bootstrap would repeat rows, and so fit the terms on far fewer distinct ones, with far more variance.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from jaxbv.data import copies, limits
from jaxbv.data.problem import Problem
from jaxbv.diagnosis.case import HORIZON, MOST_SCORED
from jaxbv.diagnosis.measuring import refits
from jaxbv.diagnosis.measuring.refits import FEWEST_UNITS
from jaxbv.grid.job import Scored
from jaxbv.grid.splits import Split, Splits, time_cuts
from jaxbv.models.family import Models
from jaxbv.sweeps.errors import SweepErrors
from jaxbv.sweeps.running import run

DROPPED = (0.1, 0.2)  # the least and greatest share of the rows that a round leaves out
SCORINGS = 4  # how often a row should be left out, if the rounds are few
ATTEMPTS = 100  # for each round

Measured = tuple[SweepErrors, np.ndarray, np.ndarray]  # the rounds, and each cell's error and variance


@dataclass(frozen=True, eq=False, repr=False)
class Components:
    """Arrays are (model, lam), in the error's units."""

    sweep: SweepErrors  # each round's own errors, along the fold axis
    bias2: np.ndarray
    variance: np.ndarray
    noise: np.ndarray

    @property
    def error(self) -> np.ndarray:
        return self.bias2 + self.variance + self.noise

    @property
    def converged(self) -> np.ndarray:
        return ~self.sweep.failed[..., 0]


def draw(problem: Problem, rounds: int, seed: int | None) -> Splits:
    """For each round, the rows that it keeps and the rows to score."""
    limits.check_values(rounds * problem.rows, "The rounds' row numbers", "Use fewer rounds.")
    rng, rows = np.random.default_rng(seed), problem.rows
    groups, scores_the_future = problem.data.groups, problem.data.is_time_ordered and not problem.validation
    past = int(time_cuts(rows, np.array([1 - HORIZON, HORIZON]), groups)[1]) if scores_the_future else rows
    units = _units(problem, past)
    count = int(units.max()) + 1
    if count < FEWEST_UNITS:
        raise ValueError(f"Resampling needs at least {FEWEST_UNITS} {'rows' if groups is None else 'groups'}.")
    scored = np.arange(past if past < rows else 0, len(problem.scored.y))
    scored = scored[problem.scored.w[scored] > 0]
    if problem.data.copies is not None and past < rows:
        scored = scored[copies.originals(problem.data.copies)[scored] >= past]
    scored = np.sort(rng.permutation(scored)[:MOST_SCORED])

    dropped = max(round(count * np.clip(SCORINGS / rounds, *DROPPED)), 1)
    pairs: list[Split] = []
    is_kept = np.zeros(rows, bool)
    for _ in range(ATTEMPTS * rounds):
        is_kept[:past] = rng.permutation(count)[units] >= dropped
        train, val = np.flatnonzero(is_kept), scored if problem.validation else scored[~is_kept[scored]]
        if len(val) and problem.strata.covers(train):
            pairs.append((train, val))
        if len(pairs) == rounds:
            return Splits(pairs, kind="resampled rounds")
    raise ValueError(
        "The rounds keep missing a rare class, or leave no rows to score. Use more rows, or merge classes."
    )


def _units(problem: Problem, rows: int) -> np.ndarray:
    """For each of the first `rows`, a number from 0 that it shares with the rows that it is dropped with."""
    groups, run_length = problem.data.groups, round(rows ** (1 / 3)) if problem.data.is_time_ordered else 1
    units = np.unique(np.arange(rows) // run_length if groups is None else groups[:rows], return_inverse=True)[1]
    return units if problem.data.copies is None else np.asarray(copies.joined(units, problem.data.copies[:rows]))


def resampled(problem: Problem, draws: Splits, models: Models, lams: np.ndarray, noise: float) -> Components:
    measure = _by_jackknife if models.family.is_smoother(problem) else _by_halves
    sweep, error, variance = measure(problem, draws, models, lams)
    return Components(sweep, np.maximum(error - variance - noise, 0), variance, np.full(error.shape, noise))


def _by_halves(problem: Problem, draws: Splits, models: Models, lams: np.ndarray) -> Measured:
    """Each round has initial parameters of its own."""
    overconfidence = np.zeros((len(models.values), len(lams), len(draws)))  # which is variance

    def observe(scored: Scored) -> None:
        by_row = np.where(models.family.is_overconfident(problem, scored.losses), scored.losses, 0)
        overconfidence[*scored.cells, scored.fold] = np.average(by_row, -1, problem.scored.w[draws.val(scored.fold)])

    observer = None if problem.target.classes is None else observe
    sweep = run(problem, Splits(draws[:], repeats=len(draws), kind=draws.kind), models, lams, observer=observer)
    halved = slice(max(refits.PAIRS))
    errors = np.average((sweep.val_error[:, :, 0] - overconfidence)[..., halved], -1, sweep.fold_weights[halved])
    variance = refits.variance(problem, draws, models, lams, errors) + sweep.over_folds(overconfidence)[0]
    return replace(sweep, splits=draws), sweep.mean_val[..., 0], variance


def _by_jackknife(problem: Problem, draws: Splits, models: Models, lams: np.ndarray) -> Measured:
    """So many rounds show a smoother's variance itself, which the gap overstates under a large λ."""
    rows, counts = np.unique(np.concatenate([val for _, val in draws]), return_counts=True)
    shape = (len(models.values), len(lams), len(rows))
    limits.check_values(math.prod(shape) * (problem.classes + 2), "The predictions", "Use a smaller grid.")
    y, w = problem.scored.y[rows], problem.scored.w[rows]
    repeated = w * (counts > 1)
    if not repeated.any():
        raise ValueError("No row was left out of two rounds, so no variance can be measured. Use more rounds.")
    linear_sum, loss_sum = np.zeros((*shape, problem.classes) if problem.classes else shape), np.zeros(shape)

    def observe(scored: Scored) -> None:
        index = (scored.models[:, None, None], scored.lams[:, None], np.searchsorted(rows, draws.val(scored.fold)))
        linear_sum[index] += np.moveaxis(scored.linear, -1, 2)
        loss_sum[index] += scored.losses

    sweep = run(problem, draws, models, lams, observer=observe)
    with np.errstate(invalid="ignore"):
        # For both losses, the mean loss less the loss of the mean linear prediction does not depend on y.
        mean_loss = loss_sum / counts
        by_row = mean_loss - problem.target.losses(np.moveaxis(linear_sum, 2, -1) / counts, y)
        spread = np.maximum(by_row * counts / np.maximum(counts - 1, 1) @ repeated / repeated.sum(), 0)
        # The rounds' own spread is in their error too, but not in that of a fit to all the rows.
        error = mean_loss @ w / w.sum() - spread
        kept, available = draws.train_rows.mean(), 1 + max(train.max() for train, _ in draws)
        jackknife = spread * kept / (available - kept)
        # Where the variance is a share s of the error, a fit has few rows to spare, and this is 1 / (1 − s) too large.
        return sweep, error, np.where(jackknife == 0, 0, jackknife * error / (jackknife + error))
