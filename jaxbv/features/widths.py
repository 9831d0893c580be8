"""The user's own features: each model is linear in some leading columns."""

from jaxbv.features.family import DataShape, DesignBuilder
from jaxbv.features.layout import Layout, count_inputs
from jaxbv.features.monomials import Terms, terms_of
from jaxbv.features.standardise import Monomials


class Widths:
    name = "widths"
    axis = "width"
    grows = False
    default_lam: float | None = None

    def bounds(self, layout: Layout) -> tuple[int, float]:
        return 1, count_inputs(layout)

    def count(self, value: int, data_shape: DataShape) -> int:
        return value + 1

    def builder(self, value: int, data_shape: DataShape) -> DesignBuilder:
        return Monomials(self.monomials(value, data_shape.layout).factors)

    def monomials(self, value: int, layout: Layout) -> Terms:
        return terms_of(layout, 1)

    def degree(self, value: int) -> int:
        return 1

    def width(self, value: int) -> int:
        return value

    def label(self, value: int) -> str:
        return f"width {value}"


WIDTHS = Widths()
