"""The family that a user's options name."""

from jaxbv.core.learner import Learner
from jaxbv.core.losses import lost_function
from jaxbv.inputs.options import Fitting
from jaxbv.models.estimator.family import Estimator
from jaxbv.models.family import Family
from jaxbv.models.flexible import KERNELS, SPLINES
from jaxbv.models.network.family import Networks
from jaxbv.models.network.network import Architecture
from jaxbv.models.polynomial import POLYNOMIALS, WIDTHS
from jaxbv.models.trees.family import TREES

FAMILIES = {family.name: family for family in (POLYNOMIALS, WIDTHS, SPLINES, KERNELS, TREES)}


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
