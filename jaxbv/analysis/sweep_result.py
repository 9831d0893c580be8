"""The result of a sweep, and the choice of its best cell."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxbv.analysis.metrics import NAMED, Metric, name_of
from jaxbv.analysis.model import Model, fit_problem
from jaxbv.analysis.problem import Models, Problem
from jaxbv.core.losses import SQUARED
from jaxbv.core.polynomial import terms_of
from jaxbv.grid.splits import Splits
from jaxbv.report.page import Figure, notebook_view
from jaxbv.solvers.solution import Status
from jaxbv.tables.text import quoted

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

    from jaxbv.plots.maps import Star


@dataclass(frozen=True, eq=False, repr=False)
class Best:
    """One choice of degree (or width) and λ. `model` is refitted on all of X when it is first asked for."""

    problem: Problem
    models: Models
    lam: Any
    val_error: float
    edge: str = field(default="", kw_only=True)  # where it lies on the grid's edge, in words

    @property
    def degree(self) -> int:
        return int(self.models.values[0]) if self.models.name == "degree" else 1

    @property
    def width(self) -> int | None:
        return int(self.models.values[0]) if self.models.name == "width" else None

    @property
    def loss(self) -> str:
        return self.problem.target.loss.name

    @cached_property
    def model(self) -> Model:
        return fit_problem(self.problem, self.models, self.lam)

    def __repr__(self) -> str:
        error = f"validation error {self.val_error:.6g} ({self.problem.target.error_name})"
        remark = f". {self.edge}" if self.edge else ""
        return f"{self.models.name} {self.models.values[0]}, λ = {self.lam:g}: {error}{remark}"


@dataclass(frozen=True, eq=False, repr=False)
class Sweep:
    """Errors are mean losses without the penalty: under squared loss, half the MSE.

    Attributes:
        train_error, val_error, converged, status, grad_norm, scores[name]: (degree, lam, size, fold).
        mean_train, mean_val, se, mean_scores[name]: (degree, lam, size), with folds weighted by their validation rows.
        theta: with `keep_theta`, (degree, lam, size, fold, term), then class above two classes. Absent terms are 0.
        splits: `splits[fold]` is (train, val), and the subset of size s is `train[:s]`.
        devices, routes: where it ran, and by which numerical routes.
    """

    problem: Problem
    models: Models
    lams: np.ndarray
    sizes: np.ndarray
    splits: Splits
    train_error: np.ndarray
    val_error: np.ndarray
    val_square: np.ndarray | None
    status: np.ndarray
    grad_norm: np.ndarray
    scores: dict[str, np.ndarray]
    metrics: dict[str, Metric] = field(kw_only=True)
    theta: np.ndarray | None
    devices: tuple[str, ...]
    routes: tuple[str, ...]

    @property
    def degrees(self) -> np.ndarray:
        return self.models.values if self.models.name == "degree" else np.ones_like(self.models.values)

    @property
    def widths(self) -> np.ndarray | None:
        return self.models.values if self.models.name == "width" else None

    @property
    def loss(self) -> str:
        return self.problem.target.loss.name

    @property
    def device(self) -> str:
        return ", ".join(self.devices)

    @property
    def converged(self) -> np.ndarray:
        return self.status == Status.CONVERGED

    @property
    def failed(self) -> np.ndarray:
        """(degree, lam, size): whether any fold did not converge."""
        return self.status.max(-1) != Status.CONVERGED

    @property
    def failures(self) -> str:
        """How many cells did not converge, and why. Empty if all did."""
        counts = np.bincount(self.status.ravel(), minlength=len(Status))
        return " ".join(
            f"{counts[status]:,} of {counts.sum():,} fits did not converge: {status.reason}."
            for status in Status
            if status != Status.CONVERGED and counts[status]
        )

    @cached_property
    def fold_weights(self) -> np.ndarray:
        w = self.problem.scored.w
        return np.array([w[self.splits.val(fold)].sum() for fold in range(len(self.splits))])

    def _mean(self, values: np.ndarray, skip_undefined: bool = False) -> np.ndarray:
        counted = (self.fold_weights > 0) & ~(np.isnan(values) & skip_undefined)
        with np.errstate(all="ignore"):
            return np.where(counted, values, 0) @ self.fold_weights / (counted @ self.fold_weights)

    def standard_error(self, values: np.ndarray) -> np.ndarray:
        """Folds that overlap reuse rows, so they steady this estimate without shrinking it."""
        count = np.count_nonzero(self.fold_weights)
        if count == 1:
            return np.zeros(values.shape[:-1])
        with np.errstate(all="ignore"):
            deviation = values - self._mean(values, True)[..., None]
            variance = self._mean(deviation**2, True) * count / (count - 1)
        return np.sqrt(variance / (count / self.splits.overlap if count > self.splits.overlap else count))

    @cached_property
    def mean_train(self) -> np.ndarray:
        return self._mean(self.train_error)

    @cached_property
    def mean_val(self) -> np.ndarray:
        return self._mean(self.val_error)

    @cached_property
    def mean_scores(self) -> dict[str, np.ndarray]:
        """Folds where a score is undefined are passed over. RMSE is the root of the mean MSE."""
        return {
            name: np.sqrt(self._mean(values**2)) if self.metrics[name] == NAMED["rmse"] else self._mean(values, True)
            for name, values in self.scores.items()
        }

    @cached_property
    def se(self) -> np.ndarray:
        """The standard error of `mean_val`: across the folds or, with one validation set, across its rows."""
        across_folds = self.standard_error(self.val_error)
        if not self.splits.shares_one_validation_set or self.val_square is None:
            return across_folds
        rows = np.count_nonzero(self.problem.scored.w[self.splits.val(0)])
        with np.errstate(all="ignore"):
            variance = np.maximum(self._mean(self.val_square - self.val_error**2), 0)
        return np.hypot(across_folds, np.sqrt(variance / max(rows - 1, 1)))

    @cached_property
    def resolution(self) -> float:
        """Errors closer than this differ only by rounding."""
        y, eps = self.problem.data.y, np.finfo(self.problem.fitting.precision).eps
        return float(eps**2 * (1e4 * y.var() + 16 * np.mean(y**2))) if self.problem.target.loss == SQUARED else 0.0

    def best_index(self, rule: str = "min", metric: Any = None) -> tuple[int, int, int]:
        """Where `best` lies on the first three axes."""
        if rule not in ("min", "1se"):
            raise ValueError(f"Unknown rule {rule!r}. Use 'min' or '1se'.")
        size = int(np.argmax(self.sizes))
        values, se = self.mean_val, self.se
        if metric is not None:
            name = name_of(metric)
            if name not in self.scores:
                has = f"It has {quoted(self.scores)}. " if self.scores else ""
                raise ValueError(f"This sweep has no metric {name!r}. {has}Pass it to sweep in metrics=.")
            values = self.mean_scores[name] * (-1 if self.metrics[name].higher_is_better else 1)
            se = self.standard_error(self.scores[name])
        usable = ~self.failed[:, :, size] & np.isfinite(values[:, :, size])
        if not usable.any():
            cause = self.failures or "The metric is undefined on every fold."
            raise ValueError(f"No cell converged in every fold at the largest size, so none is best. {cause}")
        values = np.where(usable, values[:, :, size], np.inf)
        lowest = np.unravel_index(np.argmin(values), values.shape)
        slack = se[*lowest, size] if rule == "1se" else 0
        near = np.argwhere(values <= values[lowest] + slack + 1e-13 * abs(values[lowest]) + self.resolution)
        row, column = min(near.tolist(), key=lambda at: (self.models.values[at[0]], -self.lams[at[1]]))
        return row, column, size

    def best(self, rule: str = "min", metric: Any = None) -> Best:
        """The best cell at the largest size, among those that converged in every fold.

        With rule="1se", the simplest within one standard error of it: the lowest degree, and then the largest λ.
        """
        row, column, size = self.best_index(rule, metric)
        cell = (self.models.one(row), float(self.lams[column]), float(self.mean_val[row, column, size]))
        return Best(self.problem, *cell, edge=self._edge(row, column) if rule == "min" else "")

    def _edge(self, row: int, column: int) -> str:
        """A sentence on where the grid ends at this cell, or nothing if it does not."""
        name, values, lam = self.models.name, self.models.values, self.lams[column]
        inputs = len(self.problem.varies)
        at_end = {
            f"a higher {name}": values.min() < values[row] == values.max() and (name, values[row]) != ("width", inputs),
            f"a lower {name}": 1 < values[row] == values.min() < values.max(),
            "a larger λ": self.lams.min() < lam == self.lams.max(),
            "a smaller λ": 0 < lam == self.lams.min() < self.lams.max(),
        }
        ways = " or ".join(way for way, ends in at_end.items() if ends)
        return ways and f"That is on the edge of the grid: {ways} may be better"

    def to_frame(self) -> "pd.DataFrame":
        """One row for each cell."""
        import pandas as pd

        grid = np.meshgrid(self.models.values, self.lams, self.sizes, np.arange(len(self.splits)), indexing="ij")
        columns = dict(zip((self.models.name, "lam", "size", "fold"), grid, strict=True))
        columns |= {"train_error": self.train_error, "val_error": self.val_error, "converged": self.converged}
        frame = pd.DataFrame({name: values.ravel() for name, values in (columns | self.scores).items()})
        frame.attrs["error"] = self.problem.target.error_name
        return frame

    def _axes(self) -> dict[str, np.ndarray]:
        return {self.models.name: self.models.values, "lam": self.lams, "size": self.sizes}

    def cell_through(self, fixed: dict[str, Any]) -> list[Any]:
        """A place on each axis: the value in `fixed`, or else the best cell's."""
        usable = (~self.failed & np.isfinite(self.mean_val))[..., np.argmax(self.sizes)].any()
        at = list(self.best_index() if usable else (0, 0, int(np.argmax(self.sizes))))
        axes = self._axes()
        for name, value in fixed.items():
            if name not in axes or not np.isclose(axes[name], value, atol=0).any():
                raise ValueError(f"This sweep has no {name} = {value}. Its axes are {axes}.")
            at[list(axes).index(name)] = int(np.argmax(np.isclose(axes[name], value, atol=0)))
        return at

    def describe_cell(self, at: list[Any]) -> str:
        """Words for the axes that are held still."""
        forms = (self.models.name + " {}", "λ = {:g}", "{:,} training rows")
        held = zip(forms, self._axes().values(), at, strict=True)
        return ", ".join(form.format(values[i]) for form, values, i in held if not isinstance(i, slice))

    def plot(self, x: str | None = None, ax: "Axes | None" = None, **fixed: Any) -> "Axes":
        """Training and validation error against "size", "lam" or "degree", or the degree × λ "heatmap".

        The other axes stay at the best cell, or where `degree=`, `lam=` and `size=` put them.
        """
        from jaxbv.plots import curves, maps

        axes = self._axes()
        long = [name for name, values in axes.items() if len(set(values)) > 1]
        x = x or ("heatmap" if self.models.name in long and "lam" in long else (long or ["size"])[0])
        x = self.models.name if x == "degree" else x
        if x not in (*axes, "heatmap"):
            raise ValueError(f"Unknown x {x!r}. Use {quoted([*axes, 'heatmap'])}.")
        at, label = self.cell_through(fixed), self.problem.target.error_name
        for moving in (0, 1) if x == "heatmap" else (list(axes).index(x),):
            at[moving] = slice(None)
        index, failed = tuple(at), self.failed
        if x == "heatmap":
            errors, star = self.mean_val[index], self._star(at[2])
            ax = maps.heat_map(self.models.name, self.models.values, self.lams, errors, failed[index], star, label, ax)
        else:
            train = curves.Band(self.mean_train[index], self.standard_error(self.train_error)[index])
            val = curves.Band(self.mean_val[index], self.se[index])
            ax = curves.errors(x, axes[x], train, val, failed[index], label, ax)
        ax.set_title(self.describe_cell(at))
        return ax

    def _star(self, size: int) -> "Star | None":
        """The cell that `best` gives. It looks only at the largest size, so at another the star says what it is."""
        from jaxbv.plots.maps import Star

        errors = self.mean_val[:, :, size]
        usable = ~self.failed[:, :, size] & np.isfinite(errors)
        if not usable.any():
            return None
        if self.sizes[size] == self.sizes.max():
            row, column, _ = self.best_index()
            return Star(self.models.values[row], self.lams[column], "best")
        lowest = np.unravel_index(np.where(usable, errors, np.inf).argmin(), errors.shape)
        return Star(self.models.values[lowest[0]], self.lams[lowest[1]], "lowest at this size")

    def plot_paths(self, ax: "Axes | None" = None, **fixed: Any) -> "Axes":
        """Each coefficient, averaged over the folds, against λ. Needs `keep_theta=True`."""
        from jaxbv.plots import curves

        if self.theta is None:
            raise ValueError("This sweep did not keep its coefficients. Run it with keep_theta=True.")
        at = self.cell_through(fixed)
        at[1] = slice(None)
        count, encoder, classes = (
            self.problem.levels(self.models)[at[0]],
            self.problem.encoder,
            self.problem.target.classes,
        )
        theta = self.theta[tuple(at)].mean(1)[:, 1:count]
        names = terms_of(encoder.layout, self.models.degree).names(encoder.inputs)[: count - 1]
        if theta.ndim == 3 and classes is not None:
            names = [f"{name} ({label})" for name in names for label in classes]
        ax = curves.paths(self.lams, theta.reshape(len(theta), -1), names, ax)
        ax.set_title(self.describe_cell(at))
        return ax

    def __repr__(self) -> str:
        counts = " × ".join(f"{len(values)} {name}" for name, values in self._axes().items()).replace("lam", "λ")
        lines = [f"Sweep: {counts} × {len(self.splits)} fold ({self.splits!r}), {self.loss} loss, on {self.device}"]
        if not self.failed[:, :, np.argmax(self.sizes)].all():
            lines += [f"  best: {self.best()!r}", f"  simplest within one standard error: {self.best('1se')!r}"]
        return "\n".join(lines + ([f"  {self.failures}"] if self.failures else []))

    def _repr_html_(self) -> str:
        return notebook_view(repr(self), [Figure("Errors across the sweep", lambda ax: self.plot(ax=ax))])
