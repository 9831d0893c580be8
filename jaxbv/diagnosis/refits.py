"""The variance of any model, from refitting. A network, trees or an estimator has no hat matrix to give it.

Two fits to halves that share no row are independent, so half their squared difference is the variance at half the rows.
What is left of their error is noise and bias. With λ halved too, that is about the same on all the rows.
"""

from dataclasses import replace

import numpy as np

from jaxbv.data.problem import Problem
from jaxbv.diagnosis import decomposition
from jaxbv.diagnosis.decomposition import Components
from jaxbv.grid.job import Scored
from jaxbv.grid.splits import Split, Splits
from jaxbv.models.family import Models
from jaxbv.sweeps.running import run

FEWEST_PAIRS, MOST_PAIRS = 5, 20
# Twice the rows usually leave half of the variance, but all if the start causes it, and more near interpolation.
LEAST_LEFT, MOST_LEFT = 0.5, 1.5
ROUNDS_THAT_KEEP_MOST = 20  # so many leave out a fifth of the rows each
FEWEST_UNITS = 4  # groups, below which the rows themselves are dealt


def variance(problem: Problem, splits: Splits, models: Models, lams: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """(model, lam): of fits to the training sets of `splits`, whose validation `errors` are given."""
    halves = _halves(problem, splits)
    linear: dict[int, np.ndarray] = {}

    def observe(scored: Scored) -> None:
        shape = (len(models.values), len(lams), *scored.linear.shape[2:])
        linear.setdefault(scored.fold // 2, np.zeros(shape))[scored.cells] += scored.linear / 2

    of_halves = run(problem, halves, models, lams / 2, observer=observe)
    y, w = problem.scored.y, problem.scored.w
    with np.errstate(all="ignore"):
        summed = sum(
            problem.target.losses(mean, y[halves.val(2 * k)]) @ w[halves.val(2 * k)] for k, mean in linear.items()
        )
        of_pairs = summed / of_halves.fold_weights[::2].sum()
        # Averaging two independent fits takes away half of their variance.
        at_half = np.maximum(2 * (of_halves.mean_val[..., 0] - of_pairs), 0)
        mean_fit_error = of_halves.mean_val[..., 0] - at_half
        found = np.minimum(np.clip(errors - mean_fit_error, LEAST_LEFT * at_half, MOST_LEFT * at_half), errors)
    return np.where(of_halves.failed[..., 0], np.nan, found)


def pair_count(folds: int) -> int:
    return int(np.clip(folds, FEWEST_PAIRS, MOST_PAIRS))


def _halves(problem: Problem, splits: Splits) -> Splits:
    """Each training set in two, next to each other. Every half is a repeat, so that it has a start of its own."""
    rng, units = np.random.default_rng(problem.fitting.init_seed), problem.data.units
    pairs: list[Split] = []
    for turn in range(pair_count(len(splits))):
        train, val = splits[turn % len(splits)]
        train = problem.strata.order(rng.permutation(train[problem.data.w[train] > 0]))
        if len(train) < 2:
            raise ValueError(
                "Measuring this model's variance needs at least two training rows in every fold. Use more rows."
            )
        side = np.arange(len(train))
        if units is not None and len(distinct := np.unique(units[train])) >= FEWEST_UNITS:
            side = rng.permutation(len(distinct))[np.searchsorted(distinct, units[train])]
        elif problem.target.classes is not None:
            side = np.argsort(np.argsort(problem.data.y[train], kind="stable"))
        pairs += [(train[side % 2 == half], val) for half in (0, 1)]
    return Splits(pairs, repeats=len(pairs), kind="halves")


def draw(problem: Problem, rounds: int, seed: int | None) -> Splits:
    """A round's error stands for that on all the rows, so even a few rounds must each keep most of them."""
    draws = decomposition.draw(problem, max(rounds, ROUNDS_THAT_KEEP_MOST), seed)
    return Splits(draws[:rounds], kind=draws.kind)


def resampled(problem: Problem, draws: Splits, models: Models, lams: np.ndarray, noise: float) -> Components:
    """The decomposition of a model with no hat matrix. Each round has initial parameters of its own."""
    sweep = run(problem, Splits(draws[:], repeats=len(draws), kind=draws.kind), models, lams)
    errors = sweep.mean_val[..., 0]
    paired = np.average(sweep.val_error[:, :, 0, :MOST_PAIRS], axis=-1, weights=sweep.fold_weights[:MOST_PAIRS])
    spread = variance(problem, draws, models, lams, paired)
    bias2 = np.maximum(errors - spread - noise, 0)
    return Components(replace(sweep, splits=draws), bias2, spread, np.full(bias2.shape, noise))
