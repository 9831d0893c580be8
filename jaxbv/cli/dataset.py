"""From the command's file and options to the library's arguments."""

from argparse import Namespace
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from jaxbv.cli import log_target, split_columns, together
from jaxbv.cli.output import notice
from jaxbv.core.losses import POISSON, SQUARED
from jaxbv.data.structure import Panel
from jaxbv.grid import folds
from jaxbv.inputs import arrays
from jaxbv.inputs.target import Target
from jaxbv.tables import exposure, notices, read, selection
from jaxbv.tables.columns import codes, date_text, roles
from jaxbv.tables.columns.conversion import Table, why_no_dates
from jaxbv.tables.columns.numerals import is_numeric
from jaxbv.tables.notices import joined, rows_named
from jaxbv.tables.preparation import CATEGORIES, WORDS, Input
from jaxbv.tables.read import find_column, find_columns
from jaxbv.tables.selection import Request, Selection
from jaxbv.text.messages import quoted

TEST_SHARE = 0.2
FEWEST_FOR_A_TEST = 10
DEFAULT_FOLDS = 5
MOST_CLASSES_NAMED = 6
MOST_INPUTS_NAMED = 12


@dataclass(frozen=True)
class Dataset:
    given: Namespace
    table: Table
    chosen: Selection
    rows: pd.DataFrame  # in time order, if there is one
    weights: str | None
    target: Target
    notes: list[str]  # with no list cut short
    grouped_by: list[str] = field(default_factory=list)
    time: str | None = None  # the column that orders the rows
    groups: pd.Series | None = None  # a label for each row, equal for the rows of one group or one time
    copies: pd.Series | None = None  # the same, for copies
    unit_time: str | None = None  # the column that orders each unit's rows, where units group them

    @property
    def is_logged(self) -> bool:
        """Whether the library is given the target's logarithm, so that every error is of that."""
        return bool(self.given.log_target)

    @property
    def exposure(self) -> str | None:
        """The column that the target is divided by, and the rows are weighted by, for the library."""
        column = self.chosen.preparation.exposure
        return column.name if column else None

    @property
    def ordered(self) -> bool:
        return bool(self.time or self.given.ordered)

    @property
    def uses_own_validation(self) -> bool:
        return self.part("validation") is not None and not (self.grouped_by or self.given.cv or self.ordered)

    def in_order_of(self, time: str) -> "Dataset":
        times = _sorted_times(time, self.table, self.rows.index)
        return replace(self, rows=self.rows.loc[times.index], time=time, groups=together.with_times(self.groups, times))

    def part(self, name: str) -> pd.DataFrame | None:
        """One of a MATLAB file's own sets."""
        held = self.rows.index.nlevels > 1 and name in self.rows.index.get_level_values(0)
        return self.rows.loc[[name]] if held else None

    def pair(self, rows: pd.DataFrame) -> tuple[Any, ...]:
        """X and y, and the weights if there are any."""
        X, y = _columns(rows, self.chosen.preparation.inputs), rows[self.chosen.target]
        if self.is_logged:
            y = np.log(y).rename(f"log({y.name})")
        if self.exposure:
            rate = (y / rows[self.exposure]).rename(f"{y.name} / {self.exposure}")
            return X, rate, rows[self.exposure] * (rows[self.weights] if self.weights else 1)
        return (X, y, rows[self.weights]) if self.weights else (X, y)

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

    def validated(self) -> pd.DataFrame:
        """The rows that a diagnosis scores on: those that are not held out, or a MATLAB file's validation set."""
        rows, validation = self._own_sets(self.hold_out()[0])
        return rows if validation is None else validation

    def arguments(self, rows: pd.DataFrame) -> dict[str, Any]:
        """What `sweep` and `diagnose` take, for these rows."""
        given = self.given
        rows, validation = self._own_sets(rows)
        groups, copied = together.of_rows(self.groups, rows), together.of_rows(self.copies, rows)
        arguments = dict(zip(("X", "y", "sample_weight"), self.pair(rows), strict=False))
        arguments |= {"cv": self._cv(len(rows), groups, copied), "repeats": given.repeats, "seed": given.seed}
        arguments |= {"groups": groups, "copies": False if copied is None else copied}
        arguments |= {"loss": self.target.loss.name, "convention": given.convention, "family": given.family}
        arguments |= {"l1_ratio": given.l1_ratio, "text": self.chosen.text or None}
        arguments["missing"] = "fill" if self.rows.isna().any(axis=None) else "error"
        if validation is not None:
            arguments["validation"] = self.pair(validation)
        if extra := self.chosen.extra:
            held = _columns(rows, extra)
            arguments["extra_features"] = held if validation is None else (held, _columns(validation, extra))
        return arguments

    def _own_sets(self, rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame | None]:
        """The rows without a MATLAB file's test set, and apart from them its validation set, if that is to be used."""
        if rows.index.nlevels == 1:
            return rows, None
        sets = rows.index.get_level_values(0)
        if self.uses_own_validation:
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
            "text": chosen.text,
            "log_target": self.is_logged,
            "exposure": self.exposure,
            "loss": self.target.loss.name,
            "error": self.target.error_name + (" of the logarithm" if self.is_logged else ""),
            "groups": self.grouped_by,
            "time": self.time,
            "notes": self.notes,
        }


def _columns(rows: pd.DataFrame, inputs: Iterable[Input]) -> pd.DataFrame:
    return rows[[name for column in inputs for name in column.names]]


def load(given: Namespace) -> Dataset:
    """Read the file, and say on standard error what was read, used and left out."""
    named = codes.named(given.na_values)
    words = named.words if named else ()
    sheet = read.load(
        given.file, given.sheet, given.header, given.separator, given.decimal, given.encoding, missing_words=words
    )
    request = _request(given, sheet.cells, named)
    prepare = _selected if given.command == "check-gradient" else _split
    try:
        data = prepare(given, selection.converted(sheet, request), request)
    except ValueError:
        for omission in sheet.omissions:  # such as formulas with no saved value, which may be the cause
            notice(omission)
        raise
    for note in data.notes:
        notice(note)
    return replace(data, notes=list(map(notices.whole, data.notes)))


def _request(given: Namespace, frame: pd.DataFrame, named_codes: codes.Named | None) -> Request:
    options = vars(given)  # a subcommand has only some of them
    options = options | {name: None for name in ("groups", "time") if split_columns.is_none(options.get(name), frame)}

    def one(option: str) -> str | None:
        return find_column(options[option], frame) if options.get(option) else None

    def several(option: str) -> list[str]:
        return find_columns(options.get(option), frame)

    return Request(
        target=given.target,
        features=several("features"),
        excluded=several("exclude"),
        categories=several("categories"),
        text=several("text"),
        takes_words=_takes_words(given),
        extra=several("extra"),
        groups=several("groups"),
        time=one("time"),
        weights=one("weights"),
        exposure=one("exposure"),
        missing=given.missing,
        named_codes=named_codes,
        has_header=given.header != 0,
    )


def _takes_words(given: Namespace) -> bool:
    if given.command == "check-gradient":
        return False
    degrees = [given.degree or 1] if given.command == "diagnose" else given.degrees or [1]
    return max(degrees) <= 1 and given.convention == "standard"


def _selected(given: Namespace, table: Table, request: Request) -> Dataset:
    """The rows and columns to use, in the file's order and with no groups."""
    chosen = selection.select(table, request)
    if request.weights:
        _check_weights(chosen.frame, request.weights)
    y = chosen.frame[chosen.target]
    if request.exposure and given.loss not in ("auto", POISSON.name):
        raise ValueError(f"--exposure means Poisson loss, so it cannot go with --loss {given.loss}. Leave out one.")
    loss: Any = POISSON.name if request.exposure else given.loss
    if loss == POISSON.name:
        exposure.check_counts(y)
    target = Target.learn(y, loss)
    target.encode(y)
    if given.log_target:
        log_target.check(y, target)
    if target.classes is not None:
        chosen = chosen.with_classes(target.classes, table)
    return Dataset(
        given, table, chosen, chosen.frame, request.weights, target, _description(given, table, chosen, target)
    )


def _split(given: Namespace, table: Table, request: Request) -> Dataset:
    """The same, with all that its splits must respect, and the warnings that bear on its errors."""
    grouping = split_columns.grouping(given, table, request)
    data = _selected(given, table, split_columns.with_grouping(request, grouping))
    chosen, rows, has_classes = data.chosen, data.rows, data.target.classes is not None
    time, notes_on_time = split_columns.series(given, table, request, grouping, chosen, has_classes)

    groups = together.labels(grouping.columns, table, rows.index)
    copied = together.copy_labels(table, rows.index, [*chosen.features, chosen.target])
    data = replace(data, grouped_by=grouping.columns, groups=groups, copies=copied)
    if time:
        data = data.in_order_of(time)
    elif given.command == "diagnose" and len(grouping.columns) == 1 and not given.ordered and rows.index.nlevels == 1:
        data = _with_unit(data, grouping.columns[0], grouping.panel)

    notes = [*data.notes, *grouping.notes, *notes_on_time]
    if copied is not None:
        notes.append(together.on_copies(copied, given.cv != "loo" and not data.uses_own_validation))
    if data.target.loss == SQUARED and not given.log_target:
        inputs = [column for column in chosen.preparation.inputs if column.kind != WORDS]
        notes += log_target.suggestion(_columns(data.rows, inputs), data.rows[chosen.target]) if inputs else []
    return replace(data, notes=notes)


def _with_unit(data: Dataset, name: str, panel: Panel | None) -> Dataset:
    """Ready for a second model, of known units, if that column's values repeat enough and it is no input already."""
    chosen, table = data.chosen, data.table
    if name in chosen.features or table.frame[name].dtype.kind in "mM" or not roles.are_categories(name, table):
        return data
    labels = roles.labels(name, table).loc[data.rows.index].dropna()
    preparation = replace(chosen.preparation, unit=Input(name, CATEGORIES, categories=tuple(sorted(labels.unique()))))
    time = split_columns.time_within(name, table, panel, chosen.target)
    return replace(data, chosen=replace(chosen, preparation=preparation), unit_time=time)


def _sorted_times(name: str, table: Table, rows: pd.Index) -> pd.Series:
    """A row without a time comes first, so that it is only trained on."""
    times = table.frame[name].loc[rows]
    if times.dtype.kind not in "iufmM":
        raise ValueError(
            f"The column {quoted([name])} cannot be put in time order: {why_no_dates(table.frame[name])} "
            "Or sort the file and pass --ordered."
        )
    if times.nunique() == 1:
        raise ValueError(f"Every row has the same {quoted([name])}, so none comes before another. Leave out --time.")
    if times.dtype.kind == "M":
        times = date_text.in_utc(times, table.cells[name].written.loc[rows])
    return times.sort_values(kind="stable", na_position="first")


def _check_weights(rows: pd.DataFrame, name: str) -> None:
    rule = f"The weights in {quoted([name])} must be numbers of at least 0"
    if not is_numeric(rows[name]):
        raise ValueError(f"{rule}.")
    if (rows[name] < 0).any():
        raise ValueError(f"{rule}, unlike {rows_named(rows.index[rows[name] < 0])}.")


def _description(given: Namespace, table: Table, chosen: Selection, target: Target) -> list[str]:
    spellings = chosen.preparation.spellings
    subject = ("the logarithm of " if given.log_target else "") + quoted([chosen.target])
    if exposed := chosen.preparation.exposure:
        subject = f"the rate of {subject} for each unit of {quoted([exposed.name])}"
    classes = joined(", classes ", notices.names(spellings, MOST_CLASSES_NAMED)) if spellings else ""
    inputs = notices.names(chosen.features, MOST_INPUTS_NAMED)
    notes = [
        f"Read {len(table.frame):,} rows and {table.frame.shape[1]} columns from {quoted([given.file])}.",
        joined(f"Predicting {subject} ({target.loss.name} loss", classes, ") from ", inputs, "."),
    ]
    labelled = [column.name for column in chosen.preparation.inputs if column.kind == CATEGORIES]
    if labelled:
        notes.append(joined("Categories, as indicators: ", notices.names(labelled), "."))
    if numbered := [name for name in labelled if is_numeric(table.frame[name])]:
        notes.append(f"The numbers in {quoted(numbered, len(numbered))} are taken as labels, not as amounts.")
    return [*notes, *table.sheet.omissions, *table.sheet.notes, *chosen.notes]


def metric_names(given: Namespace) -> list[Any]:
    return [name.strip().lower() for name in (given.metrics or "").split(",") if name.strip()]
