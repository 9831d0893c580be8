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


class Code(NamedTuple):
    text: str


class Note(NamedTuple):
    """A paragraph that stands out."""

    kind: Literal["file", "next", "caution"]
    text: str


class Items(NamedTuple):
    texts: Sequence[str]


class Bar(NamedTuple):
    percentages: dict[str, int]


class Folded(NamedTuple):
    """Parts that the reader opens."""

    summary: str
    parts: Sequence[Any]


Part = str | Note | Items | Bar | Table | Folded | Code | list[Figure]


class Section(NamedTuple):
    title: str
    parts: Sequence[Part]
    overline: str = ""  # a few words above the title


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


def _bar(bar: Bar) -> str:
    spans = keys = ""
    for i, (name, share) in enumerate(bar.percentages.items()):
        spans += f'<span class="part{i}" style="width: {share}%"></span>'
        keys += f'<span><i class="part{i}"></i>{escape(name)} {share}%</span>'
    return f'<div class="bar">{spans}</div><p class="keys">{keys}</p>'


def _item(text: str) -> str:
    if len(text) <= LONGEST_ITEM:
        return f"<li>{escape(text)}</li>"
    start = textwrap.shorten(text, FOLDED_ITEM, placeholder=" …")
    return f"<li><details><summary>{escape(start)}</summary>{escape(text)}</details></li>"


def _part(part: Part) -> str:
    if isinstance(part, str):
        return f"<p>{escape(part)}</p>"
    if isinstance(part, Note):
        return f'<p class="{part.kind}">{escape(part.text)}</p>'
    if isinstance(part, Items):
        return f"<ul>{''.join(map(_item, part.texts))}</ul>" if part.texts else ""
    if isinstance(part, Folded):
        return f"<details><summary>{escape(part.summary)}</summary>{''.join(map(_part, part.parts))}</details>"
    if isinstance(part, Bar):
        return _bar(part)
    if isinstance(part, Code):
        return f"<pre>{escape(part.text)}</pre>"
    if isinstance(part, Table):
        head = "".join(f"<th>{escape(name)}</th>" for name in part.header)
        body = "".join(f"<tr>{''.join(f'<td>{escape(cell)}</td>' for cell in row)}</tr>" for row in part.rows)
        return f'<div class="wide"><table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>'
    return f'<div class="figures">{"".join(map(_figure, part))}</div>'


def fragment(sections: Sequence[Section]) -> str:
    """The body of a page, with styles that reach nothing around it. The first section is the headline."""
    style = files("jaxbv.views").joinpath("page.css").read_text(encoding="utf-8")
    body = ""
    for i, (title, parts, overline) in enumerate(section for section in sections if section.parts):
        tag = "h2" if i else "h1"
        heading = f"<{tag}>{escape(title)}</{tag}>" if title else ""
        above = _part(Note("file", overline)) if overline else ""
        body += f"<section>{above}{heading}{''.join(map(_part, parts))}</section>\n"
    return f'<style>{style}</style>\n<div class="jaxbv">\n{body}</div>'


def document(title: str, sections: Sequence[Section]) -> str:
    return (
        '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{escape(title)}</title>\n</head>\n<body>\n{fragment(sections)}\n</body>\n</html>\n"
    )


def notebook_view(summary: str, figures: list[Figure]) -> str:
    return fragment([Section("", [Code(summary), figures])])


def as_text(blocks: Sequence[list[str] | Table]) -> str:
    """Runs of paragraphs, and tables, for `print`."""
    return "\n\n".join(map(_lines, blocks))


def _lines(block: list[str] | Table) -> str:
    if isinstance(block, Table):
        rows = [[printable(cell) for cell in row] for row in (block.header, *block.rows)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    return "\n".join(textwrap.fill(text, WIDTH, subsequent_indent="  " if text[0] == "-" else "") for text in block)
