"""Make the chosen cells into models to use: with their forecasts, and their scores on the test rows."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from jaxbv.diagnosis.bias_variance import BiasVariance
from jaxbv.diagnosis.case import Case
from jaxbv.diagnosis.choice import Finalists
from jaxbv.diagnosis.cross_validation import Candidate, CVResult
from jaxbv.diagnosis.final_fit import ChosenModel, has_no_negatives
from jaxbv.diagnosis.forecast import Forecaster
from jaxbv.diagnosis.forecasting import tuned_forecaster
from jaxbv.diagnosis.scores import scores_of
from jaxbv.models.estimator.family import Estimator
from jaxbv.models.registry import family_of
from jaxbv.models.trees.family import TREES, BoostedTrees
from jaxbv.models.trees.fitting import Plan
from jaxbv.runtime import progress
from jaxbv.runtime.overlap import in_parallel


def finish(
    case: Case,
    finalists: Finalists,
    parts: dict[CVResult, BiasVariance],
    measure_curve: Callable[[Candidate], Forecaster],
) -> dict[Candidate, ChosenModel]:
    def finished(model: Candidate) -> ChosenModel:
        # The hat matrix forecasts a polynomial well, but only roughly a family that learns its terms.
        is_by_hat = (
            model.cv.has_hat_matrix and model.cv in parts and (model.cv.family.grows or model != finalists.winner)
        )
        chosen = chosen_model(model, tuned_forecaster(parts[model.cv], model) if is_by_hat else measure_curve(model))
        if not isinstance(family_of(chosen.problem.fitting), Estimator):
            chosen = replace(chosen, is_non_negative=_stops_at_zero(model))
        if case.test is None:
            return chosen
        fit = chosen.fitted_to(chosen.problem)
        return replace(chosen, fitted=fit, test_scores=scores_of(case.problem, fit.outcome(case.test)))

    distinct = list(dict.fromkeys(filter(None, [finalists.recommended, finalists.flexible, finalists.winner])))
    with progress.showing("Testing the best models"):
        jobs: list[Callable[[], ChosenModel]] = [partial(finished, model) for model in distinct]
        return dict(zip(distinct, in_parallel(jobs, case.placement), strict=True))


def _stops_at_zero(model: Candidate) -> bool:
    """Only where zero is seen to be a bound: no target is below it, though one is at it or a prediction passed it."""
    problem = model.cv.case.problem
    y, w = problem.data.y, problem.data.w
    return has_no_negatives(problem) and bool((y[w > 0] == 0).any() or model.least_prediction < 0)


def chosen_model(model: Candidate, forecaster: Forecaster) -> ChosenModel:
    choice = model.choice
    if model.cv.family is TREES and model.predictors:  # the largest fold has found how many rounds to take
        planned = BoostedTrees(Plan.of(model.predictors[np.argmax(model.cv.case.splits.train_rows)].function))
        choice = replace(choice, models=choice.models._replace(family=planned))
    return ChosenModel(**vars(choice), forecaster=forecaster, splits=model.cv.case.splits, dropped=model.cv.dropped)
