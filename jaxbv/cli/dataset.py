"""From the command's file and options to the library's arguments."""

from argparse import Namespace
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from jaxbv.cli import together
from jaxbv.cli.output import notice
from jaxbv.inputs import arrays
from jaxbv.inputs.target import Target
from jaxbv.study import copies, folds
from jaxbv.tables import leaks, numerals, read, roles, selection
from jaxbv.tables.columns import Marks, rows_named
from jaxbv.tables.selection import Selection, find_column, find_columns
from jaxbv.text.messages import quoted

TEST_SHARE = 0.2
FEWEST_FOR_A_TEST = 10
DEFAULT_FOLDS = 5


@dataclass(frozen=True)
class Dataset:
    given: Namespace
    chosen: Selection
    rows: pd.DataFrame  # in time order, if there is one
    groups: pd.Series | None  # a label for each row, equal for the rows of one group or one time
    copies: pd.Series | None  # the same, for copies
    weights: str | None
    extra: list[str]
    target: Target
    spellings: dict[Any, str]  # how the file writes each class that is a number
    marks: Marks
    notes: list[str]

    @property
    def ordered(self) -> bool:
        return bool(self.given.time or self.given.ordered)

    def part(self, name: str) -> pd.DataFrame | None:
        """One of a MATLAB file's own sets."""
        held = self.rows.index.nlevels > 1 and name in self.rows.index.get_level_values(0)
        return self.rows.loc[[name]] if held else None

    def pair(self, rows: pd.DataFrame) -> tuple[Any, ...]:
        columns = (self.chosen.features, self.chosen.target, *filter(None, [self.weights]))
        return tuple(rows[column] for column in columns)

    def spelling(self, label: Any) -> str:
        return self.spellings.get(label, str(label))

    def hold_out(self) -> tuple[pd.DataFrame, pd.DataFrame | None]:
        """The rows to choose on, and the rows to test on."""
        rows = self.rows
        if self.part("test") is not None or len(rows) < FEWEST_FOR_A_TEST:
            return rows, self.part("test")
        labels = None if self.target.classes is None else self.target.encode(rows[self.chosen.target]).astype(int)
        groups, copied = together.of_rows(self.groups, rows), together.of_rows(self.copies, rows)
        shares = (1 - TEST_SHARE, TEST_SHARE)
        kept, held = folds.divide_rows(len(rows), shares, labels, groups, self.ordered, self.given.seed, copied)
        return rows.iloc[np.sort(kept)], rows.iloc[np.sort(held)]

    def arguments(self, rows: pd.DataFrame) -> dict[str, Any]:
        """What `sweep` and `diagnose` take, for these rows."""
        given = self.given
        rows, validation = self._own_sets(rows)
        groups, copied = together.of_rows(self.groups, rows), together.of_rows(self.copies, rows)
        arguments = dict(zip(("X", "y", "sample_weight"), self.pair(rows), strict=False))
        arguments |= {"cv": self._cv(len(rows), groups, copied), "repeats": given.repeats, "seed": given.seed}
        arguments |= {"groups": groups, "copies": False if copied is None else copied}
        arguments |= {"loss": self.target.loss.name, "convention": given.convention}
        if validation is not None:
            arguments["validation"] = self.pair(validation)
        if self.extra:
            arguments["extra_features"] = (
                rows[self.extra] if validation is None else (rows[self.extra], validation[self.extra])
            )
        return arguments

    def _own_sets(self, rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame | None]:
        """The rows without a MATLAB file's test set, and apart from them its validation set, if that is to be used."""
        if rows.index.nlevels == 1:
            return rows, None
        sets = rows.index.get_level_values(0)
        if _uses_own_validation(self.given, rows, self.groups):
            return rows[sets == "train"], rows[sets == "validation"]
        return rows[sets != "test"], None

    def _cv(self, rows: int, groups: np.ndarray | None, copied: np.ndarray | None) -> Any:
        asked = self.given.cv
        if not self.ordered:
            units = rows if groups is None else int(groups.max()) + 1
            return asked or max(2, min(DEFAULT_FOLDS, units))
        if asked == "loo":
            raise ValueError("Leave-one-out would train on the future. Give --cv a number of folds.")
        if asked:
            return folds.forward_chain(rows, arrays.whole_number(asked, "--cv", 1), groups, copied)
        for count in range(folds.TIME_FOLDS, 1, -1):
            with suppress(ValueError):  # a few dates have no room for as many folds
                chain = folds.forward_chain(rows, count, groups, copied)
                return "time" if count == folds.TIME_FOLDS else chain
        return folds.forward_chain(rows, 1, groups, copied)

    def summary(self) -> dict[str, Any]:
        """What `--json` says of the data."""
        chosen = self.chosen
        return {
            "rows": len(self.rows),
            "features": chosen.features,
            "target": chosen.target,
            "loss": self.target.loss.name,
            "error": self.target.error_name,
            "notes": self.notes,
        }


def read_file(path: str, given: Namespace) -> read.Table:
    return read.load(path, given.sheet, given.header, given.separator, given.decimal, given.encoding)


def load(given: Namespace) -> Dataset:
    """Read the file, and say on standard error what was read, used and left out."""
    table, options = read_file(given.file, given), vars(given)
    extra = find_columns(options.get("extra"), table.frame)
    time, weights = (
        find_column(options[name], table.frame) if options.get(name) else None for name in ("time", "weights")
    )
    with_jobs = [name for name in (time, weights) if name]
    grouping = together.grouping(given, table, [*with_jobs, *extra])
    also = [*grouping.asked, *with_jobs]
    chosen = selection.select(table, given.target, given.features, also, extra, grouping.identifiers[:1])
    rows = _in_time_order(chosen.frame, time) if time else chosen.frame
    if weights:
        _check_weights(rows, weights)
    target = Target.learn(rows[chosen.target], given.loss)
    target.encode(rows[chosen.target])
    spellings = {} if target.classes is None else _spellings(rows[chosen.target], table.written[chosen.target])
    notes = _description(given, table, chosen, target, spellings)

    groups = copied = None
    if given.command != "check-gradient":
        groups = together.labels(grouping.columns, table, rows.index)
        copied = together.copy_labels(table, rows.index, [*chosen.features, chosen.target])
        is_regrouped = given.cv != "loo" and not _uses_own_validation(given, rows, groups)
        notes += together.notes(grouping, groups, copied, is_regrouped)
        notes += leaks.warnings_for(chosen, target.classes is not None)
    if time:
        groups = pd.Series(copies.joined(together.of_rows(groups, rows), pd.factorize(rows[time])[0]), rows.index)
        groups = None if groups.is_unique else groups
    for note in notes:
        notice(note)
    return Dataset(given, chosen, rows, groups, copied, weights, extra, target, spellings, table.marks, notes)


def _uses_own_validation(given: Namespace, rows: pd.DataFrame, groups: pd.Series | None) -> bool:
    has_set = rows.index.nlevels > 1 and "validation" in rows.index.get_level_values(0)
    return has_set and groups is None and not (given.cv or given.time or given.ordered)


def _in_time_order(rows: pd.DataFrame, time: str) -> pd.DataFrame:
    if rows[time].dtype.kind not in "iufmM":
        raise ValueError(
            f"The column {quoted([time])} cannot be put in time order: {quoted(rows[time].iloc[:1])} is no date, "
            "or could be day first or month first. Write dates as 2024-12-31, or sort the file and pass --ordered."
        )
    if rows[time].nunique() == 1:
        raise ValueError(f"Every row has the same {quoted([time])}, so none comes before another. Leave out --time.")
    return rows.sort_values(time, kind="stable")


def _check_weights(rows: pd.DataFrame, name: str) -> None:
    rule = f"The weights in {quoted([name])} must be numbers of at least 0"
    if not roles.is_numeric(rows[name]):
        raise ValueError(f"{rule}.")
    if (rows[name] < 0).any():
        raise ValueError(f"{rule}, unlike {rows_named(rows.index[rows[name] < 0])}.")


def _spellings(labels: pd.Series, written: pd.Series) -> dict[Any, str]:
    """Each numbered class as its first row has it: 0 or 01, where the number alone would give 0.0 or 1."""
    if not roles.is_numeric(labels):
        return {}
    return {label: numerals.spelt(written.loc[row]) for row, label in labels.drop_duplicates().items()}


def _description(
    given: Namespace, table: read.Table, chosen: Selection, target: Target, spellings: dict[Any, str]
) -> list[str]:
    rows, kind = chosen.frame, f"{target.loss.name} loss"
    if target.classes is not None:
        kind += f", classes {quoted((spellings.get(label, label) for label in target.classes), 6)}"
    notes = [
        f"Read {len(table.frame):,} rows and {table.frame.shape[1]} columns from {quoted([given.file])}.",
        f"Predicting {quoted([chosen.target])} ({kind}) from {quoted(chosen.features, 12)}.",
    ]
    if categories := [name for name in chosen.features if rows[name].dtype == "category"]:
        notes.append(f"Categories, as indicators: {quoted(categories)}.")
    notes += chosen.notes
    return notes


def metric_names(given: Namespace) -> list[Any]:
    return [name.strip().lower() for name in (given.metrics or "").split(",") if name.strip()]
