"""What `diagnose` returns."""

from collections.abc import Sequence
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING

from numpy.typing import ArrayLike

from jaxbv.diagnosis.findings import Findings
from jaxbv.diagnosis.forecast import Advice, Forecast
from jaxbv.results.promotion import promoted
from jaxbv.results.sweep import Best, Sweep
from jaxbv.runtime import progress
from jaxbv.views import diagnosis_page as page
from jaxbv.views import diagnosis_text
from jaxbv.views.evidence import evidence, headline
from jaxbv.views.files import write_whole
from jaxbv.views.page import Section, document, fragment
from jaxbv.views.remedies import Remedy, remedy

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Recommendation(Advice, Best):
    """A model to use: `.model`, `.val_error`, `.test_error`, and forecasts that let degree and λ follow the rows."""


class Diagnosis(Findings):
    """Errors are mean losses: under squared loss, half the MSE.

    Attributes:
        verdict: "high_bias", "high_variance", "good_fit", "no_signal" or "inconclusive"; `evidence` says why.
        cautions: sentences on what in the data undermines the answer.
        val_error: the model's validation error, which is `noise` + `bias2` + `variance`.
        scores, baseline: RMSE, or accuracy and AUC, of the model and of a constant prediction.
        remedies: all seven, best first.
        recommended: the best degree and λ in `sweep`; `test_error` and `test_scores` are its own.
        flexible: the best spline or kernel model, or None if none was tried.
        winner: `recommended`, or `flexible` where that is clearly ahead.
        importance: for each column, the rise in the winner's validation error without its information.
    """

    cautions: Sequence[str] = ()

    @property
    def sweep(self) -> Sweep:
        return promoted(Sweep, self.survey.sweep)

    @property
    def learning_curve(self) -> Sweep:
        return promoted(Sweep, self.curve)

    @cached_property
    def evidence(self) -> str:
        return evidence(self)

    @cached_property
    def remedies(self) -> list[Remedy]:
        return [remedy(effect, self) for effect in self.effects]

    @cached_property
    def recommended(self) -> Recommendation:
        return promoted(Recommendation, self.choice, test_scores=self.test_scores)

    @cached_property
    def flexible(self) -> Recommendation | None:
        return None if self.flexible_choice is None else promoted(Recommendation, self.flexible_choice)

    @property
    def winner(self) -> Recommendation:
        return self.flexible if self.flexible is not None and self.flexible_wins else self.recommended

    @property
    def wording(self) -> page.Wording:
        return page.Wording(self.evidence, self.remedies, self.cautions)

    def forecast(self, rows: ArrayLike) -> Forecast:
        """The error of this model, with its degree and λ as they are, if it were trained on `rows` rows."""
        return self.forecaster(rows)

    def rows_for(self, error: float) -> int | None:
        """About how many rows this model needs to reach `error`, or None if no number would do."""
        return self.forecaster.rows_for(error)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The learning curve, carried on by the forecasts."""
        return page.learning_curve(self, self.curve, ax)

    def to_html(
        self, path: str | PathLike[str], *, title: str = "", notes: Sequence[str] = (), forecast: int | None = None
    ) -> None:
        """Write the report as one file that opens offline.

        `title` goes above the verdict and `notes` below it. `forecast` is the number of rows to forecast at.
        """
        sections = self._sections(page.Extras(title, notes, forecast))
        write_whole(path, document(f"{title or 'jaxbv'}: {headline(self)}", sections).encode())

    def _sections(self, extras: page.Extras) -> list[Section]:
        with progress.showing("Measuring for the report"):
            model = self.winning_choice.fit
            exhibits = page.Exhibits(self.curve, self.decompositions, model, model.outcome(page.shown_rows(self)[0]))
        return page.sections(self, self.wording, exhibits, extras)

    def _repr_html_(self) -> str:
        return fragment(self._sections(page.Extras()))

    def __repr__(self) -> str:
        return diagnosis_text.as_text(self, self.wording)
