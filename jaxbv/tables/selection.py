"""Choose a training table's target, inputs and rows, learn its preparation, and say what was left out and why."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from jaxbv.tables import exposure, gaps
from jaxbv.tables.columns import codes, conversion, date_numbers, roles, sentences
from jaxbv.tables.columns.cells import are_na
from jaxbv.tables.columns.conversion import Table, why_no_dates
from jaxbv.tables.columns.names import ID, is_of_codes
from jaxbv.tables.columns.numerals import is_numeric, spelling_of
from jaxbv.tables.formats.sheet import Sheet
from jaxbv.tables.preparation import CATEGORIES, HOUR, NUMBERS, WORDS, Input, Preparation, as_numbers
from jaxbv.tables.read import find_column
from jaxbv.text import contents
from jaxbv.text.messages import quoted

MOST_MISSING_WORDS = 5  # more different words than this are codes, as on tickets


@dataclass(frozen=True)
class Request:
    """What the user said of the columns, by the file's own names."""

    target: str | None = None
    features: Sequence[str] = ()
    excluded: Sequence[str] = ()
    categories: Sequence[str] = ()
    text: Sequence[str] = ()
    takes_words: bool = True  # whether the model that is asked for could take a column of free text
    extra: Sequence[str] = ()  # inputs in reserve
    groups: Sequence[str] = ()
    time: str | None = None
    weights: str | None = None
    exposure: str | None = None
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
        return [name for name in (*self.groups, self.time, self.weights, self.exposure) if name]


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

    @property
    def text(self) -> list[str]:
        return [column.name for column in (*self.preparation.inputs, *self.extra) if column.kind == WORDS]

    def with_classes(self, classes: Iterable[Any], table: Table) -> "Selection":
        """A numbered class is spelt as in its first row: 0 or 01, where the number alone would give 0.0 or 1."""
        labels, written = self.frame[self.target], table.cells[self.target].written
        if is_numeric(labels):
            first_row = {label: row for row, label in labels.drop_duplicates().items()}
            classes = [spelling_of(written.loc[first_row[label]]) for label in classes]
        return replace(self, preparation=replace(self.preparation, spellings=tuple(map(str, classes))))


def converted(sheet: Sheet, request: Request) -> Table:
    """As `read_table` gives it, but with dates for a spreadsheet's numbers, and a target of durations in hours."""
    table = conversion.table_of(sheet, request.categories, request.finds_placeholders)
    frame, target = table.frame, target_of(table.frame, request)
    for name, cells in table.cells.items():
        is_settled = (
            name in (target, request.weights, request.exposure, *request.categories) or is_of_codes(name) or cells.unit
        )
        if is_settled or (dates := date_numbers.from_serials(frame[name])) is None:
            continue
        look_so = date_numbers.look_like_serials(frame[name])
        if roles.why_unusable(name, frame) == "dates" or (look_so and name == request.time):
            frame[name] = dates
            cells.notes.append(date_numbers.on_serials(name))
        elif look_so:  # but so do some salaries and prices
            cells.notes.append(date_numbers.on_possible_serials(name))
    if frame[target].dtype.kind == "m":
        frame[target] = frame[target] / HOUR
        table.cells[target].note("holds durations, which are taken in hours.")
    return table


def select(table: Table, request: Request) -> Selection:
    frame, target = table.frame, target_of(table.frame, request)
    _check_roles(target, request)
    features, notes_on_inputs = _features(table, target, request)
    names = list(dict.fromkeys([*features, *request.extra]))
    texts = [name for name in names if _is_text(name, table, request)]
    names = [name for name in names if name not in texts]
    labelled = [name for name in names if _is_category(name, table, request)]
    for name in names:
        _check_input(name, table, name in labelled)

    rows = frame[list(dict.fromkeys([*names, *request.needed, target]))].copy()
    for name in labelled:
        rows[name] = roles.labels(name, table)
    if rows[target].dtype == object:
        rows[target] = rows[target].mask(are_na(rows[target]))
    coded = _codes(frame, [*names, target], request.named_codes)
    notes_on_codes = gaps.coded_notes(frame[list(coded)], target, coded, request.named_codes)
    for name in coded:
        rows[name] = rows[name].mask(codes.are_coded(frame[name], coded[name]))
    rows, notes_on_rows = gaps.usable_rows(rows, target, request.needed, request.missing)

    inputs = {name: _input(rows[name], name in labelled, coded[name], table) for name in names}
    columns = {name: rows[name] for name in rows}
    for name, prepared in inputs.items():
        columns |= prepared.columns(rows[name])
        notes_on_inputs += _notes_on(prepared)
    for name in texts:  # a gap there has no words, and costs no row
        inputs[name], columns[name] = Input(name, WORDS), table.cells[name].words.loc[rows.index].fillna("")
        notes_on_inputs.append(
            f"{quoted([name])} is taken as free text: its words, and pairs of them, weighed by TF-IDF."
        )
    exposed = None
    if request.exposure:
        exposure.check(rows[request.exposure])
        exposed = Input(request.exposure, NUMBERS, unit=table.cells[request.exposure].unit)
    if isinstance(rows[target].dtype, pd.CategoricalDtype):
        columns[target] = rows[target].astype(str)
    # A word among labels is a label, and was not taken as missing.
    notes_on_cells = table.notes_on([name for name in rows if not (name in labelled and is_numeric(frame[name]))])
    preparation = Preparation(
        inputs=tuple(inputs[name] for name in features),
        target=target,
        marks=table.marks,
        missing_words=request.named_codes.words if request.named_codes else (),
        finds_codes=request.named_codes is None,
        has_header=request.has_header,
        target_codes=coded[target],
        target_unit=table.cells[target].unit,
        finds_placeholders=request.finds_placeholders,
        exposure=exposed,
    )
    notes = [*notes_on_cells, *notes_on_inputs, *notes_on_codes, *notes_on_rows]
    return Selection(pd.DataFrame(columns), preparation, [inputs[name] for name in request.extra], notes)


def _check_roles(target: str, request: Request) -> None:
    if target in (*request.features, *request.extra, *request.text, *request.needed):
        raise ValueError(
            f"{quoted([target])} is the target, so it cannot also be an input, a group, a time, a weight or an "
            "exposure."
        )
    if target in request.excluded:
        raise ValueError(f"{quoted([target])} is the target, so it cannot be in --exclude.")
    if target in request.categories:
        raise ValueError(f"{quoted([target])} is the target. For classes, pass --loss logistic, not --categories.")
    if both := [name for name in request.text if name in (*request.categories, *request.needed)]:
        raise ValueError(f"{quoted(both)} is named in --text and in another option. Give each column one job.")
    if request.features and set(request.features) <= set(request.excluded):
        raise ValueError("--exclude leaves none of --features. Name at least one input.")


def _free(frame: pd.DataFrame, request: Request) -> list[str]:
    taken = (*request.needed, *request.extra, *request.ignored, *request.excluded)
    return [name for name in frame if name not in taken] or list(frame)


def target_of(frame: pd.DataFrame, request: Request) -> str:
    """The column that was named, or else the last that has no other job."""
    if frame.shape[1] < 2:
        raise ValueError("The file has one column, but an input and a target are needed. Check --separator.")
    named, free = request.target, _free(frame, replace(request, ignored=[*request.ignored, *request.text]))
    chosen = free[-1] if named is None else find_column(named, frame)
    reason = roles.why_unusable(chosen, frame)
    if reason and named is None:
        raise ValueError(
            f"The last column, {quoted([chosen])}, is no target ({reason}). "
            f"Name one with --target: {quoted(free[:-1], 30)}."
        )
    if reason in ("empty", "dates", "constant"):
        raise ValueError(f"The column {quoted([chosen])} cannot be the target ({reason}). Name another with --target.")
    if reason and (words := roles.words_among_numbers(frame[chosen].mask(are_na(frame[chosen])))):
        raise ValueError(
            f"The target {quoted([chosen])} mixes numbers with {quoted(words)}. If that means missing, name it in "
            "--na-values."
        )
    return chosen


def _is_text(name: str, table: Table, request: Request) -> bool:
    if name in request.text:
        return True
    is_open = request.takes_words and name not in (*request.categories, *request.units, request.time)
    return is_open and table.frame[name].dtype.kind == "O" and sentences.are_sentences(table.cells[name])


def _is_category(name: str, table: Table, request: Request) -> bool:
    if name in (*request.categories, *request.units):
        return True
    if not is_numeric(table.frame[name]):
        return not roles.are_dates(table.frame[name])
    # Asked for by name, it is a number where it can be no category, as an id is.
    is_asked_for = name in (*request.features, *request.extra)
    if is_asked_for and ID.fullmatch(name):
        return False
    return roles.are_labels(name, table) and (not is_asked_for or roles.are_categories(name, table))


def _why_left_out(name: str, table: Table, request: Request) -> str:
    """Or "", for an input."""
    column, why = table.frame[name], roles.why_unusable(name, table.frame)
    if name in request.categories or roles.is_numbered_category(name, table.frame) or _is_text(name, table, request):
        return ""
    if name in request.units:
        return "" if roles.are_categories(name, table) else "units, with too few rows each"
    if why == "dates" and column.dtype.kind == "M":
        return "constant" if column.nunique() == 1 else ""
    if why == "dates":
        cause = why_no_dates(column) if column.dtype == object else "write them as 2024-12-31"
        return f"dates that cannot be read for certain: {cause.rstrip('.')}"
    may_repeat_enough = not why or (why.startswith("names") and not ID.fullmatch(name))
    if not may_repeat_enough or not _is_category(name, table, request):
        return why
    if why and (words := roles.words_among_numbers(column)):
        remedy = "; if that means missing, name it in --na-values" if len(words) <= MOST_MISSING_WORDS else ""
        return f"numbers mixed with text such as {quoted(words[:1])}{remedy}"
    if roles.are_categories(name, table):
        return ""
    if sentences.are_sentences(table.cells[name]):
        return "free text, which this model cannot take"
    return why or f"codes: {roles.labels(name, table).nunique():,} different values"


def _features(table: Table, target: str, request: Request) -> tuple[list[str], list[str]]:
    """Those that were named. Or else every column that can be an input, and a note on the others."""
    if request.features:
        named = dict.fromkeys([*request.features, *(name for name in request.text if name not in request.extra)])
        return [name for name in named if name not in request.excluded], []
    free = _free(table.frame, replace(request, time=None))  # the time is an input too
    why = {name: _why_left_out(name, table, request) for name in free if name != target}
    by_reason: dict[str, list[str]] = {}
    for name, reason in (why | dict.fromkeys(request.excluded, "--exclude")).items():
        by_reason.setdefault(reason, []).append(name)
    inputs = by_reason.pop("", [])
    reasons = "; ".join(f"{quoted(names, len(names))} ({reason})" for reason, names in by_reason.items())
    if not inputs:
        raise ValueError(
            f"No column can serve as an input: {reasons or 'there is none'}. Name the inputs with --features, or free "
            "text with --text."
        )
    return inputs, [f"Left out: {reasons}."] if reasons else []


def _check_input(name: str, table: Table, is_category: bool) -> None:
    column, refusal = table.frame[name], f"The column {quoted([name])} cannot be an input"
    if column.isna().all():
        raise ValueError(f"{refusal} (empty).")
    if not is_category and column.dtype == object:
        raise ValueError(f"{refusal}: {why_no_dates(column)}")
    if is_category and not roles.are_categories(name, table):
        raise ValueError(
            f"{refusal} (names or identifiers: {column.nunique():,} different values). Categories must repeat, and "
            f"number at most {contents.MOST_CODED:,}. Name free text in --text."
        )


def _codes(frame: pd.DataFrame, names: list[str], named: codes.Named | None) -> dict[str, tuple[float, ...]]:
    """What means missing in each of these columns."""
    if named is not None:
        return dict.fromkeys(names, named.numbers)
    found = codes.find(frame)
    return {name: found.get(name, ()) for name in names}


def _input(column: pd.Series, is_category: bool, coded: tuple[float, ...], table: Table) -> Input:
    """`column` has the usable rows of its namesake in `table`."""
    cells = table.cells[str(column.name)]
    if is_category:
        return Input(cells.name, CATEGORIES, coded, tuple(sorted(column.dropna().unique())))
    if len(cells.placeholders):
        coded = tuple(sorted(set(as_numbers(cells.placeholders))))
    return Input.of_amounts(column, coded, cells.unit, table.frame.columns)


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
