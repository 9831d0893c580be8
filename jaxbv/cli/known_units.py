"""The second question of a table with units: the best model, and its error, for more rows of the same ones."""

import warnings
from argparse import Namespace
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import pandas as pd

from jaxbv.api.diagnosis import are_known, best_for_known_units
from jaxbv.cli import output
from jaxbv.cli.dataset import Dataset
from jaxbv.diagnosis.final_fit import ChosenModel
from jaxbv.tables.columns import roles
from jaxbv.text.messages import quoted
from jaxbv.views.page import Figure
from jaxbv.views.report.advice import name_of
from jaxbv.views.report.horizons import horizons
from jaxbv.views.words import figure, plain_unit


class KnownUnits(NamedTuple):
    column: str
    data: Dataset  # with the unit as a category
    winner: ChosenModel
    test: pd.DataFrame
    sentence: str

    def summary(self) -> dict[str, Any]:
        winner = self.winner
        errors = {"val_error": winner.val_error, "test_error": winner.test_error}
        return {"column": self.column, **errors, "time": self.data.time, "winner": winner.family}

    def figures(self) -> list[Figure]:
        """For amounts in time order."""
        from jaxbv.views.plots.series import plot_units

        time, target = self.data.time, self.winner.problem.target
        if time is None or target.classes is not None:
            return []
        rows, (X, _, *_) = self.data.rows, self.data.pair(self.test)
        fit = self.winner.fit
        predicted = pd.Series(fit.response(fit.encoder.matrix(X, lenient=True)), X.index).reindex(rows.index)
        times, units = self.data.table.frame[time].loc[rows.index], self.column + " " + rows[self.column].astype(str)
        draw = partial(plot_units, *(each.to_numpy() for each in (times, units, self.data.pair(rows)[1], predicted)))
        caption = "A few known units, with the predictions for their test rows"
        return [Figure(caption, partial(draw, (time, target.name)))]


def measured(data: Dataset) -> KnownUnits | None:
    """On later rows if a time allows that, and otherwise on held-out rows."""
    unit = data.chosen.preparation.unit
    if unit is None:
        return None
    labels = roles.labels(unit.name, data.table).loc[data.rows.index]
    rows = data.rows.assign(**unit.columns(labels))[labels.notna()]
    preparation = replace(data.chosen.preparation, inputs=(*data.chosen.preparation.inputs, unit), unit=None)
    given = Namespace(**vars(data.given) | {"cv": None, "repeats": 1})
    chosen = replace(data.chosen, preparation=preparation, extra=[])
    held_out = replace(data, given=given, chosen=chosen, rows=rows, grouped_by=[], groups=None)
    for time in dict.fromkeys([data.unit_time, None]):
        try:
            with warnings.catch_warnings(action="ignore", category=UserWarning):  # the first diagnosis has given them
                return _measured(unit.name, held_out.in_order_of(time) if time else held_out)
        except ValueError as error:  # such as for too few times, or a class that only the late rows have
            cause = error
    output.notice(f"The error for known units could not be measured, so every unit will be taken as new. {cause}")
    return None


def _measured(column: str, data: Dataset) -> KnownUnits:
    rows, test = data.hold_out()
    if test is None:
        raise ValueError("There are too few rows.")
    test = test[are_known(test[column].cat.codes.to_numpy(), rows[column].cat.codes.to_numpy())]
    winner = best_for_known_units(rows[column].cat.codes.to_numpy(), data.pair(test), **data.arguments(rows))
    return KnownUnits(column, data, winner, test, _sentence(column, data, winner, test))


def _sentence(column: str, data: Dataset, winner: ChosenModel, test: pd.DataFrame) -> str:
    problem, scores = winner.problem, winner.test_scores or {}
    unit, validated, tested = plain_unit(problem), "held-out rows", f"{len(test):,} test rows"
    if data.time:
        test_rows = winner.models.family.scored_rows(problem, data.pair(test), "test")
        of_folds, of_test = horizons(problem, winner.splits, test_rows)
        validated, tested = f"later rows, up to {of_folds}", tested + f", up to {of_test}" * bool(of_test)
    accuracy = f" (accuracy {scores['accuracy']:.1%})" if "accuracy" in scores else ""
    return (
        f"Those errors are for a new {quoted([column])}. For a known one, the best model is {name_of(winner)}. It has "
        f"{unit.told(winner.val_error)} on {validated}, and {figure(unit.of(scores['error']))} on {tested}{accuracy}."
    )
