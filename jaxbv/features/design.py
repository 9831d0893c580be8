"""The protocol for the builders that turn rows into a linear model's terms."""

from typing import Any, NamedTuple, Protocol

from jax import Array

from jaxbv.core.cost import Design, Norms
from jaxbv.features.layout import Layout

FEWEST_TERMS = 2  # a program needs a term besides the intercept, even if no model uses it


class TiledRows(NamedTuple):
    """Rows in equal tiles, padded with rows of weight 0."""

    x: Any  # (tile, row, input)
    y: Any  # (tile, row): values, or the number of each row's class
    w: Any  # (tile, row)


class DesignOptions(NamedTuple):
    """How a design is to be made."""

    centred: bool  # whether inputs are centred before terms are made of them
    intercept: bool
    compress: bool  # whether the design may have fewer rows, with the same cost under squared loss
    classes: int = 0  # above two classes, how many


class DataShape(NamedTuple):
    """All that a family knows of a problem before it sees a subset's rows."""

    layout: Layout
    rows: int  # in the largest subset
    squared: bool  # whether the loss is squared


class DesignBuilder(Protocol):
    """Turns rows into terms. It is a pytree: its arrays go into compiled programs, and the rest selects the program.

    What it learns from a subset is its *basis*: a flat tuple of arrays.
    """

    @property
    def size(self) -> int:
        """The number of terms, with the intercept's."""

    @property
    def norms(self) -> Norms:
        """How the sizes of its terms compare."""

    def leading(self, count: int) -> "DesignBuilder":
        """The builder for just the first `count` terms."""

    def padded(self, count: int) -> "DesignBuilder":
        """The same terms, in shapes that other builders share. It may add unused ones, up to `count` in all."""

    def design(self, rows: TiledRows, design_options: DesignOptions) -> tuple[Design, Any]:
        """The design of `rows`, and their basis. Rows of weight 0 are ignored."""

    def expand(self, x: Any, basis: Any) -> Any:
        """(row, input) -> (term, row), for NumPy and JAX arrays alike."""

    def predict(self, x: Any, basis: Any, weights: Any) -> Any:
        """`weights @ expand(x, basis)`, by the quickest way. It takes NumPy and JAX arrays alike."""

    def rounding(self, rows: TiledRows, basis: Any, error: Array) -> Array:
        """(term, probe): how the terms move when the inputs move by `error`."""
