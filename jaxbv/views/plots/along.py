"""A sweep's errors or scores along one of its axes: one curve or several, with the choices marked on a single one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from jaxbv.models.family import Axis
from jaxbv.sweeps.errors import TIE
from jaxbv.views.plots import style
from jaxbv.views.plots.style import BLUE, CYCLE, GREY, ORANGE, RED, literal
from jaxbv.views.words import Unit

MOST_MARKERS, COUNTS_SHOWN = 40, 10
REACH_SE, REACH_SHARE = 8, 0.5  # a λ curve is shown this far from its best value: in standard errors, or of that value
TRAINING_ROOM, MARGIN = 0.7, 0.1  # of the height that the validation curves take
WILD, HEADROOM = 6, 1.4  # times the lowest error, and the highest of the others
CURVE, ONE_CURVE_ONLY = "validation curve", "one curve only"  # tags, by which a later plot on the axes finds artists


class Band(NamedTuple):
    mean: np.ndarray
    se: np.ndarray

    @classmethod
    def of(cls, error: np.ndarray, se: np.ndarray, unit: Unit) -> "Band":
        return cls(unit.of(error), unit.of(error + se) - unit.of(error))


class Curve(NamedTuple):
    train: Band | None  # None for a score
    val: Band
    failed: np.ndarray
    name: str | None = None
    terms_in_use: np.ndarray | None = None

    def in_order(self, order: np.ndarray) -> "Curve":
        """With NaN where a fit failed."""

        def arranged(band: Band) -> Band:
            return Band(np.where(self.failed, np.nan, band.mean)[order], band.se[order])

        terms = None if self.terms_in_use is None else self.terms_in_use[order]
        return Curve(self.train and arranged(self.train), arranged(self.val), self.failed[order], self.name, terms)


def draw(ax: Axes, along: Axis, curves: Sequence[Curve], higher_is_better: bool = False) -> None:
    """Each curve within one standard error. Named ones have a colour each, also among those already on `ax`."""
    axis, values = along.name, style.positions(along.values)
    order, sign = np.argsort(values, kind="stable"), -1 if higher_is_better else 1
    x, curves = values[order], [curve.in_order(order) for curve in curves]
    earlier = count_curves(ax)
    for artist in ax.findobj(lambda artist: artist.get_gid() == ONE_CURVE_ONLY):
        artist.remove()
    for number, curve in enumerate(curves, earlier):
        _draw_curve(ax, x, curve, CYCLE[number % len(CYCLE)])
    mark_failures(ax, x[np.any([curve.failed for curve in curves], axis=0)])
    style.scale_x(ax, axis, np.concatenate([line.get_xdata() for line in ax.lines if line.get_gid() == CURVE]))
    style.name_ticks(ax, along.values)
    if axis == "lam":
        _show_best(ax, curves, sign)
    elif curves[0].train is not None:
        bands = [band for curve in curves for band in (curve.train, curve.val) if band]
        drawn = np.concatenate([edge for band in bands for edge in (band.mean, band.mean + band.se)])
        style.scale_errors(ax, np.concatenate([curve.val.mean for curve in curves]), drawn)
    if len(curves) == 1 and not earlier and axis != "size":
        _mark_choices(ax, axis, x, curves[0], sign, None if along.richness is None else along.richness[order])
    style.legend_below(ax)


def count_curves(ax: Axes) -> int:
    return sum(line.get_gid() == CURVE for line in ax.lines)


def _draw_curve(ax: Axes, x: np.ndarray, curve: Curve, colour: str) -> None:
    square, circle = ("s", "o") if len(x) <= MOST_MARKERS else ("", "")
    if curve.train is not None and curve.name is None:
        ax.plot(x, curve.train.mean, color=BLUE, marker=square, markersize=4, label="training")
        _shade(ax, x, curve.train, BLUE)
    elif curve.train is not None:
        ax.plot(x, curve.train.mean, "--", color=colour, linewidth=1)
        if "training" not in ax.get_legend_handles_labels()[1]:
            ax.plot([], [], "--", color=GREY, linewidth=1, label="training")
    colour, label = (ORANGE, "validation ± 1 s.e.") if curve.name is None else (colour, literal(curve.name))
    ax.plot(x, curve.val.mean, color=colour, marker=circle, markersize=4, label=label, gid=CURVE)
    _shade(ax, x, curve.val, colour, stops_at_zero=curve.train is not None)


def _shade(ax: Axes, x: np.ndarray, band: Band, colour: str, stops_at_zero: bool = True) -> None:
    mean, se = band
    low = np.where((mean >= 0) & stops_at_zero, np.maximum(mean - se, 0), mean - se)  # a custom loss may be negative
    ax.fill_between(x, low, mean + se, color=colour, alpha=0.18, linewidth=0)


def mark_failures(ax: Axes, x: np.ndarray) -> None:
    if len(x):
        ax.plot(x, np.full(len(x), 0.9), "x", color=RED, label="did not converge", transform=ax.get_xaxis_transform())


def without_wild(ax: Axes, values: np.ndarray, errors: np.ndarray) -> None:
    """Fit the axis of a plot of `errors` against `values` to the ordinary ones, and mark the others at its top."""
    finite = np.isfinite(errors)
    wild = finite & (errors > WILD * errors[finite].min(initial=np.inf))
    if wild.any():
        ax.set(yscale="linear", ylim=(0, HEADROOM * errors[finite & ~wild].max()))
        at_top: dict = {"transform": ax.get_xaxis_transform(), "clip_on": False}
        ax.plot(values[wild], np.ones(wild.sum()), "^", color=ORANGE, label="off the scale", **at_top)
        style.legend_below(ax)


def _around_best(val: Band, sign: int) -> np.ndarray:
    """Values that the y axis must hold: the best, its neighbours, and as much more as leaves the dip in sight."""
    mean, se = sign * val.mean, np.nan_to_num(val.se, posinf=0)
    best = int(np.nanargmin(mean))
    reach = mean[best] + max(REACH_SE * se[best], REACH_SHARE * abs(mean[best]))
    neighbours = np.minimum(mean[max(best - 1, 0) : best + 2], reach + style.WIDEST_LINEAR * abs(reach))
    return sign * np.array([mean[best] - se[best], min(np.nanmax(mean + se), reach), *neighbours])


def _show_best(ax: Axes, curves: Sequence[Curve], sign: int) -> None:
    """An axis from zero, or up to a large λ's error, would flatten the dip in which λ is chosen."""
    held = [_around_best(curve.val, sign) for curve in curves if np.isfinite(curve.val.mean).any()]
    if not held:
        return
    low, high = np.nanmin(np.concatenate(held)), np.nanmax(np.concatenate(held))
    training = np.concatenate([[], *(curve.train.mean for curve in curves if curve.train)])
    low = min(low, max(np.nanmin(training, initial=low), low - TRAINING_ROOM * (high - low)))
    margin = MARGIN * ((high - low) or abs(high) or 1)
    bottom, top = (max(low - margin, 0) if low >= 0 else low - margin), high + margin
    if not ax.get_autoscaley_on():  # the axes may be shared
        bottom, top = min(bottom, ax.get_ylim()[0]), max(top, ax.get_ylim()[1])
    ax.set_ylim(bottom, top)


def _mark_choices(ax: Axes, axis: str, x: np.ndarray, curve: Curve, sign: int, richness: np.ndarray | None) -> None:
    if axis == "lam" and curve.terms_in_use is not None:
        terms_along_top(ax, x, curve.terms_in_use, "terms in use (mean over the folds)")
    mean = sign * curve.val.mean
    if np.isfinite(mean).sum() <= 2:
        return
    tied = np.flatnonzero(np.isclose(mean, np.nanmin(mean), rtol=TIE, atol=0))
    best = tied[0 if richness is None else np.argmin(richness[tied])]  # the simplest, as `best` chooses
    line: dict = {"color": GREY, "linewidth": 1, "gid": ONE_CURVE_ONLY}
    ax.axvline(x[best], linestyle=":", label="lowest validation error" if curve.train else "best score", **line)
    if axis == "lam":
        simplest = x[mean <= mean[best] + np.nan_to_num(curve.val.se[best])].max()
        ax.axvline(simplest, linestyle="-.", label="largest λ within 1 s.e.", **line)
    if axis == "rate" or curve.train is None or richness is None:
        return
    is_rising, is_falling = (richness[1:] >= richness[:-1]).all(), (richness[1:] <= richness[:-1]).all()
    if not (is_rising or is_falling):
        return
    left, right = ("high bias", "high variance") if is_rising else ("high variance", "high bias")
    # A λ curve may leave through the top of the axes, so its words go beside the axis's label.
    level, height = (ax.xaxis.label, 1) if axis == "lam" else ("axes fraction", 0.99)
    words: dict = {"xycoords": ("axes fraction", level), "va": "top", "color": GREY, "fontsize": "small"}
    if best > 0:
        ax.annotate(f"← {left}", (0.01, height), gid=ONE_CURVE_ONLY, **words)
    if best < len(x) - 1:
        ax.annotate(f"{right} →", (0.99, height), ha="right", gid=ONE_CURVE_ONLY, **words)


def terms_along_top(ax: Axes, lams: np.ndarray, counts: np.ndarray, label: str) -> None:
    """Say above a plot against λ how many terms are in use."""
    shown = np.argsort(lams)[np.unique(np.linspace(0, len(lams) - 1, COUNTS_SHOWN).round().astype(int))]
    top = ax.secondary_xaxis("top", gid=ONE_CURVE_ONLY)
    top.set_xticks(lams[shown], [f"{count:.0f}" for count in counts[shown]])
    top.set_xticks([], minor=True)
    top.set_xlabel(label)
