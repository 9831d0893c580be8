"""What `check_gradient` found."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxbv.views.page import Figure, notebook_view
from jaxbv.views.tree_checks import differences

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ROWS_SHOWN = 30
NAMES_SHOWN = 8


@dataclass(frozen=True, eq=False)
class Counterexample:
    """A point of jaxbv's choosing, where a formula is wrong."""

    theta: np.ndarray
    lam: np.ndarray
    autodiff: np.ndarray
    analytic: np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class GradientCheck:
    """The cost and three gradients at the given θ and λ. Each gradient has the shape of θ.

    Attributes:
        analytic: the user's formula, or jaxbv's. None for a custom loss with no formula, or a cost checked alone.
        wrong: the indices of the components that disagree with autodiff, at the given point or at `counterexample`.
        hint: what the disagreement suggests.
        counterexample: where the formula fails, if it is right at the given point only by luck.
        own_cost: what the user's function gave for the cost, if it gives one.
    """

    cost: float
    autodiff: np.ndarray
    analytic: np.ndarray | None
    numeric: np.ndarray
    wrong: list[Any]
    hint: str
    loss: str
    counterexample: Counterexample | None = None
    own_cost: float | None = None

    @property
    def ok(self) -> bool:
        return not self.wrong and not self.hint

    def __bool__(self) -> bool:
        return self.ok

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """How far each component of the other gradients is from autodiff's."""
        from jaxbv.views.plots import gradients

        at, is_wrong = self.counterexample or self, np.zeros(self.autodiff.shape, bool)
        for place in self.wrong:
            is_wrong[place] = True
        numeric_is_wrong = is_wrong.ravel() & (at.analytic is None)
        groups = [gradients.Group("numeric", differences(self.numeric, self.autodiff).ravel(), numeric_is_wrong)]
        if at.analytic is not None:
            groups.insert(
                0, gradients.Group("analytic", differences(at.analytic, at.autodiff).ravel(), is_wrong.ravel())
            )
        return gradients.differences(groups, "autodiff", ax)

    def _repr_html_(self) -> str:
        return notebook_view(repr(self), [Figure("The gradients' differences, entry by entry", self.plot)])

    def __repr__(self) -> str:
        lines = [f"Cost {self.cost:.9g} ({self.loss} loss)"]
        if self.own_cost is not None and self.analytic is None:
            verdict = self.hint or "Your cost is right, here and at random values of θ and λ."
            return f"{lines[0]}, and yours is {self.own_cost:.9g}.\n{verdict}"
        gradients = {"autodiff": self.autodiff, "analytic": self.analytic, "numeric": self.numeric}
        if other := self.counterexample:
            lam = "one λ a column" if np.ndim(other.lam) else f"λ = {other.lam:.6g}"
            lines += _table(gradients, [])
            lines.append(f"This point hides a mistake, which shows at a random θ with {lam}:")
            lines += _table({"θ": other.theta, "autodiff": other.autodiff, "analytic": other.analytic}, self.wrong)
        else:
            lines += _table(gradients, self.wrong)
        if self.wrong:
            more = f" and {len(self.wrong) - NAMES_SHOWN} more" if len(self.wrong) > NAMES_SHOWN else ""
            lines.append(f"The gradients disagree at {', '.join(map(_name, self.wrong[:NAMES_SHOWN]))}{more}.")
        lines.append("The gradients agree." if self.ok else self.hint)
        return "\n".join(lines).strip()


def places(marked: np.ndarray) -> list[Any]:
    """The indices of the marked components: numbers, or (term, class) above two classes."""
    return [at[0] if len(at) == 1 else tuple(at) for at in np.argwhere(marked).tolist()]


def _table(columns: dict[str, Any], wrong: list[Any]) -> list[str]:
    """A row for each component. Where they do not all fit, the wrong ones are kept."""
    every, marked = places(np.ones_like(columns["autodiff"])), set(wrong)
    wrong_first = sorted(every, key=lambda at: at not in marked)
    lines = [f"{'':10}" + "".join(f"{name:>18}" for name in columns)]
    for at in sorted(wrong_first[:ROWS_SHOWN]):
        cells = "".join(f"{'-':>18}" if values is None else f"{values[at]:18.9g}" for values in columns.values())
        lines.append(f"{_name(at):10}{cells}" + ("  <- wrong" if at in marked else ""))
    if len(every) > ROWS_SHOWN:
        lines.append(f"... and {len(every) - ROWS_SHOWN} more components")
    return lines


def _name(at: Any) -> str:
    return f"θ[{str(at).strip('()')}]"
