"""`fit`, and the plot that compares fits."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from jaxbv.api.options import FittingOptions, posed, taking
from jaxbv.data.problem import Problem
from jaxbv.diagnosis.final_fit import ChosenModel
from jaxbv.inputs.options import Splitting, divide, refuse_tracers
from jaxbv.inputs.types import Seed
from jaxbv.models import linear
from jaxbv.models.family import Models
from jaxbv.models.fitting import fit_problem
from jaxbv.models.refusals import LAM_BY_TERM
from jaxbv.results.model import Model
from jaxbv.sweeps import axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@taking(FittingOptions)
def fit(
    X: ArrayLike,
    y: ArrayLike,
    *,
    degree: int = 1,
    lam: ArrayLike | None = None,
    width: int | None = None,
    groups: ArrayLike | None = None,
    copies: bool | ArrayLike = True,
    ordered: bool = False,
    seed: Seed = 0,
    **options: Unpack[FittingOptions],
) -> Model:
    """Minimise (1/m) Σ loss + (λ/2m) Σ θ₁:² over the standardised monomials of X up to `degree`.

    Args:
        X: (rows, inputs) or (rows,), without a column of ones.
        y: (rows,) or (rows, 1); or (rows, targets), for ridge under squared loss.
        degree: the highest power, counting products of inputs.
        lam: λ, or one positive λ for each of `Model.terms`, or with several targets one λ for each of them. None is
            0 for a regression, 1 for classes, a loss with a link and a `model`, and 3 for a spline, a kernel,
            or a line on text or on many categories.
            A regression with `l1_ratio` or `penalty_factor` needs one: `lambda_curve` chooses it.
        width: of a `model`. None is 32.
        groups, copies, ordered: as for `split`, for the rows that the fit holds out inside itself. Trees do that to
            stop early. Any model but a line keeps groups and copies whole to learn the effects of many categories.
        seed: for whatever trees or a network draw at random.

    Returns:
        A `Model`, which predicts, plots and saves itself.

    Example:
        >>> model = jaxbv.fit(X, y, degree=2, lam=0.1)
        >>> predictions = model.predict(X)
    """
    refuse_tracers([degree, lam, width])
    labels = {"groups": groups, "copies": copies, "seed": seed}
    splitting, fitting = divide({**options, **labels}, [*FittingOptions.__annotations__, *labels])
    problem = posed("fit", X, y, fitting, splitting, ordered)
    models = axes.model(problem, degree, width)
    lams = axes.lam(problem, lam)[0] if lam is None or not np.ndim(lam) else _several_lams(problem, models, lam)
    return Model.of(fit_problem(problem, models, lams))


def _several_lams(problem: Problem, models: Models, lam: Any) -> np.ndarray:
    """One for each target, or else for each term."""
    if targets := len(problem.target.names):
        if np.shape(lam) != (targets,):
            raise ValueError(f"lam must be one number, or one for each of the {targets} targets. Use sweep for a grid.")
        return axes.lams(problem, lam)
    models.family.check(problem, LAM_BY_TERM)
    lams, terms = axes.lams(problem, lam), linear.counts(problem, models)[0] - 1
    if len(lams) != terms or not lams.all():
        raise ValueError(
            f"lam must be one number, or a positive one for each of the {terms} terms. Use sweep for a grid."
        )
    return lams


def refit(chosen: ChosenModel, X: Any, y: Any, sample_weight: Any, groups: Any, copies: Any, exposure: Any) -> Model:
    """A diagnosis's model, fitted to other rows of the same columns. `exposure` is as for `with_intervals`."""
    problem = chosen.problem
    fitting = replace(problem.fitting, loss=problem.target.loss, sample_weight=sample_weight, missing="fill")
    other = posed("fit", X, y, fitting, Splitting(groups=groups, copies=copies), problem.data.is_time_ordered)
    return Model.of(chosen.with_intervals(chosen.fitted_to(other), other, exposure))


def plot_history(models: Mapping[str, Model], exact: Model | None = None, ax: "Axes | None" = None) -> "Axes":
    """Each model's cost by step.

    Args:
        models: by the names to show.
        exact: the same problem solved by the default solver. With it, the plot shows the cost above its minimum.
        ax: where to draw.

    Returns:
        The axes.

    Example:
        >>> slow = jaxbv.fit(X, y, solver=optax.sgd(0.1), steps=50)
        >>> ax = jaxbv.plot_history({"descent": slow}, exact=jaxbv.fit(X, y))
    """
    from jaxbv.views.plots.models import plot_costs

    return plot_costs(models, exact, ax)
