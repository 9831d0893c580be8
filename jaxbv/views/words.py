"""Numbers and phrases as people read them."""

import numpy as np

from jaxbv.study.problem import Problem


def figure(value: float) -> str:
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e9 else f"{value:.3g}"


def in_plain_terms(problem: Problem, error: float) -> str:
    return f"RMSE {figure(np.sqrt(2 * error))}" if problem.target.classes is None else f"log loss {figure(error)}"


def capitalised(phrase: str) -> str:
    """For the start of a sentence. λ stays as it is."""
    return phrase[0].upper() + phrase[1:] if phrase[0].isascii() else phrase
