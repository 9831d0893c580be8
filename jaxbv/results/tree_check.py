"""What `check_gradient` found for a function of a pytree."""

from typing import TYPE_CHECKING, Any

import numpy as np

from jaxbv.results.gradient_check import Counterexample, GradientCheck, places
from jaxbv.study.tree_function import ROOT
from jaxbv.study.tree_trials import LeafTrial, TreeTrials
from jaxbv.views import tree_checks

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_NAMED = 1000  # entries of one leaf


class TreeCheck(TreeTrials, GradientCheck):
    """The cost and its gradients at the given params. Each gradient is a pytree like them.

    Attributes:
        analytic: the user's gradient, or None if none was given.
        autodiff: None where JAX cannot differentiate the cost.
        numeric: NaN in the entries that a sample left out.
        wrong: names such as "params['w'][0, 2]", up to 1,000 a leaf. For one bare array, its indices.
        wrong_leaves: names such as "params['w']".
        counterexample: the point nearby where the gradient fails, if the given one hid that or has a kink.
    """

    loss = "custom"

    def _tree(self, leaves: list[LeafTrial], name: str) -> Any:
        arrays = [getattr(leaf, name) for leaf in leaves]
        return None if arrays[0] is None else self.rebuild(arrays)

    @property
    def analytic(self) -> Any:
        return self._tree(self.given, "analytic")

    @property
    def autodiff(self) -> Any:
        return self._tree(self.given, "autodiff")

    @property
    def numeric(self) -> Any:
        return self._tree(self.given, "numeric")

    @property
    def wrong_leaves(self) -> list[str]:
        return [leaf.name for leaf in self.deciding if leaf.fails]

    @property
    def wrong(self) -> list[Any]:
        first = self.deciding[0]
        if first.name == ROOT and first.claimed.ndim and first.wrong.any():
            return places(first.wrong)
        names = []
        for leaf in (own for own in self.deciding if own.fails):
            entries = np.flatnonzero(leaf.wrong)[:MOST_NAMED]
            names += [tree_checks.entry_name(leaf, entry) for entry in entries] or [leaf.name]
        return names

    @property
    def hint(self) -> str:
        return tree_checks.hint(self)

    @property
    def ok(self) -> bool:
        return not self.hint

    @property
    def counterexample(self) -> Counterexample | None:
        if self.deciding is self.given or not self.wrong_leaves:
            return None
        gradients = (self._tree(self.nearby, name) for name in ("autodiff", "analytic"))
        return Counterexample(self.rebuild(self.nearby_point), np.zeros(()), *gradients)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """How far each entry is from what it should be, leaf by leaf."""
        from jaxbv.views.plots import gradients

        groups = [
            gradients.Group(
                leaf.name, tree_checks.differences(leaf.claimed, leaf.reference).ravel(), leaf.wrong.ravel()
            )
            for leaf in self.deciding
        ]
        is_numeric = any(leaf.reference is leaf.numeric for leaf in self.deciding)
        return gradients.differences(groups, "finite differences" if is_numeric else "autodiff", ax)

    def __repr__(self) -> str:
        return tree_checks.summary(self)
