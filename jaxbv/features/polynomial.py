"""Polynomials: every monomial up to a degree."""

import math

from jaxbv.features.family import Recipe, Setting
from jaxbv.features.layout import Layout
from jaxbv.features.monomials import Terms, count_terms, terms_of
from jaxbv.features.standardise import Monomials


class Polynomials:
    name = "polynomial"
    axis = "degree"
    grows = True
    default_lam: float | None = None

    def bounds(self, layout: Layout) -> tuple[int, float]:
        return 0, math.inf

    def count(self, value: int, setting: Setting) -> int:
        return count_terms(setting.layout, value)

    def recipe(self, value: int, setting: Setting) -> Recipe:
        return Monomials(self.monomials(value, setting.layout).factors)

    def monomials(self, value: int, layout: Layout) -> Terms:
        return terms_of(layout, max(value, 1))  # for FEWEST_TERMS

    def degree(self, value: int) -> int:
        return value

    def width(self, value: int) -> None:
        return None

    def label(self, value: int) -> str:
        return f"degree {value}"


POLYNOMIALS = Polynomials()
