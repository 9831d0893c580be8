"""HTML from plain parts. All text is escaped here, and the page loads nothing from outside itself."""

import base64
import io
from collections.abc import Callable, Sequence
from html import escape
from importlib.resources import files
from typing import Any, NamedTuple


class Figure(NamedTuple):
    caption: str
    draw: Callable[[Any], Any]  # is given the axes to draw on


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


class Code(NamedTuple):
    text: str


class Section(NamedTuple):
    title: str
    parts: Sequence[str | Table | Code | list[Figure]]


def _figure(figure: Figure) -> str:
    from jaxbv.views.plots.style import new_figure

    canvas, image = new_figure(), io.BytesIO()
    figure.draw(canvas.axes[0])
    canvas.savefig(image, format="png", dpi=150)
    source, caption = base64.b64encode(image.getvalue()).decode(), escape(figure.caption)
    return (
        f'<figure><img alt="{caption}" src="data:image/png;base64,{source}"><figcaption>{caption}</figcaption></figure>'
    )


def _part(part: str | Table | Code | list[Figure]) -> str:
    if isinstance(part, str):
        return f"<p>{escape(part)}</p>"
    if isinstance(part, Code):
        return f"<pre>{escape(part.text)}</pre>"
    if isinstance(part, Table):
        head = "".join(f"<th>{escape(name)}</th>" for name in part.header)
        body = "".join(f"<tr>{''.join(f'<td>{escape(cell)}</td>' for cell in row)}</tr>" for row in part.rows)
        return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
    return f'<div class="figures">{"".join(map(_figure, part))}</div>'


def fragment(sections: Sequence[Section]) -> str:
    """The body of a page, with styles that reach nothing around it. The first section is the headline."""
    style = files("jaxbv.views").joinpath("page.css").read_text(encoding="utf-8")
    body = ""
    for i, (title, parts) in enumerate(sections):
        tag = "h2" if i else "h1"
        heading = f"<{tag}>{escape(title)}</{tag}>" if title else ""
        body += f"<section>{heading}{''.join(map(_part, parts))}</section>\n"
    return f'<style>{style}</style>\n<div class="jaxbv">\n{body}</div>'


def document(title: str, sections: Sequence[Section]) -> str:
    return (
        '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{escape(title)}</title>\n</head>\n<body>\n{fragment(sections)}\n</body>\n</html>\n"
    )


def notebook_view(summary: str, figures: list[Figure]) -> str:
    return fragment([Section("", [Code(summary), figures])])
