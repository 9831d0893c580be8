"""Refit a model on parts of its rows, where the gap cannot tell its variance or how that falls.

Two fits to halves that share no row are independent, so half their squared difference is the variance at half the rows.
What is left of their error is noise and bias. With λ halved too, that is about the same on all the rows.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from jaxbv.data.problem import Problem
from jaxbv.diagnosis.case import Case
from jaxbv.diagnosis.measuring.cross_validation import cross_validate
from jaxbv.diagnosis.measuring.few_folds import on_few_folds, sampled
from jaxbv.diagnosis.measuring.parameters import most_parameter_fits
from jaxbv.diagnosis.table import Candidate, Table
from jaxbv.grid.job import Scored
from jaxbv.grid.splits import Split, Splits
from jaxbv.models.estimator.family import EstimatorError
from jaxbv.models.family import Models
from jaxbv.runtime import progress
from jaxbv.sweeps.running import run

PAIRS = (5, 20)  # of halves, at least and at most
LEFT = (0.5, 1.5)  # twice the rows usually leave half the variance: all if the start causes it, more near interpolation
FEWEST_UNITS = 3  # groups, to resample
CURVE_FRACTIONS = (1 / 4, 1 / 2)  # of each fold's training rows


def with_halves(table: Table) -> Table:
    """With the variance of the user's model and of the best, unless the gap gives it."""
    if table.is_smoother and not table.case.is_time_ordered:
        return table
    case, found = on_few_folds(table.case), {}
    with progress.showing("Refitting on halves of the rows"):
        for model in dict.fromkeys([table.own, table.best]):
            lams, errors = np.array([model.lam]), np.array([[model.val_error - model.overconfidence]])
            by_halves = variance(case.problem, case.splits, model.models, lams, errors).item()
            found[model.cell] = by_halves + model.overconfidence
    return replace(table, variance_by_halves=found)


def variance(problem: Problem, splits: Splits, models: Models, lams: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """(model, lam): of fits to the training sets of `splits`, whose validation `errors` lack any overconfidence."""
    halves, family, y, w = _halves(problem, splits), models.family, problem.scored.y, problem.scored.w
    means: dict[int, np.ndarray] = {}  # of each pair's predictions, by its first half
    alone = np.zeros((len(models.values), len(lams)))  # the halves' own losses, summed over the pairs

    def observe(scored: Scored) -> None:
        pair, rows = scored.fold // 2 * 2, halves.val(scored.fold)
        tempered = family.tempered(problem, scored.linear, halves.train_rows[scored.fold])
        losses = scored.losses if tempered is scored.linear else problem.target.losses(tempered, y[rows])
        alone[scored.cells] += losses @ w[rows] / 2
        means.setdefault(pair, np.zeros((*alone.shape, *tempered.shape[2:])))[scored.cells] += tempered / 2

    with np.errstate(all="ignore"):
        of_halves = run(problem, halves, models, lams / 2 if family.has_lam else lams, observer=observe)
        paired = sum(problem.target.losses(mean, y[halves.val(k)]) @ w[halves.val(k)] for k, mean in means.items())
        weight = of_halves.fold_weights[::2].sum()
        # Averaging two independent fits takes away half of their variance.
        at_half = np.maximum(2 * (alone - paired) / weight, 0)
        mean_fit_error = alone / weight - at_half
        found = np.minimum(np.clip(errors - mean_fit_error, *np.multiply.outer(LEFT, at_half)), errors)
    return np.where(of_halves.failed[..., 0], np.nan, found)


def _halves(problem: Problem, splits: Splits) -> Splits:
    """Each training set in two, next to each other. Every half is a repeat, so that it has a start of its own."""
    rng, units = np.random.default_rng(problem.fitting.init_seed), problem.data.units
    pairs: list[Split] = []
    for turn in range(np.clip(len(splits), *PAIRS)):
        train, val = splits[turn % len(splits)]
        train = problem.strata.order(rng.permutation(train[problem.data.w[train] > 0]))
        if len(train) < 2:
            raise ValueError(
                "Measuring this model's variance needs at least two training rows in every fold. Use more rows."
            )
        side = np.arange(len(train))
        if units is not None and len(distinct := np.unique(units[train])) >= FEWEST_UNITS:
            side = rng.permutation(len(distinct))[np.searchsorted(distinct, units[train])]
        elif problem.target.classes is not None:
            side = np.argsort(np.argsort(problem.data.y[train], kind="stable"))
        pairs += [(train[side % 2 == half], val) for half in (0, 1)]
    return Splits(pairs, repeats=len(pairs), kind="halves")


def on_fewer_rows(model: Candidate) -> list[Candidate]:
    """The model on a quarter and on half of the rows. A smoother takes its best λ there, since all cost as one."""
    case, table, points = on_few_folds(model.case), model.table, []
    lams = table.grid.lams if table.is_smoother else model.lam
    with progress.showing("Measuring the learning curve"):
        for turn, fraction in enumerate(CURVE_FRACTIONS):
            folds = np.s_[turn % len(case.splits) :: len(CURVE_FRACTIONS)]  # dealt round-robin, unless there is one
            some = case.on(case.splits[folds])
            smaller = sampled(some, np.ceil(fraction * some.splits.train_rows))
            with suppress(EstimatorError):  # as where so few rows lack a category
                refit = cross_validate(
                    smaller, model.models, lams, None if table.columns is None else table.columns[folds]
                )
                points += [refit.comparable_with(model.val_error, model.losses).best] if refit.usable.any() else []
    return points


def most_fits(case: Case) -> int:
    """How often a diagnosis fits an estimator: on the folds, their halves and samples, all the rows, and to tune it."""
    few = on_few_folds(case)
    folds, tuning = len(few.splits), most_parameter_fits(few)
    halves, samples = 2 * np.clip(folds, *PAIRS), max(folds, len(CURVE_FRACTIONS))
    side_runs = (case.extended is not None) + (len(case.splits) != folds)
    return int(len(case.splits) + halves + samples + side_runs * folds + 1 + (tuning and tuning + samples))
