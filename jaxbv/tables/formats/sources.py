"""Open a file, by what it holds rather than by its name."""

import io
from pathlib import Path

import pandas as pd

from jaxbv.tables.columns.numerals import EXACT_INTEGERS
from jaxbv.tables.formats import archives, delimited, matlab, octave, stata_and_sas, workbooks
from jaxbv.tables.formats.sheet import Sheet, numbered, refusing_damage
from jaxbv.text.messages import quoted

MOST_BYTES = 10**9
MOST_VALUES = 250_000_000
BLANK_BYTES = b" \t\r\n\0\xef\xbb\xbf\xfe\xff"  # a spreadsheet saves an empty sheet as a byte-order mark
XLS_START = b"\xd0\xcf\x11\xe0"
PARQUET_MARK = b"PAR1"


def open_file(path: Path, sheet: str | None, separator: str | None, encoding: str | None) -> Sheet:
    if path.is_dir():
        raise ValueError(f"{quoted([path])} is a folder, not a file.")
    if not path.exists():
        raise ValueError(f"There is no file {quoted([path])}.")
    if path.stat().st_size > MOST_BYTES:
        raise ValueError(f"The file has {path.stat().st_size:,} bytes, past the limit of {MOST_BYTES:,}. Use a sample.")
    raw, name = archives.unpacked(path.read_bytes(), path.name, MOST_BYTES)
    suffix = Path(name).suffix.lower()
    if not raw.strip(BLANK_BYTES):
        raise ValueError("The file is empty.")
    if raw.startswith((archives.ZIP_START, XLS_START)):
        return workbooks.read(raw, sheet)
    if raw.startswith(PARQUET_MARK) and (raw.endswith(PARQUET_MARK) or suffix == ".parquet"):
        return _parquet(raw)
    if octave.is_octave_text(raw) or (suffix == ".mat" and matlab.is_binary(raw)):
        return matlab.read(raw, MOST_VALUES)
    return stata_and_sas.read(raw, encoding) or delimited.read(raw, separator, encoding)


def _parquet(raw: bytes) -> Sheet:
    """Whole numbers with gaps become floats, unless that would lose digits."""
    from pyarrow import parquet

    with refusing_damage("Parquet file", "Export it again."):
        file = parquet.ParquetFile(io.BytesIO(raw))
        values = file.metadata.num_rows * file.metadata.num_columns
        if values > MOST_VALUES:
            raise ValueError(f"it holds {values:,} values, past the limit of {MOST_VALUES:,}; use a sample")
        table = file.read()
        table.validate(full=True)

        def as_frame(exact_integers: bool) -> pd.DataFrame:
            frame = table.to_pandas(integer_object_nulls=exact_integers)
            return numbered(frame.reset_index(drop=not any(frame.index.names)))

        frame = as_frame(exact_integers=False)
        largest = frame.select_dtypes(float).abs().max()
        if len(too_long := largest.index[largest >= EXACT_INTEGERS]):
            frame[too_long] = as_frame(exact_integers=True)[too_long]
    return Sheet(frame, lambda: as_frame(exact_integers=True))
