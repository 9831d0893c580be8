"""All the numbers of a diagnosis."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jaxbv.diagnosis import decomposition, remedies, rivals, signal
from jaxbv.diagnosis.choice import choose
from jaxbv.diagnosis.decomposition import Components
from jaxbv.diagnosis.forecast import Advice, Forecaster
from jaxbv.diagnosis.importance import importance
from jaxbv.diagnosis.parts import Parts
from jaxbv.diagnosis.rivals import Rival
from jaxbv.diagnosis.scores import constant_scores, scores_of, validated_scores
from jaxbv.diagnosis.survey import Cell, Survey
from jaxbv.diagnosis.verdict import Judgement, VerdictName, judge
from jaxbv.features.registry import FLEXIBLE
from jaxbv.grid import planning
from jaxbv.grid.splits import Splits
from jaxbv.study import axes, folds
from jaxbv.study.errors import SweepErrors
from jaxbv.study.fitting import Fit, Predictor
from jaxbv.study.problem import Data, Models, Problem
from jaxbv.study.running import run

RESAMPLING_FLOPS = 2e10  # the work that a report may spend on each decomposition
FEWEST_ROUNDS, MOST_ROUNDS = 20, 100


@dataclass(frozen=True, eq=False, repr=False)
class Findings:
    """A number is worked out when it is first asked for, and then kept."""

    survey: Survey
    parts: Parts
    test: Data | None
    extended: Problem | None  # the problem with the user's extra features
    seed: int | None
    others: tuple[Rival, ...] = ()  # the other families that were tried
    row_labels: np.ndarray | None = None  # what the user calls each scored row

    @property
    def problem(self) -> Problem:
        return self.survey.sweep.problem

    @property
    def degree(self) -> int:
        return int(self.survey.sweep.degrees[self.survey.own[0]])

    @property
    def lam(self) -> float:
        return float(self.survey.sweep.lams[self.survey.own[1]])

    @property
    def loss(self) -> str:
        return self.survey.sweep.loss

    @property
    def train_error(self) -> float:
        return float(self.survey.sweep.mean_train[*self.survey.own, 0])

    @property
    def val_error(self) -> float:
        return float(self.survey.val[self.survey.own])

    @property
    def noise(self) -> float:
        return self.parts.floor

    @property
    def bias2(self) -> float:
        return self.parts.bias(self.survey.own)

    @property
    def variance(self) -> float:
        return float(self.parts.variance[self.survey.own])

    @cached_property
    def judgement(self) -> Judgement:
        best = min((rivals.best_of(own.survey) for own in self._families), key=lambda own: own.val_error)
        compared = signal.compare(self.survey, best, self.few_splits)
        return judge(self.survey, self.parts, compared, self.effects)

    @cached_property
    def verdict(self) -> VerdictName:
        return self.judgement.name

    @cached_property
    def scores(self) -> dict[str, float]:
        return validated_scores(self.problem, self.survey.sweep.splits, self.val_error, self.survey.predictions)

    @cached_property
    def baseline(self) -> dict[str, float]:
        return constant_scores(self.problem)

    @property
    def forecaster(self) -> Forecaster:
        return Forecaster(self.survey, self.parts, retuned=False)

    @cached_property
    def light_splits(self) -> Splits:
        return remedies.light_splits(self.survey, self.seed)

    @cached_property
    def few_splits(self) -> Splits:
        return rivals.few_splits(self.problem, self.survey.sweep.splits, self.survey.groups, self.seed)

    @cached_property
    def effects(self) -> list[remedies.Effect]:
        other = _best_flexible(self.others)
        return remedies.measure(
            self.forecaster, self.light_splits, self.extended, other and rivals.best_of(other.survey)
        )

    @property
    def _families(self) -> tuple[Rival, ...]:
        return Rival(self.survey, self.parts), *self.others

    @property
    def base(self) -> Rival:
        """The polynomials or, if they were not tried, the model's own family."""
        return next((own for own in self._families if own.survey.sweep.models.family.grows), self._families[0])

    @cached_property
    def choice(self) -> Advice:
        """The best degree and λ."""
        survey, parts = self.base
        cell = survey.sweep.choice(*choose(survey, parts, self.light_splits))
        return Advice(**vars(cell), forecaster=Forecaster(survey, parts, retuned=True))

    @cached_property
    def flexible_choice(self) -> Advice | None:
        best = _best_flexible(self._families)
        if best is None or best.survey is self.base.survey:
            return None if best is None else self.choice
        cell = rivals.to_refit(best.survey.sweep.choice(*best.survey.best), self.seed)
        return Advice(**vars(cell), forecaster=Forecaster(*best, retuned=True))

    @cached_property
    def flexible_wins(self) -> bool:
        flexible = self.flexible_choice
        return flexible is not None and rivals.is_clearly_ahead(flexible.contender, self.choice.contender)

    @property
    def winning_choice(self) -> Advice:
        return self.flexible_choice if self.flexible_choice is not None and self.flexible_wins else self.choice

    @cached_property
    def importance(self) -> dict[str, float]:
        """For each column, the rise in the winner's validation error when it is shuffled. Largest first."""
        winner = self.winning_choice
        fits: dict[Cell, list[Predictor]] = {}
        run(
            winner.forecaster.survey.sweep.problem,
            self.few_splits,
            winner.models,
            np.array([winner.lam]),
            predictors=fits,
        )
        return importance(self.problem, self.few_splits, fits[0, 0], self.seed)

    @cached_property
    def line(self) -> Fit | None:
        """The model under diagnosis on all the rows, if it is a line with one coefficient a term."""
        sweep = self.survey.sweep
        if (
            not sweep.models.family.grows
            or self.degree != 1
            or self.problem.classes
            or not self.survey.usable[self.survey.own]
        ):
            return None
        return sweep.choice(*self.survey.own).fit

    @cached_property
    def test_scores(self) -> dict[str, float] | None:
        return None if self.test is None else scores_of(self.problem, self.choice.fit.outcome(self.test))

    @property
    def test_error(self) -> float | None:
        return None if self.test_scores is None else self.test_scores["error"]

    @cached_property
    def curve(self) -> SweepErrors:
        """The model's learning curve."""
        sizes = axes.curve_sizes(self.problem, int(self.light_splits.train_rows.min()))
        model = self.survey.sweep.models.one(self.survey.own[0])
        return run(self.problem, self.light_splits, model, np.array([self.lam]), sizes)

    @cached_property
    def decompositions(self) -> dict[str, Components] | str:
        """Through the model's cell, by the axis that moves; or why the rows cannot be resampled."""
        sweep, (row, column) = self.survey.sweep, self.survey.own
        try:
            along_lam = {"lam": self._decomposed(sweep.models.one(row), sweep.lams)}
            if len(sweep.models.values) == 1:
                return along_lam
            return {"degree": self._decomposed(sweep.models, sweep.lams[[column]])} | along_lam
        except ValueError as error:  # too few groups or too many rows, which spoils nothing else
            return str(error)

    def _decomposed(self, models: Models, lams: np.ndarray) -> Components:
        problem, splits = self.problem, self.survey.sweep.splits
        job = problem.job(models, lams, splits)
        work = planning.flops(job, float(problem.rows), float(job.counts[-1]), len(job.counts))
        rounds = int(np.clip(RESAMPLING_FLOPS / work, FEWEST_ROUNDS, MOST_ROUNDS))
        draws = decomposition.draw(problem, self.survey.groups, folds.is_time_ordered(splits), rounds, self.seed)
        return decomposition.resampled(problem, draws, models, lams, self.noise)


def _best_flexible(families: Iterable[Rival]) -> Rival | None:
    flexible = [own for own in families if own.survey.sweep.models.family in FLEXIBLE]
    return min(flexible, key=lambda own: own.survey.val[own.survey.best], default=None)
