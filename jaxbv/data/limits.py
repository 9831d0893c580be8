"""The largest jobs that jaxbv takes on. Each is checked by arithmetic, before anything is allocated."""

import math

from jaxbv.features.layout import Layout
from jaxbv.features.monomials import count_terms

DEGREE = 200
TERMS = 50_000
SQUARE = 6_000  # the lesser of terms and rows, which is the side of the matrix to factorise
VALUES = 250_000_000  # in any one array that must be held whole
MEMORY = 1_000_000_000  # numbers in all the arrays of one fit
CELLS = 20_000_000
COPIES_OF_HESSIAN = 4
COPIES_IN_SOLVER, COPIES_OF_THETA, COPIES_OF_PREDICTIONS = 16, 5, 4  # that a linear fit holds at once


def terms_allowed(rows: int, streamed: bool) -> int:
    """Under squared loss, rows are `streamed`. Other losses hold rows × terms."""
    most = TERMS if rows <= SQUARE else SQUARE
    return most if streamed and rows > SQUARE else min(most, VALUES // rows)


def check_hessians(rows: int, terms: int, classes: int) -> None:
    """For a softmax fit that cannot do without a block of the Hessian for each class."""
    remedy = "Use a larger least λ, with the default solver and scaling, or fewer terms or classes."
    check_values(COPIES_OF_HESSIAN * classes * min(rows, terms) ** 2, f"The Hessian of {classes} classes", remedy)


def check_linear_fit(rows: int, terms: int, solved_terms: int, classes: int, lams: int) -> None:
    """The solver sees only `solved_terms`, and keeps a θ of those for each λ."""
    held = (COPIES_IN_SOLVER + lams) * solved_terms + COPIES_OF_THETA * terms + COPIES_OF_PREDICTIONS * rows
    what = f"A fit of {terms - 1:,} terms{f' × {classes:,} classes' if classes else ''} to {rows:,} rows at {lams:,} λ"
    check_memory(max(classes, 1) * held, what, "Use fewer of any of those.")


def check_memory(count: int, what: str, remedy: str) -> None:
    _check_count(count, MEMORY, what, remedy)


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
    _check_count(count, VALUES, what, remedy)


def _check_count(count: int, most: int, what: str, remedy: str) -> None:
    if count > most:
        raise ValueError(f"{what} would hold {count:,} numbers, past the limit of {most:,}. {remedy}")
