"""Small charts in plain HTML, which keep their text legible on any screen."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxbv.views.page import Html, escape

LEAST_REACH, MOST_LOSS = 0.1, 0.25  # of the axis to the right of zero; and to its left, as a share of that


class Estimate(NamedTuple):
    name: str
    share: float
    se: float
    is_sure: bool


def side_by_side(charts: dict[str, Html]) -> Html:
    """By their captions."""
    figures = (
        f"<figure><figcaption>{escape(caption)}</figcaption>{chart}</figure>" for caption, chart in charts.items()
    )
    return Html(f'<div class="charts">{"".join(figures)}</div>')


def bar(percentages: dict[str, int]) -> Html:
    """Each name is also that of its colour's class."""
    spans = keys = ""
    for name, share in percentages.items():
        colour = escape(name.split()[-1].lower())
        spans += f'<span class="{colour}" style="width: {share}%"></span>'
        keys += f'<span><i class="{colour}"></i>{escape(name)} {share}%</span>'
    return Html(f'<div class="bar">{spans}</div><p class="keys">{keys}</p>')


def error_bars(estimates: Sequence[Estimate], errors: float) -> Html:
    """A bar from zero for each, with a whisker of so many standard errors each way. The axis cuts off large losses."""
    ends = np.nan_to_num([[each.share - errors * each.se, each.share + errors * each.se] for each in estimates])
    right = np.clip(max(ends[:, 1].max(initial=0, where=ends.sum(1) > 0), LEAST_REACH), 0, 1)
    left = np.clip(ends.min(), -MOST_LOSS * right, 0)

    def span(kind: str, *values: float) -> str:
        start, end = 100 * (np.clip(sorted(values), left, right) - left) / (right - left)
        return f'<span class="{kind}" style="left: {start:.1f}%; width: {end - start:.1f}%"></span>'

    rows = ""
    for each, (low, high) in zip(estimates, ends, strict=True):
        marks = span("zero", 0, 0) + span("sure" if each.is_sure else "unsure", 0, each.share)
        marks += span("whisker", low, high) if high > left else ""
        rows += f'<span>{escape(each.name)}</span><span class="track">{marks}</span><span>{_percent(each.share)}</span>'
    return Html(f'<div class="gains">{rows}</div>')


def _percent(share: float) -> str:
    return "worse" if round(100 * share) < 0 else f"{abs(share):.0%}"
