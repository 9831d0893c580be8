"""A diagnosis from start to finish: cross-validate, split the error, try the remedies, choose, and judge."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from typing import TypeVar

import numpy as np

from jaxbv.diagnosis import cautions, refits, remedies, signal
from jaxbv.diagnosis.bias_variance import BiasVariance, bias_variance, with_variance_on_later_rows
from jaxbv.diagnosis.case import Case
from jaxbv.diagnosis.cautions import Caution
from jaxbv.diagnosis.choice import choose
from jaxbv.diagnosis.column_groups import Group, column_groups
from jaxbv.diagnosis.cross_validation import Candidate, CVResult, with_predictors
from jaxbv.diagnosis.estimator_importance import estimator_importance
from jaxbv.diagnosis.families import Families, cross_validate_families
from jaxbv.diagnosis.few_folds import on_few_folds
from jaxbv.diagnosis.final_fit import ChosenModel
from jaxbv.diagnosis.findings import Examination
from jaxbv.diagnosis.finishing import chosen_model, finish
from jaxbv.diagnosis.floor import noise_floor
from jaxbv.diagnosis.forecasting import from_learning_curve, own_forecaster, sample_count
from jaxbv.diagnosis.importance import importance
from jaxbv.diagnosis.other_split import other_split
from jaxbv.diagnosis.out_of_fold import from_predictors
from jaxbv.diagnosis.scores import constant_scores, validated_scores
from jaxbv.diagnosis.slopes import Slope, sure_slopes
from jaxbv.diagnosis.trials import try_changes, variants
from jaxbv.diagnosis.verdict import judge
from jaxbv.features.monomials import terms_of
from jaxbv.features.standardise import Basis
from jaxbv.models.coefficients import in_raw_terms
from jaxbv.models.estimator.family import Estimator
from jaxbv.models.registry import family_of
from jaxbv.models.trees.boosting import TreesError
from jaxbv.models.trees.family import TREES
from jaxbv.runtime import progress

Result = TypeVar("Result")


def despite_failing_trees(study: Callable[[Case], Result], case: Case) -> Result:
    """Trees can fail at any stage, and later stages build on them, so the study then starts again without them."""
    try:
        return study(case)
    except TreesError as error:
        if family_of(case.problem.fitting) is TREES:
            raise
        return study(replace(case, trees_failure=str(error)))


def examine(case: Case, row_labels: np.ndarray | None) -> Examination:
    families = cross_validate_families(case)
    own, parts = families.own.own, _bias_variance_of_each(families)
    measure_curve = cache(from_learning_curve)

    with progress.showing("Trying the remedies"):
        trials = try_changes(parts[own.cv])
        finalists = choose(families, parts, variants(trials))
    recommended, flexible, winner, other_family = finalists

    floor = noise_floor(families, parts, variants(trials), measure_curve)
    own_parts = parts[own.cv] = with_variance_on_later_rows(replace(parts[own.cv], floor=floor))
    forecaster = own_forecaster(own_parts) if own.cv.has_hat_matrix else measure_curve(own)
    effects = remedies.effects(own, winner, other_family, trials, forecaster)
    judgement = judge(own_parts, signal.compare(own, families.best), effects)

    chosen = finish(case, finalists, parts, measure_curve)
    groups, winner_by_fold = column_groups(case.problem), with_predictors(winner)
    if not isinstance(family_of(winner.cv.case.problem.fitting), Estimator):
        weighed = importance(winner_by_fold, groups) if groups else {}
        chosen[winner] = replace(chosen[winner], out_of_fold=from_predictors(winner_by_fold))
    else:
        weighed = estimator_importance(winner_by_fold, groups)
    coefficients, slopes = _line(own, groups)
    baseline = constant_scores(case.problem, case.splits if case.is_time_ordered else None)  # with no later row
    return Examination(
        verdict=judgement.name,
        sweep=own.cv.sweep,
        own=chosen_model(own, forecaster),
        train_error=float(own.cv.grid.mean_train[*own.cell, 0]),
        val_error=own.val_error,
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
            *([cautions.FailedTrees(case.trees_failure)] if case.trees_failure else []),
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
    side_runs = (case.extended is not None) + (len(case.splits) != folds)
    return len(case.splits) + 2 * refits.pair_count(folds) + sample_count(folds) + side_runs * folds + 1


def noise_of(case: Case) -> float:
    """The noise floor alone."""
    families = cross_validate_families(case)
    return noise_floor(families, _bias_variance_of_each(families), (), from_learning_curve)


def _bias_variance_of_each(families: Families) -> dict[CVResult, BiasVariance]:
    """Refits are spent on the user's own family and the recommended one alone."""
    return {cv: bias_variance(cv) for cv in families.every if cv.has_hat_matrix or cv in (families.own, families.base)}


def _line(own: Candidate, groups: list[Group]) -> tuple[dict[str, float], tuple[Slope, ...]]:
    """Coefficients and slopes on all the rows, if the user's model is a dense line with one coefficient a term."""
    is_line = own.cv.family.grows and own.models.top == 1 and not own.cv.case.problem.classes
    if not (is_line and own.cv.usable[own.cell] and own.cv.has_hat_matrix):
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
