"""`jaxbv diagnose --predict`: the recommended model's predictions for another file."""

import csv
from argparse import Namespace
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from jaxbv.api.fitting import fit
from jaxbv.cli import dataset, output
from jaxbv.results.sweep import Best
from jaxbv.tables import archives, numerals
from jaxbv.tables.columns import TRUTH, are_answers, rows_named, spelling_key
from jaxbv.tables.layout import distinct_names
from jaxbv.tables.read import Table
from jaxbv.tables.read import load as load_table
from jaxbv.tables.selection import find_column
from jaxbv.text.messages import quoted

PREDICTED = "predicted "
PROBABILITY = "probability of "


class NewRows(NamedTuple):
    cells: pd.DataFrame  # exactly as the file has them
    inputs: pd.DataFrame  # in the training file's names and categories; NaN where a value cannot be used


def destination(given: Namespace) -> Path | None:
    if not given.predict:
        if given.predictions:
            raise ValueError("--predictions names where --predict writes. Pass --predict NEW_FILE too.")
        return None
    if given.predictions:
        return Path(given.predictions)
    new = Path(given.predict).expanduser()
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


def load(given: Namespace, data: dataset.Dataset) -> NewRows:
    """Read and match the new file first, so that a mistake in it costs no wait."""
    try:
        # A sheet and a header's row belong to the first file; how numbers and text are written may well be shared.
        header = 0 if given.header == 0 else None
        table = load_table(
            given.predict, header=header, decimal=given.decimal, encoding=given.encoding, assumed=data.marks
        )
        names = {name: find_column(name, table.frame) for name in data.chosen.features}
    except ValueError as error:
        raise ValueError(f"In {quoted([given.predict])}: {error}") from None
    inputs = pd.DataFrame({name: _like(data.rows[name], table, found) for name, found in names.items()})
    for note in table.notes:
        output.notice(f"In {quoted([given.predict])}: {note}")
    for name, found in names.items():
        unknown = table.written[found][inputs[name].isna() & table.frame[found].notna()]
        if found in table.mended:
            output.notice(f"In {quoted([given.predict])}: {table.mended[found]}")
        if len(unknown):
            output.notice(
                f"The new {quoted([found])} has {quoted(unknown.unique(), 3)}, unlike any training row, "
                f"in {rows_named(unknown.index)}."
            )
    if not len(inputs.dropna()):
        raise ValueError(f"No row of {quoted([given.predict])} has usable values in all of {quoted(names)}.")
    return NewRows(table.as_typed(), inputs)


def _like(known: pd.Series, table: Table, name: str) -> pd.Series:
    """The new file's column, with values of the same kind as the training column's."""
    new = table.frame[name]
    is_time = new.dtype.kind in "mM"
    if known.dtype.kind in "mM":
        return new if new.dtype.kind == known.dtype.kind else pd.Series(pd.NaT, new.index)
    if known.dtype != "category":
        return pd.Series(float("nan"), new.index) if is_time else pd.to_numeric(new, errors="coerce")

    categories = list(known.cat.categories)
    by_spelling = {spelling_key(value): value for value in categories} | {value: value for value in categories}
    if are_answers(categories):
        by_truth = {TRUTH[spelling_key(value)]: value for value in categories}
        by_spelling = {word: by_truth[truth] for word, truth in TRUTH.items() if truth in by_truth} | by_spelling

    def category_of(value: object) -> str | None:
        written = numerals.spelt(value)
        return by_spelling.get(written, by_spelling.get(spelling_key(written)))

    # The text comes first: in a few new rows, the categories 01 and NA look like a number and a gap.
    by_text = table.written[name].astype(object).map(category_of, na_action="ignore")
    by_value = new.astype(object).map(category_of, na_action="ignore")
    return by_text.astype(object).where(by_text.notna(), by_value)


def write(path: Path, new: NewRows, data: dataset.Dataset, best: Best) -> None:
    """The test error has been taken, so the model is refitted on every row."""
    X, y, *weights = data.pair(data.rows)
    options = {"loss": best.loss, "convention": data.given.convention, "sample_weight": weights[0] if weights else None}
    model = fit(X, y, degree=best.degree, lam=best.lam, **options)
    usable = new.inputs.dropna()
    predictions = pd.Series(model.predict(usable), usable.index)
    added = pd.DataFrame(index=usable.index)
    if model.classes is not None:
        names = [PROBABILITY + data.spelling(label) for label in model.classes]
        added = pd.DataFrame(model.predict_proba(usable), usable.index, names)
        predictions = predictions.map(data.spelling)
    added[PREDICTED + data.chosen.target] = predictions

    own_names = list(new.cells.columns)
    added_names = distinct_names([*own_names, *added.columns])[len(own_names) :]
    added = added.set_axis(added_names, axis=1).reindex(new.cells.index)
    output.write_csv(path, pd.concat([new.cells, added], axis=1))
    skipped = new.cells.index.difference(usable.index)
    gaps = f" There is none for {rows_named(skipped)}, for a missing or unknown value." if len(skipped) else ""
    output.notice(f"Wrote {len(usable):,} predictions to {path}.{gaps}")
