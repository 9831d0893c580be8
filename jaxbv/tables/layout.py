"""Find the table in a grid of cells: below any title, with or without a header, above any totals or footnotes."""

import re
import unicodedata
from collections import Counter

import numpy as np
import pandas as pd

from jaxbv.tables import numerals
from jaxbv.tables.sources import Grid
from jaxbv.tables.text import quoted

SEARCHED = 400  # rows that are looked at to tell the columns' kinds and the header
_SUMMARY = re.compile(r"(grand |sub)?(totals?|sum|summe|gesamt|mean|average)\b.{0,12}", re.IGNORECASE)


def find_table(grid: Grid, header: int | None) -> tuple[pd.DataFrame, list[str]]:
    """The data rows under their column names, and notes on what was passed over."""
    filled = (grid.cells != "").to_numpy(bool)
    cells = grid.cells.loc[filled.any(1), filled.any(0)]
    if cells.empty:
        raise ValueError("The file holds no table.")
    if header and header not in cells.index:
        raise ValueError(f"Row {header} is empty or past the end, so it cannot be the header. Check --header.")
    if header is None:
        header, start = _find_header(cells.iloc[:SEARCHED])
    else:
        start = header + 1
    body, names = cells.loc[start:], cells.loc[header].tolist() if header else [""] * cells.shape[1]
    passed = [row for row in cells.index[cells.index < start] if row != header]
    if header:
        body = body[~(body == pd.Series(names, body.columns)).all(axis=1)]  # as where files were joined end to end
    while len(body) > 2 and _is_footer(body):
        passed, body = [*passed, body.index[-1]], body.iloc[:-1]
    if body.empty:
        raise ValueError("The file has a header but no rows of data.")

    used = (body != "").to_numpy(bool)
    if header and grid.separator and names[0] and not names[-1] and used[:, -1].all() and body.iloc[:, 0].is_unique:
        names = ["", *names[:-1]]  # R writes no name above its row names
    kept = used.any(0) | (np.array(names) != "")
    body, names = body.loc[:, kept], [name for name, keep in zip(names, kept, strict=True) if keep]
    if grid.separator:
        _check_widths(body, used[:, kept], names if header else None, grid.separator)
    notes = [f"Passed over a title, units or totals in row {', '.join(map(str, sorted(passed)[:8]))}."] * bool(passed)
    notes += ["The file has no header, so its columns are called col1, col2 and so on."] * (not header)
    return body.set_axis(distinct_names(names, bool(header)), axis=1), notes


def distinct_names(names: list[str], has_header: bool = True) -> list[str]:
    seen: Counter[str] = Counter()
    result = []
    for j, name in enumerate(names):
        name = " ".join(unicodedata.normalize("NFC", name).split()) or (
            f"unnamed{j + 1}" if has_header else f"col{j + 1}"
        )
        while seen[name]:
            seen[name] += 1
            name = f"{name} ({seen[name]})"
        seen[name] += 1
        result.append(name)
    return result


def _find_header(head: pd.DataFrame) -> tuple[int, int]:
    """The header's row number, or 0, and the first row of data."""
    flat = pd.Series(head.to_numpy().ravel(), dtype="string[pyarrow]")
    number, blank, filled = (
        np.reshape(mask, head.shape)
        for mask in (numerals.could_be_numbers(flat), numerals.are_missing(flat), (flat != "").to_numpy(bool))
    )
    later, rows = len(head) // 2, head.index.to_numpy()
    if len(head) == 1:
        return (0, rows[0]) if number.any() else (rows[0], rows[0] + 1)
    usual = np.median(filled[later:].sum(1))
    full = filled.sum(1) >= min(max(2, usual / 2), usual)
    numeric = number[later:].sum(0) > (~blank[later:]).sum(0) / 2
    first = int(np.argmax(full))
    if not numeric.any():
        recurs = (head.iloc[first + 1 :] == head.iloc[first]).to_numpy(bool)[:, filled[first]].any(0).all()
        return (0, rows[first]) if recurs else (rows[first], rows[first] + 1)

    words, numbers = (~number & ~blank)[:, numeric].sum(1), number[:, numeric].sum(1)
    # "Exported, 2024" above the table is no row of data, though it has a number.
    wide = filled.sum(1) > min(2, usual - 1)
    data = np.flatnonzero(full & wide & (numbers > words))
    named = np.flatnonzero(full & (words > 0) & (words >= numbers))
    after_gap = [
        i for i in named if i < 20 and rows[i] - rows[i - 1] > 1 and not numbers[i] and filled[i].sum() >= usual
    ]
    named = named[named >= max(after_gap, default=0)]
    start = next((i for i in data if i > max(after_gap, default=-1)), len(head))
    named = named[named < start]
    if len(named):
        # Group names above and units below repeat themselves, or leave gaps.
        chosen = max(named, key=lambda i: len(set(head.iloc[i]) - {""}) - 0.5 * numbers[i])
        last = max(i for i in named if i == chosen or (i <= chosen + 1 and not numbers[i]) or i < chosen)
        return rows[chosen], rows[last] + 1
    if start == len(head):
        return 0, rows[first]
    values = numerals.parse(head.iloc[start][numeric & number[start]].astype("string[pyarrow]")).values(".")
    # Columns may be named 0, 1, 2 or by years. Such a row is surely a header if the rows below are unlike it.
    counting = len(values) > 1 and (np.diff(values) == 1).all() and (values[0] == 0 or 1800 < values[0] < 2200)
    counting &= not (head.iloc[start + 1 :] == head.iloc[start]).to_numpy(bool)[:, ~numeric].any()
    below = numerals.parse(flat[(start + 1) * head.shape[1] :]).values(".")
    if counting and (not filled[start, 0] or values[0] or np.mean(below % 1 > 0) > 0.5):
        return rows[start], rows[start] + 1
    if words[start] or (counting and len(values) > 2):
        raise ValueError(
            f"Row {rows[start]} ({quoted(head.iloc[start], 4)}) could be a header or data. Pass --header {rows[start]} "
            "if it names the columns, or --header 0 if the file has no header."
        )
    return 0, rows[start]


def _is_footer(body: pd.DataFrame) -> bool:
    last = body.iloc[-1]
    last = last[last != ""].astype("string[pyarrow]")
    number = numerals.could_be_numbers(last)
    above = body.iloc[:-1]
    labelled = not number[0] and not (above[last.index[0]] == last.iloc[0]).any()
    if labelled and (_SUMMARY.fullmatch(last.iloc[0]) or (len(last) == 1 and body.shape[1] > 1)):
        return True
    if len(above) < 8 or not number.any():
        return False

    def is_total(j: int) -> bool:
        found = numerals.parse(body[j])
        values = found.values("." if found.votes >= 0 else ",")
        return bool(
            abs(values[-1]) > np.nanmax(np.abs(values[:-1]), initial=0)
            and np.isclose(np.nansum(values[:-1]), values[-1], 1e-4)
        )

    return all(map(is_total, last.index[number]))


def _check_widths(body: pd.DataFrame, used: np.ndarray, names: list[str] | None, separator: str) -> None:
    """A row with a cell too many, or too few between spaces, has its values under the wrong names."""
    usual = int(np.flatnonzero(used.mean(0) > 0.5).max(initial=0))
    width = 1 + max([usual, *(j for j, name in enumerate(names or []) if name)])
    bad = used[:, width:].any(1) | (~used[:, :width].all(1) if separator == " " else False)
    if bad.any():
        remedy = "Write NA for an empty cell, and put" if separator == " " else "Put"
        raise ValueError(
            f"Row {body.index[bad][0]} does not have the {width} cells of the other rows. {remedy} quotation marks "
            f"around any value that holds {separator!r}, or name the right separator with --separator."
        )
    if names and width > 1 + max(j for j, name in enumerate(names) if name) and separator == ",":
        raise ValueError(
            "The rows have more cells than the header has names. If the numbers have decimal commas, save the file "
            "with semicolons between its cells. Otherwise name every column."
        )
