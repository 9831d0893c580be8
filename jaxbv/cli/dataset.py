"""From the command's file and options to the library's arguments."""

from argparse import Namespace
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from jaxbv.analysis import arrays, folds
from jaxbv.analysis.target import Target
from jaxbv.cli.output import notice
from jaxbv.grid.splits import forward_chain
from jaxbv.tables import leaks, read, selection
from jaxbv.tables.columns import rows_named
from jaxbv.tables.selection import Selection, find_column, find_columns
from jaxbv.tables.text import quoted

TEST_SHARE = 0.2
FEWEST_FOR_A_TEST = 10


@dataclass(frozen=True)
class Dataset:
    given: Namespace
    chosen: Selection
    rows: pd.DataFrame  # in time order, if there is one
    groups: list[str]
    weights: str | None
    extra: list[str]
    target: Target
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

    def _group_codes(self, rows: pd.DataFrame) -> np.ndarray | None:
        return arrays.codes_of(rows[self.groups] if self.groups else None, len(rows))

    def hold_out(self) -> tuple[pd.DataFrame, pd.DataFrame | None]:
        """The rows to choose on, and the rows to test on."""
        if self.part("test") is not None or len(self.rows) < FEWEST_FOR_A_TEST:
            return self.rows, self.part("test")
        labels = None if self.target.classes is None else self.target.encode(self.rows[self.chosen.target]).astype(int)
        shares = (1 - TEST_SHARE, TEST_SHARE)
        parts = folds.divide_rows(
            len(self.rows), shares, labels, self._group_codes(self.rows), self.ordered, self.given.seed
        )
        return self.rows.iloc[np.sort(parts[0])], self.rows.iloc[np.sort(parts[1])]

    def arguments(self, rows: pd.DataFrame) -> dict[str, Any]:
        """What `sweep` and `diagnose` take, for these rows."""
        given, validation = self.given, None
        if rows.index.nlevels > 1:
            sets = rows.index.get_level_values(0)
            own = "validation" in sets and not (given.cv or self.groups or self.ordered)
            rows, validation = (
                rows[(sets == "train") if own else (sets != "test")],
                rows[sets == "validation"] if own else None,
            )
        groups = self._group_codes(rows)
        cv = given.cv or max(2, min(5, len(rows) if groups is None else int(groups.max()) + 1))
        if self.ordered and cv == "loo":
            raise ValueError("Leave-one-out would train on the future. Give --cv a number of folds.")
        if self.ordered:
            cv = forward_chain(len(rows), arrays.whole_number(cv, "--cv", 1), groups) if given.cv else "time"
        arguments = dict(zip(("X", "y", "sample_weight"), self.pair(rows), strict=False))
        arguments |= {"cv": cv, "groups": groups, "repeats": given.repeats, "seed": given.seed}
        arguments |= {"loss": self.target.loss.name, "convention": given.convention}
        if validation is not None:
            arguments["validation"] = self.pair(validation)
        if self.extra:
            arguments["extra_features"] = (
                rows[self.extra] if validation is None else (rows[self.extra], validation[self.extra])
            )
        return arguments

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
    groups, extra = (find_columns(options.get(name), table.frame) for name in ("groups", "extra"))
    time, weights = (
        find_column(options[name], table.frame) if options.get(name) else None for name in ("time", "weights")
    )
    chosen = selection.select(table, given.target, given.features, [*groups, *filter(None, [time, weights])], extra)
    rows = chosen.frame
    if time and rows[time].dtype.kind not in "iufmM":
        raise ValueError(
            f"The column {quoted([time])} cannot be put in time order: {quoted(rows[time].iloc[:1])} is no date, "
            "or could be day first or month first. Write dates as 2024-12-31, or sort the file and pass --ordered."
        )
    if weights and not (selection.is_numeric(rows[weights]) and (rows[weights] >= 0).all()):
        where = f", unlike {rows_named(rows.index[rows[weights] < 0])}" if selection.is_numeric(rows[weights]) else ""
        raise ValueError(f"The weights in {quoted([weights])} must be numbers of at least 0{where}.")
    target = Target.learn(rows[chosen.target], given.loss)
    target.encode(rows[chosen.target])

    kind = f"{target.loss.name} loss" + ("" if target.classes is None else f", classes {quoted(target.classes, 6)}")
    categories = [name for name in chosen.features if rows[name].dtype == "category"]
    notes = [
        f"Read {len(table.frame):,} rows and {table.frame.shape[1]} columns from {quoted([given.file])}.",
        f"Predicting {quoted([chosen.target])} ({kind}) from {quoted(chosen.features, 12)}.",
        *[f"Categories, as indicators: {quoted(categories)}."] * bool(categories),
        *chosen.notes,
    ]
    if given.loss == "auto" and target.classes is None and rows[chosen.target].nunique() <= min(4, len(rows) / 5):
        notes.append("The target has only a few values. If they are classes, pass --loss logistic.")
    if given.command != "check-gradient":
        notes += leaks.warnings_for(chosen, target.classes is not None, groups)
    for note in notes:
        notice(note)
    return Dataset(
        given, chosen, rows.sort_values(time, kind="stable") if time else rows, groups, weights, extra, target, notes
    )


def metric_names(given: Namespace) -> list[str]:
    return [name.strip().lower() for name in (given.metrics or "").split(",") if name.strip()]
