"""What `diagnose` returns."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from jaxbv.data.problem import Problem
from jaxbv.data.rows import Rows
from jaxbv.diagnosis.case import USERS_MODEL, Case
from jaxbv.diagnosis.columns.groups import Group
from jaxbv.diagnosis.examination import despite_a_failing_family, examine, winner_of
from jaxbv.diagnosis.final_fit import ChosenModel, learning_curve
from jaxbv.diagnosis.findings import Findings
from jaxbv.diagnosis.forecast import Forecast
from jaxbv.diagnosis.measuring.refits import most_fits
from jaxbv.diagnosis.remedies import is_floor_shown
from jaxbv.grid.splits import Splits
from jaxbv.models.family import Models
from jaxbv.models.fitting import Outcome
from jaxbv.results.fields import fields_of
from jaxbv.results.model import Model
from jaxbv.results.sweep import Best, Sweep
from jaxbv.runtime import progress
from jaxbv.runtime.scope import shared_lock
from jaxbv.runtime.shapes import sharing_shapes
from jaxbv.text.console import for_console
from jaxbv.views.files import write_whole
from jaxbv.views.page import Part, Table, as_text, code, document, folded, fragment, items, note
from jaxbv.views.report import advice
from jaxbv.views.report.cautions import describe_caution
from jaxbv.views.report.columns import column_table
from jaxbv.views.report.evidence import evidence, headline
from jaxbv.views.report.forecasts import outlook
from jaxbv.views.report.remedies import Remedy, remedies, remedy_lines
from jaxbv.views.report.rows import rows_to_check
from jaxbv.views.report.settings import settings
from jaxbv.views.words import Unit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

COLUMNS_PRINTED = 8


class Recommendation(ChosenModel, Best):
    """A model to use: `.model`, `.val_error`, `.test_error`, and forecasts that let degree and λ follow the rows."""

    @cached_property
    def model(self) -> Model:
        """With intervals, unless it is of classes. A user's own scikit-learn estimator comes back as one."""
        own = self.models.family.own_model(self.fit.predictor)
        return Model.of(self.with_intervals(self.fit, self.problem)) if own is None else own


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis(Findings):
    """Errors are mean losses: under squared loss, half the MSE. Only `out_of_fold` may fit more when it is read.

    Attributes:
        verdict: "high_bias", "high_variance", "good_fit", "no_signal" or "inconclusive"; `evidence` says why.
        cautions: sentences on what in the data undermines the answer.
        val_error: the model's validation error, which is `noise` + `bias2` + `variance`.
        scores, baseline: RMSE, or accuracy and AUC, of the model and of a constant prediction.
        remedies: best first. For an estimator, `.params` goes into its `set_params`.
        recommended: the best degree and λ; `test_error` and `test_scores` are its own.
        flexible: the best of the splines, the kernel and boosted trees, or None if none was tried.
        winner: the model to use: `recommended`, or another that is clearly ahead.
        importance: for each column, the rise in the winner's validation error when it is shuffled.
        out_of_fold: the winner's prediction for each row, by a fit that did not train on it.
        sweep: the grid of the model's own family.
    """

    recommended: Recommendation
    flexible: Recommendation | None
    winner: Recommendation
    sweep: Sweep
    evidence: str
    cautions: list[str]
    remedies: list[Remedy]

    # For printing, the report and the command. A stored diagnosis keeps its sentences as they were written.
    _headline: str
    _next_step: str
    _best_model: str
    _settings: str
    _columns: Table | None
    _column_groups: tuple[Group, ...]  # the rows of that table that stand for several
    _coefficients: dict[str, float]
    _own: ChosenModel
    _mean_fit_error: np.ndarray | None
    _test: Rows | None
    _name: str = USERS_MODEL
    _row_labels: np.ndarray | None = None  # what the user calls each scored row
    _test_labels: np.ndarray | None = None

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

    @property
    def out_of_fold(self) -> np.ndarray:
        """(row,) on the scale of y, or (row, class) probabilities. NaN where a row was never validated.

        With `validation=`, the rows are those of the validation set.
        """
        target, linear = self.sweep.problem.target, self._linear_out_of_fold
        return np.array(target.response(linear)) if target.classes is None else target.probabilities(linear).T

    @cached_property
    def _linear_out_of_fold(self) -> np.ndarray:
        with progress.showing("Predicting each row out of fold"):
            return self.winner.linear_out_of_fold(self.sweep.splits)

    @property
    def _seen(self) -> Outcome:
        """Of the winner: for the scored rows out of fold, and then for the test rows."""
        target, rows, linear = self.sweep.problem.target, self.sweep.problem.scored, self._linear_out_of_fold
        parts = [Outcome(target, linear, target.losses(linear, rows.y), rows.y, rows.w)]
        parts += [] if self._test is None else [self.winner.fit.outcome(self._test)]
        return Outcome(
            target, *(np.concatenate(each, axis=-1) for each in zip(*(part[1:] for part in parts), strict=True))
        )

    @property
    def _floor(self) -> float | None:
        return self.noise if is_floor_shown(self.remedies) else None

    def forecast(self, rows: ArrayLike) -> Forecast:
        """The error of this model, with its degree and λ as they are, if it were trained on `rows` rows."""
        return self._own.forecast(rows)

    def rows_for(self, error: float) -> int | None:
        """About how many rows this model needs to reach `error`, or None if no number would do."""
        return self._own.rows_for(error)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The learning curve, carried on by the forecasts."""
        from jaxbv.views.plots.forecasts import plot_forecasts

        models, unit = {self._name: self._own, "best model": self.winner}, Unit(self.sweep.problem.target.error_name)
        return plot_forecasts(learning_curve(self._own), models, self._floor, unit, ax)

    def to_html(
        self, path: str | PathLike[str], *, title: str = "", notes: Sequence[str] = (), forecast: int | None = None
    ) -> None:
        """Write the report as one file that opens offline.

        `title` goes above the verdict, and `notes` are folded away at the end. `forecast` is the number of rows to
        forecast at.
        """
        self._write_html(path, title, notes, forecast)

    def _write_html(
        self,
        path: str | PathLike[str],
        title: str,
        notes: Sequence[str],
        forecast: int | None,
        more: Sequence[Part] = (),
    ) -> None:
        body = self._page(title, notes, forecast, more)
        write_whole(path, document(f"{title or 'jaxbv'}: {self._headline}", body).encode())

    def _page(
        self, title: str = "", notes: Sequence[str] = (), forecast: int | None = None, more: Sequence[Part] = ()
    ) -> str:
        """`more` follows the best model's error and the cautions."""
        from jaxbv.views.report import sections

        own, winner, test = self._own, self.winner, self._test
        with progress.showing("Measuring for the report"):
            own_curve, fit = learning_curve(own), winner.fit
            has_curve = not winner.models.family.is_rule_of_thumb
            best_curve = (
                own_curve if winner.val_error == own.val_error else learning_curve(winner) if has_curve else None
            )
            rows, outcome = winner.outcome_out_of_fold() if test is None else (test, fit.outcome(test))
        cautions = [note("caution", text) for text in self.cautions]
        best = sections.best_model(
            self, best_curve, self._floor, rows, outcome, "validation" if test is None else "test"
        )
        others = sections.other_settings(self, own, self._name, self._mean_fit_error)
        summary = sections.parts_and_gains(self, self._name, self.remedies)
        folded_notes = [folded("Notes on the data and this run", [items(notes)])] if notes else []
        by_title: dict[str, list[Part]] = {
            self._headline: [note("next", self._next_step), *summary, self._best_model, *cautions, *more],
            "The best model": [*outlook(self, own, self._name, self._floor, forecast), *best],
            "Which columns matter": sections.columns(self, self._columns, self._column_groups),
            "Rows to check": self._rows_to_check(),
            f"Where {self._name}'s error comes from": [
                self.evidence,
                *sections.own_curve(self, {self._name: own}, own_curve, self._floor),
            ],
            "Remedies, best first": sections.remedies(self.remedies),
            "Details": [*others, *folded_notes, folded("Settings and versions", [code(self._settings)])],
        }
        return fragment(by_title, overline=title)

    def _rows_to_check(self) -> list[Part]:
        if not self.winner.val_error > self.sweep.resolution:
            return []
        try:
            seen = self._seen
        except ValueError as error:  # a stored estimator may predict, and yet no longer fit
            return [f"They could not be found. {error}"]
        validated = ("validation", len(self.sweep.problem.scored), self._row_labels)
        return rows_to_check(seen, [validated, ("test", len(self._test or ()), self._test_labels)])

    def _blocks(self, forecast: int | None = None, asides: Sequence[str] = ()) -> list[list[str] | Table]:
        """The text below the headline: runs of paragraphs, and a table. `asides` follow the best model's error."""
        cautions = [f"Caution: {text}" for text in self.cautions]
        opening = [f"Next: {self._next_step}", self._best_model, *asides, *cautions]
        columns = self._columns and self._columns._replace(rows=self._columns.rows[:COLUMNS_PRINTED])
        forecasts = outlook(self, self._own, self._name, self._floor, forecast)
        blocks = (opening, [self.evidence], remedy_lines(self.remedies), columns, forecasts)
        return [block for block in blocks if block]

    def _repr_html_(self) -> str:
        return self._page()

    def __repr__(self) -> str:
        return for_console(f"{self._headline}\n{as_text(self._blocks())}")


def diagnosis_of(
    problem: Problem, splits: Splits, models: Models, lam: float, seed: int | None, **more: Any
) -> Diagnosis:
    """What `diagnose` does, once its arguments are checked and encoded. They are those of a `Case`."""
    return despite_a_failing_family(_diagnosis_of, Case(problem, splits, models, lam, seed, **more))


def best_of(case: Case) -> ChosenModel:
    """The winner alone, at about half the cost of a diagnosis."""
    with progress.showing(), shared_lock(case.placement), sharing_shapes():
        return despite_a_failing_family(winner_of, case)


def _diagnosis_of(case: Case) -> Diagnosis:
    with progress.showing(), shared_lock(case.placement), sharing_shapes():
        case.models.family.announce(f"up to {most_fits(case)}")
        found = examine(case)
    numbers = {field.name: getattr(found, field.name) for field in fields(Findings)}
    chosen = {name: model for name, model in numbers.items() if isinstance(model, ChosenModel)}
    public = {model: Recommendation(**fields_of(model)) for model in chosen.values()}  # a model named twice stays one
    numbers |= {name: public[model] for name, model in chosen.items()} | {"sweep": Sweep(**fields_of(found.sweep))}
    return Diagnosis(
        **numbers,
        evidence=evidence(found),
        cautions=[describe_caution(caution, found) for caution in found.cautions],
        remedies=remedies(found),
        _headline=headline(found),
        _next_step=advice.next_step(found),
        _best_model=advice.best_model(found),
        _settings=settings(found.sweep, found.own, found.seed),
        _columns=column_table(found),
        _column_groups=found.column_groups,
        _coefficients=found.coefficients,
        _own=found.own,
        _mean_fit_error=found.mean_fit_error,
        _test=found.test,
        _name=found.name,
        _row_labels=case.row_labels,
        _test_labels=case.test_labels,
    )
