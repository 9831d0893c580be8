"""Bias and variance against a known function. Each fresh training set is one fold of the grid."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from jaxbv.data import limits
from jaxbv.data.problem import Problem
from jaxbv.grid.job import Scored
from jaxbv.grid.splits import Splits
from jaxbv.inputs import arrays
from jaxbv.inputs.options import Fitting
from jaxbv.models.family import Models
from jaxbv.models.registry import family_of
from jaxbv.solvers.solution import Status
from jaxbv.sweeps.running import run

CURVES_KEPT, CURVE_POINTS = 20, 150
FEWEST_TEST_ROWS, MOST_TEST_ROWS = 1000, 20_000
MOST_PREDICTIONS = 5e7
INPUTS_A_PREDICTION = 8  # reading this many costs as much as one prediction


class Population(NamedTuple):
    """The distribution that rows are drawn from."""

    inputs: Callable[[np.random.Generator, int], Any]
    truth: Callable[[Any], Any]
    noise: Any  # a standard deviation, or a function from X to each row's. None for classes

    def draw(self, rng: np.random.Generator, rows: int) -> "Sample":
        given = self.inputs(rng, rows)
        X = np.array(given)  # a copy, since either function may reuse its memory
        if X.ndim not in (1, 2) or len(X) != rows:
            raise ValueError(f"inputs(rng, {rows}) must return shape ({rows}, inputs) or ({rows},), not {X.shape}.")
        X = X.reshape(rows, -1) if arrays.is_numeric(X) else X  # as an estimator takes a lone input
        mean = _by_row(self.truth(given), rows, "truth(X)")
        if self.noise is None:
            if mean.min() < 0 or mean.max() > 1:
                raise ValueError(
                    f"For classes, truth(X) is P(y = 1), but it gave values from {mean.min():.3g} to {mean.max():.3g}. "
                    "Pass log-odds through a sigmoid."
                )
            return Sample(X, mean, np.zeros(rows))
        noise = self.noise(given) if callable(self.noise) else self.noise
        noise = _by_row(noise if np.ndim(noise) else np.full(rows, noise), rows, "noise(X)")
        if noise.min() < 0:
            raise ValueError(f"noise(X) is a standard deviation, so it cannot be negative, but gave {noise.min():.3g}.")
        return Sample(X, mean, noise)


class Sample(NamedTuple):
    X: np.ndarray
    mean: np.ndarray  # of y
    noise: np.ndarray  # the standard deviation of what is added to it


def _by_row(given: Any, rows: int, what: str) -> np.ndarray:
    values = np.array(given)
    if values.shape not in ((rows,), (rows, 1)):
        raise ValueError(f"{what} must return one number for each of X's {rows} rows, not shape {values.shape}.")
    return arrays.floats(values.ravel(), what)


class Draws(NamedTuple):
    """Every training set, end to end. The problem's validation rows are the test rows."""

    problem: Problem
    sizes: np.ndarray
    rounds: int

    @property
    def splits(self) -> Splits:
        """The fold of a size's round is `size × rounds + round`. Each is a repeat, so a network starts afresh."""
        ends = np.cumsum(np.repeat(self.sizes, self.rounds))
        scored = np.arange(len(self.problem.scored.y))
        pairs = [(train, scored) for train in np.split(np.arange(ends[-1]), ends[:-1])]
        return Splits(pairs, repeats=len(pairs), kind="fresh sets")

    @property
    def largest(self) -> Problem:
        """With as many rows as the largest training set, for the axes to suit."""
        rows = int(self.sizes.max())
        return self.problem.take(slice(rows))


class Curves(NamedTuple):
    """Functions of a lone input, at some of its values."""

    x: np.ndarray  # (point,), rising
    truth: np.ndarray  # (point,)
    mean: np.ndarray  # (model, lam, size, point): over all the rounds
    fits: np.ndarray  # (model, lam, size, round, point): of the first few


@dataclass(frozen=True, eq=False, repr=False)
class Risk:
    """Arrays are (model, lam, size)."""

    models: Models
    lams: np.ndarray
    sizes: np.ndarray
    rounds: int
    bias2: np.ndarray
    variance: np.ndarray
    noise: np.ndarray
    se: np.ndarray  # of the error, across the rounds
    converged: np.ndarray  # in every round
    failed: np.ndarray  # in any round. A network that took its steps need not have converged, but has not failed
    failures: str
    curves: Curves | None
    misclassified: np.ndarray | None = None  # for classes

    @property
    def error_name(self) -> str:
        return "half the MSE" if self.misclassified is None else "log loss"

    @property
    def error(self) -> np.ndarray:
        return self.bias2 + self.variance + self.noise


def draw(population: Population, sizes: np.ndarray, rounds: int, fitting: Fitting, rng: np.random.Generator) -> Draws:
    """No set is a part of a larger one, since `inputs` may space its rows evenly or sort them."""
    rows, remedy = rounds * int(sizes.sum()), "Use fewer rounds or sizes."
    limits.check_values(rows, "The training sets", remedy)
    first = population.draw(rng, int(sizes[0]))
    limits.check_values(rows * first.X[:1].size, "The training sets", remedy)
    sets = [first, *(population.draw(rng, int(size)) for size in np.repeat(sizes, rounds)[1:])]
    if len({each.X.shape[1:] for each in sets}) > 1:
        raise ValueError("inputs(rng, rows) must return the same number of columns for any number of rows.")
    X, mean, noise = (np.concatenate(parts) for parts in zip(*sets, strict=True))
    y = (rng.random(rows) < mean).astype(int) if population.noise is None else mean + noise * rng.standard_normal(rows)
    return Draws(family_of(fitting).problem(X, y, fitting, holding="borrow"), sizes, rounds)


def affordable_test_rows(draws: Draws, models: Models, lams: np.ndarray) -> int:
    """Each training set's fits are scored on all of them, which is most of a small simulation's work."""
    for_each_set = len(models.values) * len(lams) + draws.problem.data.source.inputs / INPUTS_A_PREDICTION
    rows = MOST_PREDICTIONS / (len(draws.sizes) * draws.rounds * for_each_set)
    return int(np.clip(round(rows, -3), FEWEST_TEST_ROWS, MOST_TEST_ROWS))


def draw_test_rows(draws: Draws, population: Population, rows: int, rng: np.random.Generator) -> Sample:
    limits.check_values(rows * draws.problem.data.source.inputs, "The test rows", "Use fewer test_rows.")
    return population.draw(rng, rows)


def measure(draws: Draws, models: Models, lams: np.ndarray, test: Sample) -> Risk:
    """A fit's loss on a test row is the one to expect over its y, so the test rows need no noise."""
    (problem, sizes, rounds), family, truth = draws, models.family, test.mean
    has_classes = problem.target.classes is not None
    scored_rows = family.scored_rows(problem, (test.X, truth.round() if has_classes else truth), "test")
    problem = replace(problem, validation=scored_rows)
    cells, points = (len(models.values), len(lams), len(sizes)), _curve_points(problem)
    limits.check_values(math.prod(cells) * len(truth), "The predictions", "Use a smaller grid, or fewer test_rows.")
    prediction_sum, fits = np.zeros((*cells, len(truth))), np.zeros((*cells, min(rounds, CURVES_KEPT), len(points)))
    log_loss, misclassified = np.zeros((2, *cells, rounds))

    def observe(scored: Scored) -> None:
        size, number = divmod(scored.fold, rounds)
        prediction_sum[*scored.cells, size] += family.tempered(problem, scored.linear, sizes[size])
        if number < CURVES_KEPT:
            fits[*scored.cells, size, number] = scored.linear[..., points]
        if has_classes:
            log_loss[*scored.cells, size, number] = _log_loss(scored.linear, truth)
            misclassified[*scored.cells, size, number] = np.where(scored.linear > 0, 1 - truth, truth).mean(-1)

    with np.errstate(over="ignore", invalid="ignore"):  # a fit that blew up stays NaN, and is marked
        sweep = run(problem, draws._replace(problem=problem).splits, models, lams, observer=observe)
        mean_fit = prediction_sum / rounds
        # Each round's error beyond the noise, and the mean fit's.
        if has_classes:
            noise = _entropy(truth)
            excess, of_mean_fit = log_loss - noise, _log_loss(mean_fit, truth) - noise
        else:
            noise = np.mean(test.noise**2) / 2
            excess, of_mean_fit = sweep.val_error.reshape(*cells, rounds), np.mean((mean_fit - truth) ** 2, -1) / 2
        mean_excess = excess.mean(-1)
        spread = np.maximum(mean_excess - of_mean_fit, 0)
        # The mean of a few fits is itself a little off, and that part of its deviation is variance too.
        variance = np.minimum(spread * rounds / (rounds - 1), mean_excess)
        bias2, se = mean_excess - variance, excess.std(-1, ddof=1) / math.sqrt(rounds)
        shown = [1 / (1 + np.exp(-each)) if has_classes else each for each in (mean_fit[..., points], fits)]
    curves = Curves(scored_rows.source.take(points)[:, 0], truth[points], *shown) if len(points) else None
    return Risk(
        models=models,
        lams=lams,
        sizes=sizes,
        rounds=rounds,
        bias2=bias2,
        variance=variance,
        noise=np.full(cells, noise),
        se=se,
        converged=np.asarray(sweep.converged.reshape(*cells, rounds).all(-1)),
        failed=np.asarray((sweep.status > Status.CONVERGED).reshape(*cells, rounds).any(-1)),
        failures=sweep.failures,
        curves=curves,
        misclassified=np.where(np.isnan(bias2), np.nan, misclassified.mean(-1)) if has_classes else None,
    )


def _log_loss(log_odds: np.ndarray, chance: np.ndarray) -> np.ndarray:
    """(..., row) -> (...), where each row is of class 1 with that chance."""
    return np.mean(np.logaddexp(0, log_odds) - chance * log_odds, axis=-1)


def _entropy(chance: np.ndarray) -> float:
    both = np.array([chance, 1 - chance])
    return float(-np.sum(both * np.log(np.where(both > 0, both, 1))) / len(chance))


def _curve_points(problem: Problem) -> np.ndarray:
    """Test rows from the least value of a lone numeric input to its greatest. Several inputs have no curve."""
    if problem.encoder.layout != (0,):
        return np.arange(0)
    order = np.argsort(problem.scored.source.take()[:, 0])
    return order[np.unique(np.linspace(0, len(order) - 1, CURVE_POINTS).astype(int))]
