"""How a model's prediction moves along one column."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxbv.study.fitting import Fit
from jaxbv.study.problem import Data

if TYPE_CHECKING:
    from matplotlib.axes import Axes

AVERAGED_ROWS, POINTS = 100, 25
ENDS = (0.01, 0.99)
MOST_CATEGORIES = 12


def plot_effect(model: Fit, data: Data, column: str, ax: "Axes | None") -> "Axes":
    """The mean prediction over some rows, with the column set to each of its values in turn."""
    from jaxbv.views.plots import fits

    X, encoder, target = np.asarray(data.X, np.float64)[data.w > 0], model.encoder, model.target
    owner = encoder.owners[encoder.sources.index(column)]
    inputs, categories = np.flatnonzero(encoder.owners == owner), encoder.categories[owner]
    if categories is None:
        places: Any = np.unique(np.quantile(X[:, inputs[0]], np.linspace(*ENDS, POINTS), method="nearest"))
        settings = places[:, None]
    else:
        every = np.eye(len(categories))[:, -len(inputs) :]  # two categories have one indicator
        shares = [np.mean((X[:, inputs] == setting).all(1)) for setting in every]
        commonest = np.sort(np.argsort(shares)[-MOST_CATEGORIES:])
        places, settings = [categories[k] for k in commonest], every[commonest]

    rows = X[:: math.ceil(len(X) / AVERAGED_ROWS)]
    moved = np.repeat(rows[None], len(settings), axis=0)  # (setting, row, input)
    moved[..., inputs] = settings[:, None]
    linear = model.predictor(moved.reshape(-1, X.shape[1]))
    if target.classes is None:
        shown, label = {"": target.response(linear)}, f"predicted {target.name}"
    else:
        shown = dict(zip(map(str, target.classes), target.probabilities(linear), strict=True))
        label = f"probability of each {target.name}"
        if len(shown) == 2:
            last = str(target.classes[-1])
            shown, label = {"": shown[last]}, f"probability of {target.name} = {last}"
    means = {name: values.reshape(len(settings), -1).mean(1) for name, values in shown.items()}
    return fits.effect(places, means, (column, label), ax)
