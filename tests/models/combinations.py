"""Every model × kind of X × loss × split, as the arguments of a call."""

import itertools
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import jaxbv
from jaxbv.inputs.options import Fitting
from jaxbv.models import refusals
from jaxbv.models.registry import family_of

UNITS, ROWS_A_UNIT = 150, 3
ROWS = UNITS * ROWS_A_UNIT
MODELS = {
    "polynomial": {"lam": 1},
    "lasso": {"lam": 1, "l1_ratio": 1.0},
    "spline": {"lam": 1, "family": "spline"},
    "kernel": {"lam": 1, "family": "kernel"},
    "trees": {"family": "trees"},
    "network": {"lam": 1, "model": jaxbv.mlp(), "width": 4, "steps": 30},
    "estimator": {},
}
# With the choices that each is in the table of refusals.
KINDS = {
    "array": set(),
    "gaps": {"missing"},
    "categories": {refusals.MANY_CATEGORIES},
    "text": {refusals.FREE_TEXT},
    "sparse": {refusals.SPARSE, refusals.LARGE_SPARSE},
    "memmap": set(),
}
LOSSES = {
    "squared": set(),
    "two classes": set(),
    "three classes": set(),
    "poisson": {refusals.POISSON_LOSS},
    "huber": {refusals.OTHER_LOSS},
}
SPLITS = ("random", "groups", "copies", "time")


class Combination(NamedTuple):
    model: str
    kind: str = "array"
    loss: str = "squared"
    split: str = "random"

    def __str__(self):
        return ", ".join(self)

    @property
    def options(self):
        """Of `fit`."""
        loss = "logistic" if "classes" in self.loss else jaxbv.huber(1.0) if self.loss == "huber" else self.loss
        options = MODELS[self.model] | {"loss": loss} | ({"missing": "fill"} if self.kind == "gaps" else {})
        options |= {"text": ["note"]} if self.kind == "text" else {}
        if self.model != "estimator":
            return options
        tree = (DecisionTreeClassifier if loss == "logistic" else DecisionTreeRegressor)(max_depth=8, random_state=0)
        codes = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
        step = {"categories": (codes, ["shop"]), "text": (CountVectorizer(), "note")}.get(self.kind)
        encoding = make_column_transformer(step, remainder="passthrough") if step else None
        return options | {"model": make_pipeline(encoding, tree) if step else tree}

    @property
    def refusal(self):
        """What the declared table says of it, or None."""
        family = family_of(Fitting(**{k: v for k, v in self.options.items() if k in ("family", "model")}))
        of_x = set() if self.model == "estimator" else KINDS[self.kind]  # which gets X as it is
        try:
            refusals.check(family.title, family.takes, of_x | LOSSES[self.loss])
        except ValueError as error:
            return str(error)
        return None

    @property
    def units(self):
        """For each row, a label that it shares with its group or its copies."""
        return np.arange(ROWS) % UNITS if self.split in ("groups", "copies") else np.arange(ROWS)

    def rows(self, folder, signal):
        """X and y. The rows of a unit share their noise, and their inputs are equal or all but equal."""
        rng, units = np.random.default_rng(0), self.units
        X = rng.normal(size=(ROWS, 3))[units] + rng.normal(0, 0.01, (ROWS, 3)) * (self.split == "groups")
        y = signal * (X[:, 0] + np.sin(2 * X[:, 1])) + rng.normal(size=ROWS)[units]
        if "classes" in self.loss:
            y = np.digitize(y, [0] if self.loss == "two classes" else [-0.5, 0.5])
        elif self.loss == "poisson":
            y = np.round(np.exp(y / 2 + 1))

        if self.kind == "gaps":
            X = pd.DataFrame(np.where(rng.random((ROWS, 3))[units] < 0.1, np.nan, X), columns=["a", "b", "c"])
        elif self.kind == "categories":
            X = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "shop": pd.Categorical([f"s{u % 110}" for u in units])})
        elif self.kind == "text":
            # No word is nearly too rare, where a row twice would count for more than a weight of 2.
            moods, others = np.where(X[:, 0] > 0, "good", "poor"), rng.integers(4, size=(ROWS, 7))[units]
            notes = [" ".join([mood, *(f"w{k}" for k in row)]) for mood, row in zip(moods, others, strict=True)]
            X = pd.DataFrame({"a": X[:, 0], "note": notes, "b": X[:, 1]})
        elif self.kind == "sparse":
            X = sparse.csr_array(np.hstack([X, rng.random((ROWS, 600))[units] < 0.02]))
        elif self.kind == "memmap":
            np.save(folder / f"{signal}.npy", X)
            X = np.load(folder / f"{signal}.npy", mmap_mode="r")
        return X, y

    def splitting(self, rows=slice(None)):
        """Of a sweep."""
        return {"cv": "time"} if self.split == "time" else {"cv": 3} | self.labels(rows)

    def labels(self, rows):
        """What `fit` is told of these rows. It finds copies by itself."""
        return {"groups": {"groups": self.units[rows]}, "time": {"ordered": True}}.get(self.split, {})


EVERY = [Combination(*choices) for choices in itertools.product(MODELS, KINDS, LOSSES, SPLITS)]


def covering_every_pair(combinations):
    """A few of them, greedily, among which any two choices come together if they do in any."""

    def pairs(combination):
        return set(itertools.combinations(enumerate(combination), 2))

    left = set().union(*map(pairs, combinations))
    while left:
        chosen = max(combinations, key=lambda combination: len(pairs(combination) & left))
        left -= pairs(chosen)
        yield chosen


def take(X, rows):
    return X.iloc[rows] if isinstance(X, pd.DataFrame) else X[rows]
