"""Each cell's predictions for the rows that it did not train on."""

import math

import numpy as np

from jaxbv.data import limits
from jaxbv.data.problem import Problem
from jaxbv.grid.job import Scored
from jaxbv.grid.splits import Splits
from jaxbv.models.family import Family

PREDICTIONS = "predictions"  # among a sweep's extras


class OutOfFoldSums:
    """Of values on the scale of y, or of probabilities. A row that several folds validate gets their mean."""

    def __init__(self, problem: Problem, splits: Splits, cells: tuple[int, ...]) -> None:
        self.problem, self.splits, target = problem, splits, problem.target
        outputs = len(target.names if target.classes is None else target.classes)
        shape = (*cells, len(problem.scored), *[outputs] * bool(outputs))  # (model, lam, size, row, output)
        limits.check_values(math.prod(shape), "The predictions", "Use a smaller grid, or keep_predictions=False.")
        self.sums = np.zeros(shape)

    def observe(self, scored: Scored) -> None:
        cells = (scored.models[:, None, None], scored.lams[:, None], scored.size)
        self.sums[*cells, self.splits.val(scored.fold)] += np.moveaxis(self._outputs(scored.linear), -1, 2)

    def predict(self, family: Family, predictors: np.ndarray) -> None:
        """From each fit, (model, lam, size, fold), for several targets: their fitters show an observer no rows."""
        for fold in range(len(self.splits)):
            source = self.problem.scored.source.subset(rows := self.splits.val(fold))
            for cell in np.ndindex(predictors.shape[:-1]):
                self.sums[cell][rows] += family.predict(predictors[*cell, fold], source).T

    def _outputs(self, linear: np.ndarray) -> np.ndarray:
        target, linear = self.problem.target, np.asarray(linear, np.float64)
        return target.response(linear) if target.classes is None else target.probabilities(linear)

    def means(self) -> np.ndarray:
        """NaN for a row that no fold validates."""
        times = self.splits.times_scored(len(self.problem.scored))
        return self.sums / np.where(times, times, np.nan).reshape(-1, *[1] * (self.sums.ndim - 4))
