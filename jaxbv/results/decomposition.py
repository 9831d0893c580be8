"""What `decompose` returns."""

from typing import TYPE_CHECKING, Any

import numpy as np

from jaxbv.diagnosis.decomposition import Components
from jaxbv.results.fields import fields_of
from jaxbv.results.sweep import Best, Sweep
from jaxbv.text.console import for_console
from jaxbv.views import cells, summaries
from jaxbv.views.page import Figure, notebook_view

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


class Decomposition(Components):
    """Arrays are (degree, lam), in the error's units, and `bias2` + `variance` + `noise` is `error`.

    `sweep` holds each round's own errors along its fold axis.
    """

    sweep: Sweep

    @property
    def degrees(self) -> np.ndarray:
        return self.sweep.degrees

    @property
    def widths(self) -> np.ndarray | None:
        return self.sweep.widths

    @property
    def lams(self) -> np.ndarray:
        return self.sweep.lams

    @property
    def params(self) -> dict[str, list[Any]]:
        return self.sweep.params

    @property
    def loss(self) -> str:
        return self.sweep.loss

    def to_frame(self) -> "pd.DataFrame":
        axes, names = cells.named_axes(self.sweep), ("bias2", "variance", "noise", "error", "converged")
        return cells.frame(cells.without(axes, "size"), {name: getattr(self, name) for name in names})

    def best(self) -> Best:
        """The cell with the least `error`. Its `val_error` is that of the rounds."""
        first, second, _ = cells.index(self.sweep, cells.lowest(self.sweep, self.error[..., None], {}))
        return Best(**fields_of(self.sweep.choice(first, second)))

    def plot(self, x: str | None = None, ax: "Axes | None" = None, **fixed: Any) -> "Axes":
        """The parts against "degree", "lam" or a parameter. The other axis stays at the best cell, or at `fixed`."""
        from jaxbv.views.plots.parts import plot_decomposition

        return plot_decomposition(self, x, ax, **fixed)

    def __repr__(self) -> str:
        return for_console(summaries.decomposition(self))

    def _repr_html_(self) -> str:
        return notebook_view(
            summaries.decomposition(self), [Figure("Bias, variance and noise", lambda ax: self.plot(ax=ax))]
        )
