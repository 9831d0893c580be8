"""`penalty_factor`, for each column and for each term."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxbv.inputs import arrays, frames
from jaxbv.inputs.encoding import Encoder
from jaxbv.text.messages import quoted, suggestion


def by_column(given: Any, encoder: Encoder) -> dict[str, float] | None:
    """`penalty_factor`, checked, by the names of the user's columns."""
    if given is None:
        return None
    names = [encoder.names[entry] for entry in encoder.columns]
    if frames.has_index(given) and set(map(str, given.index)) == set(names):
        given = given.to_dict()
    if isinstance(given, Mapping):
        by_name = {str(name): factor for name, factor in given.items()}
        for name in by_name.keys() - set(names):
            raise ValueError(
                f"penalty_factor names {quoted([name])}, which is no column of X. {suggestion(name, names)}"
            )
        given = [by_name.get(name, 1.0) for name in names]
    values = arrays.as_array(given, "penalty_factor")
    if values.shape != (len(names),):
        raise ValueError(
            f"penalty_factor needs one number for each of the {len(names)} columns of X, but has shape {values.shape}."
        )
    if not arrays.is_numeric(values) or not all(0 <= factor < np.inf for factor in values):
        raise ValueError("Each penalty_factor must be a finite number of at least 0. To bar a column, drop it from X.")
    return dict(zip(names, map(float, values), strict=True))


def by_term(
    of_columns: dict[str, float] | None, encoder: Encoder, factors: np.ndarray | None, count: int
) -> np.ndarray:
    """(term,): the largest factor among each term's columns, and 0 for the intercept.

    `factors` is (term, factor): positions in [1, x₀, x₁, ...], if the terms are monomials.
    """
    if of_columns is None or factors is None:
        return np.append(0.0, np.ones(count - 1))
    by_input = [of_columns.get(source, 1.0) for source in encoder.sources]  # an extra feature has none of its own
    return np.append(0.0, by_input)[factors].max(1)
