"""Write to the terminal and to files. A user's text stays text everywhere, and no input is overwritten."""

import io
import json
import os
import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table

from jaxbv.tables.columns import numerals
from jaxbv.tables.formats.sheet import TEXT
from jaxbv.text.messages import printable, quoted
from jaxbv.views.files import write_whole

FORMULA_STARTS = frozenset("-+=@")
CONTROL = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]"  # tabs and line breaks belong to a cell's text


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError  # rich would exit with 1, which here means a wrong gradient


def _console() -> Console:
    console = _Console(markup=False, highlight=False, emoji=False)
    console.width = min(console.width, 120) if console.is_terminal else 120
    return console


def notice(text: str) -> None:
    print(printable(text), file=sys.stderr)


def say(text: str = "", bold: bool = False) -> None:
    console, style = _console(), "bold" if bold else ""
    console.print("\n".join(map(printable, text.split("\n"))), style=style, soft_wrap=not console.is_terminal)


def table(header: Sequence[str], rows: Iterable[Sequence[Any]], words: Sequence[int] = (0,)) -> None:
    """Columns in `words` align left, and the others, which hold numbers, right."""
    shown = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for j, name in enumerate(header):
        shown.add_column(printable(name), justify="left" if j in words else "right", overflow="fold")
    for row in rows:
        shown.add_row(*map(printable, row))
    _console().print(shown)


def print_json(result: dict[str, Any]) -> None:
    def strict(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: strict(item) for key, item in value.items()}
        if isinstance(value, np.ndarray | np.generic):
            return strict(value.tolist())
        if isinstance(value, list | tuple):
            return [strict(item) for item in value]
        return None if isinstance(value, float) and not np.isfinite(value) else value

    print(json.dumps(strict(result), allow_nan=False))


def check_outputs(outputs: Iterable[Any], inputs: Iterable[Any]) -> None:
    """Refuse before any work is done."""
    taken = [Path(path).expanduser().resolve() for path in inputs if path]
    for path in (Path(path).resolve() for path in outputs if path):
        if any(path == other or (path.exists() and other.exists() and path.samefile(other)) for other in taken):
            raise ValueError(
                f"Writing {quoted([path])} would overwrite an input or another output. Choose another name."
            )
        folder = next(parent for parent in path.parents if parent.exists())
        if path.is_dir():
            raise ValueError(f"{quoted([path])} is a folder. Give the name of a file to write.")
        if not folder.is_dir() or not os.access(path if path.exists() else folder, os.W_OK):
            raise ValueError(
                f"{quoted([path])} cannot be written, because {quoted([folder])} is no folder or is read-only."
            )
        taken.append(path)


def write_csv(path: Path, frame: pd.DataFrame) -> None:
    cells = pd.concat([inert(column) for _, column in frame.items()], axis=1)
    write_whole(path, cells.to_csv(index=False, header=inert(pd.Series(frame.columns)).tolist()).encode())


def inert(column: pd.Series) -> pd.Series:
    """Cells that neither a terminal nor a spreadsheet will obey. A signed number or a dash is no formula."""
    if column.dtype.kind in "biufmM":
        return column
    values = column.astype(object)
    if column.astype(TEXT).str.contains(CONTROL).any():
        values = values.map(_with_controls_spelled_out)
    is_formula = np.array([isinstance(value, str) and value.lstrip()[:1] in FORMULA_STARTS for value in values], bool)
    text = values[is_formula].map(str.strip).astype(TEXT)
    is_formula[is_formula] = ~numerals.are_missing(text) & ~numerals.could_be_numbers(text)
    return values.mask(is_formula, "'" + values[is_formula])


def _with_controls_spelled_out(value: Any) -> Any:
    return re.sub(CONTROL, lambda found: printable(found[0]), value) if isinstance(value, str) else value


def write_png(path: Path, figure: Any) -> None:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=120)
    write_whole(path, image.getvalue())
