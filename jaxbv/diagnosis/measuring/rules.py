"""Try the rules of thumb on rows in time order, and make the best model earn its place against them."""

from dataclasses import replace

import numpy as np

from jaxbv.data.structure import TIME_WORDS, words_in
from jaxbv.data.timeline import timeline_of
from jaxbv.diagnosis.case import Case
from jaxbv.diagnosis.choice import Finalists
from jaxbv.diagnosis.final_fit import out_of_fold
from jaxbv.diagnosis.measuring.cross_validation import cross_validate, with_predictors
from jaxbv.diagnosis.measuring.few_folds import on_few_folds
from jaxbv.diagnosis.table import Candidate
from jaxbv.diagnosis.thresholds import Z_90
from jaxbv.models.family import Models
from jaxbv.models.polynomial import POLYNOMIALS
from jaxbv.models.rules.family import Rules

PLAIN_LEAD = 0.5  # of an error. So large a lead counts even within a standard error
LEAD_WHERE_THE_LEVEL_WANDERS = 0.9  # of a rule's error, which leaves a third of its RMSE
WANDERING = 0.3  # an autocorrelation of the misses


def best_rule(case: Case) -> Candidate | None:
    """For amounts in time order. A blend weighs the rules anew at every refit, so it yields only to a plain lead."""
    is_wanted = case.flexible and case.is_time_ordered and case.problem.target.classes is None
    if not (is_wanted and case.problem.data.source.can_be_dense):
        return None
    problem, few = case.problem.in_family(POLYNOMIALS.name, set()), on_few_folds(case)  # without the user's options
    rules = Rules.affordable(problem, timeline_of(problem), few.splits[int(few.train_rows.argmin())][0])
    table = cross_validate(replace(few, problem=problem), Models(rules, rules.usual_values(problem)), 0.0)
    if not table.usable.any():
        return None
    is_blend = np.array([[rule.is_blend] for rule in rules.rules])
    if not (is_blend & table.usable).any():
        return table.best
    blend = table.lowest(table.val, is_blend)
    return table.best if table.best.is_exact or table.best.val_error < (1 - PLAIN_LEAD) * blend.val_error else blend


def beside_the_rules(finalists: Finalists, case: Case) -> Finalists:
    if (rule := best_rule(case)) is None:
        return finalists
    model = finalists.winner
    is_ahead = model.is_clearly_ahead_of(rule, PLAIN_LEAD)
    if is_ahead and not model.is_exact and model.val_error > (1 - LEAD_WHERE_THE_LEVEL_WANDERS) * rule.val_error:
        is_ahead = not _may_miss_a_wandering_level(model)
    return finalists._replace(winner=model if is_ahead or model.is_exact else rule, rule=rule)


def _may_miss_a_wandering_level(model: Candidate) -> bool:
    """Whether it knows only the time, and each miss may be like the last. Old rows hold such a model back at a turn."""
    problem, timeline = model.case.problem, timeline_of(model.case.problem)
    if not all(_is_of_the_time(name, timeline.time) for name in problem.encoder.names):
        return False
    rows, linear = out_of_fold(with_predictors(model))
    misses = problem.target.response(linear) - problem.scored.y[rows]
    return bool(misses[1:] @ misses[:-1] / (misses @ misses) + Z_90 / np.sqrt(len(misses)) > WANDERING)


def _is_of_the_time(column: str, time: str) -> bool:
    return column == time or column.startswith(f"{time} (") or set(words_in(column)) <= set(TIME_WORDS)
