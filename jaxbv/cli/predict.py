"""`jaxbv diagnose --predict`: the recommended model's predictions for another file."""

from argparse import Namespace
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from jaxbv.analysis.model import fit
from jaxbv.analysis.sweep_result import Best
from jaxbv.cli import dataset, output
from jaxbv.tables.columns import rows_named, spelling_key
from jaxbv.tables.layout import distinct_names
from jaxbv.tables.read import load as load_table
from jaxbv.tables.selection import find_column
from jaxbv.tables.text import quoted


class NewRows(NamedTuple):
    frame: pd.DataFrame  # as the file has them
    inputs: pd.DataFrame  # in the training file's names and categories; NaN where a value cannot be used


def destination(given: Namespace) -> Path | None:
    if not given.predict:
        if given.predictions:
            raise ValueError("--predictions names where --predict writes. Pass --predict NEW_FILE too.")
        return None
    new = Path(given.predict).expanduser()
    return Path(given.predictions or new.with_name(f"{new.stem}-predictions.csv"))


def load(given: Namespace, data: dataset.Dataset) -> NewRows:
    """Read and match the new file first, so that a mistake in it costs no wait."""
    try:
        # A sheet and a header's row belong to the first file; how numbers and text are written may well be shared.
        table = load_table(given.predict, None, 0 if given.header == 0 else None, None, given.decimal, given.encoding)
        names = {name: find_column(name, table.frame) for name in data.chosen.features}
    except ValueError as error:
        raise ValueError(f"In {quoted([given.predict])}: {error}") from None
    inputs = pd.DataFrame({name: _like(data.rows[name], table.frame[found]) for name, found in names.items()})
    for name, found in names.items():
        unknown = table.frame[found][inputs[name].isna() & table.frame[found].notna()]
        if found in table.mended:
            output.notice(f"In {quoted([given.predict])}: {table.mended[found]}")
        if len(unknown):
            output.notice(
                f"The new {quoted([found])} has {quoted(unknown.unique(), 3)}, unlike any training row, "
                f"in {rows_named(unknown.index)}."
            )
    if not len(inputs.dropna()):
        raise ValueError(f"No row of {quoted([given.predict])} has usable values in all of {quoted(names)}.")
    return NewRows(table.frame, inputs)


def _like(known: pd.Series, new: pd.Series) -> pd.Series:
    if known.dtype.kind in "mM":
        return new if new.dtype.kind == known.dtype.kind else pd.Series(pd.NaT, new.index)
    if known.dtype != "category":
        return pd.to_numeric(new, errors="coerce")
    levels = {spelling_key(level): level for level in known.cat.categories} | {
        level: level for level in known.cat.categories
    }
    written = new.astype(object).map(
        lambda value: f"{value:g}" if isinstance(value, float) else str(value), na_action="ignore"
    )
    return written.map(lambda value: levels.get(value, levels.get(spelling_key(value))), na_action="ignore")


def write(path: Path, new: NewRows, data: dataset.Dataset, best: Best) -> None:
    """The test error has been taken, so the model is refitted on every row."""
    X, y, *weights = data.pair(data.rows)
    options = {"loss": best.loss, "convention": data.given.convention, "sample_weight": weights[0] if weights else None}
    model, usable = fit(X, y, degree=best.degree, lam=best.lam, **options), new.inputs.dropna()
    added = pd.DataFrame({f"predicted {data.chosen.target}": model.predict(usable)}, usable.index)
    if model.classes is not None:
        added = added.astype(object)  # or a gap would turn the label 1 into 1.0
        added[[f"probability of {label}" for label in model.classes]] = model.predict_proba(usable)
    joined = pd.concat([new.frame, added.reindex(new.frame.index)], axis=1)
    output.write_csv(path, joined.set_axis(distinct_names(list(joined.columns)), axis=1))
    skipped = new.frame.index.difference(usable.index)
    gaps = f" There is none for {rows_named(skipped)}, for a missing or unknown value." if len(skipped) else ""
    output.notice(f"Wrote {len(usable):,} predictions to {path}.{gaps}")
