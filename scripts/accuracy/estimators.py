"""Measure the verdicts on scikit-learn's estimators against known truth: python scripts/accuracy/estimators.py"""

import argparse
import warnings
from collections import Counter

import numpy as np
from simulated import true_verdict
from sklearn.base import clone
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor
from truth import World

import jaxbv

ROWS, INPUTS = 400, 3
TRAINING_ROWS = ROWS * 4 // 5  # a diagnosis speaks of a fit to one of its five training folds
SETS = 20  # fresh training sets behind each true figure
ESTIMATORS = {
    "a full-grown tree": DecisionTreeRegressor(random_state=0),
    "one nearest neighbour": KNeighborsRegressor(1),
    "three boosting rounds": GradientBoostingRegressor(n_estimators=3, random_state=0),
    "ridge": Ridge(),
}


class Small(World):
    """The signal of every third seed is a line."""

    def choose(self, rng: np.random.Generator) -> None:
        super().choose(rng)
        self.rows, self.inputs = ROWS, INPUTS
        if self.seed % 3 == 0:
            self.kind, self.order = "polynomial", 1


def true_parts(world: World, estimator, rng: np.random.Generator) -> tuple[float, float, float]:
    """Noise, bias² and variance."""
    fits = (clone(estimator).fit(*world.draw(TRAINING_ROWS, rng)) for _ in range(SETS))
    predictions = np.array([fit.predict(world.test) for fit in fits])
    noise, error = world.expected_loss(world.signal(world.test)), world.expected_loss(predictions).mean()
    variance = predictions.var(0, ddof=1).mean() / 2
    return noise, max(error - noise - variance, 0), variance


def verdicts(world: World) -> list[tuple[str, str, str]]:
    """The estimator, its true verdict and the one given, for the clear cases of one data set."""
    rng = np.random.default_rng([world.seed, 2])
    X, y = world.draw(ROWS, rng)
    truths = {name: true_verdict(*true_parts(world, estimator, rng)) for name, estimator in ESTIMATORS.items()}
    return [
        (name, truth, jaxbv.diagnose(X, y, model=ESTIMATORS[name]).verdict) for name, truth in truths.items() if truth
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=2000, help="the first seed")
    parser.add_argument("--problems", type=int, default=18)
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    seeds = range(given.first, given.first + given.problems)
    clear = [case for seed in seeds for case in verdicts(Small(seed, False))]
    print(f"{len(ESTIMATORS) * len(seeds)} cases, {len(clear)} clear")
    print(f"right verdicts: {np.mean([true == told for _, true, told in clear]):.1%}")
    for (name, true, told), count in sorted(Counter(clear).items()):
        print(f"  {name}: {true} called {told}: {count}")
