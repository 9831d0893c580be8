"""Choose a training table's target, inputs and rows, learn its preparation, and say what was left out and why."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from jaxbv.tables import gaps
from jaxbv.tables.columns import categories, codes, conventions, date_numbers, numerals, roles
from jaxbv.tables.columns.conversion import are_na, spelling_key, why_no_dates
from jaxbv.tables.columns.names import is_of_codes
from jaxbv.tables.preparation import CATEGORIES, HOUR, Input, Preparation, as_numbers
from jaxbv.tables.table import Table
from jaxbv.text import contents
from jaxbv.text.messages import quoted, suggestion

MOST_MISSING_WORDS = 5  # more different words than this are codes, as on tickets


@dataclass(frozen=True)
class Request:
    """What the user said of the columns, by the file's own names."""

    target: str | None = None
    features: Sequence[str] = ()
    excluded: Sequence[str] = ()
    categories: Sequence[str] = ()
    extra: Sequence[str] = ()  # inputs in reserve
    groups: Sequence[str] = ()
    time: str | None = None
    weights: str | None = None
    ignored: Sequence[str] = ()  # no inputs, and they may have gaps
    units: Sequence[str] = ()  # of a panel: categories where they can be, and otherwise left out
    missing: str | None = None
    named_codes: codes.Named | None = None
    has_header: bool = True

    @property
    def finds_placeholders(self) -> bool:
        return self.named_codes != codes.Named()

    @property
    def needed(self) -> list[str]:
        """The columns without which a row cannot be used."""
        return [name for name in (*self.groups, self.time, self.weights) if name]


@dataclass(frozen=True)
class Selection:
    frame: pd.DataFrame  # the usable rows, with text as categories, and NaN in the gaps that are to be filled
    preparation: Preparation
    extra: list[Input]
    notes: list[str]

    @property
    def target(self) -> str:
        return self.preparation.target

    @property
    def features(self) -> list[str]:
        return self.preparation.features

    def with_classes(self, classes: Iterable[Any], table: Table) -> "Selection":
        """A numbered class is spelt as in its first row: 0 or 01, where the number alone would give 0.0 or 1."""
        labels, written = self.frame[self.target], table.written[self.target]
        if roles.is_numeric(labels):
            first_row = {label: row for row, label in labels.drop_duplicates().items()}
            classes = [numerals.spelling_of(written.loc[first_row[label]]) for label in classes]
        return replace(self, preparation=replace(self.preparation, spellings=tuple(map(str, classes))))


def find_column(name: str, frame: pd.DataFrame) -> str:
    """The column of that name, in any letter case."""
    matches = [name] if name in frame else [column for column in frame if spelling_key(column) == spelling_key(name)]
    if len(matches) > 1:
        raise ValueError(f"{quoted([name])} could mean {quoted(matches)}. Spell it exactly.")
    if not matches:
        raise ValueError(f"There is no column {quoted([name])}. {suggestion(name, frame.columns)}")
    return matches[0]


def find_columns(listed: str | None, frame: pd.DataFrame) -> list[str]:
    """From names between commas. A name may itself hold commas."""
    keys, parts, found = set(map(spelling_key, frame)), listed.split(",") if listed else [], []
    while parts:
        length = max((n for n in range(1, len(parts) + 1) if spelling_key(",".join(parts[:n])) in keys), default=1)
        name, parts = ",".join(parts[:length]).strip(), parts[length:]
        found += [find_column(name, frame)] if name else []
    return list(dict.fromkeys(found))


def converted(table: Table, request: Request) -> Table:
    """The table with its conventions applied, dates for a spreadsheet's numbers, and a target of durations in hours."""
    table = conventions.applied(table, request.categories)
    table = conventions.without_placeholders(table) if request.finds_placeholders else table
    frame, cell_notices = table.frame.copy(deep=False), dict(table.cell_notices)
    target = target_of(frame, request)
    for name in frame:
        if name in (target, request.weights, *request.categories) or not _could_be_serial_dates(name, table):
            continue
        is_named_so, look_so = roles.why_unusable(name, frame) == "dates", date_numbers.look_like_serials(frame[name])
        if is_named_so or (look_so and name == request.time):
            frame[name], cell_notices[name] = date_numbers.from_serials(frame[name]), date_numbers.on_serials(name)
        elif look_so:  # but so do some salaries and prices
            cell_notices.setdefault(name, date_numbers.on_possible_serials(name))
    if frame[target].dtype.kind == "m":
        frame[target], cell_notices[target] = (
            frame[target] / HOUR,
            f"The durations in {quoted([target])} are taken in hours.",
        )
    return table._replace(frame=frame, cell_notices=cell_notices)


def _could_be_serial_dates(name: str, table: Table) -> bool:
    return date_numbers.from_serials(table.frame[name]) is not None and not (is_of_codes(name) or name in table.units)


def select(table: Table, request: Request) -> Selection:
    frame, target = table.frame, target_of(table.frame, request)
    _check_roles(target, request)
    features = [name for name in request.features if name not in request.excluded]
    notes_on_inputs: list[str] = []
    if not request.features:
        free = _free(frame, replace(request, time=None))  # the time is an input too
        features, notes_on_inputs = _default_inputs(table, [name for name in free if name != target], request)
    names = list(dict.fromkeys([*features, *request.extra]))
    labelled = [name for name in names if _is_category(name, table, request)]
    for name in names:
        _check_input(name, table, name in labelled)

    rows = frame[list(dict.fromkeys([*names, *request.needed, target]))].copy()
    for name in labelled:
        rows[name] = categories.labels(name, table)
    if rows[target].dtype == object:
        rows[target] = rows[target].mask(are_na(rows[target]))
    coded = _codes(frame, [*names, target], request.named_codes)
    notes_on_codes = gaps.coded_notes(frame[list(coded)], target, coded, request.named_codes)
    for name in coded:
        rows[name] = rows[name].mask(codes.are_coded(frame[name], coded[name]))
    rows, notes_on_rows = gaps.usable_rows(rows, target, request.needed, request.missing)

    inputs = {name: _input(rows[name], name in labelled, coded[name], table) for name in names}
    notes_on_inputs += [note for prepared in inputs.values() for note in _notes_on(prepared)]
    columns = {name: rows[name] for name in rows}
    for name, prepared in inputs.items():
        columns |= prepared.columns(rows[name])
    if isinstance(rows[target].dtype, pd.CategoricalDtype):
        columns[target] = rows[target].astype(str)
    # A word among labels is a label, and was not taken as missing.
    as_written = [name for name in labelled if roles.is_numeric(frame[name])]
    cell_notices = [table.cell_notices[name] for name in rows if name in table.cell_notices and name not in as_written]
    notes = [*table.notes, *cell_notices, *notes_on_inputs, *notes_on_codes, *notes_on_rows]
    preparation = Preparation(
        inputs=tuple(inputs[name] for name in features),
        target=target,
        marks=table.marks,
        missing_words=request.named_codes.words if request.named_codes else (),
        finds_codes=request.named_codes is None,
        has_header=request.has_header,
        target_codes=coded[target],
        target_unit=table.units.get(target, ""),
        finds_placeholders=request.finds_placeholders,
    )
    return Selection(pd.DataFrame(columns), preparation, [inputs[name] for name in request.extra], notes)


def _check_roles(target: str, request: Request) -> None:
    if target in (*request.features, *request.extra, *request.needed):
        raise ValueError(
            f"{quoted([target])} is the target, so it cannot also be an input, a group, a time or a weight."
        )
    if target in request.excluded:
        raise ValueError(f"{quoted([target])} is the target, so it cannot be in --exclude.")
    if target in request.categories:
        raise ValueError(f"{quoted([target])} is the target. For classes, pass --loss logistic, not --categories.")
    if request.features and set(request.features) <= set(request.excluded):
        raise ValueError("--exclude leaves none of --features. Name at least one input.")


def _free(frame: pd.DataFrame, request: Request) -> list[str]:
    taken = (*request.needed, *request.extra, *request.ignored, *request.excluded)
    return [name for name in frame if name not in taken] or list(frame)


def target_of(frame: pd.DataFrame, request: Request) -> str:
    """The column that was named, or else the last that has no other job."""
    if frame.shape[1] < 2:
        raise ValueError("The file has one column, but an input and a target are needed. Check --separator.")
    named, free = request.target, _free(frame, request)
    chosen = free[-1] if named is None else find_column(named, frame)
    reason = roles.why_unusable(chosen, frame)
    if reason and named is None:
        raise ValueError(
            f"The last column, {quoted([chosen])}, is no target ({reason}). "
            f"Name one with --target: {quoted(free[:-1], 30)}."
        )
    if reason in ("empty", "dates", "constant"):
        raise ValueError(f"The column {quoted([chosen])} cannot be the target ({reason}). Name another with --target.")
    if reason and (words := categories.words_among_numbers(frame[chosen].mask(are_na(frame[chosen])))):
        raise ValueError(
            f"The target {quoted([chosen])} mixes numbers with {quoted(words)}. If that means missing, name it in "
            "--na-values."
        )
    return chosen


def _is_category(name: str, table: Table, request: Request) -> bool:
    column = table.frame[name]
    if name in (*request.categories, *request.units):
        return True
    if not roles.is_numeric(column):
        return not roles.are_dates(column)
    if not categories.are_labels(name, table):
        return False
    if name not in (*request.features, *request.extra):
        return True
    # Asked for by name, it is a number where it can be no category, as an id is.
    return not roles.is_named_id(name) and categories.repeat_enough(categories.labels(name, table))


def _why_left_out(name: str, table: Table, request: Request) -> str:
    """Or "", for an input."""
    why = roles.why_unusable(name, table.frame)
    if name in request.categories or roles.is_numbered_category(name, table.frame):
        return ""
    if name in request.units:
        return (
            ""
            if _are_categories(categories.labels(name, table), table.frame[name])
            else "units, with too few rows each"
        )
    if table.frame[name].dtype.kind == "M" and why == "dates":
        return "constant" if table.frame[name].nunique() == 1 else ""
    if why == "dates":
        cause = why_no_dates(table.frame[name]) if table.frame[name].dtype == object else "write them as 2024-12-31"
        return f"dates that cannot be read for certain: {cause.rstrip('.')}"
    if not _is_category(name, table, request) or not (why == "" or why.startswith("names")):
        return why
    if why and roles.is_named_id(name):
        return why
    if why and (words := categories.words_among_numbers(table.frame[name])):
        remedy = "; if that means missing, name it in --na-values" if len(words) <= MOST_MISSING_WORDS else ""
        return f"numbers mixed with text such as {quoted(words[:1])}{remedy}"
    labels = categories.labels(name, table)
    if _are_categories(labels, table.frame[name]):
        return ""
    return why or f"codes: {labels.nunique():,} different values"


def _default_inputs(table: Table, candidates: list[str], request: Request) -> tuple[list[str], list[str]]:
    """The inputs, and a note on every column that is none."""
    left_out = {name: why for name in candidates if (why := _why_left_out(name, table, request))}
    inputs = [name for name in candidates if name not in left_out]
    left_out |= dict.fromkeys(request.excluded, "--exclude")
    by_reason = {why: [name for name in left_out if left_out[name] == why] for why in left_out.values()}
    reasons = "; ".join(f"{quoted(names, len(names))} ({why})" for why, names in by_reason.items())
    if not inputs:
        raise ValueError(
            f"No column can serve as an input: {reasons or 'there is none'}. Name the inputs with --features."
        )
    return inputs, [f"Left out: {reasons}."] if left_out else []


def _check_input(name: str, table: Table, is_category: bool) -> None:
    column, refusal = table.frame[name], f"The column {quoted([name])} cannot be an input"
    if column.isna().all():
        raise ValueError(f"{refusal} (empty).")
    if not is_category and column.dtype == object:
        raise ValueError(f"{refusal}: {why_no_dates(column)}")
    if is_category and not _are_categories(categories.labels(name, table), column):
        raise ValueError(
            f"{refusal} (names or identifiers: {column.nunique():,} different values). Categories must repeat, and "
            f"number at most {contents.MOST_CODED:,}."
        )


def _are_categories(labels: pd.Series, column: pd.Series) -> bool:
    """By their repeats, but a Parquet file may declare its `column` to be categories."""
    is_declared = column.dtype == "category" and column.nunique() <= contents.MOST_CATEGORIES
    return is_declared or categories.repeat_enough(labels)


def _codes(frame: pd.DataFrame, names: list[str], named: codes.Named | None) -> dict[str, tuple[float, ...]]:
    """What means missing in each of these columns."""
    if named is not None:
        return dict.fromkeys(names, named.numbers)
    found = codes.find(frame)
    return {name: found.get(name, ()) for name in names}


def _input(column: pd.Series, is_category: bool, coded: tuple[float, ...], table: Table) -> Input:
    """`column` has the usable rows of its namesake in `table`."""
    name = str(column.name)
    if not is_category:
        coded = tuple(sorted(set(as_numbers(table.placeholders[name])))) if name in table.placeholders else coded
        return Input.of_amounts(column, coded, table.units.get(name, ""), table.frame.columns)
    return Input(name, CATEGORIES, coded, tuple(sorted(column.dropna().unique())))


def _notes_on(prepared: Input) -> list[str]:
    if prepared.parts:
        return [
            f"The dates in {quoted([prepared.name])} give a trend, and as categories their {', '.join(prepared.parts)}."
        ]
    if len(prepared.categories) <= contents.MOST_CATEGORIES:
        return []
    return [
        f"{quoted([prepared.name])} has {len(prepared.categories):,} categories. Each has an effect of its own, and λ "
        "shrinks the rare ones most."
    ]
