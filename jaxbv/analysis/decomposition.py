"""`decompose`: bias, variance and noise by the bootstrap, with the rounds as the grid's fold axis."""

import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxbv.analysis import arrays, axes, copies, folds, frames, limits
from jaxbv.analysis.diagnosis.parts import split_errors
from jaxbv.analysis.diagnosis.survey import check_loss, survey
from jaxbv.analysis.model import ConvergenceWarning
from jaxbv.analysis.options import Splitting, divide
from jaxbv.analysis.problem import Models, Problem
from jaxbv.analysis.sweep import run
from jaxbv.analysis.sweep_result import Sweep
from jaxbv.grid import splits as build
from jaxbv.grid.job import Block
from jaxbv.grid.splits import Splits
from jaxbv.report.page import Figure, notebook_view

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

MOST_SCORED = 20_000  # rows whose predictions are followed through the rounds


@dataclass(frozen=True, eq=False, repr=False)
class Decomposition:
    """Arrays are (degree, lam), in the error's units, and `bias2` + `variance` + `noise` is `error`.

    `sweep` holds each round's own errors along its fold axis.
    """

    sweep: Sweep
    bias2: np.ndarray
    variance: np.ndarray
    noise: np.ndarray

    @property
    def error(self) -> np.ndarray:
        return self.bias2 + self.variance + self.noise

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
    def loss(self) -> str:
        return self.sweep.loss

    @property
    def converged(self) -> np.ndarray:
        return ~self.sweep.failed[..., 0]

    def _parts(self) -> dict[str, np.ndarray]:
        return {"error": self.error, "bias²": self.bias2, "variance": self.variance, "noise": self.noise}

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        first, lam = np.meshgrid(self.sweep.models.values, self.lams, indexing="ij")
        columns = {self.sweep.models.name: first, "lam": lam}
        columns |= {name: getattr(self, name) for name in ("bias2", "variance", "noise", "error", "converged")}
        return pd.DataFrame({name: values.ravel() for name, values in columns.items()})

    def plot(self, x: str | None = None, ax: "Axes | None" = None, **fixed: Any) -> "Axes":
        """The parts against "degree" or "lam". The other axis stays at the best cell, or where `fixed` puts it."""
        from jaxbv.plots import curves

        models = self.sweep.models
        x = x or ("degree" if len(models.values) > 1 else "lam")
        if x not in ("degree", models.name, "lam"):
            raise ValueError(f"Unknown x {x!r}. Use '{models.name}' or 'lam'.")
        at = self.sweep.cell_through(fixed)
        at[x == "lam"], at[2] = slice(None), slice(None)
        parts = {name: np.where(self.converged, values, np.nan)[*at[:2]] for name, values in self._parts().items()}
        axis = ("lam", self.lams) if x == "lam" else models
        ax = curves.decomposition(*axis, parts, ~self.converged[*at[:2]], self.sweep.problem.target.error_name, ax)
        ax.set_title(self.sweep.describe_cell(at))
        return ax

    def __repr__(self) -> str:
        models, name = self.sweep.models, self.sweep.problem.target.error_name
        lines = [
            f"Decomposition: {len(models.values)} {models.name} × {len(self.lams)} λ, {self.sweep.splits!r}, in {name}"
        ]
        if self.converged.any():
            at = np.unravel_index(np.argmin(np.where(self.converged, self.error, np.inf)), self.error.shape)
            error, *parts = (f"{part} {values[at]:.4g}" for part, values in self._parts().items())
            where = f"{models.name} {models.values[at[0]]}, λ = {self.lams[at[1]]:g}"
            lines.append(f"  lowest at {where}: {error} = {' + '.join(parts)}")
        return "\n  ".join(filter(None, ["\n".join(lines), self.sweep.failures]))

    def _repr_html_(self) -> str:
        return notebook_view(repr(self), [Figure("Bias, variance and noise", lambda ax: self.plot(ax=ax))])


def decompose(
    X: Any,
    y: Any,
    *,
    degrees: Any = None,
    lams: Any = None,
    widths: Any = None,
    rounds: int = 200,
    ordered: bool = False,
    **options: Any,
) -> Decomposition:
    """Refit on bootstrap samples, score each on the rows outside it, and split the error into its three parts.

    Args:
        degrees, lams, widths: as for `sweep`.
        ordered: the rows are in time order. Rounds draw runs of the earlier rows, and are scored on the last quarter.
        options: validation, groups, seed, and the fitting options of `sweep`, with squared or logistic loss.
    """
    splitting, fitting = divide(options, splitting=("validation", "groups", "copies", "seed"))
    frames.check_row_order({"X": X, "y": y, "groups": splitting.groups})
    problem = folds.with_copies(Problem.of(X, y, fitting, splitting.validation), splitting.copies)
    check_loss(problem, "decompose")
    models, lams = axes.models(problem, degrees, widths), axes.lams(problem, lams)
    rounds, groups = arrays.whole_number(rounds, "rounds", 2), arrays.codes_of(splitting.groups, problem.rows)
    limits.check_cells(len(models.values), len(lams), rounds)
    draws = draw(problem, groups, ordered, rounds, splitting.seed)

    # The noise is a property of the data, so it comes from a grid that holds a good model, whatever was asked for.
    apart = None if problem.validation else groups
    cv = "time" if ordered else min(10, problem.rows if groups is None else int(groups.max()) + 1)
    splits = folds.make(problem, Splitting(cv=cv, groups=apart, seed=splitting.seed))
    own = models if models.name == "width" else Models("degree", np.array([1]))
    noise = split_errors(survey(problem, splits, apart, own, axes.default_lam(problem.target, problem.data.w))).floor
    result = bootstrap(problem, draws, models, lams, noise)
    if result.sweep.failures:
        warnings.warn(result.sweep.failures, ConvergenceWarning, stacklevel=2)
    return result


def draw(problem: Problem, groups: np.ndarray | None, ordered: bool, rounds: int, seed: int | None) -> Splits:
    """For each round, the rows drawn and the rows to score."""
    limits.check_values(rounds * problem.rows, "The rounds' row numbers", "Use fewer rounds.")
    rng, rows, strata = np.random.default_rng(seed), problem.rows, problem.strata
    past = int(build.time_cuts(rows, np.array([3, 1]), groups)[1]) if ordered and not problem.validation else rows
    units = np.arange(past) // (round(past ** (1 / 3)) if ordered else 1) if groups is None else groups[:past]
    units = np.unique(units, return_inverse=True)[1]
    if problem.copies is not None:
        units = copies.joined(units, problem.copies[:past])
    if units.max() < 2:
        raise ValueError(f"The bootstrap needs at least 3 {'rows' if groups is None else 'groups'} to draw from.")
    scored = np.arange(past if past < rows else 0, len(problem.scored.y))
    scored = scored[problem.scored.w[scored] > 0]
    if problem.copies is not None and past < rows:
        scored = scored[copies.originals(problem.copies)[scored] >= past]
    scored = np.sort(rng.permutation(scored)[:MOST_SCORED])
    pairs: list[build.Split] = []
    for _ in range(100 * rounds):
        train = build.resample(units, strata, rng)
        val = scored if problem.validation else scored[np.bincount(train, minlength=rows)[scored] == 0]
        pairs += [(train, val)] if len(val) else []
        if len(pairs) == rounds:
            return Splits(pairs, kind="bootstrap rounds")
    raise ValueError("The bootstrap rounds leave no rows to score. Use more rows, or pass validation=.")


def bootstrap(problem: Problem, draws: Splits, models: Models, lams: np.ndarray, noise: float) -> Decomposition:
    rows = np.concatenate([draws.val(round_) for round_ in range(len(draws))])
    rows, counts = np.unique(rows, return_counts=True)
    (levels, of_model), (values, of_lam) = (np.unique(a, return_inverse=True) for a in (problem.levels(models), lams))
    shape = (len(levels), len(values), len(rows))
    limits.check_values(int(np.prod(shape)) * (problem.classes + 2), "The predictions", "Use a smaller grid.")
    target, y, w = problem.target, problem.scored.y[rows], problem.scored.w[rows]
    linear_sum, loss_sum = np.zeros((*shape, problem.classes) if problem.classes else shape), np.zeros(shape)

    def observe(block: Block, linear: np.ndarray) -> None:
        at = np.searchsorted(rows, draws.val(block.fold))
        index = (block.levels[:, None, None], block.lams[:, None], at)
        linear_sum[index] += np.moveaxis(linear, -1, 2)
        loss_sum[index] += target.losses(linear, y[at])

    sweep = run(problem, draws, models, lams, observer=observe)
    w = w * (counts > 1)
    if not w.any():
        raise ValueError("No row was left out of two rounds, so no variance can be measured. Use more rounds.")
    with np.errstate(invalid="ignore"):
        # For both losses, the mean loss less the loss of the mean linear prediction does not depend on y.
        mean_loss = loss_sum / counts
        spread = mean_loss - target.losses(np.moveaxis(linear_sum, 2, -1) / counts, y)
        variance = np.maximum(spread * counts / np.maximum(counts - 1, 1) @ w / w.sum(), 0)
        # The rounds scatter about this sample's fit, which itself scatters as much about the mean fit: that second
        # variance is in the rounds' error, but is no bias.
        bias2 = np.maximum(mean_loss @ w / w.sum() - 2 * variance - noise, 0)
    index = np.ix_(of_model, of_lam)
    return Decomposition(sweep, bias2[index], variance[index], np.full(bias2[index].shape, noise))
