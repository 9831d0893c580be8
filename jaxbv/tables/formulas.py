"""Find the formulas of an xlsx sheet that were saved without their values, as programs that write workbooks do."""

import io
import posixpath
import re
import zipfile
from xml.etree import ElementTree

from jaxbv.tables import notices

MOST_CELLS_NAMED = 3
_FORMULA_TAG = re.compile(rb"<(\w+:)?f[ >]")


def notes(raw: bytes, sheet: str) -> list[str]:
    """A notice that names those cells, if there are any."""
    try:
        values = _formula_values(zipfile.ZipFile(io.BytesIO(raw)), sheet)
    except (zipfile.BadZipFile, KeyError, ElementTree.ParseError):  # another format, in which formulas have values
        return []
    if unsaved := [cell for cell, value in values.items() if value is None]:
        cells, outcome = unsaved, "have no saved value, so they are read as missing"
    elif len(values) > 1 and set(values.values()) == {"0"}:  # which XlsxWriter saves for every formula
        cells, outcome = list(values), "are all saved as 0, so they may never have been calculated"
    else:
        return []
    remedy = "To get their values, open the workbook in a spreadsheet and save it."
    return [notices.joined("The formulas in ", notices.names(cells, MOST_CELLS_NAMED), f" {outcome}. {remedy}")]


def _formula_values(archive: zipfile.ZipFile, sheet: str) -> dict[str, str | None]:
    """The saved value of each cell that has a formula, by its address."""
    xml = archive.read(_sheet_path(archive, sheet))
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
