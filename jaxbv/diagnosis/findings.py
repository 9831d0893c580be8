"""The numbers of a finished diagnosis."""

from dataclasses import dataclass

import numpy as np

from jaxbv.data.problem import Problem
from jaxbv.data.rows import Rows
from jaxbv.diagnosis.cautions import Caution
from jaxbv.diagnosis.columns.groups import Group
from jaxbv.diagnosis.columns.slopes import Slope
from jaxbv.diagnosis.final_fit import ChosenModel
from jaxbv.diagnosis.remedies import Effect
from jaxbv.diagnosis.table import Gain
from jaxbv.diagnosis.thresholds import TRIFLE
from jaxbv.diagnosis.verdict import Judgement, VerdictName
from jaxbv.models.fitting import Choice
from jaxbv.sweeps.errors import SweepErrors


@dataclass(frozen=True, eq=False, repr=False)
class Findings:
    """The numbers that a user reads. `results.Diagnosis` describes them, and adds the sentences."""

    verdict: VerdictName
    train_error: float
    val_error: float
    noise: float
    bias2: float
    variance: float
    scores: dict[str, float]
    baseline: dict[str, float]
    recommended: ChosenModel
    flexible: ChosenModel | None
    winner: ChosenModel
    importance: dict[str, float]
    sweep: SweepErrors


@dataclass(frozen=True, eq=False, repr=False)
class Examination(Findings):
    """The findings with their reasons, from which the sentences are written. It is never stored."""

    own: ChosenModel  # the user's model
    name: str  # what the sentences call it
    noise_range: tuple[float, float] | None  # a 90% interval, where many columns make the floor unsure
    mean_fit_error: np.ndarray | None  # (model, lam): noise and bias, where the gap gives every cell's
    coefficients: dict[str, float]  # in the user's units, if the model is a line
    slopes: tuple[Slope, ...]  # of that line, where they are more than chance
    column_groups: tuple[Group, ...]  # of several columns that carry the same information
    judgement: Judgement
    effects: list[Effect]  # of the remedies on the user's model, best first
    rule: Choice | None  # the best rule of thumb, in time order
    winner_gain: Gain  # over the user's model
    winner_more_rows: Effect
    cautions: list[Caution]
    test: Rows | None
    seed: int | None
    row_labels: np.ndarray | None  # what the user calls each scored row

    @property
    def problem(self) -> Problem:
        return self.sweep.problem

    @property
    def negligible(self) -> float:
        """A change in the error that is not worth having."""
        return TRIFLE * self.val_error + self.sweep.resolution

    def is_exact(self, model: Choice) -> bool:
        """Whether its validation error is only rounding."""
        return model.val_error <= self.sweep.resolution
