"""`jaxbv diagnose --predict` and `--save`: the chosen model, fitted again on every row."""

import warnings
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from jaxbv.api.fitting import refit
from jaxbv.cli import output, predict, together
from jaxbv.cli.dataset import Dataset
from jaxbv.cli.known_units import KnownUnits
from jaxbv.diagnosis.final_fit import ChosenModel
from jaxbv.results import model_file, rare_values
from jaxbv.results.model import Model
from jaxbv.views.words import figure, plain_unit


class Wanted(NamedTuple):
    """Predictions that are yet to be made."""

    path: Path
    rows: predict.NewFile


def destination(given: Namespace) -> Path | None:
    if given.predict:
        return predict.destination(given.predict, given.predictions)
    if given.predictions:
        raise ValueError("--predictions names where --predict writes. Pass --predict NEW_FILE too.")
    return None


def wanted(data: Dataset) -> Wanted | None:
    """Read and match the new file before the diagnosis, so that a mistake in it costs no wait."""
    given, path = data.given, destination(data.given)
    if path is None:
        return None
    if not given.predictions:
        predict.check_replaceable(path, data.chosen.features)
    # A sheet and a header's row belong to the first file; how numbers and text are written may well be shared.
    new = predict.load(given.predict, data.chosen.preparation, decimal=given.decimal, encoding=given.encoding)
    return Wanted(path, new)


def deliver(data: Dataset, best: ChosenModel, predictions: Wanted | None, known: KnownUnits | None = None) -> None:
    """Save the model and write its predictions, as far as either was asked for. `best` names the model."""
    if predictions is None and not data.given.save:
        return
    preparation = data.chosen.preparation if known else replace(data.chosen.preparation, unit=None)
    for_known_units = known and _refitted(known.data, known.winner)
    model = replace(_refitted(data, best), preparation=preparation.plain(), for_known_units=for_known_units)
    if data.given.save:
        _save(model, data, best)
    if predictions is not None:
        predict.write(predictions.path, predictions.rows, model)


def _save(model: Model, data: Dataset, best: ChosenModel) -> None:
    omission = model_file.write(data.given.save, model, data.given.keep_rare)
    output.notice(f"Saved the model to {data.given.save}. Apply it with `jaxbv predict MODEL FILE`.")
    if any(each.models.family.is_rule_of_thumb for each in filter(None, [model, model.for_known_units])):
        output.notice(
            "It holds recent values of the target, as a rule of thumb must. Share it only as you would those."
        )
    if omission:
        tested = (
            "" if best.test_error is None or not rare_values.described(best.fit) else f" {_tested_as_saved(best, data)}"
        )
        output.notice(f"{omission} To keep them, pass --keep-rare.{tested}")


def _tested_as_saved(best: ChosenModel, data: Dataset) -> str:
    """The saved model has seen the test rows, so this is of the tested one, without its own rare values."""
    unit, with_rare, (_, test) = plain_unit(best.problem), best.test_error, data.hold_out()
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # the diagnosis has named any new category
        error = Model.of(rare_values.left_out(best.fit)).error(*data.pair(test))
    return f"As saved, the test error is {unit.told(error)}, against {figure(unit.of(with_rare))} with rare values."


def _refitted(data: Dataset, best: ChosenModel) -> Model:
    """The test error has been taken, so every row may count."""
    X, y, *weights = data.pair(data.rows)
    groups, copies = (together.of_rows(labels, data.rows) for labels in (data.groups, data.copies))
    if data.is_logged:  # a logarithm may well be negative
        best = replace(best, is_non_negative=False)
    exposure = data.validated()[data.exposure].to_numpy(float) if data.exposure else None
    model = refit(best, X, y, weights[0] if weights else None, groups, False if copies is None else copies, exposure)
    return replace(model, target=replace(model.target, logged=data.is_logged))
