"""A diagnosis as plain text, for the terminal and for `print`."""

import textwrap
from collections.abc import Sequence

from jaxbv.diagnosis.findings import Findings
from jaxbv.text.messages import printable
from jaxbv.views import advice
from jaxbv.views.diagnosis_page import Wording
from jaxbv.views.evidence import headline
from jaxbv.views.page import Table
from jaxbv.views.remedies import by_outcome

WIDTH = 110


def blocks(
    found: Findings, wording: Wording, forecast_rows: int | None = None, asides: Sequence[str] = ()
) -> list[list[str] | Table]:
    """What follows the headline: runs of paragraphs, and a table."""
    cautions = [f"Caution: {text}" for text in wording.cautions]
    helpful, others = by_outcome(wording.remedies)
    heading = "What helps:" if any(own.helps for own in helpful) else "What may help:"
    remedies = [heading, *(f"- {own.title}. {own.text}" for own in helpful)] if helpful else []
    opening = [f"Next: {advice.next_step(found)}", advice.winner_line(found), *asides, *cautions]
    result: list[list[str] | Table] = [opening, [wording.evidence], [*remedies, *filter(None, [others])]]
    if found.verdict != "no_signal":
        result += [advice.column_table(found), [*advice.runner_up(found), *advice.outlook(found, forecast_rows)]]
    return [block for block in result if block]


def as_text(found: Findings, wording: Wording) -> str:
    return f"{headline(found)}\n" + "\n\n".join(map(_lines, blocks(found, wording)))


def _lines(block: list[str] | Table) -> str:
    if isinstance(block, Table):
        rows = [[printable(cell) for cell in row] for row in (block.header, *block.rows)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    return "\n".join(textwrap.fill(text, WIDTH, subsequent_indent="  " if text[0] == "-" else "") for text in block)
