"""HTML or text from plain parts. All text is escaped here, and a page loads nothing from outside itself."""

import base64
import html
import io
import textwrap
from collections.abc import Callable, Sequence
from importlib.resources import files
from typing import Any, Literal, NamedTuple

from jaxbv.text.messages import printable

DOTS_AN_INCH = 130
WIDTH = 110  # of text
LONGEST_ITEM, FOLDED_ITEM = 400, 160  # characters. A longer item shows only its start, until it is opened


class Figure(NamedTuple):
    caption: str
    draw: Callable[[Any], Any]  # is given the axes to draw on


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


class Html(str):
    """Markup that is ready. Any other text is escaped."""


Part = str | Table | list[Figure]  # plain text is a paragraph


def escape(text: str) -> str:
    """Markup stays text, and control characters are spelled out."""
    return html.escape("\n".join(map(printable, text.split("\n"))))


def _figure(figure: Figure) -> str:
    from jaxbv.views.plots.style import new_figure, plain_ticks

    canvas, image = new_figure(), io.BytesIO()
    figure.draw(canvas.axes[0])
    plain_ticks(canvas.axes[0])
    canvas.savefig(image, format="png", dpi=DOTS_AN_INCH)
    source, caption = base64.b64encode(image.getvalue()).decode(), escape(figure.caption)
    return (
        f'<figure><img alt="{caption}" src="data:image/png;base64,{source}"><figcaption>{caption}</figcaption></figure>'
    )


def note(kind: Literal["file", "next", "caution"], text: str) -> Html:
    """A paragraph that stands out, unless it is empty."""
    return Html(text and f'<p class="{kind}">{escape(text)}</p>')


def code(text: str) -> Html:
    return Html(f"<pre>{escape(text)}</pre>")


def items(texts: Sequence[str]) -> Html:
    return Html(f"<ul>{''.join(map(_item, texts))}</ul>" if texts else "")


def _item(text: str) -> str:
    start = textwrap.shorten(text, FOLDED_ITEM, placeholder=" …")
    return f"<li>{escape(text) if len(text) <= LONGEST_ITEM else folded(start, [Html(escape(text))])}</li>"


def folded(summary: str, parts: Sequence[Part]) -> Html:
    """Parts that the reader opens."""
    return Html(f"<details><summary>{escape(summary)}</summary>{''.join(map(_html, parts))}</details>")


def long_table(table: Table, most: int, others: str = "more") -> list[Part]:
    """Its first rows, and the others folded."""
    first, rest = table._replace(rows=table.rows[:most]), table._replace(rows=table.rows[most:])
    return [first, folded(f"{len(rest.rows):,} {others}", [rest])] if rest.rows else [first]


def _html(part: Part) -> str:
    if isinstance(part, str):
        return part if isinstance(part, Html) else f"<p>{escape(part)}</p>"
    if isinstance(part, Table):
        head = "".join(f"<th>{escape(name)}</th>" for name in part.header)
        body = "".join(f"<tr>{''.join(f'<td>{escape(cell)}</td>' for cell in row)}</tr>" for row in part.rows)
        return f'<div class="wide"><table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>'
    return f'<div class="figures">{"".join(map(_figure, part))}</div>'


def fragment(sections: dict[str, list[Part]], overline: str = "") -> str:
    """The body of a page, with styles that reach nothing around it. `overline` goes above the first title."""
    style = files("jaxbv.views").joinpath("page.css").read_text(encoding="utf-8")
    body = ""
    for title, parts in sections.items():
        heading = f"<h2>{escape(title)}</h2>" if body else f"{note('file', overline)}<h1>{escape(title)}</h1>"
        body += f"<section>{heading if title else ''}{''.join(map(_html, parts))}</section>\n" if parts else ""
    return f'<style>{style}</style>\n<div class="jaxbv">\n{body}</div>'


def document(title: str, body: str) -> str:
    return (
        '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{escape(title)}</title>\n</head>\n<body>\n{body}\n</body>\n</html>\n"
    )


def notebook_view(summary: str, figures: list[Figure]) -> str:
    return fragment({"": [code(summary), figures]})


def as_text(blocks: Sequence[list[str] | Table]) -> str:
    """Runs of paragraphs, and tables, for `print`."""
    return "\n\n".join(map(_lines, blocks))


def _lines(block: list[str] | Table) -> str:
    if isinstance(block, Table):
        rows = [[printable(cell) for cell in row] for row in (block.header, *block.rows)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    return "\n".join(textwrap.fill(text, WIDTH, subsequent_indent="  " if text[0] == "-" else "") for text in block)
