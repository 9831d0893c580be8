"""`tune`."""

from typing import Unpack

from numpy.typing import ArrayLike

from jaxbv.api.options import SweepOptions, prepare, split, taking
from jaxbv.inputs.arrays import whole_number
from jaxbv.results.promotion import promoted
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
    problem, splitting = prepare(X, y, options, SweepOptions)
    if problem.fitting.model is not None:
        raise ValueError("tune differentiates an exact minimum, which training stops short of. Use lambda_curve.")
    if problem.fitting.l1_ratio:
        raise ValueError(
            "tune follows the error's gradient in λ, but under an L1 penalty the error has a kink wherever a term "
            "comes in or goes out. Use lambda_curve, which fits the whole path."
        )
    if problem.fitting.penalty_factor is not None:
        raise ValueError("tune takes no penalty_factor: per_term=True finds each term's own. Or use lambda_curve.")
    if problem.fitting.uses_optax:
        raise ValueError("tune differentiates the exact minimum, which an optax run stops short of. Leave out solver=.")
    if problem.family.monomials(1, problem.encoder.layout) is None:
        raise ValueError(f"tune is for polynomials. For the {problem.family.name} family, use lambda_curve.")
    models = axes.models(problem, [whole_number(degree, "degree", 1)])
    choice, coarse = tuned(*split(problem, splitting, False, (X, y)), models, per_term)
    return promoted(Tuning, choice, sweep=promoted(Sweep, coarse))
