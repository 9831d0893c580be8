"""Bias and variance against a known function. Each fresh training set is one fold of the grid."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from jaxbv.data import limits
from jaxbv.data.problem import Problem
from jaxbv.data.reading import scored_rows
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
    noise: float  # a standard deviation

    def draw(self, rng: np.random.Generator, rows: int) -> tuple[np.ndarray, np.ndarray]:
        """X, and the mean of y."""
        given = self.inputs(rng, rows)
        X = np.array(given)  # a copy, since either function may reuse its memory
        if X.ndim not in (1, 2) or len(X) != rows:
            raise ValueError(f"inputs(rng, {rows}) must return shape ({rows}, inputs) or ({rows},), not {X.shape}.")
        mean = np.array(self.truth(given))
        if mean.shape not in ((rows,), (rows, 1)):
            raise ValueError(f"truth(X) must return one number for each of X's {rows} rows, not shape {mean.shape}.")
        return X, arrays.floats(mean.ravel(), "truth(X)")


class Draws(NamedTuple):
    """Every training set, end to end. The problem's validation rows are the test rows, which have no noise."""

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
    """Arrays are (model, lam, size), in half the MSE."""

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

    @property
    def error(self) -> np.ndarray:
        return self.bias2 + self.variance + self.noise


def draw(population: Population, sizes: np.ndarray, rounds: int, fitting: Fitting, rng: np.random.Generator) -> Draws:
    """No set is a part of a larger one, since `inputs` may space its rows evenly or sort them."""
    rows, remedy = rounds * int(sizes.sum()), "Use fewer rounds or sizes."
    limits.check_values(rows, "The training sets", remedy)
    first = population.draw(rng, int(sizes[0]))
    limits.check_values(rows * first[0][:1].size, "The training sets", remedy)
    sets = [first, *(population.draw(rng, int(size)) for size in np.repeat(sizes, rounds)[1:])]
    if len({X.shape[1:] for X, _ in sets}) > 1:
        raise ValueError("inputs(rng, rows) must return the same number of columns for any number of rows.")
    X, mean = (np.concatenate(parts) for parts in zip(*sets, strict=True))
    y = mean + population.noise * rng.standard_normal(rows)
    return Draws(family_of(fitting).problem(X, y, fitting, holding="borrow"), sizes, rounds)


def affordable_test_rows(draws: Draws, models: Models, lams: np.ndarray) -> int:
    """Each training set's fits are scored on all of them, which is most of a small simulation's work."""
    for_each_set = len(models.values) * len(lams) + draws.problem.data.source.inputs / INPUTS_A_PREDICTION
    rows = MOST_PREDICTIONS / (len(draws.sizes) * draws.rounds * for_each_set)
    return int(np.clip(round(rows, -3), FEWEST_TEST_ROWS, MOST_TEST_ROWS))


def with_test_rows(draws: Draws, population: Population, rows: int, rng: np.random.Generator) -> Draws:
    problem = draws.problem
    limits.check_values(rows * problem.data.source.inputs, "The test rows", "Use fewer test_rows.")
    test = scored_rows(problem.encoder, problem.target, population.draw(rng, rows), "test")
    return draws._replace(problem=replace(problem, validation=test))


def measure(draws: Draws, models: Models, lams: np.ndarray, noise: float) -> Risk:
    problem, sizes, rounds = draws
    source, truth = problem.scored.source, problem.scored.y
    cells, points = (len(models.values), len(lams), len(sizes)), _curve_points(problem)
    limits.check_values(math.prod(cells) * len(truth), "The predictions", "Use a smaller grid, or fewer test_rows.")
    prediction_sum = np.zeros((*cells, len(truth)))
    fits = np.zeros((*cells, min(rounds, CURVES_KEPT), len(points)))

    def observe(scored: Scored) -> None:
        size, number = divmod(scored.fold, rounds)
        prediction_sum[*scored.cells, size] += scored.linear
        if number < CURVES_KEPT:
            fits[*scored.cells, size, number] = scored.linear[..., points]

    with np.errstate(over="ignore", invalid="ignore"):  # a fit that blew up stays NaN, and is marked
        sweep = run(problem, draws.splits, models, lams, observer=observe)
        excess = sweep.val_error.reshape(*cells, rounds)  # each round's error beyond the noise
        mean_deviation, mean_excess = prediction_sum / rounds - truth, excess.mean(-1)
        spread = np.maximum(mean_excess - np.mean(mean_deviation**2, axis=-1) / 2, 0)
        # The mean of a few fits is itself a little off, and that part of its deviation is variance too.
        variance = np.minimum(spread * rounds / (rounds - 1), mean_excess)
        bias2, se = mean_excess - variance, excess.std(-1, ddof=1) / math.sqrt(rounds)
    curves = (
        Curves(source.take(points)[:, 0], truth[points], (truth + mean_deviation)[..., points], fits)
        if len(points)
        else None
    )
    return Risk(
        models=models,
        lams=lams,
        sizes=sizes,
        rounds=rounds,
        bias2=bias2,
        variance=variance,
        noise=np.full(cells, noise**2 / 2),
        se=se,
        converged=np.asarray(sweep.converged.reshape(*cells, rounds).all(-1)),
        failed=np.asarray((sweep.status > Status.CONVERGED).reshape(*cells, rounds).any(-1)),
        failures=sweep.failures,
        curves=curves,
    )


def _curve_points(problem: Problem) -> np.ndarray:
    """Test rows from the least value of a lone numeric input to its greatest. Several inputs have no curve."""
    if problem.encoder.layout != (0,):
        return np.arange(0)
    order = np.argsort(problem.scored.source.take()[:, 0])
    return order[np.unique(np.linspace(0, len(order) - 1, CURVE_POINTS).astype(int))]
