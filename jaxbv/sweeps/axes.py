"""The axes of a grid: check those that the user gave, and choose the others to suit the data."""

import math
import numbers
from typing import Any, NamedTuple

import numpy as np

from jaxbv.core.losses import LOGISTIC, SOFTMAX, SQUARED, identity
from jaxbv.data import limits
from jaxbv.data.problem import Problem
from jaxbv.data.rows import robust_spread
from jaxbv.features.family import Family, LinearFamily, Models
from jaxbv.features.monomials import count_terms
from jaxbv.features.polynomial import POLYNOMIALS
from jaxbv.features.widths import WIDTHS
from jaxbv.grid import folds
from jaxbv.grid.splits import Splits
from jaxbv.inputs.arrays import whole_number
from jaxbv.inputs.frames import Column
from jaxbv.inputs.options import refuse_tracers
from jaxbv.inputs.target import holds_classes
from jaxbv.models import lasso_grid
from jaxbv.models.network.network import LearningRates
from jaxbv.models.on_host import HostFitter

EVERY_SIZE_UP_TO = 30
CURVE_SIZES, HOST_CURVE_SIZES = 10, 6
FLEXIBLE_RUNGS_BELOW_ONE = {True: 5, False: 2}  # by whether the loss is squared
NETWORK_WIDTH, NETWORK_WIDTHS = 32, (4, 16, 64)
NETWORK_RUNGS = 4  # to each side of 1. Training is costly, so only every second one is taken
QUADRATIC_ALLOWANCE = 4  # degree 2 is the likeliest to pay, so it may have this many times the parameters


class _Budget(NamedTuple):
    """For a grid of jaxbv's own choosing."""

    degree: int  # the highest, before any widening
    parameters: int
    work: float  # rows × parameters × rank
    rungs_below_one: int  # of the ladder of λ


DIRECT_BUDGET = _Budget(degree=8, parameters=400, work=5e10, rungs_below_one=8)
ITERATIVE_BUDGET = _Budget(degree=6, parameters=150, work=2e9, rungs_below_one=6)


def _listed(values: Any, what: str) -> list[Any]:
    refuse_tracers([values])
    if hasattr(values, "tolist"):
        values = values.tolist()
    if isinstance(values, range):
        limits.check_cells(len(values))
    values = list(values) if hasattr(values, "__iter__") and not isinstance(values, str) else [values]
    if not values:
        raise ValueError(f"{what} is empty. Give at least one value, or leave it out.")
    return [value.item() if getattr(value, "ndim", None) == 0 else value for value in values]


def one(value: Any, what: str) -> list[Any]:
    if np.ndim(value):
        raise ValueError(f"{what} must be one number here. Use sweep to try several.")
    return [value]


def terms_at(problem: Problem, value: int, family: LinearFamily = POLYNOMIALS) -> int:
    """Terms that can vary: a constant column must not change the grid."""
    live = np.bincount(problem.encoder.owners, problem.varies) > 0
    layout = tuple(np.array(problem.encoder.layout)[live].tolist())
    return family.count(value, problem.data_shape()._replace(layout=layout))


def affordable(problem: Problem, degree: int, size_factor: float = 1.0, work_factor: float | None = None) -> bool:
    """Whether a grid of jaxbv's own choosing may go this high: within the limits, and a matter of seconds.

    It may have `size_factor` times the usual parameters, and `work_factor` times the usual work: by default, the same.
    """
    terms, budget = terms_at(problem, degree), _budget(problem)
    parameters = terms * max(problem.classes, 1)
    work = problem.rows * parameters * min(parameters, problem.rows)
    # With more terms than rows the classes are separable, and the log loss may fall with the degree for ever.
    is_separable = problem.target.classes is not None and terms_at(problem, degree - 1) >= problem.rows
    return (
        degree <= (budget.degree if is_separable else limits.DEGREE)
        and count_terms(problem.encoder.layout, degree) <= problem.most_terms
        and terms > terms_at(problem, degree - 1)
        and parameters <= size_factor * budget.parameters * (QUADRATIC_ALLOWANCE if degree == 2 else 1)
        and work <= (work_factor or size_factor) * budget.work
    )


def _budget(problem: Problem) -> _Budget:
    return DIRECT_BUDGET if problem.target.loss == SQUARED else ITERATIVE_BUDGET


def models(problem: Problem, degrees: Any = None, widths: Any = None) -> Models:
    """The first axis: `widths` or `degrees` checked, or else degrees that suit the data."""
    if widths is not None and degrees is not None:
        raise ValueError("Pass degrees or widths, not both: either one is the first axis of the grid.")
    family = problem.family
    if problem.fitting.model is not None:
        if _listed([1] if degrees is None else degrees, "degrees") != [1]:
            raise ValueError("With model=, the width sets the complexity. Pass width or widths in place of a degree.")
        return _checked(problem, family, NETWORK_WIDTHS if widths is None else widths)
    if not family.grows:
        if widths is not None or _listed([1] if degrees is None else degrees, "degrees") != [1]:
            raise ValueError(f"The {family.name} family has no degrees or widths. Leave them out.")
        return Models(family, np.array([1]))
    if widths is not None:
        return _checked(problem, WIDTHS, widths)
    if degrees is not None:
        return _checked(problem, family, degrees)
    top, highest = 1, _budget(problem).degree
    while top < highest and affordable(problem, top + 1) and terms_at(problem, top) < problem.rows:
        top += 1
    return Models(family, np.arange(1, top + 1))


def rates(problem: Problem, given: Any, degrees: Any, widths: Any) -> Models:
    """A first axis of learning rates, for a network of one width."""
    if problem.fitting.model is None:
        raise ValueError("rates are the learning rates of a network. Pass model=jaxbv.mlp() or a jaxbv.Learner too.")
    family, of_widths = models(problem, degrees, [NETWORK_WIDTH] if widths is None else widths)
    if len(of_widths) > 1:
        raise ValueError("rates take the place of widths as the first axis. Give one width, as in widths=[32].")
    values = _listed(given, "rates")
    for rate in values:
        if not (isinstance(rate, numbers.Real) and 0 < float(rate) < math.inf):
            raise ValueError(f"A learning rate must be a positive, finite number, but one of rates is {rate!r}.")
    distinct, indices = np.unique(np.array(values, float), return_inverse=True)
    return Models(LearningRates(**vars(family), one_width=int(of_widths[0]), rates=tuple(distinct.tolist())), indices)


def model(problem: Problem, degree: Any, width: Any) -> Models:
    """A first axis with just one model."""
    degrees = one(degree, "degree")
    if problem.fitting.model is None:
        if width is not None:
            raise ValueError("width is for model=. To try leading columns of X, use sweep with widths.")
        return models(problem, degrees)
    models(problem, degrees)  # which refuses a degree
    return models(problem, widths=one(NETWORK_WIDTH if width is None else width, "width"))


def _checked(problem: Problem, family: Family, given: Any) -> Models:
    least, most = family.bounds(problem.encoder.layout)
    values = [whole_number(value, f"A {family.axis}", least) for value in _listed(given, f"{family.axis}s")]
    if max(values) > most:
        raise ValueError(f"{family.label(max(values)).capitalize()} is more than the {most} columns of X.")
    if isinstance(family, LinearFamily):
        limits.check_terms(problem.encoder.layout, family.degree(max(values)), problem.rows, problem.most_terms)
    return Models(family, np.array(values))


def ladder(low: int, high: int) -> np.ndarray:
    """The logarithmic grid ..., 0.1, 0.3, 1, 3, ... Rung 0 is 1, and two rungs make a factor of ten."""
    return np.array([float(f"{3 if rung % 2 else 1}e{rung // 2}") for rung in range(low, high + 1)])


def _nearest_rung(lam: float) -> int:
    return round(2 * math.log10(lam))


def has_lam(family: Family) -> bool:
    """Trees and estimators have none. Their grid's λ axis holds one 0."""
    return not isinstance(family, HostFitter)


def lams(problem: Problem, values: Any = None, first_axis: Models | None = None) -> np.ndarray:
    """`values` checked, or else a rising grid for `first_axis`, which is the default one if it is None."""
    if not has_lam(problem.family):
        if values is not None and np.any(values):
            raise ValueError(f"Leave out λ (lam): there is none to set in the {problem.family.name} family.")
        return np.zeros(1)
    if values is None and problem.fitting.l1_ratio:
        return lasso_grid.lams(problem, first_axis or models(problem))
    if values is None:
        # λ is weighed against sums over the rows, so its range follows their total weight.
        w = problem.data.w
        unit = _nearest_rung(w[w > 0].mean() * _relative_curvature(problem))
        top = _nearest_rung(10 * w.sum())
        if problem.fitting.model is not None:
            return ladder(unit - NETWORK_RUNGS, unit + NETWORK_RUNGS)[::2]
        if problem.family.default_lam is not None:
            return ladder(unit - FLEXIBLE_RUNGS_BELOW_ONE[problem.target.loss == SQUARED], top)
        positive = ladder(unit - _budget(problem).rungs_below_one, top)
        return positive if _needs_penalty(problem) else np.append(0.0, positive)
    values = _listed(values, "lams")
    for lam in values:
        if not isinstance(lam, numbers.Real) or not math.isfinite(lam):
            raise ValueError(f"λ (lam) must be a finite number, but one value is {lam!r}.")
        if lam < 0:
            raise ValueError(f"λ (lam) cannot be negative, but one value is {lam}. Use 0 for no regularisation.")
    return np.array(values, float) + 0.0


def widened(lams: np.ndarray, upward: bool, rungs: int) -> np.ndarray:
    """`lams`, sorted, with more rungs of the ladder above them or below the least that is positive."""
    edge = _nearest_rung(lams.max() if upward else lams[lams > 0].min())
    return np.union1d(lams, ladder(edge + 1, edge + rungs) if upward else ladder(edge - rungs, edge - 1))


def _needs_penalty(problem: Problem) -> bool:
    """Whether the cost often has no minimum at λ = 0: with a link, as for counts, and for classes under any loss."""
    loss = problem.target.loss
    if loss.location:
        return False
    has_link = loss in (LOGISTIC, SOFTMAX) or loss.inverse_link is not identity
    return has_link or holds_classes(Column(None, problem.data.y))


def _relative_curvature(problem: Problem) -> float:
    """How much flatter than squared loss a regression's loss is at a typical residual, as a power of ten up to 1.

    A robust loss grows only linearly, so with y in large units a λ that suits squared loss would outweigh it.
    """
    if problem.target.loss == SQUARED or _needs_penalty(problem):
        return 1.0
    y, w = problem.data.y, problem.data.w
    centre, residual = np.full(3, np.average(y, weights=w)), robust_spread(y, w)
    below, exact, above = problem.target.losses(centre + [-residual, 0, residual], centre)
    if not exact < min(below, above):  # predictions are not on y's scale, though no link was declared
        return 1.0
    second_difference = (below - 2 * exact + above) / residual**2
    return 10.0 ** round(math.log10(min(second_difference, 1.0)))


def default_lam(problem: Problem) -> float:
    """0 for a polynomial regression. Otherwise λ is weighed against Σ w · loss, so it shrinks where that does."""
    if not has_lam(problem.family):
        return 0.0
    usual = problem.family.default_lam or (1.0 if _needs_penalty(problem) else 0.0)
    if not usual:
        return 0.0
    w = problem.data.w
    return usual * min(1.0, float(w[w > 0].mean())) * _relative_curvature(problem)


def lam(problem: Problem, value: Any) -> np.ndarray:
    """One λ, checked, as an axis. None is the default, unless that would switch off a penalty that was asked for."""
    if value is None:
        value = default_lam(problem)
        if not value and not problem.fitting.is_plain_ridge:
            option = "l1_ratio" if problem.fitting.l1_ratio else "penalty_factor"
            raise ValueError(
                f"{option} needs a λ: the default of 0 is no penalty at all. Pass lam=, or choose it by "
                f"cross-validation with jaxbv.lambda_curve(X, y, {option}=...).best(), which has .lam and .model."
            )
    return lams(problem, one(value, "lam"))


def sizes(values: Any, splits: Splits) -> np.ndarray:
    """Rows for each size. Fractions are of the smallest training fold."""
    values, smallest, most = _listed(values, "sizes"), int(splits.train_rows.min()), _largest_size(splits)
    fractional = not all(isinstance(value, numbers.Integral) for value in values)
    rows = []
    for value in values:
        if not isinstance(value, numbers.Real) or not float(value) > 0:
            raise ValueError(f"A size must be a positive number of rows or a fraction, but one is {value!r}.")
        if fractional and value <= 1:
            rows.append(max(1, math.floor(float(value) * smallest + 1e-9)))
        elif not isinstance(value, numbers.Integral):
            raise ValueError(f"The size {value} is a float, so a fraction, but is above 1. Give rows as integers.")
        elif int(value) > most:
            fold = "smallest" if most == smallest else "last"
            raise ValueError(f"The size {value} is more than the {most} rows of the {fold} training fold.")
        else:
            rows.append(int(value))
    return np.array(rows)


def curve_sizes(problem: Problem, splits: Splits) -> np.ndarray:
    """The sizes of a learning curve: ten, or every one on tiny data, or six where each costs whole fits."""
    most, count = _largest_size(splits), CURVE_SIZES if has_lam(problem.family) else HOST_CURVE_SIZES
    least = min(most, 1 if problem.target.classes is None else len(problem.target.classes))
    if most <= EVERY_SIZE_UP_TO and count == CURVE_SIZES:
        return np.arange(least, most + 1)
    return np.unique(np.maximum(most * np.arange(1, count + 1) // count, least))


def _largest_size(splits: Splits) -> int:
    """In time order the folds grow, and each takes as many rows of a size as it has."""
    return int(splits.train_rows.max() if folds.is_time_ordered(splits) else splits.train_rows.min())
