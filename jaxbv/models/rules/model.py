"""A fitted rule, which finds each row's unit and time among the encoded columns."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from jaxbv.data.problem import Problem
from jaxbv.data.timeline import Timeline
from jaxbv.models.rules.outlook import Outlook

PARTS = 4  # of a step that are told apart. Months differ by less
MIXER = 1e5 * np.pi  # makes one number of several keys


class Places(NamedTuple):
    """Where an encoded row holds its time and its unit."""

    time: int | None
    time_flag: int | None  # of a gap in the time
    keys: tuple[np.ndarray, ...]  # the inputs of each
    step: float

    @classmethod
    def of(cls, problem: Problem, timeline: Timeline) -> "Places":
        encoder = problem.encoder
        keys = tuple(encoder.value_inputs([key]) for key in timeline.keys)
        time = encoder.sources.index(timeline.time) if timeline.time else None
        flags = {} if encoder.gap_inputs is None else dict(encoder.gap_inputs.tolist())
        return cls(time, flags.get(time), keys, timeline.step)

    def units(self, X: np.ndarray) -> np.ndarray:
        """(row, key): a number for each value."""
        numbers = [X[:, inputs] @ np.arange(1.0, len(inputs) + 1) for inputs in self.keys]
        return np.reshape(numbers, (len(self.keys), len(X))).T

    def steps(self, X: np.ndarray, origin: float) -> np.ndarray:
        """(row,): from `origin`. Where X has no time, all are 0."""
        return (
            np.zeros(len(X)) if self.time is None else np.round((X[:, self.time] - origin) / self.step * PARTS) / PARTS
        )


def mixed(units: np.ndarray) -> np.ndarray:
    number = np.zeros(len(units))
    for key in units.T:
        number = number * MIXER + key
    return number


@dataclass(frozen=True, eq=False)
class FittedRule:
    """It holds recent targets."""

    places: Places
    origin: float  # the last time of training
    units: np.ndarray  # (unit, key)
    outlook: Outlook  # for each of those, and last for a new unit
    least_count: float | None = None  # under Poisson loss, whose linear prediction is a logarithm

    def __call__(self, X: np.ndarray) -> np.ndarray:
        known, wanted = mixed(self.units), mixed(self.places.units(X))
        order = np.append(np.argsort(known), -1)
        unit = order[np.searchsorted(known[order[:-1]], wanted)]
        unit[np.append(known, np.nan)[unit] != wanted] = -1
        predicted = self.outlook.at(unit, self.places.steps(X, self.origin))
        return predicted if self.least_count is None else np.log(np.maximum(predicted, self.least_count))

    def without(self, column: int, codes: np.ndarray) -> "FittedRule":
        """For an encoder that has forgotten these codes of an input."""
        key = next((key for key, inputs in enumerate(self.places.keys) if column in inputs), None)
        if key is None:
            return self
        is_kept = np.append(~np.isin(self.units[:, key], codes), True)
        units = self.units[is_kept[:-1]]
        units[:, key] -= np.searchsorted(codes, units[:, key])
        return replace(self, units=units, outlook=Outlook(*(table[is_kept] for table in self.outlook)))
