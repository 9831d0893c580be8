"""What a sweep returns, and the choice of its best cell."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxbv.grid import folds
from jaxbv.inputs.types import Rule
from jaxbv.models.fitting import Choice
from jaxbv.results.fields import fields_of
from jaxbv.results.model import Model
from jaxbv.sweeps import running
from jaxbv.sweeps.errors import SweepErrors
from jaxbv.sweeps.per_target import best as best_for_each
from jaxbv.text.console import for_console
from jaxbv.views import cells, summaries
from jaxbv.views.page import Figure, notebook_view

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Best(Choice):
    """A degree (or width) and λ, or some `params`. `model` is refitted on all of X when it is first asked for."""

    edge: str = ""  # a sentence, if it lies where the grid ends
    mean_terms_in_use: float | None = None  # over the folds, under an L1 penalty
    target_val_error: np.ndarray | None = None  # (target,), where each has its own λ

    @property
    def rate(self) -> float | None:
        """The learning rate, from a sweep over `rates`."""
        return self.models.setting("rate")

    @cached_property
    def model(self) -> Model:
        """A user's own scikit-learn estimator comes back as one."""
        own = self.models.family.own_model(self.fit.predictor)
        return Model.of(self.fit) if own is None else own

    def _summary(self) -> str:
        return ". ".join(filter(None, [summaries.describe(self, self.mean_terms_in_use), self.edge]))

    def __repr__(self) -> str:
        return for_console(self._summary())


class Sweep(SweepErrors):
    """Errors are mean losses without the penalty: under squared loss, half the MSE.

    Attributes:
        train_error, val_error, converged, status, grad_norm, scores[name]: (degree, lam, size, fold).
        mean_train, mean_val, se, mean_scores[name]: (degree, lam, size), with folds weighted by their validation rows.
        theta: with `keep_theta`, (degree, lam, size, fold, term), then class above two classes. Absent terms are 0.
        terms_in_use: under an L1 penalty, how many terms are not zero, (degree, lam, size, fold).
        target_val_error: with several targets, (degree, lam, size, fold, target).
        train_error_by_step, val_error_by_step: with `model=`, (width, lam, size, fold, step), after each of `steps`.
        rates: with `rates=`, the learning rates. They are then the first axis of every array.
        params: with `params=`, each parameter's values. They are then the first axis or two.
        predictions: with `keep_predictions`, out of fold, (degree, lam, size, row), then class or target. Classes have
            probabilities. A row that no fold validates is NaN, and one that several do has their mean.
        splits: `splits[fold]` is (train, val), and the subset of size s is `train[:s]`.
        devices, routes: where it ran, and by which numerical routes.
    """

    def best(
        self, rule: Rule = "min", metric: str | Callable[..., float] | None = None, *, per_target: bool = False
    ) -> Best:
        """The best cell at the largest size, among those that converged in every fold.

        With rule="1se", the simplest within one standard error of it: the lowest degree, and then the largest λ.
        Under an L1 penalty, the degree is that with the fewest terms in use at its largest such λ.
        `metric` is one of the sweep's metrics, to choose by in place of the error.
        With several targets, `per_target` gives each its own λ at one degree: `.lam` is then (targets,).
        """
        if per_target:
            if metric is not None:
                raise ValueError("per_target=True chooses by each target's error. Leave out metric.")
            choice, errors = best_for_each(self, rule)
            return Best(**fields_of(choice), target_val_error=errors)
        row, column, size = self.best_index(rule, metric)
        edge = summaries.edge(self, row, column) if rule == "min" else ""
        in_use = None if self.terms_in_use is None else float(self.terms_in_use[row, column, size].mean())
        return Best(**fields_of(self.choice(row, column)), edge=edge, mean_terms_in_use=in_use)

    def to_frame(self) -> "pd.DataFrame":
        """One row for each cell."""
        columns = {"train_error": self.train_error, "val_error": self.val_error, "converged": self.converged}
        if self.steps is not None:
            columns["grad_norm"] = self.grad_norm
        if self.terms_in_use is not None:
            columns["terms_in_use"] = self.terms_in_use
        frame = cells.frame(cells.named_axes(self) | {"fold": np.arange(len(self.splits))}, columns | self.scores)
        frame.attrs["error"] = self.problem.target.error_name
        return frame

    def plot(
        self,
        x: str | None = None,
        ax: "Axes | None" = None,
        *,
        metric: str | Callable[..., float] | None = None,
        label: str | None = None,
        **fixed: Any,
    ) -> "Axes":
        """Training and validation error against "size", "lam" or "degree", or the degree × λ "heatmap".

        With `model=`, "width" or "rate" takes the place of "degree", and "step" shows the training itself. With
        `params=`, each parameter's name is an axis.
        The other axes stay at the best cell, or where `degree=`, `lam=` and `size=` put them. A list there draws a line
        for each value. `metric` is one of the sweep's metrics, to draw in place of the errors. `label` names the line,
        so that several sweeps can share one `ax`.
        """
        from jaxbv.views.plots import sweeps

        return sweeps.plot(self, x, ax, None, metric, label, **fixed)

    def plot_paths(self, ax: "Axes | None" = None, **fixed: Any) -> "Axes":
        """Each coefficient against λ, of a fit to all the rows: at the best degree, or that in `degree=`."""
        from jaxbv.views.plots import sweeps

        self.models.family.check(self.problem, "plot_paths")
        if fixed.keys() & {"lam", "size"}:
            raise ValueError("The paths are of every λ, fitted to all the rows. Leave out lam and size.")
        models = self.models.one(cells.best_through(self, fixed)[self.models.family.axis])
        with np.errstate(invalid="ignore"):  # no row is left to validate on
            path = running.run(self.problem, folds.whole(self.problem), models, self.lams, keep_theta=True)
        return sweeps.plot_paths(path, ax)

    def __repr__(self) -> str:
        return for_console(self._summary())

    def _summary(self) -> str:
        lines = [summaries.heading(self)]
        if not self.failed[:, :, np.argmax(self.sizes)].all():
            lines.append(f"best: {self.best()._summary()}")
            lines.append(f"simplest within one standard error: {self.best('1se')._summary()}")
            if self.steps is not None:
                norm = self.grad_norm[self.best_index()].max()
                lines.append(f"after those steps, the best cell's gradient norm is at most {norm:.3g} in any fold")
        return "\n  ".join(filter(None, [*lines, self.failures]))

    def _repr_html_(self) -> str:
        return notebook_view(self._summary(), [Figure("Errors across the sweep", lambda ax: self.plot(ax=ax))])
