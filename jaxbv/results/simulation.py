"""What `simulate` returns."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from jaxbv.sweeps.simulation import Risk
from jaxbv.text.console import for_console
from jaxbv.views import cells, summaries
from jaxbv.views.page import Figure, notebook_view

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


class Lowest(NamedTuple):
    """A simulation's best cell. It has no model, since each round fits other rows."""

    degree: int
    width: int | None
    lam: float | None
    params: dict[str, Any]
    error: float


class Simulation(Risk):
    """Arrays are (degree, lam, size), in half the MSE or, for classes, in log loss.

    Attributes:
        bias2: how far the mean of the rounds' fits is from the truth.
        variance: how far the fits are from their mean.
        noise: what the truth itself would score.
        error, se: the sum of those three, and its standard error across the rounds.
        misclassified: for classes, the share of new rows that a fit gets wrong. Otherwise None.
        converged, failed: whether every round converged, and whether any failed. A network may do neither.
    """

    @property
    def degrees(self) -> np.ndarray:
        return np.asarray(self.models.along("degree"))

    @property
    def widths(self) -> np.ndarray | None:
        return self.models.along("width")

    @property
    def params(self) -> dict[str, list[Any]]:
        return dict(self.models.family.params)

    def best(self) -> Lowest:
        """The cell with the least error at the largest size, among those that never failed."""
        row, column, _ = at = cells.index(self, cells.lowest(self, self.error, {}))
        if self.failed[at]:
            raise ValueError(f"No cell converged in every round at the largest size, so none is best. {self.failures}")
        model = self.models.at(row, self.lams[column])
        lam, params = float(self.lams[column]) if model.family.has_lam else None, dict(model.family.changes)
        return Lowest(model.setting("degree"), model.setting("width"), lam, params, float(self.error[at]))

    def to_frame(self) -> "pd.DataFrame":
        """One row for each cell."""
        names = ("bias2", "variance", "noise", "error", "se", "misclassified", "converged")
        columns = {name: values for name in names if (values := getattr(self, name)) is not None}
        return cells.frame(cells.named_axes(self), columns)

    def plot(self, x: str | None = None, ax: "Axes | None" = None, **fixed: Any) -> "Axes":
        """The parts against "degree", "lam", "size" or a parameter.

        The other axes stay at the best cell of the largest size, or where `degree=`, `lam=` and `size=` put them.
        """
        from jaxbv.views.plots.parts import plot_simulation

        return plot_simulation(self, x, ax, fixed)

    def plot_fits(self, ax: "Axes | None" = None, **fixed: Any) -> "Axes":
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
