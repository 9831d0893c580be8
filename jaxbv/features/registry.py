"""Every linear family, by the name that results store."""

from jaxbv.features.family import LinearFamily
from jaxbv.features.flexible import Flexible
from jaxbv.features.kernel import KERNELS
from jaxbv.features.polynomial import POLYNOMIALS
from jaxbv.features.spline import SPLINES
from jaxbv.features.widths import WIDTHS

_EVERY: tuple[LinearFamily, ...] = (POLYNOMIALS, WIDTHS, SPLINES, KERNELS)
FAMILIES = {family.name: family for family in _EVERY}
FLEXIBLE = tuple(family for family in _EVERY if isinstance(family, Flexible))  # those that a diagnosis tries
