"""The family that a user's options name, and those that a diagnosis tries beside it."""

import math
from typing import NamedTuple

from jaxbv.core.learner import Learner
from jaxbv.core.losses import lost_function
from jaxbv.features.kernel import MOST_CENTRES
from jaxbv.inputs.options import Fitting
from jaxbv.models.estimator.family import Estimator
from jaxbv.models.family import Family
from jaxbv.models.flexible import KERNELS, SPLINES
from jaxbv.models.network.family import Networks
from jaxbv.models.network.network import Architecture
from jaxbv.models.polynomial import POLYNOMIALS, WIDTHS
from jaxbv.models.trees.family import BoostedTrees

FAMILIES = {family.name: family for family in (POLYNOMIALS, WIDTHS, SPLINES, KERNELS, BoostedTrees())}
MANY_INPUTS = 1000


class Rival(NamedTuple):
    """A family that a diagnosis tries beside the user's. Rows are those of a training fold."""

    family: Family
    cheap_slopes: float  # inputs × classes. On more, a large table gives it one fold at first
    most_inputs: float = math.inf
    fewest_rows: int = 0
    fewest_rows_with_much_to_gain: int = 0
    suits_text_alone: bool = False  # which becomes one score for each target, with nothing to interact with


RIVALS = (
    Rival(POLYNOMIALS, cheap_slopes=math.inf, suits_text_alone=True),
    Rival(SPLINES, cheap_slopes=MANY_INPUTS, suits_text_alone=True),
    Rival(KERNELS, cheap_slopes=0),
    # They take seconds, and beat a kernel that has a centre for each row only where there is much to gain.
    Rival(FAMILIES["trees"], 0, MANY_INPUTS, fewest_rows=MOST_CENTRES + 1, fewest_rows_with_much_to_gain=500),
)


def family_of(fitting: Fitting) -> Family:
    if fitting.model is lost_function:
        lost_function()
    match fitting.model:
        case None:
            return FAMILIES[fitting.family]
        case Family() as family:
            return family
        case Learner() as learner:
            return Networks(Architecture(learner))
        case type() as kind if hasattr(kind, "fit"):
            raise ValueError(f"model is a class. Pass an estimator, as in {kind.__name__}().")
        case estimator if hasattr(estimator, "fit"):
            return Estimator(estimator)
    raise ValueError(
        "model must be jaxbv.mlp(), a jaxbv.Learner(init, apply) or a scikit-learn estimator, but is a "
        f"{type(fitting.model).__name__}."
    )
