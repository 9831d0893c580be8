"""Monomials: which there are, their values, and how they change when the inputs get a new centre."""

import itertools
import math
from collections import Counter
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from jaxbv.features.layout import Layout, count_inputs


def count_terms(layout: Layout, degree: int) -> int:
    """The number of terms up to `degree`, the intercept included, without listing them."""
    numeric = layout.count(0)
    products = [1]  # products[k]: ways to take one indicator each from k categories
    for size in filter(None, layout):
        products = [a + size * b for a, b in zip([*products, 0], [0, *products], strict=True)][: degree + 1]
    return sum(ways * math.comb(numeric + degree - k, numeric) for k, ways in enumerate(products))


class Shift(NamedTuple):
    """Monomial `term` of x + δ is the sum of `binomial` · (monomial `rest` of δ) · (monomial `part` of x)."""

    part: np.ndarray
    term: np.ndarray
    rest: np.ndarray
    binomial: np.ndarray


@dataclass(frozen=True)
class Terms:
    """All monomials up to `degree` in scikit-learn's order, so a lower degree is a leading block.

    No term holds two indicators of one category: their product is zero, and a square repeats its indicator.
    """

    layout: Layout
    degree: int

    @cached_property
    def products(self) -> list[tuple[int, ...]]:
        """Each term as the inputs that it multiplies. The first, (), is the intercept."""
        follows: list[int] = []  # the first input that may come after each input
        for size in self.layout:
            follows += [len(follows) + size] * max(size, 1)
        newest: list[tuple[int, ...]] = [()]
        products = [*newest]
        for _ in range(self.degree):
            newest = [(*t, j) for t in newest for j in range(follows[t[-1]] if t else 0, len(follows))]
            products += newest
        return products

    @cached_property
    def factors(self) -> np.ndarray:
        """(term, factor): positions in [1, x₀, x₁, ...]."""
        width = max(len(self.products[-1]), 1)
        return np.array([t + (-1,) * (width - len(t)) for t in self.products], np.int32) + 1

    @cached_property
    def shift(self) -> Shift:
        position = {term: i for i, term in enumerate(self.products)}
        entries = []
        for i, term in enumerate(self.products):
            choices = [
                [((j,) * kept, (j,) * (power - kept), math.comb(power, kept)) for kept in range(power + 1)]
                for j, power in Counter(term).items()
            ]
            for choice in itertools.product(*choices):
                part, rest = sum((c[0] for c in choice), ()), sum((c[1] for c in choice), ())
                entries.append((position[part], i, position[rest], math.prod(c[2] for c in choice)))
        parts, terms, rests, binomials = zip(*entries, strict=True)
        return Shift(np.array(parts), np.array(terms), np.array(rests), np.array(binomials, float))

    @cached_property
    def derivatives(self) -> list[np.ndarray]:
        """For each input, (3, entry): the terms that hold it, those with one power less of it, and its powers."""
        position = {term: i for i, term in enumerate(self.products)}
        entries: list[list[tuple[int, int, int]]] = [[] for _ in range(count_inputs(self.layout))]
        for i, term in enumerate(self.products):
            for j, power in Counter(term).items():
                at = term.index(j)
                entries[j].append((i, position[term[:at] + term[at + 1 :]], power))
        return [np.array(found, int).reshape(-1, 3).T for found in entries]

    def names(self, inputs: list[str]) -> list[str]:
        """A name for each term but the intercept, such as "x0^2 x1"."""
        return [
            " ".join(inputs[j] + (f"^{power}" if power > 1 else "") for j, power in Counter(term).items())
            for term in self.products[1:]
        ]


@lru_cache(maxsize=16)
def terms_of(layout: Layout, degree: int) -> Terms:
    return Terms(layout, degree)


def monomials(x: Any, factors: Any) -> Any:
    """(input, ...) -> (term, ...), for NumPy and JAX arrays alike."""
    xp = x.__array_namespace__()
    padded = xp.concat([xp.ones_like(x[:1]), x])
    values = padded[factors[:, 0]]
    for k in range(1, factors.shape[1]):
        values = values * padded[factors[:, k]]
    return values
