"""What an opened file holds: a grid of text in which the table is yet to be found, or columns that have their types."""

import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import pandas as pd

TEXT = "string[pyarrow]"
BLOCK_ROWS = 50_000  # converted at a time, since a Python string takes many times the memory of an Arrow one
PADDING = " \t\r\n\0\xa0\u200b\ufeff\u3000\x1a"

Row = tuple[int, list[str]]  # the number that an editor shows, and the cells


class Grid(NamedTuple):
    cells: pd.DataFrame  # text without its padding, indexed by row number
    as_typed: Callable[[], pd.DataFrame]  # the same cells untouched, which only a caller that writes them back needs
    separator: str | None  # None for a workbook
    notes: list[str]
    omissions: tuple[str, ...] = ()  # notes on what the file holds and the cells lack
    hidden_rows: tuple[int, ...] = ()


class Columns(NamedTuple):
    frame: pd.DataFrame
    as_typed: Callable[[], pd.DataFrame]
    omissions: list[str]  # notes on what the file holds and the frame lacks


def frame_of(rows: Iterator[Row]) -> pd.DataFrame:
    """Rows of any lengths as a frame of text, with empty cells to fill the short ones."""
    blocks = []
    while block := dict(itertools.islice(rows, BLOCK_ROWS)):
        width = max(map(len, block.values()))
        filled = [row + [""] * (width - len(row)) for row in block.values()]
        blocks.append(pd.DataFrame(filled, index=list(block), dtype=TEXT))
    if not blocks:
        return pd.DataFrame()
    return pd.concat(blocks).fillna("").astype(TEXT)


def stripped(cells: pd.DataFrame) -> pd.DataFrame:
    return cells.apply(lambda column: column.str.strip(PADDING))
