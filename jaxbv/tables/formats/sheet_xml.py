"""What only the XML of an xlsx sheet tells: which rows are hidden, and which formulas were saved without values."""

import io
import posixpath
import re
import zipfile
from xml.etree import ElementTree

from jaxbv.tables import notices

MOST_CELLS_NAMED = 3
_FORMULA_TAG = re.compile(rb"<(\w+:)?f[ >]")
_HIDDEN = re.compile(rb' hidden="(?:1|true)"')
_ROW_NUMBER = re.compile(rb'<(?:\w+:)?row\b[^>]* r="(\d+)"')


def read(raw: bytes, sheet: str) -> bytes:
    """Empty for a workbook of another format."""
    try:
        archive = zipfile.ZipFile(io.BytesIO(raw))
        return archive.read(_sheet_path(archive, sheet))
    except (zipfile.BadZipFile, KeyError, ElementTree.ParseError):
        return b""


def hidden_rows(xml: bytes) -> tuple[int, ...]:
    """The numbers of the rows that were hidden by hand or by a filter."""
    tags = (_ROW_NUMBER.match(xml, xml.rfind(b"<", 0, found.start())) for found in _HIDDEN.finditer(xml))
    return tuple(int(tag[1]) for tag in tags if tag)


def on_formulas(xml: bytes) -> list[str]:
    """A notice that names the formulas without values, as programs that write workbooks leave them."""
    try:
        values = _formula_values(xml)
    except ElementTree.ParseError:
        return []
    if unsaved := [cell for cell, value in values.items() if value is None]:
        cells, outcome = unsaved, "have no saved value, so they are read as missing"
    elif len(values) > 1 and set(values.values()) == {"0"}:  # which XlsxWriter saves for every formula
        cells, outcome = list(values), "are all saved as 0, so they may never have been calculated"
    else:
        return []
    remedy = "To get their values, open the workbook in a spreadsheet and save it."
    return [notices.joined("The formulas in ", notices.names(cells, MOST_CELLS_NAMED), f" {outcome}. {remedy}")]


def _formula_values(xml: bytes) -> dict[str, str | None]:
    """The saved value of each cell that has a formula, by its address."""
    if not _FORMULA_TAG.search(xml):  # many times quicker than parsing
        return {}
    values = {}
    for _, element in ElementTree.iterparse(io.BytesIO(xml)):
        if element.tag.endswith("}row"):
            for cell in element.iterfind("{*}c/{*}f/.."):
                is_text = cell.get("t") in ("str", "inlineStr")  # whose value may be empty
                values[cell.get("r", "?")] = cell.findtext("{*}v") or ("" if is_text else None)
            element.clear()
    return values


def _sheet_path(archive: zipfile.ZipFile, sheet: str) -> str:
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    link_ids = {each.get("name"): value for each in sheets for key, value in each.items() if key.endswith("}id")}
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    return posixpath.join("/xl", targets[link_ids[sheet]]).lstrip("/")
