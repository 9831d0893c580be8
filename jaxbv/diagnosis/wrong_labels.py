"""Tell wrong labels from classes that overlap. Those are confused near their border, and wrong labels lie anywhere."""

from typing import NamedTuple

import numpy as np

from jaxbv.data.problem import Problem
from jaxbv.diagnosis.final_fit import OutOfFold

MOST_WRONG = 0.25  # of the surest rows. With more, the model is not sure of them
ALIKE = 0.05  # two shares of mistakes that differ by less
FEWEST_WRONG = 8


class WrongLabels(NamedTuple):
    """The rows that a model is surest of contradict it nearly as often as all the rows do, in every class."""

    share: float  # of those rows
    error: float  # the log loss that so many labels, changed at random, would leave to any model


def wrong_labels(problem: Problem, predicted: OutOfFold) -> WrongLabels | None:
    """The surest rows of a class are those with its highest probabilities, half as many as it has."""
    if problem.target.classes is None:
        return None
    rows, linear = predicted
    y, w, chances = problem.scored.y[rows], problem.scored.w[rows], problem.target.probabilities(linear)
    by_class = []
    for label in np.unique(y).astype(int):
        surest = np.argsort(-chances[label], kind="stable")[: (np.count_nonzero(y == label) + 1) // 2]
        by_class.append((y[surest] != label, w[surest]))

    is_wrong, weights = map(np.concatenate, zip(*by_class, strict=True))
    share, overall = np.average(is_wrong, weights=weights), np.average(chances.argmax(0) != y, weights=w)
    of_a_class = np.mean([np.average(wrong, weights=weights) for wrong, weights in by_class])
    is_even = share > overall / 2 and max(overall, of_a_class) - share < ALIKE
    if not (is_even and share <= MOST_WRONG and is_wrong.sum() >= FEWEST_WRONG):
        return None
    entropy = -(1 - share) * np.log1p(-share) - share * np.log(share / (len(chances) - 1))
    return WrongLabels(float(share), float(entropy))
