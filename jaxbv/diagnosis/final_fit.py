"""A chosen model, fitted to all the rows."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from jaxbv.core.losses import SQUARED
from jaxbv.data.problem import Problem
from jaxbv.data.source import DenseRows
from jaxbv.diagnosis.column_groups import measured_columns
from jaxbv.diagnosis.few_folds import sample
from jaxbv.diagnosis.forecast import Forecast, Forecaster
from jaxbv.diagnosis.out_of_fold import OutOfFold, by_refitting
from jaxbv.grid.splits import Splits
from jaxbv.models.fitting import Choice, Fit, Outcome, fit_problem
from jaxbv.models.flexible import Flexible
from jaxbv.models.intervals import summarise

REFIT_VALUES = 50_000_000  # rows × terms of a flexible model, whose terms are held whole. More rows are sampled


@dataclass(frozen=True, eq=False, repr=False)
class ChosenModel(Choice):
    """A model to use. Its forecasts let its degree and λ follow the rows."""

    forecaster: Forecaster
    splits: Splits  # that it was validated on
    dropped: tuple[str, ...] = ()  # columns that it takes, but ignores
    test_scores: dict[str, float] | None = None
    fitted: Fit | None = None  # if it was needed for the test rows
    out_of_fold: OutOfFold | None = None  # if each fold's fit was at hand
    is_non_negative: bool = False  # whether its fit is to predict nothing below zero

    @cached_property
    def fit(self) -> Fit:
        return self.fitted or self.fitted_to(self.problem)

    @property
    def test_error(self) -> float | None:
        """On the test rows, if there are any."""
        return None if self.test_scores is None else self.test_scores["error"]

    def forecast(self, rows: ArrayLike) -> Forecast:
        """The error after training on so many rows, with a 90% interval."""
        return self.forecaster(rows)

    def rows_for(self, error: float) -> int | None:
        """About how many rows would reach `error`, or None if no number would do."""
        return self.forecaster.rows_for(error)

    def fitted_to(self, problem: Problem) -> Fit:
        """`problem` has the columns and the settings of its own."""
        fit = fit_problem(self.as_it_takes(_affordable(problem, self)), self.models, self.lam)
        return replace(fit, is_non_negative=self.is_non_negative and has_no_negatives(problem))

    def with_intervals(self, fit: Fit) -> Fit:
        """A fit of this model, with a summary of the out-of-fold residuals if the loss is squared."""
        problem = self.problem
        if problem.target.loss != SQUARED:
            return fit
        rows, linear = self._held_out_predictions()
        rows, predicted = rows[np.isfinite(linear)], fit.clipped(linear[np.isfinite(linear)])
        if not len(rows):
            return fit
        source, y, w = problem.scored.source, problem.scored.y, problem.scored.w
        inputs = np.flatnonzero(self._is_used & np.isin(problem.encoder.sources, measured_columns(problem)))
        inputs = np.setdiff1d(inputs, [column for column, _ in problem.encoder.coded_inputs])  # a code is no amount
        columns = dict(zip(np.take(problem.encoder.inputs, inputs).tolist(), source.take(rows, inputs).T, strict=True))
        return replace(fit, residuals=summarise(y[rows] - predicted, w[rows], predicted, columns))

    def outcome_out_of_fold(self) -> Outcome:
        """Of the validation rows or a sample of them, each predicted by a fit that did not train on it."""
        (rows, linear), y, w, target = (
            self._held_out_predictions(),
            self.problem.scored.y,
            self.problem.scored.w,
            self.problem.target,
        )
        linear = linear.clip(min=0) if self.is_non_negative else linear
        return Outcome(target, linear, target.losses(linear, y[rows]), y[rows], w[rows])

    def _held_out_predictions(self) -> OutOfFold:
        return self.out_of_fold or by_refitting(self, self.splits, self._is_used)

    @property
    def _is_used(self) -> np.ndarray:
        """(input,)"""
        return ~np.isin(self.problem.encoder.sources, self.dropped)

    def as_it_takes(self, problem: Problem) -> Problem:
        """With each dropped column made constant, which gives it no part in a fit."""
        if not self.dropped:
            return problem
        is_kept = ~np.isin(problem.encoder.sources, self.dropped)
        data = problem.data.with_source(DenseRows(problem.data.source.take() * is_kept))
        return replace(problem, data=data, varies=problem.varies & is_kept)


def has_no_negatives(problem: Problem) -> bool:
    """Whether the target is an amount, and no training row's is below zero."""
    y, w = problem.data.y, problem.data.w
    return problem.target.loss == SQUARED and bool((y[w > 0] >= 0).all())


def _affordable(problem: Problem, model: Choice) -> Problem:
    if not isinstance(family := model.models.family, Flexible):
        return problem
    most = REFIT_VALUES // family.count(model.models.top, problem.data_shape())
    if problem.rows <= most:
        return problem
    return problem.take(np.sort(sample(problem, np.arange(problem.rows), most, problem.fitting.init_seed)))
