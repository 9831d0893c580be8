"""A learning curve, carried on by forecasts."""

import numpy as np
from matplotlib.axes import Axes

from jaxbv.diagnosis.final_fit import ChosenModel
from jaxbv.diagnosis.forecast import Curve
from jaxbv.models.family import Axis
from jaxbv.views.plots import along, style
from jaxbv.views.plots.along import Band
from jaxbv.views.plots.style import GREEN, GREY, RED
from jaxbv.views.words import Unit

REACH, POINTS = 10, 30  # times the rows, and on the way there


def plot_forecasts(
    curve: Curve, models: dict[str, ChosenModel], floor: float | None, unit: Unit, ax: Axes | None
) -> Axes:
    ax = style.prepared(ax, style.AXIS_NAMES["size"], f"error ({unit.name})")
    train, val = Band.of(curve.train_error, np.zeros(len(curve.rows)), unit), Band.of(curve.val_error, curve.se, unit)
    along.draw(ax, Axis("size", curve.rows, None), [along.Curve(train, val, ~np.isfinite(curve.val_error))])
    rows = np.geomspace(1, REACH, POINTS) * curve.rows.max()
    for (name, model), colour in zip(models.items(), (RED, GREEN), strict=False):
        forecast = model.forecast(rows)
        error, low, high = map(unit.of, (forecast.error, forecast.low, forecast.high))
        ax.plot(rows, error, "--", color=colour, label=f"forecast, {name}")
        ax.fill_between(rows, low, high, color=colour, alpha=0.15, linewidth=0)
        if not ax.get_autoscaley_on():
            style.raise_top(ax, np.max(high, initial=0, where=np.isfinite(high)))
    if floor is not None:
        ax.axhline(unit.of(floor), color=GREY, linestyle=":", linewidth=1, label="noise floor")
    ax.set_xscale("log")
    fewest, most = ax.dataLim.intervalx
    ax.set_xlim(fewest / 1.1, most * 1.05)
    style.plain_log(ax.xaxis, most / fewest)
    style.legend_below(ax)
    return ax
