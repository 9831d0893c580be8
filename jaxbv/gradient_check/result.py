"""What `check_gradient` returns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxbv.gradient_check import view
from jaxbv.gradient_check.view import Comparison
from jaxbv.text.console import for_console
from jaxbv.views.page import Figure, notebook_view

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False)
class Counterexample:
    """A point of jaxbv's choosing, where a gradient is wrong."""

    theta: Any
    lam: np.ndarray
    autodiff: Any
    analytic: Any


@dataclass(frozen=True, eq=False, repr=False)
class GradientCheck:
    """The cost and three gradients at the given point. Each gradient is an array or a pytree like `theta`.

    Attributes:
        autodiff: None where JAX cannot differentiate the cost.
        analytic: the user's gradient, or jaxbv's formula. None where there is neither.
        numeric: by finite differences. NaN in the entries that a sample left out.
        wrong: an array's indices, or a pytree's entries by name, such as "params['w'][0, 2]", up to 1,000 a leaf.
        hint: what the disagreement suggests. Empty if there is none.
        leaves: what is printed and drawn, at the point that the verdict rests on. Each has its "name", its "gradients",
            which of them is the "reference", a mask of its "wrong" entries, and whether it "fails".
        notes: on how it was checked.
        counterexample: where the gradient fails, if the given point hid that or has a kink.
        own_cost: what the user's function gave for the linear model's cost, if it gives one.
        resolution: the most that one entry could be off and still pass.
    """

    cost: float
    autodiff: Any
    analytic: Any
    numeric: Any
    wrong: list[Any]
    hint: str
    loss: str
    leaves: list[dict[str, Any]]
    notes: list[str]
    counterexample: Counterexample | None = None
    own_cost: float | None = None
    resolution: float | None = None

    @property
    def ok(self) -> bool:
        return not self.wrong and not self.hint

    @property
    def wrong_leaves(self) -> list[str]:
        return [leaf["name"] for leaf in self.leaves if leaf["fails"]]

    def __bool__(self) -> bool:
        return self.ok

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """How far each entry is from what it should be."""
        return view.plot([Comparison(**leaf) for leaf in self.leaves], ax)

    def _text(self) -> str:
        heading = f"Cost {self.cost:.9g}" + ("" if self.loss == "custom" else f" ({self.loss} loss)")
        if self.own_cost is not None and self.analytic is None:
            verdict = self.hint or "Your cost is right at every point that was tried."
            return f"{heading}, and yours is {self.own_cost:.9g}.\n{verdict}"
        leaves = [Comparison(**leaf) for leaf in self.leaves]
        verdict = view.agreement(leaves, self.resolution) if self.ok else self.hint
        return "\n".join([heading, *self.notes, *view.tables(leaves), verdict])

    def __repr__(self) -> str:
        return for_console(self._text())

    def _repr_html_(self) -> str:
        return notebook_view(self._text(), [Figure("The gradients' differences, entry by entry", self.plot)])
