"""The diagnosis of a user's own model: its grid, its parts and its remedies. The verdict is read as for any other."""

from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from jaxbv.core.losses import SQUARED
from jaxbv.diagnosis import network_variance, remedies, rivals
from jaxbv.diagnosis.cautions import Caution
from jaxbv.diagnosis.decomposition import Components
from jaxbv.diagnosis.examination import Case, completed, surveyed
from jaxbv.diagnosis.findings import Findings
from jaxbv.diagnosis.parts import Parts
from jaxbv.diagnosis.remedies import Change, Effect
from jaxbv.diagnosis.rivals import Contender, Rival
from jaxbv.diagnosis.survey import Details, Survey, cross_validate
from jaxbv.diagnosis.tally import Tally
from jaxbv.features.registry import FLEXIBLE
from jaxbv.grid.splits import Splits
from jaxbv.runtime import progress
from jaxbv.study import axes, folds
from jaxbv.study.problem import Data, Models, Problem

FACTOR = 4  # by which a remedy changes the width or the steps
AMPLE_WIDTH, LARGE_WIDTH = 16, 128  # the wider model has at least the first, and past the second only twice the units
LAM_FACTOR = 10
REPORT_ROUNDS = 10


class NetworkFindings(Findings):
    @property
    def width(self) -> int:
        return int(self.survey.sweep.models.values[self.survey.own[0]])

    @property
    def base(self) -> Rival:
        """The recommendation is a width and λ of the user's own model."""
        return Rival(self.survey, self.parts)

    @cached_property
    def effects(self) -> list[Effect]:
        survey, (row, column) = self.survey, self.survey.own
        rows, columns = np.indices(survey.val.shape)
        flexible = [
            rivals.best_of(other.survey) for other in self.others if other.survey.sweep.models.family in FLEXIBLE
        ]
        best = min(flexible, key=lambda other: other.val_error, default=None)
        steps = self.problem.fitting.optax_steps
        effects = [
            *remedies.for_any_model(self.forecaster, self.light_splits, self.extended, best),
            remedies.fewer_columns(survey, self.light_splits),
            self._at_width("wider_model", (rows > row) & (columns == column)),
            self._at_width("narrower_model", (rows < row) & (columns == column)),
            self._at_steps("more_steps", steps * FACTOR),
            self._at_steps("fewer_steps", steps // FACTOR),
        ]
        return remedies.best_first(effects)

    def _at_width(self, action: str, cells: np.ndarray) -> Effect:
        effect, survey = remedies.in_grid(self.survey, action, cells), self.survey
        if effect.state != "measured":
            return effect
        return replace(
            effect, change=Change(width=int(survey.sweep.models.values[survey.lowest(survey.val, cells)[0]]))
        )

    def _at_steps(self, action: str, steps: int) -> Effect:
        if not steps:
            return Effect(action, "no room", gain=0.0, helps=False)
        survey, splits = self.survey, self.light_splits
        problem = replace(self.problem, fitting=replace(self.problem.fitting, steps=steps))
        tally, model = (
            Tally.in_buckets(problem, splits, survey.tally.bucket, (1, 1)),
            survey.sweep.models.one(survey.own[0]),
        )
        tried, _ = cross_validate(tally, splits, survey.groups, model, np.array([self.lam]), (0, 0))
        if not tried.usable.all():
            return Effect(action, "failed")
        gain = rivals.gain(Contender(survey, survey.own), Contender(tried, (0, 0)))
        return remedies.measured(survey, action, Change(steps=steps), *gain)

    def _decomposed(self, models: Models, lams: np.ndarray) -> Components:
        problem, groups = self.problem, self.survey.groups
        is_ordered = folds.is_time_ordered(self.survey.sweep.splits)
        draws = network_variance.draw(problem, groups, is_ordered, REPORT_ROUNDS, self.seed)
        return network_variance.resampled(problem, draws, models, lams, self.noise, groups)


def examine(
    case: Case, test: Data | None, extended: Problem | None, row_labels: np.ndarray | None
) -> tuple[Findings, list[Caution]]:
    own, others, details = surveyed(case, _survey, partial(_parts, seed=case.seed))
    return completed(NetworkFindings(*own, test, extended, case.seed, others, row_labels), details)


def noise_floor(case: Case) -> float:
    return surveyed(case, _survey, partial(_parts, seed=case.seed)).own.parts.floor


def _survey(
    problem: Problem, splits: Splits, groups: np.ndarray | None, own: Models, lam: float
) -> tuple[Survey, Details]:
    """A narrower and a wider model beside the user's own, each with λ on both sides of its own."""
    width = own.top
    wider = max(min(width * FACTOR, max(2 * width, LARGE_WIDTH)), AMPLE_WIDTH)
    models = own._replace(values=np.unique([max(width // FACTOR, 1), width, wider]))
    lams = axes.lams(problem)
    beyond = [lam * LAM_FACTOR] if lam >= lams[-1] else [lam / LAM_FACTOR] if lam <= lams[0] else []
    lams = np.union1d(lams, [lam, *beyond])

    cell = int(np.searchsorted(models.values, width)), int(np.searchsorted(lams, lam))
    tally = Tally.empty(problem, splits, groups, (len(models.values), len(lams)))
    return cross_validate(tally, splits, groups, models, lams, cell)


def _parts(survey: Survey, shown: float, seed: int | None) -> Parts:
    """The variance is measured for the model's own width and for the best cell. Other cells count as having none."""
    sweep, problem, val = survey.sweep, survey.sweep.problem, survey.val
    splits, variance = rivals.few_splits(problem, sweep.splits, survey.groups, seed), np.zeros(val.shape)
    cells = {survey.best[0]: np.array([survey.best[1]]), survey.own[0]: np.arange(len(sweep.lams))}
    for row, columns in cells.items():
        grid = (sweep.models.one(row), sweep.lams[columns], val[None, row, columns])
        with progress.showing("Refitting on halves of the rows"):
            variance[row, columns] = np.nan_to_num(network_variance.variance(problem, splits, survey.groups, *grid)[0])

    floor = float(min(val[survey.best] - variance[survey.best], shown))
    mean_fit_error = np.maximum(np.where(survey.usable, val - variance, floor), floor)
    variance = np.maximum(val - mean_fit_error, 0)
    # The degrees of freedom of a linear model with this much variance, from which the forecasts work.
    rows = float(np.mean([np.count_nonzero(problem.data.w[train]) for train, _ in splits]))
    is_squared = problem.target.loss == SQUARED
    with np.errstate(all="ignore"):
        freedom = rows * np.nan_to_num(variance / (variance + (mean_fit_error if is_squared else 0.5)))
    return Parts(rows, floor, mean_fit_error, variance, freedom, rows - freedom, is_squared)
