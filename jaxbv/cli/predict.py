"""`jaxbv predict`: a model's predictions for another file. `jaxbv diagnose --predict` comes this way too."""

import csv
from argparse import Namespace
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxbv.api import loading
from jaxbv.cli import output
from jaxbv.inputs.target import Target
from jaxbv.models.fitting import Fit
from jaxbv.results import raw_rows
from jaxbv.results.model import Model
from jaxbv.tables import new_rows, read
from jaxbv.tables.columns.cells import spelling_key
from jaxbv.tables.formats import archives
from jaxbv.tables.new_rows import NewRows
from jaxbv.tables.preparation import Preparation
from jaxbv.text.messages import quoted

PREDICTED = "predicted "
PROBABILITY = "probability of "
LEVEL = 0.9  # of the intervals


class NewFile(NamedTuple):
    cells: pd.DataFrame  # exactly as the file has them
    rows: NewRows


def run(given: Namespace) -> int:
    path = destination(given.file, given.predictions)
    output.check_outputs([path], [given.model, given.file])
    model = loading.load(Path(given.model).expanduser())
    reading = {name: getattr(given, name) for name in ("sheet", "header", "separator", "decimal", "encoding")}
    new = load(given.file, raw_rows.preparation_of(model), by_position=not model.encoder.named, **reading)
    if not given.predictions:
        check_replaceable(path, list(new.rows.inputs))
    write(path, new, model)
    return 0


def destination(file: str, named: str | None) -> Path:
    if named:
        return Path(named)
    new = Path(file).expanduser()
    return new.with_name(f"{Path(archives.plain_name(new.name)).stem}-predictions.csv")


def check_replaceable(path: Path, features: list[str]) -> None:
    """For a name that jaxbv chose, which may replace nothing but an earlier run's predictions."""
    if path.exists() and not _holds_predictions(path, features):
        raise ValueError(
            f"{quoted([path])} exists, and is not as an earlier run's predictions left it, so it will not be "
            "overwritten. Move it, or name the file to write with --predictions."
        )


def _holds_predictions(path: Path, features: list[str]) -> bool:
    """Whether the header has one of the model's inputs, and ends in the columns that `write` adds."""
    if not path.is_file():
        return False
    try:
        with path.open(encoding="utf-8", newline="") as file:
            header = next(csv.reader(file), [])
    except (UnicodeError, csv.Error):
        return False
    names = [name for name in header if not name.startswith(PROBABILITY)]
    has_an_input = set(map(spelling_key, names)) & set(map(spelling_key, output.inert(pd.Series(features))))
    return bool(has_an_input) and names[-1].startswith(PREDICTED)


def load(file: str, preparation: Preparation, by_position: bool = False, **reading: Any) -> NewFile:
    """`reading` settles what the file leaves ambiguous. `by_position` is for a model whose columns have no names."""
    if reading.get("header") is None and not preparation.has_header:
        reading["header"] = 0
    try:
        sheet = read.load(file, missing_words=preparation.missing_words, **reading)
        rows = new_rows.of_sheet(sheet, _by_position(preparation, list(sheet.cells)) if by_position else preparation)
        if rows.inputs.isna().all(axis=None):
            raise ValueError(f"No row has a usable value in {quoted(preparation.features)}.")
    except ValueError as error:
        raise ValueError(f"In {quoted([file])}: {error}") from None
    if notes := [*sheet.omissions, *sheet.notes, *rows.doubts, *rows.on_gaps]:
        output.notice(f"In {quoted([file])}:")
    for note in notes:
        output.notice(f"  {note}")
    return NewFile(sheet.as_typed(), rows)


def _by_position(preparation: Preparation, names: list[str]) -> Preparation:
    inputs = preparation.inputs
    if set(preparation.features) <= set(names):
        return preparation
    if len(names) != len(inputs):
        raise ValueError(
            f"The model was fitted on {len(inputs)} columns without names, but the file has {len(names)}. Give it just "
            f"those, in their order, or name them {quoted(preparation.features)}."
        )
    renamed = tuple(replace(column, name=name) for column, name in zip(inputs, names, strict=True))
    return replace(preparation, inputs=renamed)


def write(path: Path, new: NewFile, model: Model) -> None:
    added = _predictions(model, new.rows)
    output.write_csv(path, beside(new.cells, added))
    counts = {
        "a gap that was filled": new.rows.inputs.isna().any(axis=1).sum(),
        "a new or rare category": new.rows.has_new_category.sum(),
        "a value far outside the training rows": new.rows.has_far_value.sum(),
    }
    doubts = "".join(f" Rows with {what}: {count:,}." for what, count in counts.items() if count)
    if model.for_known_units is not None:
        known = raw_rows.are_known(model, new.rows)
        unit = quoted([new.rows.known_units.name])
        doubts = f" Rows of a known {unit}: {known.sum():,}. Of a new one: {(~known).sum():,}.{doubts}"
    intervals = "" if model.residuals is None else f" Low and high should hold {LEVEL:.0%} of the true values."
    means = " For a total, add up the means: the predictions are medians." if intervals and model.target.logged else ""
    output.notice(f"Wrote {len(added):,} predictions to {path}.{doubts}{intervals}{means}")


def beside(cells: pd.DataFrame, added: pd.DataFrame) -> pd.DataFrame:
    """A file's columns, and then the added ones, under other names if the file has theirs."""
    names = read.distinct_names([*cells.columns, *added.columns])[cells.shape[1] :]
    return pd.concat([cells, added.set_axis(names, axis=1)], axis=1)


def of_classes(target: Target, linear: np.ndarray, preparation: Preparation, index: pd.Index) -> pd.DataFrame:
    """Each class's probability, and the likeliest."""
    labels = preparation.spellings
    added = pd.DataFrame(target.probabilities(linear).T, index, [PROBABILITY + label for label in labels])
    added[PREDICTED + preparation.target] = np.array(labels)[target.codes(linear)]
    return added


def _predictions(model: Model, rows: NewRows) -> pd.DataFrame:
    """The columns that are added to the file."""
    preparation, served = raw_rows.preparation_of(model), partial(raw_rows.served, model, rows)
    index, target = rows.inputs.index, preparation.target
    if model.classes is not None:
        return of_classes(model.target, served(lambda fit, X: fit.predictor(X)), preparation, index)
    names = [] if model.residuals is None else ["low", "high", *["mean"] * model.target.logged]
    names = [*(f"{name} {target}" for name in names), *(PREDICTED + name for name in model.target.names or [target])]
    return pd.DataFrame(served(_amounts).T, index, names)


def _amounts(model: Fit, X: np.ndarray) -> np.ndarray:
    """(column, row): any interval's ends, the means where the predictions are medians, and the predictions."""
    if model.residuals is None:
        return np.atleast_2d(model.response(X))
    means = [model.mean_from_log(X)] if model.target.logged else []
    return np.vstack([model.interval(X, LEVEL), *means, model.response(X)])
