"""The cautions in sentences."""

from collections.abc import Sequence

import numpy as np

from jaxbv.data.leaks import Clue
from jaxbv.diagnosis.cautions import Caution, Clipped, Counts, FailedTrees, FewRows, Leak, OtherSplit, UnlikeTest
from jaxbv.diagnosis.findings import Examination
from jaxbv.diagnosis.wrong_labels import WrongLabels
from jaxbv.models.fitting import Choice
from jaxbv.text.messages import printable, quoted
from jaxbv.views.words import NAMES_SHOWN, Unit, figure, listed, model_name, plain_unit

NEARLY_ALL = 0.95


def describe_caution(caution: Caution, found: Examination) -> str:
    unit = plain_unit(found.problem)
    match caution:
        case FewRows():
            return _few_rows(caution, found, unit)
        case UnlikeTest():
            return _unlike_test(caution, unit)
        case OtherSplit():
            return _other_split(caution, found, unit)
        case Leak():
            return _leak(caution, found, unit)
        case Counts():
            return (
                f"{quoted([found.problem.target.name])} looks like counts, of which {caution.zeros:.0%} are 0. Poisson "
                'loss is made for those: try loss="poisson" (in the command, --loss poisson).'
            )
        case WrongLabels():
            part = "all" if caution.error > NEARLY_ALL * found.noise else f"{caution.error / found.noise:.0%}"
            return (
                f"Some labels may be wrong: {caution.share:.1%} of the rows that the best model is surest of have "
                f"another class. That many wrong labels would explain about {part} of the noise floor. Check the most "
                "surprising rows, which the report lists (in the command, --rows FILE.csv)."
            )
        case FailedTrees():
            return (
                "This diagnosis is without boosted trees, so its noise floor may be too high and a better model may "
                f"exist. {printable(caution.message)}"
            )
        case Clipped():
            return (
                f"Your model gave the true class a probability of 0 in {caution.rows:,} validation row(s). Clipped as "
                f"scikit-learn clips them, those carry {caution.share:.0%} of its log loss. That counts as variance. "
                "Judge it by its accuracy and AUC too, or calibrate it."
            )
    exactness = "exact" if found.is_exact(found.winner) else "nearly exact"
    source = f", from {quoted(caution.columns)}" if caution.columns else ""
    return (
        f"The fit is {exactness}{source}. If the target is worked out from those columns, or they are not known before "
        "it is, that is a leak: leave them out."
    )


def _leak(caution: Leak, found: Examination, unit: Unit) -> str:
    it, is_ = ("it", "it is") if len(caution.clues) == 1 else ("them", "they are")
    errors = f"{unit.told(caution.error_without)}, against {figure(unit.of(found.winner.val_error))}"
    without = (
        f" Without {it}, the best model of the same kind has {errors}." if np.isfinite(caution.error_without) else ""
    )
    return f"{on_leaks(caution.clues)}{without} If {is_} not known before the target is, leave {it} out."


def on_leaks(clues: Sequence[Clue]) -> str:
    def told(clue: Clue) -> str:
        what = "the target" if clue.label is None else f"the class {quoted([clue.label])}"
        return f"{quoted([clue.column])} nearly gives {what} away" + ", by where it has gaps" * clue.is_by_gaps

    more = f"; and so do {len(clues) - NAMES_SHOWN:,} more columns" if len(clues) > NAMES_SHOWN else ""
    return f"Likely leak: {'; '.join(map(told, clues[:NAMES_SHOWN]))}{more}."


def _other_split(caution: OtherSplit, found: Examination, unit: Unit) -> str:
    column, errors = quoted([caution.column]), f"{unit.told(caution.error)}, against {figure(unit.of(found.val_error))}"
    if found.winner.val_error != found.val_error:
        errors += f", and the best model {figure(unit.of(caution.winner_error))}"
        errors += f", against {figure(unit.of(found.winner.val_error))}"
    if caution.is_panel:
        return (
            f"The rows look like a panel of {column}, and these folds have the same units on both sides. On new units "
            f"{found.name} has {errors}. If those are what you will predict, group the rows by that column."
        )
    return (
        f"The rows look like a series in {column}, and these folds train on the future. On later rows {found.name} "
        f"has {errors}. If those are what you will predict, split the rows in time order."
    )


def _unlike_test(caution: UnlikeTest, unit: Unit) -> str:
    meaning = (
        "The data may be changing, so expect new rows to be like the test rows, and do not rely on the forecasts."
        if caution.is_time_ordered
        else "So the error depends much on which rows are scored, and either figure is rough."
    )
    return (
        f"The test rows behave unlike the validation rows: the best model has {unit.told(caution.test_error)} on "
        f"them, against {figure(unit.of(caution.val_error))}. {meaning}"
    )


def _named(model: Choice, found: Examination) -> str:
    names = {found.name: found.own, "the best model": found.winner}
    return next((name for name, known in names.items() if known.val_error == model.val_error), model_name(model))


def _few_rows(caution: FewRows, found: Examination, unit: Unit) -> str:
    is_one = len(caution.rows) == 1
    labels = caution.rows if found.row_labels is None else found.row_labels[caution.rows]
    rows = f"Row{'' if is_one else 's'} {listed([printable(label) for label in labels])}"
    rows += " (counting from 0)" if found.row_labels is None else ""
    carry, them = ("carries", "it") if is_one else ("carry", "them")
    those = "that row" if is_one else "those rows"
    models = [_named(model, found) for model in caution.models]
    if len(models) == 1:
        result = f"the error of {models[0]}. Scored without {them}: {unit.change(*caution.errors, *caution.without)}"
    else:
        errors, without = ([figure(unit.of(error)) for error in own] for own in (caution.errors, caution.without))
        result = (
            f"the gap between {listed(models)}. Those models have {unit.name} {listed(errors)}, but "
            f"{listed(without)} when scored without {those}"
        )
    advice = f" Check {them} for mistakes." if caution.are_suspect else ""
    return f"{rows} {carry} most of {result}.{advice}"
