"""How a model's prediction moves along one column."""

from typing import TYPE_CHECKING, Any

import numpy as np

from jaxbv.inputs.arrays import DATES
from jaxbv.study.fitting import Fit
from jaxbv.study.problem import Data

if TYPE_CHECKING:
    from matplotlib.axes import Axes

AVERAGED_ROWS, POINTS = 100, 25
ENDS = (0.01, 0.99)
MOST_CATEGORIES = 12
SECONDS_A_DAY = 86_400
SEED = 0


def plot_effect(model: Fit, data: Data, column: str, ax: "Axes | None") -> "Axes":
    """The mean prediction over some rows, with the column set to each of its values in turn.

    A number's effect is that on the rows where it is known.
    """
    from jaxbv.views.plots import fits

    X, encoder, target = data.source.take(np.flatnonzero(data.w)), model.encoder, model.target
    owner = encoder.owners[encoder.sources.index(column)]
    inputs, categories = np.flatnonzero(encoder.owners == owner), encoder.categories[owner]
    if (flag := dict(encoder.flags).get(owner)) is not None:
        is_known = X[:, np.flatnonzero(encoder.owners == flag)[0]] == 0
        X = X[is_known] if is_known.any() else X
    if categories is None:
        places: Any = np.unique(np.quantile(X[:, inputs[0]], np.linspace(*ENDS, POINTS), method="nearest"))
        settings = places[:, None]
        if encoder.kinds and encoder.kinds[owner] == DATES:
            places = np.datetime64(0, "s") + (places * SECONDS_A_DAY).astype("timedelta64[s]")
    else:
        every = np.eye(len(categories))[:, -len(inputs) :]  # two categories have one indicator
        shares = [np.mean((X[:, inputs] == setting).all(1)) for setting in every]
        commonest = np.sort(np.argsort(shares)[-MOST_CATEGORIES:])
        places, settings = [categories[k] for k in commonest], every[commonest]

    rows = X[np.random.default_rng(SEED).permutation(len(X))[:AVERAGED_ROWS]]  # even steps could hit one weekday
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
