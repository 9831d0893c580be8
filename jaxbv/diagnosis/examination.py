"""A diagnosis from start to finish: cross-validate, split the error, try the remedies, choose, and judge."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial

import numpy as np

from jaxbv.diagnosis import cautions, refits, remedies, signal
from jaxbv.diagnosis.bias_variance import BiasVariance, bias_variance, with_variance_on_later_rows
from jaxbv.diagnosis.case import Case
from jaxbv.diagnosis.cautions import Caution
from jaxbv.diagnosis.choice import best_model, recommend
from jaxbv.diagnosis.column_groups import Group, column_groups
from jaxbv.diagnosis.cross_validation import Candidate, CVResult, with_predictors
from jaxbv.diagnosis.estimator_importance import estimator_importance
from jaxbv.diagnosis.families import Families, best_flexible, cross_validate_families
from jaxbv.diagnosis.few_folds import on_few_folds
from jaxbv.diagnosis.final_fit import ChosenModel, has_no_negatives
from jaxbv.diagnosis.findings import Findings
from jaxbv.diagnosis.floor import noise_floor
from jaxbv.diagnosis.forecast import Forecaster
from jaxbv.diagnosis.forecasting import CURVE_FRACTIONS, from_hat_matrix, from_learning_curve
from jaxbv.diagnosis.importance import importance
from jaxbv.diagnosis.other_split import other_split
from jaxbv.diagnosis.out_of_fold import from_predictors
from jaxbv.diagnosis.scores import constant_scores, scores_of, validated_scores
from jaxbv.diagnosis.slopes import Slope, sure_slopes
from jaxbv.diagnosis.trials import try_changes, variants
from jaxbv.diagnosis.verdict import judge
from jaxbv.features.monomials import terms_of
from jaxbv.features.standardise import Basis
from jaxbv.features.trees.fitting import Plan
from jaxbv.grid.by_boosting import TREES, BoostedTrees
from jaxbv.runtime import progress
from jaxbv.runtime.overlap import side_by_side
from jaxbv.study.coefficients import in_raw_terms


def examine(case: Case, row_labels: np.ndarray | None) -> Findings:
    families = cross_validate_families(case)
    own, parts = families.own.own, _bias_variance_of_each(families)
    measure_curve = cache(from_learning_curve)

    with progress.showing("Trying the remedies"):
        trials = try_changes(parts[own.cv])
        recommended, flexible = recommend(parts[families.base]), best_flexible(families.every)
    winner, other_family = best_model(recommended, flexible, variants(trials)), best_flexible(families.others)
    if case.problem.fitting.estimator is not None and families.others:  # it stays unless jaxbv's best is ahead
        winner, other_family = best_model(own, winner), winner

    floor = noise_floor(families, parts, variants(trials), measure_curve)
    own_parts = parts[own.cv] = with_variance_on_later_rows(replace(parts[own.cv], floor=floor))
    forecaster = from_hat_matrix(own_parts, is_tuned=False) if own.cv.has_hat_matrix else measure_curve(own)
    effects = remedies.effects(own, winner, other_family, trials, forecaster)
    judgement = judge(own_parts, signal.compare(own, families.best), effects)

    def forecaster_of(model: Candidate) -> Forecaster:
        is_measured = (
            not model.cv.has_hat_matrix or model.cv not in parts or (model == winner and not model.cv.family.grows)
        )
        return measure_curve(model) if is_measured else from_hat_matrix(parts[model.cv], is_tuned=True)

    chosen = _finished(case, list(filter(None, [recommended, flexible, winner])), forecaster_of)
    groups, winner_by_fold = column_groups(case.problem), with_predictors(winner)
    if winner.cv.case.problem.fitting.estimator is None:
        weighed = importance(winner_by_fold, groups)
        chosen[winner] = replace(chosen[winner], out_of_fold=from_predictors(winner_by_fold))
    else:
        weighed = estimator_importance(winner_by_fold, groups)
    coefficients, slopes = _line(own, groups)
    baseline = constant_scores(case.problem)
    return Findings(
        sweep=own.cv.sweep,
        own=_chosen(own, forecaster),
        train_error=float(own.cv.grid.mean_train[*own.cell, 0]),
        noise=floor,
        bias2=own_parts.bias(own.cell),
        variance=float(own_parts.variance[own.cell]),
        noise_range=own_parts.wide and own_parts.wide.interval(own_parts.wide.noise)[1:],
        mean_fit_error=own_parts.mean_fit_error if own.cv.has_hat_matrix else None,
        scores=validated_scores(case.problem, own.cv.case.splits, own.val_error, own.cv.predictions),
        baseline=baseline,
        coefficients=coefficients,
        judgement=judgement,
        effects=effects,
        recommended=chosen[recommended],
        flexible=flexible and chosen[flexible],
        winner=chosen[winner],
        winner_gain=winner.gain_over(own),
        winner_more_rows=remedies.more_rows(winner, chosen[winner].forecaster, forecaster.trained_on),
        importance=weighed,
        cautions=[
            *cautions.exact_fit(winner, baseline["error"], weighed),
            *_cautions(own, recommended, winner, chosen[winner]),
        ],
        test=case.test,
        seed=case.seed,
        row_labels=row_labels,
        column_groups=tuple(group for group in groups if len(group) > 1),
        slopes=slopes,
    )


def estimator_fits(case: Case) -> int:
    """How often a diagnosis fits a user's estimator, at most: on the folds, their halves and samples, and all rows."""
    folds = len(on_few_folds(case).splits)
    side_runs = len(CURVE_FRACTIONS) + (case.extended is not None) + (len(case.splits) != folds)
    return len(case.splits) + 2 * refits.pair_count(folds) + side_runs * folds + 1


def noise_of(case: Case) -> float:
    """The noise floor alone."""
    families = cross_validate_families(case)
    return noise_floor(families, _bias_variance_of_each(families), (), from_learning_curve)


def _bias_variance_of_each(families: Families) -> dict[CVResult, BiasVariance]:
    """Refits are spent on the user's own family alone."""
    return {cv: bias_variance(cv) for cv in families.every if cv.has_hat_matrix or cv is families.own}


def _finished(
    case: Case, models: list[Candidate], forecaster_of: Callable[[Candidate], Forecaster]
) -> dict[Candidate, ChosenModel]:
    """Each with its forecaster, and its scores on the test rows."""

    def finish(model: Candidate) -> ChosenModel:
        chosen = _chosen(model, forecaster_of(model))
        if chosen.problem.fitting.estimator is None:
            chosen = replace(chosen, is_non_negative=has_no_negatives(chosen.problem))
        if case.test is None:
            return chosen
        fit = chosen.fitted_to(chosen.problem)
        return replace(chosen, fitted=fit, test_scores=scores_of(case.problem, fit.outcome(case.test)))

    distinct = list(dict.fromkeys(models))
    with progress.showing("Testing the best models"):
        jobs: list[Callable[[], ChosenModel]] = [partial(finish, model) for model in distinct]
        return dict(zip(distinct, side_by_side(jobs, case.placement), strict=True))


def _chosen(model: Candidate, forecaster: Forecaster) -> ChosenModel:
    choice = model.choice
    if model.cv.family is TREES and model.predictors:  # the first fold has found how many rounds to take
        planned = BoostedTrees(Plan.of(model.predictors[0].function))
        choice = replace(choice, models=choice.models._replace(family=planned))
    return ChosenModel(**vars(choice), forecaster=forecaster, splits=model.cv.case.splits, dropped=model.cv.dropped)


def _line(own: Candidate, groups: list[Group]) -> tuple[dict[str, float], tuple[Slope, ...]]:
    """Coefficients and slopes on all the rows, if the user's model is a line with one coefficient a term."""
    is_line = own.cv.family.grows and own.models.top == 1 and not own.cv.case.problem.classes
    if not (is_line and own.cv.usable[own.cell]):
        return {}, ()
    line = own.choice.fit
    predictor = line.predictor
    raw = in_raw_terms(terms_of(line.encoder.layout, 1), predictor.origin, Basis(*predictor.basis), predictor.weights)
    coefficients = dict(zip(line.encoder.inputs, raw[1:].tolist(), strict=True))
    return coefficients, tuple(sure_slopes(own.cv.case, line, raw[1:], groups))


def _cautions(own: Candidate, recommended: Candidate, winner: Candidate, tested: ChosenModel) -> Iterator[Caution]:
    if winner.val_error <= own.cv.grid.resolution:  # what is left is rounding
        return
    yield from other_split(own)
    yield from cautions.clipped_probabilities(own)
    yield from cautions.few_rows(own, recommended, winner)
    if (test := own.cv.case.test) is not None:
        yield from cautions.unlike_test(winner, tested.fit.outcome(test))
