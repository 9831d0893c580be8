"""Take a file out of gzip or zip, never unpacking more than the limit on file size."""

import gzip
import io
import zipfile
from pathlib import PurePosixPath
from typing import IO

from jaxbv.tables.formats.sheet import refusing_damage
from jaxbv.text.messages import quoted

GZIP_START = b"\x1f\x8b"
ZIP_START = b"PK\x03\x04"
SUFFIXES = (".gz", ".zip")
CHUNK_BYTES = 2**20
WORKBOOK_MEMBERS = {"[Content_Types].xml", "xl/workbook.xml", "mimetype"}
TABLE_SUFFIXES = {".csv", ".tsv", ".dat", ".data", ".xlsx", ".xls", ".parquet", ".mat", ".dta", ".sas7bdat", ".xpt"}
IF_DAMAGED = "Is it damaged, or locked with a password?"


def unpacked(raw: bytes, name: str, limit: int) -> tuple[bytes, str]:
    """The content and the name of the file inside. Any other file, and a workbook, comes back as it is."""
    if raw.startswith(GZIP_START):
        return _read(gzip.GzipFile(fileobj=io.BytesIO(raw)), limit), plain_name(name)
    if not raw.startswith(ZIP_START):
        return raw, name
    with refusing_damage("file", IF_DAMAGED):
        archive = zipfile.ZipFile(io.BytesIO(raw))
    if WORKBOOK_MEMBERS.intersection(archive.namelist()):
        _check_size(sum(member.file_size for member in archive.infolist()), limit)
        return raw, name
    member = _table_in(archive)
    _check_size(member.file_size, limit)
    with refusing_damage("file", IF_DAMAGED):
        stream = archive.open(member.filename)
    return _read(stream, limit), member.filename


def plain_name(name: str) -> str:
    """`data.csv` for `data.csv.gz`."""
    path = PurePosixPath(name)
    return path.stem if path.suffix.lower() in SUFFIXES else name


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise ValueError(f"The file unpacks to more than the limit of {limit:,} bytes. Use a sample.")


def _read(stream: IO[bytes] | gzip.GzipFile, limit: int) -> bytes:
    content = io.BytesIO()
    with stream, refusing_damage("file", IF_DAMAGED):
        while content.tell() <= limit and (chunk := stream.read(CHUNK_BYTES)):
            content.write(chunk)
    _check_size(content.tell(), limit)
    return content.getvalue()


def _table_in(archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    # macOS adds a hidden file for each real one.
    files = [
        member
        for member in archive.infolist()
        if not member.filename.endswith("/") and not PurePosixPath(member.filename).name.startswith(".")
    ]
    tables = [member for member in files if PurePosixPath(member.filename).suffix.lower() in TABLE_SUFFIXES] or files
    if len(tables) != 1:
        held = quoted(member.filename for member in tables) or "no file"
        raise ValueError(f"The archive holds {held}, where one table is needed. Unpack it, and name the file to read.")
    return tables[0]
