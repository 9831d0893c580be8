"""`decompose`."""

import math
from numbers import Real
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from jaxbv.api.options import ResamplingOptions, posed, taking
from jaxbv.data import limits
from jaxbv.data.problem import Problem
from jaxbv.diagnosis import decomposition
from jaxbv.diagnosis.case import Case, check_classes
from jaxbv.diagnosis.examination import despite_a_failing_family, noise_of
from jaxbv.grid import folds
from jaxbv.inputs import arrays
from jaxbv.inputs.options import Splitting, divide
from jaxbv.inputs.types import Numbers, Params
from jaxbv.models.family import Models
from jaxbv.results.decomposition import Decomposition
from jaxbv.results.fields import fields_of
from jaxbv.results.sweep import Sweep
from jaxbv.runtime import progress
from jaxbv.runtime.shapes import sharing_shapes
from jaxbv.solvers.solution import ConvergenceWarning
from jaxbv.sweeps import axes
from jaxbv.text.messages import warn

NOISE_FOLDS = 10
FAR_ABOVE = 1.25  # times the least error. A true floor can lie a little above it by chance


@taking(ResamplingOptions)
def decompose(
    X: ArrayLike,
    y: ArrayLike,
    *,
    degrees: Numbers | None = None,
    lams: Numbers | None = None,
    widths: Numbers | None = None,
    params: Params | None = None,
    rounds: int | None = None,
    ordered: bool = False,
    flexible: bool = True,
    noise: float | None = None,
    **options: Unpack[ResamplingOptions],
) -> Decomposition:
    """Refit on resamples, score each on the rows outside it, and split the error into its three parts.

    Args:
        degrees, lams, widths, params: as for `sweep`, under squared, logistic or Poisson loss.
        rounds: how many resamples. None is 200, or 5 for a scikit-learn estimator. Each trains every cell of a
            network, for which 20 will do.
        ordered: the rows are in time order. Rounds drop runs of the earlier rows, and are scored on the last quarter.
        flexible: whether the search for the noise floor tries splines, a kernel and boosted trees too.
        noise: the floor, if you know it, in the error's units: under squared loss, half the noise's variance. It
            spares that search, which is most of the time.

    Returns:
        A `Decomposition`, with `.bias2`, `.variance`, `.noise` and `.plot()`.

    Example:
        >>> ax = jaxbv.decompose(X, y, degrees=[1, 2, 3], lams=[1], rounds=20).plot()
    """
    if noise is not None and not (isinstance(noise, Real) and 0 <= noise < math.inf):
        raise ValueError(f"noise is the least error possible, so it must be a number of at least 0, but is {noise!r}.")
    splitting, fitting = divide(options, ResamplingOptions.__annotations__)
    problem = posed("decompose", X, y, fitting, splitting, ordered)
    check_classes(problem, "decompose")
    models = axes.models(problem, degrees, widths, params=params)
    values = axes.lams(problem, lams, models)
    rounds = arrays.whole_number(models.family.usual_rounds if rounds is None else rounds, "rounds", 2)
    limits.check_cells(len(models.values), len(values), rounds)
    draws = decomposition.draw(problem, rounds, splitting.seed)
    floor = noise
    if floor is None:
        floor = despite_a_failing_family(_noise, _case_for_noise(problem, models, splitting.seed, flexible))
    with progress.showing("Resampling"):
        parts = decomposition.resampled(problem, draws, models, values, float(floor))
    if noise is not None and noise > FAR_ABOVE * (least := np.fmin.reduce(parts.sweep.mean_val, axis=None)):
        warn(
            f"noise={noise:.3g} is well above the least error measured, {least:.3g}, so the parts add up to too much. "
            f"Give it as {problem.target.error_name}, or leave it out."
        )
    if parts.sweep.failures:
        warn(parts.sweep.failures, ConvergenceWarning)
    return Decomposition(Sweep(**fields_of(parts.sweep)), parts.bias2, parts.variance, parts.noise)


def _case_for_noise(problem: Problem, models: Models, seed: int | None, flexible: bool) -> Case:
    """The noise belongs to the data, so it comes from a search for a good model, whatever was asked for."""
    units = problem.rows if problem.data.groups is None else int(problem.data.groups.max()) + 1
    count = min(NOISE_FOLDS, models.family.usual_rounds, units)
    splits = folds.make(problem, Splitting(cv="time" if problem.data.is_time_ordered else count, seed=seed))
    values = np.array([1]) if models.family.grows else models.values
    lam = models.family.usual_lam(problem)
    return Case(problem, splits, models._replace(values=values), lam, seed, flexible)


def _noise(case: Case) -> float:
    if case.failure:
        warn(f"The noise is estimated without boosted trees, so it may be too high. {case.failure}")
    with progress.showing(), sharing_shapes():
        return noise_of(case)
