"""Open a file: text and workbooks give a grid of cells as text, and Parquet and MATLAB files give typed columns."""

import csv
import io
import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxbv.tables import numerals
from jaxbv.tables.text import quoted, suggestion

MOST_BYTES = 10**9
MOST_VALUES = 250_000_000
SEPARATORS = ("\t", ";", "|", ",", " ")  # a tie goes to the first, which is the least likely to be part of a value
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]  # in a table of numbers, other code pages cannot be told from these
MATLAB_PARTS = {"train": ("X", "y"), "validation": ("Xval", "yval"), "test": ("Xtest", "ytest")}


class Grid(NamedTuple):
    cells: pd.DataFrame  # stripped text, indexed by the row numbers that an editor shows
    separator: str | None  # None for a workbook
    notes: list[str]


def open_file(path: Path, sheet: str | None, separator: str | None, encoding: str | None) -> Grid | pd.DataFrame:
    if not path.exists() or path.is_dir():
        raise ValueError(
            f"{quoted([path])} is a folder, not a file." if path.is_dir() else f"There is no file {quoted([path])}."
        )
    if path.stat().st_size > MOST_BYTES:
        raise ValueError(f"The file has {path.stat().st_size:,} bytes, past the limit of {MOST_BYTES:,}. Use a sample.")
    raw = path.read_bytes()
    if not raw.strip():
        raise ValueError("The file is empty.")
    if raw.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return _workbook(raw, sheet)
    if raw.startswith(b"PAR1") and (raw.endswith(b"PAR1") or path.suffix.lower() == ".parquet"):
        return _parquet(raw)
    if path.suffix.lower() == ".mat":
        return _matlab(raw)
    return _text(raw, separator, encoding)


def _cells(rows: Iterator[tuple[int, list[str]]]) -> pd.DataFrame:
    """In blocks, since a Python string takes many times the memory of an Arrow one."""
    blocks = []
    while block := dict(itertools.islice(rows, 50_000)):
        width = max(map(len, block.values()))
        padded = [row + [""] * (width - len(row)) for row in block.values()]
        blocks.append(pd.DataFrame(padded, index=list(block), dtype="string[pyarrow]"))
    if not blocks:
        return pd.DataFrame()
    return pd.concat(blocks).fillna("").apply(lambda column: column.str.strip(" \t\r\n\0\xa0\u200b\ufeff\u3000\x1a"))


def _split(lines: Iterable[str], separator: str, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
    """Each row's number and cells. Without `strict`, it stops where it would have to complain."""

    def cleaned(line: str) -> str:
        if line.startswith(("```", "# ")) and (separator == " " or separator not in line):
            return ""
        return line.replace("\t", " ").strip() if separator == " " else line

    reader, row, usual = csv.reader(map(cleaned, lines), delimiter=separator, skipinitialspace=True), 1, 1
    try:
        for cells in reader:
            extra_lines = reader.line_num - row
            # A cell may hold line breaks, but not whole rows.
            if strict and extra_lines and any("\n" in c and c.count(separator) >= extra_lines * usual for c in cells):
                raise csv.Error("a quotation mark is never closed")
            if cells:
                usual = max(usual, len(cells) - 1)
                yield row, cells
            row = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise ValueError(f"Row {row} cannot be read: {error}. Look for a stray quotation mark there.") from None


def _fitness(lines: list[str], separator: str) -> float:
    """The right separator cuts most lines into equally many cells, and makes the most of those cells numbers."""
    rows = [cells for _, cells in _split(lines, separator) if "".join(cells).strip()]
    widths = np.array([len(cells) for cells in rows] or [1])
    usual = np.bincount(widths, np.arange(len(widths)) + 1).argmax()  # titles come first, so later lines count more
    cells = pd.Series([cell.strip() for row in rows if len(row) == usual for cell in row], dtype="string[pyarrow]")
    if usual == 1:
        return -1
    swallowed = cells.str.contains("[" + "\t;|".replace(separator, "") + "]").mean()
    numeric = numerals.could_be_numbers(cells[cells != ""]).mean()
    # Spaces occur in every kind of file, so they must fit clearly better.
    return round(2 * np.mean(widths == usual) + numeric / 2 - 2 * swallowed - 0.3 * (separator == " "), 2)


def _text(raw: bytes, separator: str | None, encoding: str | None) -> Grid:
    from charset_normalizer import from_bytes

    decoded = from_bytes(raw, cp_isolation=[encoding] if encoding else ENCODINGS, threshold=100).best()
    if decoded is None or str(decoded)[:2000].count("\0") > 20:
        raise ValueError(
            f"The file is not {encoding or 'UTF-8, UTF-16 or Windows-1252'} text, a workbook, or a Parquet or MATLAB "
            "file. If it is text, name its encoding with --encoding."
        )
    guessed = decoded.encoding == "cp1252" and not encoding
    notes = ["Read as Windows-1252. If the names look wrong, name the encoding with --encoding."] * guessed
    lines = io.StringIO(str(decoded), newline=None).readlines()
    if lines and lines[0].lower().startswith("sep=") and len(lines[0]) == 6:  # Excel's own way to name the separator
        separator, lines[0] = separator or lines[0][4], ""
    separator = separator or max(SEPARATORS, key=lambda candidate: _fitness(lines[:300], candidate))
    return Grid(_cells(_split(lines, separator, strict=True)), separator, notes)


def _as_text(value: Any) -> str:
    if isinstance(value, float):
        # The exponent keeps 1.234 from being taken for a number with a thousands point.
        return f"{value:.0f}" if value.is_integer() else repr(value) + "e0" * (repr(value)[-4:-3] == ".")
    return str(value)


def _workbook(raw: bytes, sheet: str | None) -> Grid:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
        sheets = {
            name: book.get_sheet_by_name(name)
            for name in book.sheet_names
            if sheet is None or name.lower() == sheet.lower()
        }
    except CalamineError as error:
        raise ValueError(
            f"The workbook cannot be opened ({error}). Is it damaged, or locked with a password?"
        ) from None
    if not sheets:
        raise ValueError(f"The workbook has no sheet {quoted([sheet])}. {suggestion(sheet or '', book.sheet_names)}")
    grids = {}
    for name, found in sheets.items():
        rows = enumerate(found.to_python(), 1 + (found.start or (0,))[0])
        grids[name] = _cells((number, [_as_text(value) for value in row]) for number, row in rows)
    numbers = {name: sum(numerals.could_be_numbers(cells[j]).sum() for j in cells) for name, cells in grids.items()}
    tables = [name for name, count in numbers.items() if count >= max(numbers.values()) / 10 and count]
    if len(tables) > 1:
        raise ValueError(f"The workbook has a table on each of the sheets {quoted(tables)}. Choose one with --sheet.")
    name = tables[0] if tables else max(grids, key=lambda name: grids[name].size)
    others = sum(cells.size > 0 for cells in grids.values()) > 1
    return Grid(grids[name], None, [f"Read the sheet {quoted([name])}. Choose another with --sheet."] * others)


def _parquet(raw: bytes) -> pd.DataFrame:
    from pyarrow import ArrowException, parquet

    try:
        file = parquet.ParquetFile(io.BytesIO(raw))
        values = file.metadata.num_rows * file.metadata.num_columns
        if values > MOST_VALUES:
            raise ValueError(f"The file holds {values:,} values, past the limit of {MOST_VALUES:,}. Use a sample.")
        frame = file.read().to_pandas()
    except (ArrowException, OSError) as error:
        raise ValueError(f"The Parquet file cannot be opened: {error}") from None
    frame = frame.reset_index(drop=not any(frame.index.names))
    return frame.set_axis(np.arange(len(frame)) + 1)


def _matlab(raw: bytes) -> pd.DataFrame:
    """X and y, with the course's validation and test sets where the file has them. The index names each row's set."""
    from scipy.io import loadmat

    try:
        stored = loadmat(io.BytesIO(raw))
    except Exception as error:  # SciPy raises many kinds for a damaged file
        raise ValueError(f"The MATLAB file cannot be opened ({error}). Save it again with -v7.") from None
    arrays = {
        name: value.T if len(value) == 1 else value
        for name, value in stored.items()
        if isinstance(value, np.ndarray) and value.dtype.kind in "biuf" and value.ndim == 2 and value.size > 1
    }

    def joined(names: Iterable[str], labels: Iterable[str]) -> pd.DataFrame:
        parts = {label: arrays[name] for name, label in zip(names, labels, strict=True)}
        if len({len(part) for part in parts.values()}) != 1:
            shapes = quoted(f"{name} {value.shape}" for name, value in arrays.items()) or "none"
            raise ValueError(
                f"The MATLAB file needs matrices with equally many rows, such as X and y. It has: {shapes}."
            )
        columns = {
            f"{label}{j + 1}" if a.shape[1] > 1 else label: a[:, j]
            for label, a in parts.items()
            for j in range(a.shape[1])
        }
        return pd.DataFrame(columns, index=np.arange(len(next(iter(columns.values())))) + 1)

    sets = {part: joined(names, "Xy") for part, names in MATLAB_PARTS.items() if set(names) <= set(arrays)}
    if "train" in sets and len(sets) > 1:
        return pd.concat(sets, names=["set", "row"])
    names = sorted(arrays, key=lambda name: name.lower() == "y")
    if "train" in sets:
        names = [name for name in names if len(arrays[name]) == len(arrays["y"])]
    return joined(names, names)
