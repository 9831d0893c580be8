"""Whether a column of text holds numbers, which decimal mark they have, and their values."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxbv.tables.columns import numerals, units
from jaxbv.tables.columns.cells import Cells
from jaxbv.tables.columns.spellings import are_answers
from jaxbv.tables.formats.sheet import Sheet
from jaxbv.tables.notices import rows_named
from jaxbv.text import contents
from jaxbv.text.messages import quoted

MOST_STRAY = 0.2  # of a column's cells. With more words than that, its numbers may well be codes
FEWEST_MEASURED = 10  # different numbers, for cells such as <0.6 or 36 months to be measurements and not bands
BAND_WIDTH = 5
IF_LISTS = "If it lists answers, name the column in --categories"


class Marks(NamedTuple):
    """How a file writes numbers and dates, as far as it shows."""

    decimal: str | None = None
    day_first: bool | None = None


class Notation(NamedTuple):
    """All that can settle what a file means by 1,234 or 01/02/2024."""

    sheet: Sheet
    shown: str | None  # the decimal mark that the user named, or else that most of the file's numbers show
    shows_commas: bool  # in a column that can hold no lists
    assumed: Marks  # for new rows, the training file's

    @classmethod
    def of(cls, sheet: Sheet, numeric: Collection[Cells], assumed: Marks) -> "Notation":
        plain = [cells for cells in numeric if not _could_be_lists(cells)]
        # A few new answers such as 4,5 must not overrule the training file's decimal point.
        voters = plain if assumed.decimal == "." else numeric
        shown = sheet.decimal or _voted_mark(sum(cells.numerals.votes for cells in voters))
        return cls(sheet, shown, shown == sheet.decimal == "," or any(c.numerals.votes < 0 for c in plain), assumed)

    def evident_mark(self, cells: Cells) -> str | None:
        """The column's decimal mark, if the user or this file tells it."""
        # A workbook's own numbers show nothing of how its owner types a quantity.
        shown = None if cells.unit and not self.sheet.separator else self.shown
        return self.sheet.decimal or _voted_mark(cells.numerals.votes) or shown

    def mark(self, cells: Cells) -> str:
        if known := self.evident_mark(cells) or self.assumed.decimal:
            return known
        if self.sheet.separator == ",":
            return "."
        doubtful = cells.numerals.text[cells.numerals.ambiguous]
        if doubtful.empty or (self.sheet.separator != ";" and "." in doubtful.iloc[0]):
            return "."
        raise ValueError(
            f"In the column {quoted([cells.name])}, {quoted(doubtful[:1])} in {rows_named(doubtful.index[:1])} could "
            "have a decimal mark or a thousands mark. Say which mark is the decimal one: --decimal point or --decimal "
            "comma."
        )


def _voted_mark(votes: int) -> str | None:
    if votes == 0:
        return None
    return "." if votes > 0 else ","


def read(cells: Cells, notation: Notation) -> pd.Series:
    """Floats, with NaN for each cell that is no finite number."""
    if cells.written.dtype.kind in "biuf":
        values = cells.written.to_numpy(float, na_value=np.nan)
    else:
        values = cells.numerals.values(notation.mark(cells))
        _note_commas(cells, notation)
        if (limits := cells.numerals.limits) is not None:
            outcome = "a value under a positive limit is read as half of it, and any other as its limit"
            cells.note_rows(limits != "", outcome)
    return pd.Series(np.where(np.isfinite(values), values, np.nan), cells.written.index)


def _note_commas(cells: Cells, notation: Notation) -> None:
    """Point out a decimal comma that the rest of the file does not bear out."""
    found, outcome = cells.numerals, "read with a decimal comma"
    has_comma = found.valid & ~found.with_point
    if notation.assumed.decimal == "," and not notation.evident_mark(cells):
        cells.note_example(found.ambiguous, f"{outcome}, as in the training file")
    elif notation.shown == ".":
        cells.note_example(has_comma, f"{outcome}, unlike the others. {IF_LISTS}")
    elif not (notation.assumed.decimal or notation.shows_commas) and _could_be_lists(cells):
        cells.note_example(has_comma, f"{outcome}, though it could separate two answers. {IF_LISTS}")


def are_numbers(cells: Cells) -> bool:
    """Whether the text is numbers, but for gaps and stray words."""
    text, found = cells.text, cells.numerals
    if found.plain is not None and found.limits is None:
        return True
    is_none = (text.str.lower() == "none").to_numpy(bool)
    present, is_number = ~cells.is_missing & ~is_none, found.valid
    if found.limits is not None and text[is_number & (found.limits == "")].nunique() <= FEWEST_MEASURED:
        is_number = is_number & (found.limits == "")
    if _are_bands(text[is_number]):
        return False
    if is_number[present].all():
        return bool(present.any() or not is_none.any())
    if are_answers(text[present].unique()) or np.sum(~is_number[present]) > max(1, MOST_STRAY * present.sum()):
        return False
    _, first, counts = np.unique(pd.factorize(text[present])[0], return_index=True, return_counts=True)
    return contents.are_numbers(is_number[present][first], counts)


def _are_bands(text: pd.Series) -> bool:
    """Whether all are labels such as the ages 50-, 55- and 60-, or (1) and (2), which only look negative."""
    text = text[text != "0"]
    if text.empty or not numerals.matches(text, r"\d+-|\(\d+\)").all():
        return False
    starts = [int(cell.strip("()-")) for cell in text.unique()]
    return contents.are_few(len(starts), len(text)) or all(start % BAND_WIDTH == 0 or start == 1 for start in starts)


def _could_be_lists(cells: Cells) -> bool:
    """Whether its commas may separate different answers, as in 4,5. Neither 4,4 nor 4,0 would be such a list."""
    found = cells.numerals
    if cells.unit or found.votes >= 0 or not numerals.matches(found.text[found.valid], r"\d\d?(?:,[1-9]\d?)?").all():
        return False
    return all(len(set(cell.split(","))) > cell.count(",") for cell in found.text[found.valid].unique())


def are_lists(cells: Cells) -> bool:
    """Whether the same few answers stand before the commas and after them. Halves, as in 3,5 and 4,5, do not."""
    if not _could_be_lists(cells):
        return False
    text = cells.text[cells.numerals.valid]
    lists = [cell.split(",") for cell in text.unique()]
    first, later = {answers[0] for answers in lists}, {answer for answers in lists for answer in answers[1:]}
    return len(later & first) > 1 and len(later - first) <= 1 and len(lists) <= len(text) / 2


def as_quantities(cells: Cells) -> Cells | None:
    """The cells without their unit, if they are measurements such as 74 bhp."""
    unit = units.commonest(cells.text[~cells.is_missing])
    if not unit:
        return None
    bare = units.without(unit, cells.text)
    # Only 0 needs no unit: 950 among 1.2k and 3k is of another size.
    quantities = Cells(cells.written, unit, bare.where((bare != cells.text) | (bare == "0"), ""))
    numbers = bare[quantities.numerals.valid]
    are_categories = numbers.nunique() <= FEWEST_MEASURED and contents.are_few(numbers.nunique(), len(numbers))
    return quantities if not are_categories and are_numbers(quantities) else None
