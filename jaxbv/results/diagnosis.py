"""What `diagnose` returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from jaxbv.data.rows import Data
from jaxbv.diagnosis.final_fit import ChosenModel
from jaxbv.diagnosis.findings import Findings
from jaxbv.diagnosis.forecast import Forecast
from jaxbv.diagnosis.learning_curves import learning_curve
from jaxbv.diagnosis.verdict import VerdictName
from jaxbv.results.model import Model
from jaxbv.results.promotion import promoted
from jaxbv.results.sweep import Best, Sweep
from jaxbv.runtime import progress
from jaxbv.text.console import for_console
from jaxbv.views import diagnosis_text
from jaxbv.views.diagnosis import sections as page
from jaxbv.views.diagnosis.cautions import describe_caution
from jaxbv.views.diagnosis.evidence import evidence
from jaxbv.views.diagnosis.remedies import Remedy, remedies
from jaxbv.views.diagnosis.settings import Report, Summary, summary_of
from jaxbv.views.files import write_whole
from jaxbv.views.page import Section, document, fragment
from jaxbv.views.words import Unit

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Recommendation(ChosenModel, Best):
    """A model to use: `.model`, `.val_error`, `.test_error`, and forecasts that let degree and λ follow the rows."""

    @cached_property
    def model(self) -> Model:
        """With intervals, under squared loss. A user's own scikit-learn estimator comes back as one."""
        if self.problem.fitting.estimator is not None:
            return super().model
        return promoted(Model, self.with_intervals(self.fit))


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis:
    """Errors are mean losses: under squared loss, half the MSE. Reading an attribute fits nothing.

    Attributes:
        verdict: "high_bias", "high_variance", "good_fit", "no_signal" or "inconclusive"; `evidence` says why.
        cautions: sentences on what in the data undermines the answer.
        val_error: the model's validation error, which is `noise` + `bias2` + `variance`.
        scores, baseline: RMSE, or accuracy and AUC, of the model and of a constant prediction.
        remedies: all seven, best first.
        recommended: the best degree and λ; `test_error` and `test_scores` are its own.
        flexible: the best of the splines, the kernel and boosted trees, or None if none was tried.
        winner: the model to use: `recommended`, or another that is clearly ahead.
        importance: for each column, the rise in the winner's validation error when it is shuffled.
        sweep: the grid of the model's own family.
    """

    verdict: VerdictName
    evidence: str
    cautions: list[str]
    train_error: float
    val_error: float
    noise: float
    bias2: float
    variance: float
    scores: dict[str, float]
    baseline: dict[str, float]
    remedies: list[Remedy]
    recommended: Recommendation
    flexible: Recommendation | None
    winner: Recommendation
    importance: dict[str, float]
    sweep: Sweep

    _own: ChosenModel
    _summary: Summary
    _mean_fit_error: np.ndarray | None
    _test: Data | None

    @property
    def degree(self) -> int:
        return self._own.degree

    @property
    def width(self) -> int | None:
        return self._own.width

    @property
    def lam(self) -> float | None:
        return self._own.lam

    @property
    def loss(self) -> str:
        return self._own.loss

    @property
    def test_error(self) -> float | None:
        return self.recommended.test_error

    @property
    def test_scores(self) -> dict[str, float] | None:
        return self.recommended.test_scores

    def forecast(self, rows: ArrayLike) -> Forecast:
        """The error of this model, with its degree and λ as they are, if it were trained on `rows` rows."""
        return self._own.forecast(rows)

    def rows_for(self, error: float) -> int | None:
        """About how many rows this model needs to reach `error`, or None if no number would do."""
        return self._own.rows_for(error)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The learning curve, carried on by the forecasts."""
        models, unit = {"your model": self._own, "best model": self.winner}, Unit(self.sweep.problem.target.error_name)
        return page.learning_curve(report_of(self), learning_curve(self._own), models, unit, ax)

    def to_html(
        self, path: str | PathLike[str], *, title: str = "", notes: Sequence[str] = (), forecast: int | None = None
    ) -> None:
        """Write the report as one file that opens offline.

        `title` goes above the verdict and `notes` below it. `forecast` is the number of rows to forecast at.
        """
        sections = self._sections(page.Extras(title, notes, forecast))
        write_whole(path, document(f"{title or 'jaxbv'}: {self._summary.headline}", sections).encode())

    def _sections(self, extras: page.Extras) -> list[Section]:
        report = report_of(self)
        with progress.showing("Measuring for the report"):
            own_curve, model = learning_curve(self._own), self.winner.fit
            best_curve = own_curve if report.is_own_best else learning_curve(self.winner)
            outcome = self.winner.outcome_out_of_fold() if self._test is None else model.outcome(self._test)
            exhibits = page.Exhibits(own_curve, best_curve, model, outcome)
        return page.sections(report, exhibits, extras)

    def _repr_html_(self) -> str:
        return fragment(self._sections(page.Extras()))

    def __repr__(self) -> str:
        return for_console(diagnosis_text.as_text(report_of(self)))


def diagnosis_of(found: Findings) -> Diagnosis:
    """The numbers, with their sentences."""
    chosen = filter(None, [found.recommended, found.flexible, found.winner])
    public = {model: promoted(Recommendation, model) for model in chosen}
    return Diagnosis(
        verdict=found.judgement.name,
        evidence=evidence(found),
        cautions=[describe_caution(caution, found) for caution in found.cautions],
        train_error=found.train_error,
        val_error=found.own.val_error,
        noise=found.noise,
        bias2=found.bias2,
        variance=found.variance,
        scores=found.scores,
        baseline=found.baseline,
        remedies=remedies(found),
        recommended=public[found.recommended],
        flexible=None if found.flexible is None else public[found.flexible],
        winner=public[found.winner],
        importance=found.importance,
        sweep=promoted(Sweep, found.sweep),
        _own=found.own,
        _summary=summary_of(found),
        _mean_fit_error=found.mean_fit_error,
        _test=found.test,
    )


def report_of(result: Diagnosis) -> Report:
    return Report(
        summary=result._summary,
        has_signal=result.verdict != "no_signal",
        evidence=result.evidence,
        remedies=result.remedies,
        cautions=result.cautions,
        own=result._own,
        recommended=result.recommended,
        winner=result.winner,
        parts={"Noise": result.noise, "Bias": result.bias2, "Variance": result.variance},
        importance=result.importance,
        sweep=result.sweep,
        mean_fit_error=result._mean_fit_error,
        test=result._test,
    )
