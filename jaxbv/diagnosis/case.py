"""What is to be diagnosed, and on which folds."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jaxbv.data.problem import Problem
from jaxbv.data.rows import Rows
from jaxbv.grid.splits import Splits
from jaxbv.inputs.target import FEW_CLASSES
from jaxbv.models.family import Models
from jaxbv.runtime.devices import Placement

BLOCKS = 200
TIME_BLOCKS = 20  # long runs of rows, since neighbours in time are alike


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
    trees_failure: str = ""  # why boosted trees are not to be tried

    @property
    def groups(self) -> np.ndarray | None:
        return self.problem.data.groups

    @property
    def is_time_ordered(self) -> bool:
        return self.problem.data.is_time_ordered

    @cached_property
    def units(self) -> np.ndarray:
        """(scored row,): a label that rows share if they are not independent, as in one group."""
        labels = None if self.problem.validation else self.problem.data.units
        return np.arange(len(self.problem.scored.w)) if labels is None else labels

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
        rows = np.concatenate([self.splits.val(fold) for fold in range(len(self.splits))])
        return np.bincount(rows, minlength=len(self.problem.scored.w))

    @property
    def placement(self) -> Placement:
        return self.problem.data.source.placement(len(self.splits))

    @property
    def weights(self) -> np.ndarray:
        """(scored row,): each row's weight in the validation error."""
        return self.problem.scored.w * self.times_scored


def check_loss(problem: Problem, function: str) -> None:
    if problem.classes > FEW_CLASSES:
        raise ValueError(
            f"y has {problem.classes:,} classes, past the limit of {FEW_CLASSES} for {function}. Use learning_curve "
            "and lambda_curve, or merge the rare classes."
        )
