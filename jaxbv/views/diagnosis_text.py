"""A diagnosis as plain text, for the terminal and for `print`."""

import textwrap
from collections.abc import Sequence

from jaxbv.text.messages import printable
from jaxbv.views.diagnosis.remedies import by_outcome
from jaxbv.views.diagnosis.settings import Report, outlook
from jaxbv.views.page import Table

WIDTH = 110
COLUMNS_SHOWN = 8


def blocks(report: Report, forecast_rows: int | None = None, asides: Sequence[str] = ()) -> list[list[str] | Table]:
    """What follows the headline: runs of paragraphs, and a table."""
    summary, (helpful, others) = report.summary, by_outcome(report.remedies)
    heading = "What helps:" if any(remedy.helps for remedy in helpful) else "What may help:"
    remedies = [heading, *(f"- {remedy.title}. {remedy.text}" for remedy in helpful)] if helpful else []
    opening = [f"Next: {summary.next_step}", summary.best_model, *asides]
    opening += [f"Caution: {text}" for text in report.cautions]
    result: list[list[str] | Table] = [opening, [report.evidence], [*remedies, *filter(None, [others])]]
    if summary.columns is not None:
        result.append(summary.columns._replace(rows=summary.columns.rows[:COLUMNS_SHOWN]))
    return [block for block in (*result, outlook(report, forecast_rows)) if block]


def as_text(report: Report) -> str:
    return f"{report.summary.headline}\n" + "\n\n".join(map(_lines, blocks(report)))


def _lines(block: list[str] | Table) -> str:
    if isinstance(block, Table):
        rows = [[printable(cell) for cell in row] for row in (block.header, *block.rows)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    return "\n".join(textwrap.fill(text, WIDTH, subsequent_indent="  " if text[0] == "-" else "") for text in block)
