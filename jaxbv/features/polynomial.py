"""Polynomials: every monomial up to a degree."""

import math

from jaxbv.features.family import DataShape, DesignBuilder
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

    def count(self, value: int, data_shape: DataShape) -> int:
        return count_terms(data_shape.layout, value)

    def builder(self, value: int, data_shape: DataShape) -> DesignBuilder:
        return Monomials(self.monomials(value, data_shape.layout).factors)

    def monomials(self, value: int, layout: Layout) -> Terms:
        return terms_of(layout, max(value, 1))  # for FEWEST_TERMS

    def degree(self, value: int) -> int:
        return value

    def width(self, value: int) -> None:
        return None

    def label(self, value: int) -> str:
        return f"degree {value}"


class Lines(Polynomials):
    """The polynomials of an X whose terms are to stay sparse, which only degree 1 allows."""

    def __init__(self, holder: str, remedy: str, default_lam: float | None = None) -> None:
        self.holder, self.remedy, self.default_lam = holder, remedy, default_lam

    def degree(self, value: int) -> int:
        if value > 1:
            raise ValueError(f"{self.holder} takes only degree 1, not degree {value}. {self.remedy}")
        return value


POLYNOMIALS = Polynomials()
SPARSE_LINES = Lines("A sparse X", "Add the products that you want as columns, or pass X.toarray().")
# Without a penalty, a rare category's coefficient would be its few rows' noise.
CODED_LINES = Lines(
    "A table with a column of many categories",
    "For curves, use the spline, kernel or trees family, or leave that column out.",
    default_lam=3.0,
)
