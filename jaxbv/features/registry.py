"""Every family, by the name that results store."""

from jaxbv.features.family import Family
from jaxbv.features.polynomial import POLYNOMIALS
from jaxbv.features.widths import WIDTHS

_EVERY: tuple[Family, ...] = (POLYNOMIALS, WIDTHS)
FAMILIES = {family.name: family for family in _EVERY}
