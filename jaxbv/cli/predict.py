"""`jaxbv predict`: a model's predictions for another file. `jaxbv diagnose --predict` comes this way too."""

import csv
import warnings
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jaxbv.api import loading
from jaxbv.cli import output
from jaxbv.inputs import arrays
from jaxbv.inputs.encoding import MISSING_CATEGORY
from jaxbv.results.model import Model
from jaxbv.tables import archives, new_rows, numerals, read
from jaxbv.tables.columns import spelling_key
from jaxbv.tables.layout import distinct_names
from jaxbv.tables.new_rows import NewRows
from jaxbv.tables.preparation import CATEGORIES, DATES, DURATIONS, NUMBERS, Input, Preparation
from jaxbv.text.messages import quoted

PREDICTED = "predicted "
PROBABILITY = "probability of "
TIME_KINDS = {arrays.DATES: DATES, arrays.DURATIONS: DURATIONS}


def run(given: Namespace) -> int:
    path = destination(given.file, given.predictions)
    output.check_outputs([path], [given.model, given.file])
    model = loading.load(Path(given.model).expanduser())
    preparation = preparation_of(model)
    reading = {name: getattr(given, name) for name in ("sheet", "header", "separator", "decimal", "encoding")}
    new = load(given.file, preparation, by_position=not model.encoder.named, **reading)
    if not given.predictions:
        check_replaceable(path, list(new.inputs))
    write(path, new, model)
    return 0


def preparation_of(model: Model) -> Preparation:
    """As the command stored it. For a model from Python, it follows from the columns that the model knows."""
    if model.preparation is not None:
        return Preparation.from_plain(model.preparation)
    encoder, inputs = model.encoder, []
    for entry in encoder.columns:
        name, categories = encoder.names[entry], encoder.categories[entry]
        if categories is None:
            inputs.append(Input(name, TIME_KINDS.get(encoder.kinds[entry], NUMBERS) if encoder.kinds else NUMBERS))
        else:
            inputs.append(
                Input(name, CATEGORIES, categories=tuple(own for own in categories if own != MISSING_CATEGORY))
            )
    spellings = () if model.classes is None else tuple(map(numerals.spelt, model.classes.tolist()))
    return Preparation(tuple(inputs), model.target.name, spellings)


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
    known = {spelling_key(name.removeprefix("'")) for name in names}
    has_an_input = any(spelling_key(name) in known for name in features)
    return has_an_input and names[-1].startswith(PREDICTED)


def load(file: str, preparation: Preparation, by_position: bool = False, **reading: Any) -> NewRows:
    """`reading` settles what the file leaves ambiguous. `by_position` is for a model whose columns have no names."""
    if reading.get("header") is None and not preparation.has_header:
        reading["header"] = 0
    try:
        table = read.load(file, assumed=preparation.marks, missing_words=preparation.missing_words, **reading)
        new = new_rows.prepared(table, _by_position(preparation, table) if by_position else preparation)
    except ValueError as error:
        raise ValueError(f"In {quoted([file])}: {error}") from None
    if new.notes:
        output.notice(f"In {quoted([file])}:")
    for note in new.notes:
        output.notice(f"  {note}")
    return new


def _by_position(preparation: Preparation, table: read.Table) -> Preparation:
    inputs, names = preparation.inputs, list(table.frame)
    if all(own.name in names for own in inputs):
        return preparation
    if len(names) != len(inputs):
        raise ValueError(
            f"The model was fitted on {len(inputs)} columns without names, but the file has {len(names)}. Give it just "
            f"those, in their order, or name them {quoted(own.name for own in inputs)}."
        )
    return replace(preparation, inputs=tuple(replace(own, name=name) for own, name in zip(inputs, names, strict=True)))


def write(path: Path, new: NewRows, model: Model) -> None:
    added = _predictions(model, new.inputs)
    own_names = list(new.cells.columns)
    added_names = distinct_names([*own_names, *added.columns])[len(own_names) :]
    output.write_csv(path, pd.concat([new.cells, added.set_axis(added_names, axis=1)], axis=1))
    counts = {"a gap that was filled": new.has_gap.sum(), "a new or rare category": new.has_new_category.sum()}
    doubts = "".join(f" Rows with {what}: {count:,}." for what, count in counts.items() if count)
    output.notice(f"Wrote {len(added):,} predictions to {path}.{doubts}")


def _predictions(model: Model, inputs: pd.DataFrame) -> pd.DataFrame:
    """The columns that are added to the file."""
    encoder = replace(model.encoder, fills=bool(model.encoder.stand_ins))
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # each new category has had its notice
        linear = model.predictor(encoder.matrix(inputs, lenient=True))
    preparation = preparation_of(model)
    name, spellings = PREDICTED + preparation.target, preparation.spellings
    if model.classes is None:
        return pd.DataFrame({name: model.target.response(linear)}, inputs.index)
    added = pd.DataFrame(model.target.probabilities(linear).T, inputs.index, [PROBABILITY + own for own in spellings])
    added[name] = np.array(spellings)[model.target.codes(linear)]
    return added
