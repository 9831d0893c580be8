"""Cut a text file into cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd

from jaxbv.tables.columns import numerals
from jaxbv.tables.formats.sheet import TEXT, Row, Sheet, frame_of, stripped

SEPARATORS = ("\t", ";", "|", ",", " ")  # a tie goes to the first, which is the least likely to be part of a value
RARE_IN_VALUES = "\t;|"
ENCODINGS = ["utf-8", "windows-1252", "latin-1"]  # without a byte-order mark, in this order. Latin-1 reads any bytes
SAMPLED_LINES = 300
COMMENT_STARTS = ("```", "# ")
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[\r\n]*', re.IGNORECASE)  # Excel's own way to name the separator

# Text may hold a stray control character, or be padded or separated by one. A binary file has many, of several kinds.
SAMPLED_CHARACTERS = 2**16
FEWEST_BINARY_KINDS, LEAST_BINARY_SHARE = 3, 0.01
_BINARY_CHARACTER = re.compile(r"[\x00-\x08\x0e-\x19\x1c-\x1f]")

# What counts for and against a separator.
EVEN_ROWS_WEIGHT = 2.0
NUMBERS_WEIGHT = 0.5
OTHER_SEPARATORS_WEIGHT = 2.0
SPACE_HANDICAP = 0.3  # spaces occur in every kind of file, so they must fit clearly better


def read(raw: bytes, separator: str | None, encoding: str | None) -> Sheet:
    text, notes = decoded(raw, encoding)
    if _is_binary(text[:SAMPLED_CHARACTERS]):
        raise ValueError(
            "The file is binary, and is not a workbook or a Parquet, Stata, SAS or MATLAB (.mat) file. "
            "Export its table as CSV."
        )
    lines = io.StringIO(text, newline="").readlines()
    if lines and (declared := _SEPARATOR_LINE.fullmatch(lines[0])):
        separator = separator or declared[1]
        lines[0] = ""
    chosen = separator or max(SEPARATORS, key=lambda candidate: _separator_score(lines[:SAMPLED_LINES], candidate))
    cells = stripped(frame_of(_checked_rows(lines, chosen)))
    return Sheet(cells, lambda: frame_of(_rows_as_typed(lines, chosen)), is_grid=True, separator=chosen, notes=notes)


def decoded(raw: bytes, encoding: str | None) -> tuple[str, list[str]]:
    """The text, and a note if its encoding is a guess."""
    from bs4 import UnicodeDammit

    if encoding:
        try:
            return raw.decode(encoding).removeprefix("\ufeff"), []
        except (LookupError, UnicodeError):
            raise ValueError(f"The file is not {encoding} text. Check --encoding.") from None
    found = UnicodeDammit(raw, user_encodings=ENCODINGS)
    used = str(found.original_encoding)
    guess = f"Read as {used.title()}. If the text looks wrong, name the encoding with --encoding."
    return found.unicode_markup or "", [] if used.startswith("utf") else [guess]


def _is_binary(text: str) -> bool:
    counts = Counter(_BINARY_CHARACTER.findall(text))
    return len(counts) >= FEWEST_BINARY_KINDS and counts.total() > LEAST_BINARY_SHARE * len(text)


def _records(lines: list[str], separator: str) -> Iterator[tuple[int, list[str], list[str]]]:
    """Each row's number, its cells, and the lines that it spans."""
    start = 0  # the line at which the row being read began

    def prepared(at: int, line: str) -> str:
        if at > start:  # inside a quoted cell
            return line
        if line.startswith(COMMENT_STARTS) and (separator == " " or separator not in line):
            return ""
        if separator != " ":
            return line
        ending = line[len(line.rstrip("\r\n")) :]
        return line.replace("\t", " ").strip() + ending

    reader = csv.reader(map(prepared, range(len(lines)), lines), delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            if cells:
                yield start + 1, cells, lines[start : reader.line_num]
            start = reader.line_num
    except csv.Error as error:
        raise _unreadable(start + 1, str(error)) from None


def _unreadable(row: int, cause: str) -> ValueError:
    return ValueError(f"Row {row} cannot be read: {cause}. Look for a stray quotation mark there.")


def _checked_rows(lines: list[str], separator: str) -> Iterator[Row]:
    for number, cells, spanned in _records(lines, separator):
        if len(spanned) > 1 and not _is_well_quoted(spanned, separator):
            raise _unreadable(number, "a quotation mark is never closed")
        yield number, cells


def _is_well_quoted(spanned: list[str], separator: str) -> bool:
    """Whether each quoted cell ends at a separator. One that a stray mark opened swallows rows, and ends anywhere."""
    unpadded = spanned if separator == " " else [re.sub('" +', '"', line) for line in spanned]
    try:
        list(csv.reader(unpadded, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return False
    return True


def _rows_as_typed(lines: list[str], separator: str) -> Iterator[Row]:
    """The rows, with the spaces that begin their cells, unless those only stand before a quotation mark."""
    for number, cells, spanned in _records(lines, separator):
        spaced = next(csv.reader(spanned, delimiter=separator))
        agrees = [cell.lstrip(" ") for cell in spaced] == [cell.lstrip(" ") for cell in cells]
        yield number, spaced if agrees else cells


def _separator_score(lines: list[str], separator: str) -> float:
    """The right separator cuts most lines into equally many cells, and makes the most of those cells numbers."""
    try:
        rows = [cells for _, cells, _ in _records(lines, separator) if "".join(cells).strip()]
    except ValueError:
        return -np.inf
    widths = np.array([len(cells) for cells in rows] or [1])
    # Titles come first, so later lines count more.
    usual_width = np.bincount(widths, weights=np.arange(len(widths)) + 1).argmax()
    if usual_width == 1:
        return -1
    cells = pd.Series([cell.strip() for row in rows if len(row) == usual_width for cell in row], dtype=TEXT)
    other_separators = "[" + RARE_IN_VALUES.replace(separator, "") + "]"
    score = EVEN_ROWS_WEIGHT * np.mean(widths == usual_width)
    score += NUMBERS_WEIGHT * numerals.could_be_numbers(cells[cells != ""]).mean()
    score -= OTHER_SEPARATORS_WEIGHT * cells.str.contains(other_separators).mean()
    if separator == " ":
        score -= SPACE_HANDICAP
    return round(score, 2)  # so that nearly equal scores tie
