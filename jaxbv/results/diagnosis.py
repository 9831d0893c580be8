"""What `diagnose` returns."""

import textwrap
from collections.abc import Sequence
from functools import cached_property, partial
from os import PathLike
from typing import TYPE_CHECKING

from numpy.typing import ArrayLike

from jaxbv.diagnosis.findings import Findings
from jaxbv.diagnosis.forecast import Advice, Forecast
from jaxbv.results.promotion import promoted
from jaxbv.results.sweep import Best, Sweep
from jaxbv.runtime import progress
from jaxbv.views import diagnosis_page as page
from jaxbv.views.evidence import evidence, headline
from jaxbv.views.files import write_whole
from jaxbv.views.page import Section, document, fragment
from jaxbv.views.remedies import Remedy, remedy

if TYPE_CHECKING:
    from matplotlib.axes import Axes

TEXT_WIDTH = 110


class Recommendation(Advice, Best):
    """A model to use: `.model`, its `.val_error`, and forecasts that let its degree and λ follow the rows."""


class Diagnosis(Findings):
    """Errors are mean losses: under squared loss, half the MSE.

    Attributes:
        verdict: "high_bias", "high_variance", "good_fit" or "inconclusive"; `evidence` says why.
        val_error: the model's validation error, which is `noise` + `bias2` + `variance`.
        scores, baseline: RMSE, or accuracy and AUC, of the model and of a constant prediction.
        remedies: all six, best first.
        recommended: the best degree and λ in `sweep`; `test_error` and `test_scores` are its own.
    """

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
        return [remedy(effect, self.survey) for effect in self.effects]

    @cached_property
    def recommended(self) -> Recommendation:
        return promoted(Recommendation, self.choice)

    def forecast(self, rows: ArrayLike) -> Forecast:
        """The error of this model, with its degree and λ as they are, if it were trained on `rows` rows."""
        return self.forecaster(rows)

    def rows_for(self, error: float) -> int | None:
        """About how many rows this model needs to reach `error`, or None if no number would do."""
        return self.forecaster.rows_for(error)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The learning curve, carried on by the forecasts."""
        return page.learning_curve(self, self.curve, ax)

    def to_html(self, path: str | PathLike[str], *, notes: Sequence[str] = (), forecast: int | None = None) -> None:
        """Write the report as one file that opens offline. `notes` go under the settings, and `forecast` is in rows."""
        write_whole(path, document(f"jaxbv: {headline(self)}", self._sections(tuple(notes), forecast)).encode())

    def _sections(self, notes: tuple[str, ...] = (), forecast: int | None = None) -> list[Section]:
        with progress.showing("Measuring for the report"):
            exhibits = page.Exhibits(self.curve, self.decompositions, self.choice.fit)
        return page.sections(self, page.Wording(self.evidence, self.remedies), exhibits, notes, forecast)

    def _repr_html_(self) -> str:
        return fragment(self._sections())

    def __repr__(self) -> str:
        fill = partial(textwrap.fill, width=TEXT_WIDTH)
        remedies = [fill(f"- {remedy.title}. {remedy.text}", subsequent_indent="  ") for remedy in self.remedies]
        return "\n".join([headline(self), fill(self.evidence), *remedies, *map(fill, page.advice(self))])
