"""All the numbers of a diagnosis."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jaxbv.diagnosis import decomposition, remedies
from jaxbv.diagnosis.choice import choose
from jaxbv.diagnosis.decomposition import Components
from jaxbv.diagnosis.forecast import Advice, Forecaster
from jaxbv.diagnosis.parts import Parts
from jaxbv.diagnosis.scores import constant_scores, scores_of, validated_scores
from jaxbv.diagnosis.survey import Survey
from jaxbv.diagnosis.verdict import Judgement, VerdictName, judge
from jaxbv.grid import planning
from jaxbv.grid.splits import Splits
from jaxbv.runtime import progress
from jaxbv.study import axes, folds
from jaxbv.study.errors import SweepErrors
from jaxbv.study.problem import Data, Models, Problem
from jaxbv.study.running import run

RESAMPLING_FLOPS = 1e11  # the work that a report may spend on each decomposition
FEWEST_ROUNDS, MOST_ROUNDS = 20, 100


@dataclass(frozen=True, eq=False, repr=False)
class Findings:
    """A number is worked out when it is first asked for, and then kept. `measure` asks for all that are printed."""

    survey: Survey
    parts: Parts
    test: Data | None
    extended: Problem | None  # the problem with the user's extra features
    seed: int | None

    def measure(self) -> None:
        """Make every fit that the text of a diagnosis needs."""
        for stage, name in (("Trying the remedies", "effects"), ("Choosing", "choice"), ("Testing", "test_scores")):
            with progress.showing(stage):
                getattr(self, name)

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
        return judge(self.survey, self.parts)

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
    def effects(self) -> list[remedies.Effect]:
        return remedies.measure(self.survey, self.forecaster, self.extended, self.light_splits)

    @cached_property
    def choice(self) -> Advice:
        """The best degree and λ."""
        cell = self.survey.sweep.choice(*choose(self.survey, self.parts, self.light_splits))
        return Advice(**vars(cell), forecaster=Forecaster(self.survey, self.parts, retuned=True))

    @cached_property
    def test_scores(self) -> dict[str, float] | None:
        return None if self.test is None else scores_of(self.choice.fit.outcome(self.test))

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
            return {
                "degree": self._decomposed(sweep.models, sweep.lams[[column]]),
                "lam": self._decomposed(sweep.models.one(row), sweep.lams),
            }
        except ValueError as error:  # too few groups or too many rows, which spoils nothing else
            return str(error)

    def _decomposed(self, models: Models, lams: np.ndarray) -> Components:
        problem, splits = self.problem, self.survey.sweep.splits
        job = problem.job(models, lams, splits)
        work = planning.flops(job, float(problem.rows), float(job.counts[-1]), len(job.counts))
        rounds = int(np.clip(RESAMPLING_FLOPS / work, FEWEST_ROUNDS, MOST_ROUNDS))
        draws = decomposition.draw(problem, self.survey.groups, folds.is_time_ordered(splits), rounds, self.seed)
        return decomposition.bootstrap(problem, draws, models, lams, self.noise)
