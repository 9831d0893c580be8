"""`sweep` and the three curves: fit the grid degree × λ × size × fold."""

from functools import partial
from typing import Any, Unpack

from numpy.typing import ArrayLike

from jaxbv.api.options import SweepOptions, prepare, taking
from jaxbv.data.problem import Problem
from jaxbv.grid.splits import Splits
from jaxbv.inputs.types import Metrics, Numbers, Params
from jaxbv.models import linear
from jaxbv.models.family import Models
from jaxbv.results.fields import fields_of
from jaxbv.results.sweep import Sweep
from jaxbv.runtime import progress
from jaxbv.solvers.solution import ConvergenceWarning
from jaxbv.sweeps import axes, running, widening
from jaxbv.text.messages import warn

SMALL_PATH = 500_000  # values of θ. A lasso's are kept up to here unasked


@taking(SweepOptions)
def sweep(
    X: ArrayLike,
    y: ArrayLike,
    *,
    degrees: Numbers | None = None,
    lams: Numbers | None = None,
    sizes: Numbers | None = None,
    widths: Numbers | None = None,
    rates: Numbers | None = None,
    params: Params | None = None,
    metrics: Metrics = (),
    keep_theta: bool = False,
    keep_predictions: bool = False,
    **options: Unpack[SweepOptions],
) -> Sweep:
    """Fit every combination of degree, λ, training size and fold. Each cell equals `fit` on that cell's rows.

    Args:
        y: one target or, for ridge under squared loss, (rows, targets). Errors are then means over the targets.
        degrees, lams: kept in the order given. None chooses them, and adds more while the edge is clearly best.
        sizes: integers are rows, and floats are fractions of the smallest training fold. None is each whole fold.
        widths: in place of `degrees`, how many leading columns of X each model uses, or the widths of a `model`.
        rates: learning rates of a `model`, as the first axis. It then has one width, and `solver` is a function of
            the rate, such as `optax.adam`.
        params: of a scikit-learn estimator, one or two by their `set_params` names, each with the values to try. The
            first takes the degree's place, and a second λ's.
        metrics: names such as "rmse", "r2", "accuracy" and "auc", or functions (y, prediction) -> number.
        keep_theta: whether to keep every cell's θ. A small sweep with an L1 penalty always does.
        keep_predictions: whether to keep every cell's predictions for the rows that it did not train on.

    Returns:
        A `Sweep`, with each cell's errors, `.best()` and `.plot()`.

    Example:
        >>> result = jaxbv.sweep(X, y, degrees=[1, 2, 3], lams=[0, 1, 10])
        >>> model = result.best("1se").model
    """
    problem, splits, _ = prepare("sweep", X, y, options, with_sizes=sizes is not None)
    models = axes.models(problem, degrees, widths, rates, params)
    return _swept(problem, splits, models, lams, sizes, metrics, keep_theta, keep_predictions, may_grow=degrees is None)


@taking(SweepOptions)
def learning_curve(
    X: ArrayLike,
    y: ArrayLike,
    *,
    degree: int = 1,
    lam: float | None = None,
    width: int | None = None,
    sizes: Numbers | None = None,
    metrics: Metrics = (),
    keep_theta: bool = False,
    keep_predictions: bool = False,
    **options: Unpack[SweepOptions],
) -> Sweep:
    """A sweep over training sizes, for one model.

    Args:
        degree, lam, width: as for `fit`.
        sizes: as for `sweep`. None is ten sizes, or every size on tiny data.
        metrics, keep_theta, keep_predictions: as for `sweep`.

    Returns:
        A `Sweep`, whose `.plot()` is the curve.

    Example:
        >>> ax = jaxbv.learning_curve(X, y, degree=2, lam=0.1).plot()
    """
    problem, splits, _ = prepare("sweep", X, y, options, with_sizes=True)
    if sizes is None:
        sizes = axes.curve_sizes(problem, splits)
    models = axes.model(problem, degree, width)
    return _swept(problem, splits, models, axes.lam(problem, lam), sizes, metrics, keep_theta, keep_predictions)


@taking(SweepOptions)
def lambda_curve(
    X: ArrayLike,
    y: ArrayLike,
    *,
    degree: int = 1,
    lams: Numbers | None = None,
    width: int | None = None,
    sizes: Numbers | None = None,
    metrics: Metrics = (),
    keep_theta: bool = False,
    keep_predictions: bool = False,
    **options: Unpack[SweepOptions],
) -> Sweep:
    """A sweep over λ, at one degree.

    Args:
        degree, width: as for `fit`.
        lams, sizes, metrics, keep_theta, keep_predictions: as for `sweep`.

    Returns:
        A `Sweep`, whose `.plot()` is the curve.

    Example:
        >>> lam = jaxbv.lambda_curve(X, y, degree=3).best().lam
    """
    problem, splits, _ = prepare("sweep", X, y, options, with_sizes=sizes is not None)
    models = axes.model(problem, degree, width)
    return _swept(problem, splits, models, lams, sizes, metrics, keep_theta, keep_predictions)


@taking(SweepOptions)
def degree_curve(
    X: ArrayLike,
    y: ArrayLike,
    *,
    lam: float | None = None,
    degrees: Numbers | None = None,
    sizes: Numbers | None = None,
    widths: Numbers | None = None,
    metrics: Metrics = (),
    keep_theta: bool = False,
    keep_predictions: bool = False,
    **options: Unpack[SweepOptions],
) -> Sweep:
    """A sweep over degrees, at one λ.

    Args:
        lam: as for `fit`.
        degrees, sizes, widths, metrics, keep_theta, keep_predictions: as for `sweep`.

    Returns:
        A `Sweep`, whose `.plot()` is the curve.

    Example:
        >>> degree = jaxbv.degree_curve(X, y, lam=0, degrees=[1, 2, 3]).best().degree
    """
    problem, splits, _ = prepare("sweep", X, y, options, with_sizes=sizes is not None)
    models = axes.models(problem, degrees, widths)
    return _swept(
        problem,
        splits,
        models,
        axes.lam(problem, lam),
        sizes,
        metrics,
        keep_theta,
        keep_predictions,
        may_grow=degrees is None,
    )


def _swept(
    problem: Problem,
    splits: Splits,
    models: Models,
    lams: Any,
    sizes: Any,
    metrics: Metrics,
    keep_theta: bool,
    keep_predictions: bool,
    may_grow: bool = False,
) -> Sweep:
    """`lams` and `sizes` are as the user gave them. `may_grow` says that `models` are of jaxbv's own choosing."""
    rule = widening.Rule(degrees=may_grow, lams=lams is None)
    lams = axes.lams(problem, lams, models)
    sizes = None if sizes is None else axes.sizes(sizes, splits)
    subsets = len(splits) * (1 if sizes is None else len(sizes))
    if problem.fitting.l1_ratio:
        terms = linear.counts(problem, models, splits).max() * max(problem.classes, 1)
        keep_theta = keep_theta or bool(subsets * len(lams) * len(models.values) * terms <= SMALL_PATH)

    run = partial(
        running.run,
        problem,
        splits,
        sizes=sizes,
        wanted=metrics,
        keep_theta=keep_theta,
        keep_predictions=keep_predictions,
    )
    with progress.showing():
        models.family.announce(f"{subsets * len(models.values) * len(lams):,}")
        errors = widening.widened(run(models, lams), run, partial(widening.wider_axes, rule=rule))
    if errors.failures:
        warn(errors.failures, ConvergenceWarning)
    return Sweep(**fields_of(errors))
