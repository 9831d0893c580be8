"""Judge the verdicts and advice on ten kinds of estimator by a known truth: python scripts/accuracy/estimators.py"""

import argparse
import warnings
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from lightgbm import LGBMClassifier, LGBMRegressor
from simulated import other_families_fitted_once, true_verdict
from sklearn import ensemble, linear_model, neighbors, svm, tree
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from threadpoolctl import threadpool_limits
from truth import World
from xgboost import XGBClassifier, XGBRegressor

import jaxbv

ROWS, INPUTS = 400, 3
TRAINING_ROWS = ROWS * 4 // 5  # a diagnosis speaks of a fit to one of its five training folds
SETS = 12  # fresh training sets behind each true figure
LEAST_PROBABILITY = np.finfo(float).eps  # as in scikit-learn's log loss


def linear(classes: bool, penalty: float):
    return linear_model.LogisticRegression(C=1 / penalty, max_iter=500) if classes else linear_model.Ridge(penalty)


def polynomial(classes: bool, degree: int, penalty: float):
    return make_pipeline(PolynomialFeatures(degree), StandardScaler(), linear(classes, penalty))


def support_vectors(classes: bool, **params):
    return CalibratedClassifierCV(svm.SVC(**params), cv=3, ensemble=False) if classes else svm.SVR(**params)


def either(regressor, classifier, **fixed):
    return lambda classes, **params: (classifier if classes else regressor)(**fixed | params)


def scikit(module, name: str, **fixed):
    return either(getattr(module, f"{name}Regressor"), getattr(module, f"{name}Classifier"), **fixed)


# Each with too little capacity, about the right one, and too much.
ESTIMATORS = {
    "linear": (linear, [{"penalty": 3000}, {"penalty": 1}, {"penalty": 1e-4}]),
    "polynomial": (polynomial, [{"degree": d, "penalty": p} for d, p in ((3, 1e4), (3, 1), (7, 1e-3))]),
    "support vectors": (support_vectors, [{"C": 0.01, "gamma": 0.01}, {"C": 3, "gamma": 0.2}, {"C": 300, "gamma": 2}]),
    "neighbours": (scikit(neighbors, "KNeighbors"), [{"n_neighbors": k} for k in (150, 15, 1)]),
    "tree": (scikit(tree, "DecisionTree"), [{"max_depth": 1}, {"min_samples_leaf": 20}, {}]),
    "forest": (scikit(ensemble, "RandomForest", n_estimators=30), [{"max_depth": 1}, {"min_samples_leaf": 5}, {}]),
    "boosting": (
        scikit(ensemble, "GradientBoosting"),
        [{"n_estimators": 3}, {"n_estimators": 50}, {"max_depth": 8, "learning_rate": 0.7, "n_estimators": 50}],
    ),
    "histogram boosting": (
        scikit(ensemble, "HistGradientBoosting"),
        [
            {"max_iter": 3},
            {"max_iter": 40, "max_depth": 3},
            {"learning_rate": 0.8, "min_samples_leaf": 2, "max_iter": 40},
        ],
    ),
    "LightGBM": (
        either(LGBMRegressor, LGBMClassifier, verbose=-1, n_jobs=1),
        [{"learning_rate": 0.002}, {"num_leaves": 4}, {"learning_rate": 0.8, "min_child_samples": 2}],
    ),
    "XGBoost": (
        either(XGBRegressor, XGBClassifier, n_jobs=1),
        [{"n_estimators": 2, "max_depth": 1}, {"n_estimators": 30, "max_depth": 2}, {"learning_rate": 0.9}],
    ),
}


class Small(World):
    """The signal of every third seed is a line."""

    def choose(self, rng: np.random.Generator) -> None:
        super().choose(rng)
        self.rows, self.inputs = ROWS, INPUTS
        if self.seed % 3 == 0:
            self.kind, self.order = "polynomial", 1


class Case(NamedTuple):
    name: str
    true: str | None  # the verdict, if the case is clear
    told: str
    floor: float  # over the true noise
    advice_gains: bool | None  # on fresh rows, if a change of parameters was said to help


def predicted(world: World, estimator, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Values or probabilities, on the test rows."""
    fitted = clone(estimator).fit(X, y.astype(int) if world.classes else y)
    return fitted.predict_proba(world.test)[:, 1].astype(float) if world.classes else fitted.predict(world.test)


def error(world: World, predictions: np.ndarray) -> float:
    if world.classes:
        chance = np.clip(predictions, LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
        predictions = np.log(chance / (1 - chance))
    return float(world.expected_loss(predictions).mean())


def true_parts(world: World, estimator, rng: np.random.Generator) -> tuple[float, float, float]:
    """Noise, bias² and variance. The mean fit of classes has the mean probability, which is never 0 here."""
    predictions = np.array([predicted(world, estimator, *world.draw(TRAINING_ROWS, rng)) for _ in range(SETS)])
    mean = np.clip(predictions.mean(0), 1 / ROWS, 1 - 1 / ROWS) if world.classes else predictions.mean(0)
    noise, total = float(world.expected_loss(world.signal(world.test))), error(world, predictions)
    variance = (total - error(world, mean)) * SETS / (SETS - 1)
    return noise, max(total - noise - variance, 0), variance


def cases(world: World) -> Iterator[Case]:
    rng = np.random.default_rng([world.seed, 2])
    X, y = world.draw(ROWS, rng)
    for name, (make, capacities) in ESTIMATORS.items():
        for params in capacities:
            estimator = make(world.classes, **params)
            parts = true_parts(world, estimator, rng)
            found = jaxbv.diagnose(X, y.astype(int) if world.classes else y, model=estimator)
            advice = next((remedy.params for remedy in found.remedies if remedy.params and remedy.helps), None)
            models = [estimator, clone(estimator).set_params(**advice)] if advice else []
            errors = [error(world, predicted(world, model, X, y)) for model in models]
            gains = errors[1] < errors[0] if advice else None
            yield Case(name, true_verdict(*parts), found.verdict, found.noise / parts[0], gains)


def summarise(by_table: list[list[Case]]) -> None:
    every = [case for table in by_table for case in table]
    clear, advised = [case for case in every if case.true], [case for case in every if case.advice_gains is not None]
    print(f"{len(every)} cases, {len(clear)} clear")
    print(f"right verdicts: {np.mean([case.true == case.told for case in clear]):.1%}")
    for (name, true, told), count in sorted(Counter(case[:3] for case in clear if case.true != case.told).items()):
        print(f"  {name}: {true} called {told}: {count}")
    print(f"advice that gains on fresh rows: {np.mean([case.advice_gains for case in advised]):.1%} of {len(advised)}")
    ratios = [max(floors) / min(floors) for floors in ([case.floor for case in table] for table in by_table)]
    print(f"highest floor over lowest, on one table: median {np.median(ratios):.2f}, at most {max(ratios):.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=2000, help="the first seed")
    parser.add_argument("--problems", type=int, default=12, help="every second one has classes")
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    tables = []
    for seed in range(given.first, given.first + given.problems):
        with other_families_fitted_once(), threadpool_limits(1, "openmp"):
            tables.append(list(cases(Small(seed, seed % 2 == 1))))
    summarise(tables)
