"""`decompose`."""

from dataclasses import replace
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from jaxbv.api.options import ResamplingOptions, prepare, taking
from jaxbv.diagnosis import decomposition, refits
from jaxbv.diagnosis.case import Case, check_loss
from jaxbv.diagnosis.examination import noise_of
from jaxbv.features.family import LinearFamily, Models
from jaxbv.inputs import arrays
from jaxbv.inputs.options import Splitting
from jaxbv.inputs.types import Numbers
from jaxbv.results.decomposition import Decomposition
from jaxbv.results.promotion import promoted
from jaxbv.results.sweep import Sweep
from jaxbv.runtime import progress
from jaxbv.runtime.shapes import sharing_shapes
from jaxbv.solvers.solution import ConvergenceWarning
from jaxbv.study import axes, folds, limits
from jaxbv.study.problem import Problem
from jaxbv.text.messages import warn

ROUNDS, NOISE_FOLDS = 200, 10
ESTIMATOR_ROUNDS = 5  # and as many folds for the noise. With the halves of each, that makes 30 fits


@taking(ResamplingOptions)
def decompose(
    X: ArrayLike,
    y: ArrayLike,
    *,
    degrees: Numbers | None = None,
    lams: Numbers | None = None,
    widths: Numbers | None = None,
    rounds: int | None = None,
    ordered: bool = False,
    **options: Unpack[ResamplingOptions],
) -> Decomposition:
    """Refit on resamples, score each on the rows outside it, and split the error into its three parts.

    Args:
        degrees, lams, widths: as for `sweep`, under squared, logistic or Poisson loss.
        rounds: how many resamples. None is 200, or 5 for a scikit-learn estimator. Each trains every cell of a
            network, for which 20 will do.
        ordered: the rows are in time order. Rounds drop runs of the earlier rows, and are scored on the last quarter.

    Returns:
        A `Decomposition`, with `.bias2`, `.variance`, `.noise` and `.plot()`.

    Example:
        >>> ax = jaxbv.decompose(X, y, degrees=[1, 2, 3], lams=[1], rounds=20).plot()
    """
    problem, splitting = prepare(X, y, options, ResamplingOptions)
    check_loss(problem, "decompose")
    models = axes.models(problem, degrees, widths)
    values = axes.lams(problem, lams, models)
    if rounds is None:
        rounds = ROUNDS if problem.fitting.estimator is None else ESTIMATOR_ROUNDS
    rounds, groups = arrays.whole_number(rounds, "rounds", 2), arrays.codes_of(splitting.groups, problem.rows)
    limits.check_cells(len(models.values), len(values), rounds)
    needs_refits = not isinstance(models.family, LinearFamily) or problem.has_sparse_design
    draw = refits.draw if needs_refits else decomposition.draw
    draws = draw(problem, groups, ordered, rounds, splitting.seed)
    with progress.showing():
        with sharing_shapes():
            noise = _noise(problem, models, groups, ordered, splitting.seed)
        with progress.showing("Resampling"):
            if needs_refits:
                parts = refits.resampled(problem, draws, models, values, noise, groups)
            else:
                parts = decomposition.resampled(problem, draws, models, values, noise)
    if parts.sweep.failures:
        warn(parts.sweep.failures, ConvergenceWarning)
    return promoted(Decomposition, parts, sweep=promoted(Sweep, parts.sweep))


def _noise(problem: Problem, models: Models, groups: np.ndarray | None, ordered: bool, seed: int | None) -> float:
    """The noise belongs to the data, so it comes from a search for a good model, whatever was asked for."""
    apart = None if problem.validation else groups
    units = problem.rows if groups is None else int(groups.max()) + 1
    count = NOISE_FOLDS if problem.fitting.estimator is None else ESTIMATOR_ROUNDS
    splits = folds.make(problem, Splitting(cv="time" if ordered else min(count, units), groups=apart, seed=seed))
    values = np.array([1]) if models.family.grows else models.values
    problem = replace(problem, groups=apart, is_time_ordered=ordered)
    return noise_of(
        Case(
            problem,
            splits,
            models._replace(values=values),
            axes.default_lam(problem),
            seed,
            bool(problem.varies.any()),
        )
    )
