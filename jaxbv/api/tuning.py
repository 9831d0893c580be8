"""`tune`."""

from typing import Unpack

from numpy.typing import ArrayLike

from jaxbv.api.options import SweepOptions, prepare, taking
from jaxbv.inputs.arrays import whole_number
from jaxbv.results.fields import fields_of
from jaxbv.results.sweep import Sweep
from jaxbv.results.tuning import Tuning
from jaxbv.sweeps import axes
from jaxbv.sweeps.tuning import tuned


@taking(SweepOptions)
def tune(
    X: ArrayLike, y: ArrayLike, *, degree: int = 1, per_term: bool = False, **options: Unpack[SweepOptions]
) -> Tuning:
    """The λ with the least cross-validated error, by gradients through each fold's fit.

    Args:
        degree: as for `fit`.
        per_term: give each term its own λ, starting from the best single one.

    Returns:
        A `Tuning`, with `.lam` and `.model`.

    Example:
        >>> model = jaxbv.tune(X, y, per_term=True).model
    """
    problem, splits, _ = prepare("tune", X, y, options, with_sizes=False)
    models = axes.models(problem, [whole_number(degree, "degree", 1)])
    choice, coarse = tuned(problem, splits, models, per_term)
    return Tuning(**fields_of(choice), sweep=Sweep(**fields_of(coarse)))
