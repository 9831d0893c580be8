"""A polynomial's coefficients in the user's units, and the names of its terms."""

from collections.abc import Iterable

import numpy as np

from jaxbv.features.layout import NEITHER, Pair, owners
from jaxbv.features.monomials import Terms, monomials
from jaxbv.features.standardise import Basis
from jaxbv.inputs.encoding import Encoder
from jaxbv.models.family import Models


def in_raw_terms(terms: Terms, origin: np.ndarray, basis: Basis, weights: np.ndarray) -> np.ndarray:
    """The coefficient of each raw monomial, summed in extended precision where the machine has it."""
    count = weights.shape[-1]
    centre, unit, mean, gain = (part.astype(np.longdouble) for part in basis)
    raw = (weights * gain[:count]).T
    raw[0] -= mean[:count] @ raw
    if terms.degree == 1:  # which may have millions of terms
        raw[1:] = (raw[1:].T / unit[: count - 1]).T
        raw[0] -= (origin + centre)[: count - 1] @ raw[1:]
        return raw.astype(np.float64)
    # Taylor's series moves the origin of one input at a time.
    for offset, entries in zip((origin + centre) / unit, terms.derivatives, strict=True):
        term, lowered, power = entries[:, entries[0] < count]
        series = raw.copy()
        for order in range(1, power.max(initial=0) + 1):
            step = (series[term].T * (power * -offset / order)).T
            series[term] = 0
            series[lowered] = step
            raw[lowered] += step
    return (raw.T / monomials(unit, terms.factors[:count])).T.astype(np.float64)


def with_pairs_unmerged(raw: np.ndarray, terms: Terms, pairs: Iterable[Pair]) -> np.ndarray:
    """Where two categories shared one indicator, each other category of their column lies halfway between them."""
    raw = raw.copy()
    for first, second in pairs:
        columns = owners(terms.layout)
        is_fitted = terms.derivatives[second][0] < len(raw)
        halves = NEITHER * raw[terms.derivatives[second][0, is_fitted]]
        for other in np.setdiff1d(np.flatnonzero(columns == columns[second]), [first, second]):
            raw[terms.derivatives[other][0, is_fitted]] = halves
    return raw


def term_names(models: Models, encoder: Encoder, count: int) -> list[str]:
    """Of the first `count` terms, without the intercept."""
    terms = models.family.monomials(models.top, encoder.layout)
    if terms is None:
        return [f"{models.family.name} term {j}" for j in range(1, count)]
    return (encoder.line_terms if terms.degree == 1 else terms.names(encoder.inputs))[: count - 1]
