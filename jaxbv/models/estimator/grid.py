"""An estimator's own parameters as the first two axes of a grid. Both axes hold places among the values given."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from jaxbv.data.problem import Problem
from jaxbv.models.estimator.family import Estimator
from jaxbv.models.estimator.settings import richness
from jaxbv.models.family import Axis, Predict
from jaxbv.models.on_host import Cell
from jaxbv.text.messages import as_typed


@dataclass(eq=False)
class ParameterGrid(Estimator):
    params: Mapping[str, list[Any]] = field(default_factory=dict)  # one or two

    @property
    def axis(self) -> str:
        return next(iter(self.params))

    def axes(self, values: np.ndarray, lams: np.ndarray) -> tuple[Axis, Axis]:
        first, second, *_ = *map(self._axis, self.params, (values, lams)), Axis("", lams, None)
        return first, second

    def _axis(self, name: str, places: np.ndarray) -> Axis:
        values = [self.params[name][int(place)] for place in places]
        are_numbers = {type(value) for value in values} <= {int, float} and np.isfinite(values).all()
        held = np.array(values) if are_numbers else np.fromiter(values, object)
        ranks = richness(self.estimator, name, values)
        return Axis(name, held, None if ranks is None else np.array(ranks))

    def label(self, value: int) -> str:
        return f"{self.axis} = {as_typed(self.params[self.axis][value])}"

    def second_label(self, lam: float, digits: int) -> str:
        return "".join(f"{name} = {as_typed(values[int(lam)])}" for name, values in [*self.params.items()][1:])

    def usual_values(self, problem: Problem) -> np.ndarray:
        return np.arange(len(self.params[self.axis]))

    def usual_lams(self, problem: Problem, values: np.ndarray) -> np.ndarray:
        _, *second = self.params.values()
        return np.arange(len(second[0]) if second else 1, dtype=float)

    def at(self, value: int, lam: float) -> tuple[Estimator, int]:
        places = zip(self.params.items(), (value, int(lam)), strict=False)
        return self.changed({name: values[place] for (name, values), place in places}), self.usual_value

    def fit(self, cell: Cell) -> Predict:
        return self.at(cell.value, cell.lam)[0].fit(cell)
