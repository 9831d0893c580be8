"""A diagnosis from start to finish: cross-validate, try the remedies, choose, split the error, and judge."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from typing import TypeVar

import numpy as np

from jaxbv.diagnosis import cautions, forecast, parts, remedies, verdict
from jaxbv.diagnosis.case import Case
from jaxbv.diagnosis.choice import choose
from jaxbv.diagnosis.columns.groups import column_groups
from jaxbv.diagnosis.columns.importance import importance
from jaxbv.diagnosis.columns.slopes import line_of
from jaxbv.diagnosis.final_fit import ChosenModel, chosen_model, out_of_fold
from jaxbv.diagnosis.findings import Examination
from jaxbv.diagnosis.forecast import Forecaster
from jaxbv.diagnosis.measuring import extrapolation, refits, residuals
from jaxbv.diagnosis.measuring.cross_validation import with_predictors
from jaxbv.diagnosis.measuring.families import cross_validate_families
from jaxbv.diagnosis.measuring.few_folds import one_round
from jaxbv.diagnosis.measuring.leaks import leaks
from jaxbv.diagnosis.measuring.other_split import other_split
from jaxbv.diagnosis.measuring.rules import beside_the_rules, best_rule
from jaxbv.diagnosis.measuring.trials import try_changes
from jaxbv.diagnosis.table import Candidate, Table, least
from jaxbv.diagnosis.thresholds import MUCH, NOTABLE
from jaxbv.diagnosis.wrong_labels import wrong_labels
from jaxbv.models.family import FamilyError
from jaxbv.runtime import progress
from jaxbv.runtime.overlap import in_parallel
from jaxbv.sweeps.scores import constant_scores, validated_scores

Result = TypeVar("Result")
ByCurve = Callable[[Candidate], Forecaster]  # it refits, so a diagnosis remembers what it gave


def despite_a_failing_family(study: Callable[[Case], Result], case: Case) -> Result:
    """A family can fail at any stage, and later stages build on it, so the study then starts again without it."""
    try:
        return study(case)
    except FamilyError as error:
        return study(replace(case, failure=error))


def examine(case: Case) -> Examination:
    tables, by_curve = _tables(case), cache(_by_curve)
    table, own = tables[0], tables[0].own
    with progress.showing("Trying the remedies"):
        trials = try_changes(own, own.val_error - parts.mean_fit_error(table)[own.cell])
        # A model that takes the user's own columns could be the best one.
        variants = [trial.model for trial in trials if trial.model and not (trial.change.added or trial.is_constant)]
        finalists = beside_the_rules(choose(tables, variants, extrapolation.added_error), case)
    recommended, flexible, winner, _, rule = finalists

    floor = min(_floor(tables, variants, by_curve), rule.table.best.val_error if rule else np.inf)
    noise_range, mean_fit_error = parts.noise_range(table), parts.cautious_mean_fit_error(table, floor)
    bias, variance = float(mean_fit_error[own.cell] - floor), float(max(own.val_error - mean_fit_error[own.cell], 0))

    forecaster = _forecaster(own, floor, by_curve, tuned=False, leads=False).allowing_for(extrapolation.added_to(own))
    effects = remedies.effects(own, finalists, trials, forecaster)
    own_parts = parts.Parts(floor, bias, variance).with_gains(effects)
    lowest = least(winner, rule, *(each.best for each in tables))
    signal = verdict.beside_a_constant(own, winner, lowest, one_round(own.case))
    judgement = verdict.judge(own, own_parts, noise_range, signal, effects)

    def finished(model: Candidate) -> ChosenModel:
        tuned = _forecaster(model, floor, by_curve, tuned=True, leads=model == winner)
        if model in (winner, recommended) and model != rule:  # on other rows, the user's own may be the best
            tuned = tuned.or_else(forecaster)
        return chosen_model(model, tuned).tested_on(case.test)

    distinct = list(dict.fromkeys(filter(None, [recommended, flexible, winner])))
    with progress.showing("Testing the best models"):
        jobs: list[Callable[[], ChosenModel]] = [partial(finished, model) for model in distinct]
        chosen = dict(zip(distinct, in_parallel(jobs, case.placement), strict=True))
    groups, winner_by_fold = column_groups(case.problem), with_predictors(winner)
    predicted = out_of_fold(winner_by_fold)
    chosen[winner] = replace(chosen[winner], out_of_fold=predicted)
    rises, (coefficients, slopes) = importance(winner_by_fold, groups), line_of(own, groups)
    # Where rows are related, the mean of them all would know too much of each fold's own.
    baseline = constant_scores(case.problem, own.case.splits if case.are_rows_related else None)
    leak, wrong = list(leaks(winner)), wrong_labels(case.problem, predicted)
    return Examination(
        verdict=judgement.name,
        sweep=table.sweep,
        own=chosen_model(own, forecaster),
        train_error=float(table.train[own.cell]),
        val_error=own.val_error,
        noise=own_parts.noise,
        bias2=own_parts.bias,
        variance=own_parts.variance,
        noise_range=noise_range,
        mean_fit_error=mean_fit_error if table.is_smoother else None,
        scores=validated_scores(case.problem, own.case.splits, own.val_error, table.predictions),
        baseline=baseline,
        coefficients=coefficients,
        judgement=judgement,
        effects=effects,
        recommended=chosen[recommended],
        flexible=flexible and chosen[flexible],
        winner=chosen[winner],
        rule=rule and rule.choice,
        winner_gain=winner.gain_over(own),
        winner_more_rows=remedies.more_rows(winner, chosen[winner].forecaster, forecaster.trained_on),
        importance=rises,
        cautions=[
            *leak,
            *([cautions.FailedTrees(str(case.failure))] if case.failure else []),
            *([] if leak else cautions.exact_fit(winner, baseline["error"], rises)),
            *_cautions(own, recommended, winner, chosen[winner]),
            *([wrong] if wrong and wrong.error > floor / 2 else []),
        ],
        name=case.name,
        test=case.test,
        seed=case.seed,
        row_labels=case.row_labels,
        column_groups=tuple(group for group in groups if len(group) > 1),
        slopes=slopes,
    )


def noise_of(case: Case) -> float:
    """The noise floor alone."""
    rule = best_rule(case)
    return min(_floor(_tables(case), [], _by_curve), rule.table.best.val_error if rule else np.inf)


def winner_of(case: Case) -> ChosenModel:
    """The best model alone, tested, and with no forecast but its present error."""
    winner = beside_the_rules(choose(cross_validate_families(case), [], extrapolation.added_error), case).winner
    chosen = chosen_model(winner, forecast.level(winner)).tested_on(case.test)
    return replace(chosen, out_of_fold=out_of_fold(with_predictors(winner)))


def _tables(case: Case) -> list[Table]:
    own, *others = cross_validate_families(case)
    return [refits.with_halves(own), *others]


def _by_curve(model: Candidate) -> Forecaster:
    problem = model.case.problem
    wrong = None if problem.target.classes is None else wrong_labels(problem, out_of_fold(with_predictors(model)))
    return forecast.from_curve(model, refits.on_fewer_rows(model), min(wrong.error, model.val_error) if wrong else 0)


def _forecaster(model: Candidate, floor: float, by_curve: ByCurve, *, tuned: bool, leads: bool) -> Forecaster:
    """Only a model that `leads` the others is worth refits where its gap is a rough guide."""
    table = model.table
    if table.family.is_rule_of_thumb:
        return forecast.level(model)
    # A family that learns its terms resolves more as rows come, and on later rows the gap holds drift.
    is_rough = not table.has_monomials or (model.case.is_time_ordered and not table.variance_by_halves)
    if not table.is_smoother or (leads and is_rough):
        return by_curve(model)
    if table.posterior is not None and model.cell[0] == table.best.cell[0]:
        return forecast.from_spectrum(table.best if tuned else model, table.posterior, tuned)
    return forecast.from_gap(model, parts.mean_fit_error(table, floor), tuned)


def _floor(tables: list[Table], variants: list[Candidate], by_curve: ByCurve) -> float:
    """Another family that is clearly ahead counts with its forecast on ample rows."""
    own, best = tables[0], least(*(table.best for table in tables))
    if own.family.has_own_settings:
        return _floor_beside_an_estimator(own.best, variants, tables[1:], by_curve)
    least_error, by_other_family = least(best, *variants).val_error, np.inf
    if own.posterior is not None:
        return float(min(least_error, own.posterior.floor))
    if best.is_clearly_ahead_of(own.best, NOTABLE):
        by_other_family = _on_ample_rows(best, by_curve)
    return parts.noise_floor(own.best, least_error, by_other_family, residuals.noise_bound(own))


def _floor_beside_an_estimator(
    own: Candidate, variants: list[Candidate], others: list[Table], by_curve: ByCurve
) -> float:
    """The floor belongs to the table, so it is that of jaxbv's own models, unless the estimator is far ahead."""
    best = least(own, *variants)
    floor = _floor([refits.with_halves(others[0]), *others[1:]], [], by_curve) if others else np.inf
    if others and best.val_error > (1 - MUCH) * least(*(table.best for table in others)).val_error:
        return min(floor, best.val_error)
    error = best.val_error - best.overconfidence
    if not variants:
        return min(floor, parts.noise_floor(own, error, np.inf, np.inf))
    return min(floor, float(np.clip(_on_ample_rows(best, by_curve), parts.LEAST_FLOOR * error, error)))


def _on_ample_rows(model: Candidate, by_curve: ByCurve) -> float:
    forecaster = _forecaster(model, 0.0, by_curve, tuned=False, leads=True)
    return forecaster(forecast.AMPLE_GROWTH * np.count_nonzero(model.case.problem.data.w)).error


def _cautions(
    own: Candidate, recommended: Candidate, winner: Candidate, tested: ChosenModel
) -> Iterator[cautions.Caution]:
    if winner.is_exact:  # what is left is rounding
        return
    yield from other_split(own, winner)
    yield from cautions.counts(own)
    yield from cautions.clipped_probabilities(own)
    yield from cautions.few_rows(own, recommended, winner)
    if own.case.test is not None:
        yield from cautions.unlike_test(winner, tested.fit.outcome(own.case.test))
