"""What `diagnose` returns."""

import textwrap
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxbv.analysis import axes
from jaxbv.analysis.diagnosis import page, remedies, verdict
from jaxbv.analysis.diagnosis.choice import choose
from jaxbv.analysis.diagnosis.forecast import Forecast, Forecaster
from jaxbv.analysis.diagnosis.parts import Parts
from jaxbv.analysis.diagnosis.remedies import Remedy
from jaxbv.analysis.diagnosis.survey import Survey
from jaxbv.analysis.metrics import NAMED
from jaxbv.analysis.problem import Data, Problem
from jaxbv.analysis.sweep import run
from jaxbv.analysis.sweep_result import Best, Sweep
from jaxbv.report.files import write_whole
from jaxbv.report.page import document, fragment

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Recommendation(Best):
    """The best degree and λ. Its forecasts let both follow the rows."""

    forecaster: Forecaster

    def forecast(self, rows: Any) -> Forecast:
        return self.forecaster(rows)

    def rows_for(self, error: float) -> int | None:
        return self.forecaster.rows_for(error)


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis:
    """Errors are mean losses: under squared loss, half the MSE.

    Attributes:
        verdict: "high_bias", "high_variance", "good_fit" or "inconclusive"; `evidence` says why.
        val_error: the model's validation error, which is `noise` + `bias2` + `variance`.
        scores, baseline: RMSE, or accuracy and AUC, of the model and of a constant prediction.
        remedies: all six, best first.
        recommended: the best degree and λ in `sweep`; `test_error` and `test_scores` are its own.
    """

    survey: Survey
    parts: Parts
    test: Data | None
    extended: Problem | None
    seed: int | None

    @property
    def sweep(self) -> Sweep:
        return self.survey.sweep

    @property
    def degree(self) -> int:
        return int(self.sweep.degrees[self.survey.own[0]])

    @property
    def lam(self) -> float:
        return float(self.sweep.lams[self.survey.own[1]])

    @property
    def loss(self) -> str:
        return self.sweep.loss

    @property
    def train_error(self) -> float:
        return float(self.sweep.mean_train[*self.survey.own, 0])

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
    def _verdict(self) -> verdict.Verdict:
        return verdict.judge(self.survey, self.parts)

    @property
    def verdict(self) -> str:
        return self._verdict.name

    @property
    def evidence(self) -> str:
        return self._verdict.evidence

    @property
    def scores(self) -> dict[str, float]:
        return self._verdict.scores

    @property
    def baseline(self) -> dict[str, float]:
        return self._verdict.baseline

    @cached_property
    def _forecaster(self) -> Forecaster:
        return Forecaster(self.survey, self.parts, retuned=False)

    def forecast(self, rows: Any) -> Forecast:
        """The error of this model, with its degree and λ as they are, if it were trained on `rows` rows."""
        return self._forecaster(rows)

    def rows_for(self, error: float) -> int | None:
        """About how many rows this model needs to reach `error`, or None if no number would do."""
        return self._forecaster.rows_for(error)

    @cached_property
    def remedies(self) -> list[Remedy]:
        return remedies.measure(self.survey, self._forecaster, self.extended, self.seed)

    @cached_property
    def recommended(self) -> Recommendation:
        sweep, survey = self.sweep, self.survey
        row, column = choose(survey, self.parts, remedies.light_splits(survey, self.seed))
        cell = (sweep.models.one(row), float(sweep.lams[column]), float(survey.val[row, column]))
        return Recommendation(sweep.problem, *cell, Forecaster(survey, self.parts, retuned=True))

    @cached_property
    def test_scores(self) -> dict[str, float] | None:
        if self.test is None:
            return None
        (X, y, w), target = self.test, self.sweep.problem.target
        linear = self.recommended.model.polynomial(X)
        scores = {"error": float(np.average(target.losses(linear, y), weights=w))}
        with np.errstate(all="ignore"):
            return scores | {name: float(NAMED[name].score(target, linear, y, w)) for name in list(self.scores)[1:]}

    @property
    def test_error(self) -> float | None:
        return None if self.test_scores is None else self.test_scores["error"]

    @cached_property
    def learning_curve(self) -> Sweep:
        problem, splits = self.sweep.problem, remedies.light_splits(self.survey, self.seed)
        sizes = axes.curve_sizes(problem, int(splits.train_rows.min()))
        return run(problem, splits, self.sweep.models.one(self.survey.own[0]), np.array([self.lam]), sizes)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The learning curve, carried on by the forecasts."""
        return page.learning_curve(self, ax)

    def to_html(self, path: str | PathLike[str], *, notes: tuple[str, ...] = (), forecast: int | None = None) -> None:
        """Write the report as one file that opens offline. `notes` go under the settings, and `forecast` is in rows."""
        write_whole(path, document(f"jaxbv: {page.headline(self)}", page.sections(self, notes, forecast)).encode())

    def _repr_html_(self) -> str:
        return fragment(page.sections(self))

    def __repr__(self) -> str:
        paragraphs = [self.evidence, *(f"- {remedy.title}. {remedy.text}" for remedy in self.remedies)]
        wrapped = [textwrap.fill(text, 110, subsequent_indent="  " * (text[0] == "-")) for text in paragraphs]
        return "\n".join([page.headline(self), *wrapped, *(textwrap.fill(text, 110) for text in page.advice(self))])
