"""Which columns group the rows and order them: as the options say, or else as a panel, a series or a name suggests."""

import shlex
from argparse import Namespace
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxbv.data import structure, units
from jaxbv.data.structure import Column, Panel
from jaxbv.inputs.arrays import DATES, DURATIONS, NUMBERS, TEXT
from jaxbv.tables import selection
from jaxbv.tables.columns import conversion, roles
from jaxbv.tables.columns.conversion import Table
from jaxbv.tables.columns.numerals import is_numeric
from jaxbv.tables.preparation import as_numbers
from jaxbv.tables.selection import Request, Selection
from jaxbv.text.messages import quoted

NONE = "none"
KINDS = {"M": DATES, "m": DURATIONS, "i": NUMBERS, "u": NUMBERS, "f": NUMBERS}  # by dtype
LEAST_DATED = 0.9  # of the rows have a time, or the column does not order them unasked
LEAST_PAIRS = 1.1  # for each value of either identifier, or else one lies within the other
EARLY_SHARE = 0.3  # of the rows in time order, on which even the first fold trains


class Grouping(NamedTuple):
    columns: list[str]  # rows that agree in these stay together
    panel: Panel | None  # whether or not its unit groups the rows
    notes: list[str]
    crossed: tuple[str, ...] = ()  # identifiers that are taken as categories


def is_none(option: str | None, frame: pd.DataFrame) -> bool:
    """Whether the option says `none`, and the file has no column of that name."""
    return option is not None and option.lower() == NONE and option not in frame


def _is_left_open(given: Namespace, request: Request) -> bool:
    """Whether no option has settled the kind of split."""
    return not (request.groups or request.time or given.ordered or given.cv == "loo")


def grouping(given: Namespace, table: Table, request: Request) -> Grouping:
    target = selection.target_of(table.frame, request)
    names = [name for name in table.frame if name not in (target, request.weights, request.exposure, *request.text)]
    has_own_sets = table.frame.index.nlevels > 1
    y = _target_numbers(given, table.frame[target])
    columns = [] if has_own_sets else _columns(table, names)
    repeating = [name for name in roles.repeating_identifiers(table) if name in names]
    panel = structure.find_panel(columns, y)
    if not (panel or repeating or request.groups):
        panel = units.find_by_effect(columns, _likely_inputs(columns, table, request), y)
    crossed = () if panel else _crossed(repeating, table, request)
    if not _is_left_open(given, request) or is_none(given.groups, table.frame):
        return Grouping(list(request.groups), panel, [], tuple(name for name in crossed if name not in request.needed))
    if crossed:
        return Grouping([], None, [_on_crossed(crossed)], crossed)

    inputs = (*request.features, *request.categories, *request.extra)
    identifiers = [name for name in repeating if name not in inputs]
    if panel and panel.unit in inputs:
        return Grouping([], panel, [_on_unit_as_input(panel, table, request)])
    if panel:
        chosen, notes = panel.unit, [_on_panel(panel, table, inputs, target)]
        others = [name for name in identifiers if name not in (panel.unit, panel.occasion, *panel.aliases)]
    elif identifiers:
        chosen, *others = identifiers
        notes = [_on_identifier(chosen, table)]
    else:
        return Grouping([], None, [])
    if others:
        notes.append(f"To keep the groups of {quoted(others)} whole instead, name one with --groups.")
    return Grouping([chosen], panel, notes)


def _likely_inputs(columns: list[Column], table: Table, request: Request) -> Iterator[Column]:
    """Row numbers would give away any run of rows."""
    for column in columns:
        is_wanted = column.name in request.features if request.features else column.name not in request.excluded
        if is_wanted and not roles.is_row_number(column.name, table.frame):
            yield column


def time_within(unit: str, table: Table, panel: Panel | None, target: str) -> str | None:
    """What puts a unit's rows in order: the panel's occasion, or else a column of times that the unit does not fix."""
    usable = [name for name in table.frame if name not in (unit, target) and table.frame[name].dtype.kind in KINDS]
    if panel and panel.occasion and unit in (panel.unit, *panel.aliases):
        return panel.occasion if panel.occasion in usable else None
    owner, *others = _columns(table, [unit, *usable])
    y = table.frame[target]
    return units.time_within(owner, others, y.to_numpy(float) if is_numeric(y) else _commonest(y))


def with_grouping(request: Request, grouped: Grouping) -> Request:
    """A column that groups the rows is no input. A panel's unit is never an amount, unless --features names it."""
    names = [] if grouped.panel is None else [grouped.panel.unit, *grouped.panel.aliases]
    names = [name for name in names if name not in (*request.features, *request.extra, *request.categories)]
    ignored = [name for name in grouped.columns if name not in request.groups]
    if set(names) & set(grouped.columns):
        ignored += names
    return replace(request, ignored=ignored, units=names, categories=[*request.categories, *grouped.crossed])


def _crossed(identifiers: list[str], table: Table, request: Request) -> tuple[str, ...]:
    """Those that may be inputs and that cross another, as users do films. A class within a school crosses nothing."""
    allowed = (*request.features, *request.groups) if request.features else identifiers
    candidates = [name for name in identifiers if name in allowed and name not in request.excluded]
    labels = {name: roles.labels(name, table) for name in candidates if roles.are_categories(name, table)}
    found: list[str] = []
    for pair in combinations(labels, 2):
        both = pd.DataFrame({name: labels[name] for name in pair}).dropna().drop_duplicates()
        found += pair if len(both) > LEAST_PAIRS * both.nunique().max() else ()
    return tuple(dict.fromkeys(found))


def _on_crossed(names: tuple[str, ...]) -> str:
    return (
        f"The identifiers {quoted(names, len(names))} cross, so each is a category and no rows are grouped. The errors "
        "are mostly for ones that the model has seen. For new ones, name a column with --groups."
    )


def _on_identifier(name: str, table: Table) -> str:
    count = roles.exact_values(name, table).nunique()
    return (
        f"{quoted([name])} repeats, so each of its {count:,} groups stays on one side of every split, "
        "and the errors are those on new ones. Pass --groups none to split rows instead."
    )


def _on_panel(panel: Panel, table: Table, inputs: Iterable[str], target: str) -> str:
    count = roles.exact_values(panel.unit, table).nunique()
    aliases = [name for name in panel.aliases if name not in inputs]
    also = f" (also named by {quoted(aliases, len(aliases))})" if aliases else ""
    time = time_within(panel.unit, table, panel, target)
    later = f"--time {shlex.quote(time)} for their later rows, or " if time else ""
    sign = (
        f"with a row for each {quoted([panel.occasion])}"
        if panel.occasion
        else "whose rows the other columns give away"
    )
    return (
        f"A panel: {quoted([panel.unit])}{also} has {count:,} units, {sign}. Each unit stays on one side of every "
        f"split, so the errors are for new units. For a verdict on known ones, pass {later}"
        "--groups none for random folds."
    )


def _on_unit_as_input(panel: Panel, table: Table, request: Request) -> str:
    is_amount = is_numeric(table.frame[panel.unit]) and panel.unit not in request.categories
    return (
        f"{quoted([panel.unit])} looks like the unit of a panel. It is named as an input, so the folds are random, and "
        "the errors are for units that the model has seen."
        + " If its numbers are labels, name it in --categories."
        * is_amount
    )


def series(
    given: Namespace, table: Table, request: Request, grouped: Grouping, chosen: Selection, has_classes: bool
) -> tuple[str | None, list[str]]:
    """The column that orders the rows, and a note if it was not asked for."""
    is_settled = grouped.columns or grouped.panel or table.frame.index.nlevels > 1 or is_none(given.time, table.frame)
    if is_settled or not _is_left_open(given, request):
        return request.time, []
    _refuse_half_converted_dates(table, request)
    rows, y = chosen.frame, chosen.frame[chosen.target]
    usable = table.frame.loc[rows.index].drop(
        columns=[chosen.target, request.weights, request.exposure], errors="ignore"
    )
    usable = usable.loc[:, usable.notna().mean() >= LEAST_DATED]
    times = [_column(usable[name]) for name in usable if usable[name].dtype.kind in KINDS]
    time = structure.find_time(times, _target_numbers(given, y), [_column(rows[name]) for name in chosen.features])
    if time is None:
        return None, []
    found = f"A series: rows that are close in {quoted([time])} are more alike than the inputs explain"
    early = y[usable[time] <= usable[time].quantile(EARLY_SHARE)]
    if has_classes and (late := sorted(set(y) - set(early))):
        return None, [
            f"{found}. The folds are random all the same, since the early rows lack the class {quoted(late)}, so the "
            "errors may be too low for later rows."
        ]
    return time, [
        f"{found}. They are split in time order, so the errors are for later rows. Pass --time none for random folds."
    ]


def _refuse_half_converted_dates(table: Table, request: Request) -> None:
    """Without them, the rows of a series would be split at random, and its errors would be too low."""
    for name, column in table.frame.items():
        if name not in (*request.excluded, *request.categories) and (why := conversion.on_half_converted(column)):
            raise ValueError(f"{why} Or sort the file and pass --ordered, or pass --time none for random folds.")


def _columns(table: Table, names: list[str]) -> list[Column]:
    return [_column(roles.exact_values(name, table)) for name in names]


def _column(values: pd.Series) -> Column:
    kind = KINDS.get(values.dtype.kind, TEXT)
    numbers = pd.Series(pd.factorize(values)[0], values.index).mask(values.isna()) if kind == TEXT else values
    return Column(str(values.name), kind, as_numbers(numbers).to_numpy(float))


def _target_numbers(given: Namespace, y: pd.Series) -> np.ndarray:
    if not is_numeric(y) or given.loss == "logistic":
        return _commonest(y)
    return np.log(y.where(y > 0)).to_numpy(float) if given.log_target else y.to_numpy(float)


def _commonest(y: pd.Series) -> np.ndarray:
    return structure.commonest_class(pd.factorize(y, use_na_sentinel=False)[0])
