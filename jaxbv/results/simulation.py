"""What `simulate` returns."""

from typing import TYPE_CHECKING, Literal, Unpack

import numpy as np

from jaxbv.results.sweep import Through
from jaxbv.sweeps.simulation import Risk
from jaxbv.text.console import for_console
from jaxbv.views import cells, summaries
from jaxbv.views.page import Figure, notebook_view

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


class Simulation(Risk):
    """Arrays are (degree, lam, size), in half the MSE.

    Attributes:
        bias2: how far the mean of the rounds' fits is from the truth.
        variance: how far the fits are from their mean.
        noise: what the truth itself would score.
        error, se: the sum of those three, and its standard error across the rounds.
        converged, failed: whether every round converged, and whether any failed. A network may do neither.
    """

    @property
    def degrees(self) -> np.ndarray:
        return np.asarray(self.models.along("degree"))

    @property
    def widths(self) -> np.ndarray | None:
        return self.models.along("width")

    def to_frame(self) -> "pd.DataFrame":
        """One row for each cell."""
        names = ("bias2", "variance", "noise", "error", "se", "converged")
        return cells.frame(cells.named_axes(self), {name: getattr(self, name) for name in names})

    def plot(
        self,
        x: Literal["degree", "width", "lam", "size"] | None = None,
        ax: "Axes | None" = None,
        **fixed: Unpack[Through],
    ) -> "Axes":
        """The parts against "degree", "lam" or "size".

        The other axes stay at the best cell of the largest size, or where `degree=`, `lam=` and `size=` put them.
        """
        from jaxbv.views.plots.parts import plot_simulation

        return plot_simulation(self, x, ax, fixed)

    def plot_fits(self, ax: "Axes | None" = None, **fixed: Unpack[Through]) -> "Axes":
        """For one input: some rounds' fitted curves, the mean of them all, and the truth. `fixed` is as for `plot`."""
        from jaxbv.views.plots.parts import plot_fits

        return plot_fits(self, ax, fixed)

    def __repr__(self) -> str:
        return for_console(summaries.simulation(self))

    def _repr_html_(self) -> str:
        figures = [Figure("Bias, variance and noise", lambda ax: self.plot(ax=ax))]
        if self.curves is not None:
            figures.append(Figure("The fits of the best cell", self.plot_fits))
        return notebook_view(summaries.simulation(self), figures)
