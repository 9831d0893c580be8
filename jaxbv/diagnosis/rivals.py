"""Try the other families on the same rows, and choose the model to use."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from jaxbv.diagnosis.parts import Parts
from jaxbv.diagnosis.survey import FEW_FOLDS, Cell, Details, Survey, cross_validate
from jaxbv.diagnosis.tally import Tally
from jaxbv.features.family import LinearFamily
from jaxbv.features.polynomial import POLYNOMIALS
from jaxbv.features.registry import FLEXIBLE
from jaxbv.grid.splits import Splits
from jaxbv.inputs.options import Splitting
from jaxbv.study import axes, folds
from jaxbv.study.fitting import Choice
from jaxbv.study.problem import Problem

FEWEST_TRAINING_ROWS = 20
DEFAULT_FOLDS = 5
TRIAL_VALUES = 3_000_000  # rows × terms in one fold of a trial. A larger fold is sampled
REFIT_VALUES = 50_000_000  # likewise for the model that is fitted in the end
# A flexible model is clearly ahead by a standard error or by a wide margin, but never by a trifle.
WIDE_MARGIN, TRIFLE = 0.10, 0.01

Trial = Callable[[], tuple[Survey, Details]]


class Rival(NamedTuple):
    survey: Survey
    parts: Parts


class Contender(NamedTuple):
    """One cell of some family's survey."""

    survey: Survey
    cell: Cell

    @property
    def val_error(self) -> float:
        return float(self.survey.val[self.cell])

    def sums(self, tally: Tally) -> np.ndarray:
        """Its losses in the buckets of `tally`."""
        return tally.aligned(self.survey.tally, self.survey.tally.sums[self.cell])


def best_of(survey: Survey) -> Contender:
    return Contender(survey, survey.best)


def gain(before: Contender, after: Contender) -> tuple[float, float]:
    """The fall in validation error, and its standard error."""
    tally = before.survey.tally
    return tally.mean(tally.sums[before.cell] - after.sums(tally))


def is_clearly_ahead(challenger: Contender, holder: Contender) -> bool:
    lead, se = gain(holder, challenger)
    trifle = TRIFLE * holder.val_error + holder.survey.sweep.resolution
    return bool(lead > max(trifle, np.fmin(se, WIDE_MARGIN * holder.val_error)))


def few_splits(problem: Problem, splits: Splits, groups: np.ndarray | None, seed: int | None) -> Splits:
    """`splits` if they are few. Otherwise one round of them, or a few in their place."""
    one_round = len(splits) // splits.repeats
    if one_round > FEW_FOLDS and splits.kind in ("loo", "folds", "folds of whole groups"):
        return folds.make(problem, Splitting(cv=DEFAULT_FOLDS, groups=groups, seed=seed))
    return Splits(splits[: min(one_round, FEW_FOLDS)], kind=splits.kind)


def trials(problem: Problem, splits: Splits, groups: np.ndarray | None, seed: int | None) -> list[Trial]:
    """For each other family, a function that surveys it."""
    few, bucket = few_splits(problem, splits, groups, seed), Tally.empty(problem, splits, groups, ()).bucket
    if min(np.count_nonzero(problem.data.w[train]) for train, _ in few) < FEWEST_TRAINING_ROWS:
        return []

    def trial(family: LinearFamily) -> tuple[Survey, Details]:
        other = problem.in_family(family)
        models, lams = axes.models(other), axes.lams(other)
        most = TRIAL_VALUES // family.count(models.top, other.setting())
        sampled = few if family.grows else _sampled(other, few, most, seed)
        tally = Tally.in_buckets(other, sampled, bucket, (len(models.values), len(lams)))
        found, details = cross_validate(tally, sampled, groups, models, lams, (0, 0))
        return replace(found, own=found.best if found.usable.any() else (0, 0), predictions={}), details

    families: tuple[LinearFamily, ...] = (POLYNOMIALS, *FLEXIBLE)
    return [partial(trial, family) for family in families if family is not problem.family]


def _sample(problem: Problem, rows: np.ndarray, most: int, seed: int | None) -> np.ndarray:
    """At most `most` of `rows`, with every class among them."""
    if len(rows) <= most:
        return rows
    return problem.strata.order(np.random.default_rng(seed).permutation(rows))[:most]


def _sampled(problem: Problem, splits: Splits, most: int, seed: int | None) -> Splits:
    return Splits([(_sample(problem, train, most, seed), val) for train, val in splits], kind=splits.kind)


def most_refit_rows(choice: Choice) -> int:
    """For a flexible model, whose terms are held whole."""
    family = choice.models.family
    assert isinstance(family, LinearFamily)
    return REFIT_VALUES // family.count(choice.models.top, choice.problem.setting())


def to_refit(choice: Choice, seed: int | None) -> Choice:
    """A flexible model on all the rows or, where they are very many, on a sample."""
    problem, most = choice.problem, most_refit_rows(choice)
    if problem.rows <= most:
        return choice
    rows = np.sort(_sample(problem, np.arange(problem.rows), most, seed))
    return replace(choice, problem=replace(problem, data=problem.data.subset(rows), copies=None))


def floor_shown(own: Survey, rival: Rival) -> float:
    """The least error that a rival has shown to be within reach. It is infinite if the rival is behind.

    Its lead may be luck, so a standard error is added. Its training error is also lower than its hat matrix explains,
    where its terms were learned from y, so only half of its variance is taken off. No floor lies above a clear winner.
    """
    challenger = best_of(rival.survey)
    lead, se = gain(best_of(own), challenger)
    if not lead > 0:
        return np.inf
    parts, cell = rival.parts, challenger.cell
    variance = min(parts.variance[cell], parts.theory(challenger.val_error, parts.freedom[cell], parts.rows))
    luck = np.fmin(se, WIDE_MARGIN * challenger.val_error)
    shown = float(challenger.val_error - variance / 2 + luck)
    return min(shown, challenger.val_error) if is_clearly_ahead(challenger, best_of(own)) else shown
