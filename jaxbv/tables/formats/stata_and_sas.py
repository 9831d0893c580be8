"""Stata and SAS files, as pandas reads them."""

import io
import re
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from jaxbv.tables.columns import numerals
from jaxbv.tables.formats.sheet import Sheet, numbered, refusing_damage
from jaxbv.text.messages import warn

SAS_EPOCH = pd.Timestamp("1960-01-01")
XPORT_ZERO = 16.0**-65  # what pandas makes of a transport file's 0
_STATA_START = re.compile(rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01")  # or a release, a byte order and a file type
_SAS_START = re.compile(rb"\0{12}\xc2\xea\x81\x60")
_XPORT_START = re.compile(rb"HEADER RECORD\*{7}LIB")


def read(raw: bytes, encoding: str | None) -> Sheet | None:
    """None for a file of another kind."""
    if _STATA_START.match(raw):
        return _opened("Stata", lambda: _stata(raw))
    if _SAS_START.match(raw):
        return _opened("SAS", lambda: pd.read_sas(io.BytesIO(raw), format="sas7bdat", encoding=encoding or "infer"))
    if _XPORT_START.match(raw):
        return _opened("SAS transport", lambda: _xport(raw, encoding or "latin-1"))
    return None


def _opened(kind: str, reader: Callable[[], pd.DataFrame]) -> Sheet:
    quietly = warnings.catch_warnings(action="ignore", category=pd.errors.PerformanceWarning)
    with refusing_damage(f"{kind} file", "Export it as CSV."), quietly:
        frame = numbered(reader())
    if frame.empty:
        raise ValueError(f"The {kind} file has no rows of data.")
    return Sheet(frame, lambda: frame)


def _stata(raw: bytes) -> pd.DataFrame:
    """A labelled value is its label, as in Stata's own CSV, so that 'refused' among ages is a stray word."""
    try:
        frame = pd.read_stata(io.BytesIO(raw))
    except ValueError:  # pandas takes no labels if two values share one
        frame = pd.read_stata(io.BytesIO(raw), convert_categoricals=False)
        warn("Two values share a label in this Stata file, so all values are read as numbers, without their labels.")
    for name in frame.select_dtypes("category"):
        frame[name] = frame[name].astype(object).map(numerals.spelling_of, na_action="ignore").astype(object)
    return frame


def _xport(raw: bytes, encoding: str) -> pd.DataFrame:
    """pandas leaves a transport file's dates as days or seconds since 1960."""
    from pandas.io.sas.sas_constants import sas_date_formats, sas_datetime_formats

    units: dict[str, Any] = dict.fromkeys(sas_date_formats, "D") | dict.fromkeys(sas_datetime_formats, "s")
    reader: Any = pd.read_sas(io.BytesIO(raw), format="xport", encoding=encoding, iterator=True)
    frame = reader.read().replace(XPORT_ZERO, 0.0)
    for name, field in zip(frame, reader.fields, strict=True):
        if unit := units.get(field["nform"].decode().upper()):
            frame[name] = np.datetime64(SAS_EPOCH, "s") + frame[name].to_numpy().astype(f"timedelta64[{unit}]")
    return frame
