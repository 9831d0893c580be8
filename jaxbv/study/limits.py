"""The largest jobs that jaxbv takes on. Each is checked by arithmetic, before anything is allocated."""

import math

from jaxbv.features.layout import Layout
from jaxbv.features.monomials import count_terms

DEGREE = 200
TERMS = 50_000
SQUARE = 6_000  # the lesser of terms and rows, which is the side of the matrix to factorise
VALUES = 250_000_000  # in any one array that must be held whole
CELLS = 20_000_000


def terms_allowed(rows: int, streamed: bool, classes: int = 1) -> int:
    """Under squared loss, rows are `streamed`. Other losses hold rows × terms, and a Hessian block for each class."""
    square = min(SQUARE, math.isqrt(VALUES // (4 * classes)))
    most = TERMS if rows <= square else square
    return most if streamed and rows > square else min(most, VALUES // rows)


def check_terms(layout: Layout, degree: int, rows: int, most: int) -> None:
    terms = count_terms(layout, min(degree, DEGREE))
    if terms <= most and degree <= DEGREE:
        return
    fits = 0
    while fits < DEGREE and count_terms(layout, fits + 1) <= most:
        fits += 1
    remedy = f"Degree {fits} would fit, with {count_terms(layout, fits) - 1:,} terms." if fits else "Use fewer columns."
    if degree > DEGREE:
        raise ValueError(f"Degree {degree} is past the limit of {DEGREE}. {remedy}")
    raise ValueError(
        f"Degree {degree} on {len(layout):,} columns makes {terms - 1:,} terms besides the intercept, past the limit "
        f"of {most:,} terms for {rows:,} rows. {remedy}"
    )


def check_cells(*axes: int) -> None:
    if math.prod(axes) > CELLS:
        raise ValueError(
            f"The grid has {math.prod(axes):,} cells ({' × '.join(f'{n:,}' for n in axes)}), past the limit of "
            f"{CELLS:,}. Use fewer degrees, λ values, sizes, folds or repeats."
        )


def check_values(count: int, what: str, remedy: str) -> None:
    if count > VALUES:
        raise ValueError(f"{what} would hold {count:,} numbers, past the limit of {VALUES:,}. {remedy}")
