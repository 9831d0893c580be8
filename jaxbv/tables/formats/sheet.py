"""What any kind of file gives when it is opened."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import pandas as pd

TEXT = "string[pyarrow]"
BLOCK_ROWS = 50_000  # converted at a time, since a Python string takes many times the memory of an Arrow one
PADDING = " \t\r\n\0\xa0\u200b\ufeff\u3000\x1a"

Row = tuple[int, list[str]]  # the number that an editor shows, and the cells


class Sheet(NamedTuple):
    cells: pd.DataFrame  # indexed by row number; text is without its padding
    as_typed: Callable[[], pd.DataFrame]  # the same cells untouched, which only a caller that writes them back needs
    is_grid: bool = False  # of text, in which the table is yet to be found
    separator: str | None = None  # of a text file
    decimal: str | None = None  # the mark, if the user has named it
    omissions: Sequence[str] = ()  # notes on data that was left unread, or read though hidden
    notes: Sequence[str] = ()  # any others
    hidden_rows: tuple[int, ...] = ()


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


def flat(cells: pd.DataFrame) -> pd.Series:
    """Row after row, so that one call tests every cell."""
    return pd.Series(cells.to_numpy().ravel(), dtype=TEXT)


def numbered(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.set_axis(np.arange(len(frame)) + 1)


@contextmanager
def refusing_damage(kind: str, remedy: str) -> Iterator[None]:
    """Around a library that opens a file. Damage makes them raise all kinds, and a panic in Rust is no Exception."""
    try:
        yield
    except (KeyboardInterrupt, SystemExit, MemoryError):
        raise
    except BaseException as error:
        raise ValueError(f"The {kind} cannot be opened ({error}). {remedy}") from None
