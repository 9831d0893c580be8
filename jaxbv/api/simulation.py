"""`simulate`."""

import math
import numbers
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from jaxbv.api.options import FittingOptions, checked_family, taking
from jaxbv.data import limits
from jaxbv.inputs.arrays import whole_number
from jaxbv.inputs.options import divide
from jaxbv.inputs.types import Numbers, Params, Seed
from jaxbv.results.fields import fields_of
from jaxbv.results.simulation import Simulation
from jaxbv.runtime import progress
from jaxbv.solvers.solution import ConvergenceWarning
from jaxbv.sweeps import axes, simulation
from jaxbv.text.messages import warn


@taking(FittingOptions)
def simulate(
    inputs: Callable[[np.random.Generator, int], ArrayLike],
    truth: Callable[[Any], ArrayLike],
    *,
    noise: float | Callable[[Any], ArrayLike] | None = None,
    sizes: Numbers,
    degrees: Numbers | None = None,
    lams: Numbers | None = None,
    widths: Numbers | None = None,
    params: Params | None = None,
    rounds: int = 200,
    test_rows: int | None = None,
    seed: Seed = 0,
    **options: Unpack[FittingOptions],
) -> Simulation:
    """Fit fresh training sets from a known function, and measure bias², variance and noise against it.

    The loss is squared or, with loss="logistic" or a classifier, that of two classes. The rows have no weights.

    Args:
        inputs: `inputs(rng, rows)` draws X with a NumPy generator. It is called for each training set.
        truth: `truth(X)` is the mean of y. For classes, that is P(y = 1).
        noise: the standard deviation of the Gaussian noise that is added to it, or a function `noise(X)` that gives
            each row's. Classes take none.
        sizes: how many rows the training sets have.
        degrees, lams, widths, params: as for `sweep`.
        rounds: how many training sets of each size.
        test_rows: how many other rows the fits are compared with the truth on. None is 20,000 for a small grid,
            and down to 1,000 for a large one.
        seed: for all the draws, and for a `model`'s initial parameters, which each training set draws afresh.

    Returns:
        A `Simulation`, with `.bias2`, `.variance`, `.noise` and `.error` as (degree, lam, size), and `.plot()`.

    Example:
        >>> import numpy as np
        >>> def inputs(rng, rows):
        ...     return rng.uniform(-3, 3, rows)
        >>> ax = jaxbv.simulate(inputs, np.sin, noise=0.3, sizes=[30], degrees=[1, 3, 5], lams=[0], rounds=20).plot()
    """
    splitting, fitting = divide({**options, "seed": seed}, [*FittingOptions.__annotations__, "seed"])
    family = checked_family("simulate", fitting)
    loss = family.loss_for(fitting.loss)
    population = _population(inputs, truth, noise, has_classes=loss == "logistic")
    rows = np.array([whole_number(size, "A size", 1) for size in axes.listed(sizes, "sizes")])
    rounds, rng = whole_number(rounds, "rounds", 2), np.random.default_rng(splitting.seed)
    limits.check_cells(len(rows), rounds)
    draws = simulation.draw(population, rows, rounds, replace(fitting, loss="squared" if loss == "auto" else loss), rng)
    models = axes.models(draws.largest, degrees, widths, params=params)
    values = axes.lams(draws.largest, lams, models)
    if test_rows is None:
        test_rows = simulation.affordable_test_rows(draws, models, values)
    test = simulation.draw_test_rows(draws, population, whole_number(test_rows, "test_rows", 1), rng)
    with progress.showing("Simulating"):
        models.family.announce(f"{len(models.values) * len(values) * len(rows) * rounds:,}")
        risk = simulation.measure(draws, models, values, test)
    if risk.failures:
        warn(risk.failures, ConvergenceWarning)
    return Simulation(**fields_of(risk))


def _population(inputs: Any, truth: Any, noise: Any, has_classes: bool) -> simulation.Population:
    if not (callable(inputs) and callable(truth)):
        raise ValueError("simulate takes two functions, inputs(rng, rows) and truth(X). For data, use decompose.")
    if has_classes and noise not in (None, 0):
        raise ValueError(
            "Classes are drawn with the chance that truth(X) gives, which is their noise. Leave out noise."
        )
    if not (has_classes or callable(noise) or (isinstance(noise, numbers.Real) and 0 <= float(noise) < math.inf)):
        raise ValueError(
            "noise is a standard deviation, so it must be a number of at least 0 or a function of X, but is "
            f'{noise!r}. For classes, pass loss="logistic".'
        )
    return simulation.Population(inputs, truth, None if has_classes else noise)
