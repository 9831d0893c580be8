"""What is to be diagnosed, and on which folds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from jaxbv.data.problem import Problem
from jaxbv.data.rows import Rows
from jaxbv.grid.splits import Split, Splits
from jaxbv.inputs.target import FEW_CLASSES
from jaxbv.models.family import FamilyError, Models
from jaxbv.runtime.devices import Placement

USERS_MODEL, UNNAMED_MODEL = "your model", "a straight line"
BLOCKS = 200
TIME_BLOCKS = 20  # long runs of rows, since neighbours in time are alike
MANY_COLUMNS = 1000  # on more, a diagnosis leaves out its costliest steps
MOST_SCORED = 20_000  # predictions behind an importance or a decomposition
HORIZON = 0.25  # of the rows: how far into the future a model of a series must hold


@dataclass(frozen=True)
class Case:
    problem: Problem
    splits: Splits
    models: Models  # the user's degree or width
    lam: float
    seed: int | None
    flexible: bool = True  # whether to try the other families
    test: Rows | None = None
    extended: Problem | None = None  # the problem with the user's extra features
    params: Mapping[str, list[Any]] | None = None  # of an estimator, the values to try. None leaves that to a search
    name: str = USERS_MODEL  # of the model, in sentences
    row_labels: np.ndarray | None = None  # what the user calls each scored row
    test_labels: np.ndarray | None = None
    failure: FamilyError | None = None  # of another family, which is then not to be tried

    def on(self, folds: Sequence[Split]) -> "Case":
        return replace(self, splits=Splits(folds, kind=self.splits.kind))

    @property
    def is_time_ordered(self) -> bool:
        return self.problem.data.is_time_ordered

    @property
    def are_rows_related(self) -> bool:
        """Whether the errors are for new groups or for later rows."""
        return self.is_time_ordered or self.problem.data.groups is not None

    @property
    def placement(self) -> Placement:
        return self.problem.data.source.placement(len(self.splits))

    @cached_property
    def train_rows(self) -> np.ndarray:
        """(fold,): those of some weight."""
        w = self.problem.data.w
        return self.splits.train_rows if w.all() else np.array([np.count_nonzero(w[train]) for train, _ in self.splits])

    @cached_property
    def units(self) -> np.ndarray:
        """(scored row,): a label that rows share if they are not independent, as in one group."""
        labels = self.problem.scored.units
        return np.arange(len(self.problem.scored)) if labels is None else labels

    @cached_property
    def blocks(self) -> np.ndarray:
        """(scored row,): the block of each row. Standard errors take the blocks to be independent."""
        if not self.is_time_ordered:
            return self.units % BLOCKS
        rows, first = len(self.units), min(val.min() for _, val in self.splits)
        return np.maximum(np.arange(rows) - first, 0) * TIME_BLOCKS // (rows - first)

    @cached_property
    def times_scored(self) -> np.ndarray:
        """(scored row,): how many folds validate on each row."""
        return self.splits.times_scored(len(self.problem.scored))

    @property
    def weights(self) -> np.ndarray:
        """(scored row,): each row's weight in the validation error."""
        return self.problem.scored.w * self.times_scored

    def standard_error(self, by_row: np.ndarray) -> float:
        """Of the weighted mean of the values that are not NaN, from the spread between blocks of rows."""
        w = np.where(np.isnan(by_row), 0, self.weights)
        with np.errstate(all="ignore"):
            sums, weights = np.bincount(self.blocks, np.where(w > 0, w * by_row, 0)), np.bincount(self.blocks, w)
            count, total = np.count_nonzero(weights), weights.sum()
            deviations = sums - weights * sums.sum() / total
            return float(np.linalg.norm(deviations) / total * np.sqrt(np.divide(count, count - 1)))


def check_classes(problem: Problem, function: str) -> None:
    if problem.classes > FEW_CLASSES:
        raise ValueError(
            f"y has {problem.classes:,} classes, past the limit of {FEW_CLASSES} for {function}. Use learning_curve "
            "and lambda_curve, or merge the rare classes."
        )
