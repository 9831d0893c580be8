"""A chosen model, to use: its fit to all the rows, its forecasts, and its predictions for rows that it did not see."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from jaxbv.data.problem import Problem
from jaxbv.data.rows import Rows
from jaxbv.data.source import DenseRows
from jaxbv.diagnosis.case import Case
from jaxbv.diagnosis.columns.groups import measured_columns
from jaxbv.diagnosis.forecast import Curve, Forecast, Forecaster
from jaxbv.diagnosis.measuring.cross_validation import cross_validate
from jaxbv.diagnosis.measuring.families import TRIAL_VALUES
from jaxbv.diagnosis.measuring.few_folds import MOST_FOLDS, one_round, sample, sampled
from jaxbv.diagnosis.table import LEAST_PREDICTION, PREDICTORS, Candidate, Table
from jaxbv.grid.splits import Splits
from jaxbv.models.fitting import Choice, Fit, Outcome, fit_problem
from jaxbv.models.intervals import adding
from jaxbv.sweeps import axes
from jaxbv.sweeps.running import run
from jaxbv.sweeps.scores import scores_of

REFIT_VALUES = 50_000_000  # rows × terms of a model that holds its terms whole. More rows are sampled
MOST_PREDICTIONS = 10_000  # that are kept out of fold


class OutOfFold(NamedTuple):
    """One linear prediction for each of some rows that count."""

    rows: np.ndarray  # of the problem's scored rows
    linear: np.ndarray  # (row,) or (class, row)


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
    interval_method: Callable[[Fit, Problem, adding.Validated], Fit] = adding.added  # a stored one keeps its own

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

    def tested_on(self, test: Rows | None) -> "ChosenModel":
        if test is None:
            return self
        return replace(self, fitted=self.fit, test_scores=scores_of(self.problem, self.fit.outcome(test)))

    def fitted_to(self, problem: Problem) -> Fit:
        """`problem` has the columns and the settings of its own."""
        is_non_negative = self.is_non_negative and _has_no_negatives(problem)
        if problem.rows > (most := self.models.family.most_rows(problem, REFIT_VALUES)):
            problem = problem.take(np.sort(sample(problem, np.arange(problem.rows), most, problem.fitting.init_seed)))
        return replace(fit_problem(self.as_it_takes(problem), self.models, self.lam), is_non_negative=is_non_negative)

    def as_it_takes(self, problem: Problem) -> Problem:
        """With each dropped column made constant, which gives it no part in a fit."""
        if not self.dropped:
            return problem
        is_kept = ~np.isin(problem.encoder.sources, self.dropped)
        data = problem.data.with_source(DenseRows(problem.data.source.take() * is_kept))
        return replace(problem, data=data, varies=problem.varies & is_kept)

    def with_intervals(self, fit: Fit, trained_on: Problem, exposure: np.ndarray | None = None) -> Fit:
        """A fit of this model, with a summary of the out-of-fold residuals unless it is of classes.

        Given the `exposure` of each scored row, its y is a rate, and the intervals are for counts.
        """
        if self.problem.target.classes is not None:
            return fit
        rows, linear = self._held_out_predictions()
        is_kept = np.isfinite(fit.amounts(linear))
        columns = [name for name in measured_columns(self.problem) if name not in self.dropped]
        validated = adding.Validated(self.problem, self.splits, rows[is_kept], linear[is_kept], columns, exposure)
        return self.interval_method(fit, trained_on, validated) if is_kept.any() else fit

    def outcome_out_of_fold(self) -> tuple[Rows, Outcome]:
        """The validation rows or a sample of them, each predicted by a fit that did not train on it."""
        numbers, linear = self._held_out_predictions()
        rows, target = self.problem.scored.take(numbers), self.problem.target
        linear = linear.clip(min=0) if self.is_non_negative else linear
        return rows, Outcome(target, linear, target.losses(linear, rows.y), rows.y, rows.w)

    def linear_out_of_fold(self, splits: Splits) -> np.ndarray:
        """(..., scored row): NaN where `splits` validate none. A fold is refitted if its predictions were not kept."""
        rows, kept = self._held_out_predictions()
        linear = np.full((*kept.shape[:-1], len(self.problem.scored)), np.nan)
        linear[..., rows] = kept
        case, is_wanted, folds = replace(_case_of(self), splits=splits), ~np.isin(np.arange(linear.shape[-1]), rows), []
        for train, val in one_round(case).splits if splits.leaves_one_out else splits:
            if is_wanted[val].any():
                folds.append((train, val[is_wanted[val]]))
                is_wanted[val] = False
        if folds:
            case = sampled(case.on(folds), self.models.family.most_rows(self.problem, TRIAL_VALUES))
            for fold, predictions in self._cross_validated(case).predictions.items():
                linear[..., case.splits.val(fold)] = predictions
        return linear.clip(min=0) if self.is_non_negative else linear

    def _held_out_predictions(self) -> OutOfFold:
        return self.out_of_fold or out_of_fold(self._cross_validated(_case_of(self)).own)

    def _cross_validated(self, case: Case) -> Table:
        is_kept = ~np.isin(self.problem.encoder.sources, self.dropped)
        columns = np.tile(is_kept, (len(case.splits), 1)) if self.dropped else None
        return cross_validate(case, self.models, self.lam or 0.0, columns)


def chosen_model(model: Candidate, forecaster: Forecaster) -> ChosenModel:
    choice, case, family = model.choice, model.case, model.table.family
    if predictors := model.kept(PREDICTORS):
        learned = family.as_fitted(predictors[np.argmax(case.splits.train_rows)])
        choice = replace(choice, models=choice.models._replace(family=learned))
    # Zero is seen to be a bound where no target is below it, though one is at it or a prediction passed it.
    reaches_zero = (case.problem.data.y[case.problem.data.w > 0] == 0).any() or model.kept(LEAST_PREDICTION) < 0
    is_non_negative = bool(not family.has_own_settings and _has_no_negatives(case.problem) and reaches_zero)
    return ChosenModel(
        **vars(choice),
        forecaster=forecaster,
        splits=case.splits,
        dropped=model.table.dropped,
        is_non_negative=is_non_negative,
    )


def out_of_fold(model: Candidate) -> OutOfFold:
    """From the predictions that its table kept, or else from each fold's fit."""
    problem, splits, table = model.case.problem, model.case.splits, model.table
    linear = np.empty((problem.classes, len(problem.scored)) if problem.classes else len(problem.scored))
    rows = np.sort(np.random.default_rng(0).permutation(np.flatnonzero(model.case.weights))[:MOST_PREDICTIONS])
    for fold in range(len(splits)):
        if model == table.own and fold in table.predictions:
            linear[..., splits.val(fold)] = table.predictions[fold]
        elif len(some := np.intersect1d(splits.val(fold), rows)):
            linear[..., some] = table.family.predict(model.kept(PREDICTORS)[fold], problem.scored.source.subset(some))
    return OutOfFold(rows, linear[..., rows])


def learning_curve(model: ChosenModel) -> Curve:
    """For a plot: the one that its forecast came from, or else one that is measured now."""
    if model.forecaster.curve is not None:
        return model.forecaster.curve
    splits = one_round(_case_of(model)).splits if len(model.splits) > MOST_FOLDS else model.splits
    sizes = axes.curve_sizes(model.problem, splits)
    sweep = run(model.problem, splits, model.models, np.array([model.lam]), sizes)
    val_error = np.where(sweep.failed, np.nan, sweep.mean_val)
    return Curve(sizes, sweep.mean_train.ravel(), val_error.ravel(), sweep.se.ravel())


def _case_of(model: ChosenModel) -> Case:
    return Case(model.problem, model.splits, model.models, model.lam or 0.0, model.problem.fitting.init_seed)


def _has_no_negatives(problem: Problem) -> bool:
    """Whether the target is an amount, and no training row's is below zero."""
    return problem.target.is_squared and bool((problem.data.y[problem.data.w > 0] >= 0).all())
