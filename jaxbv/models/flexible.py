"""Splines and kernels: one model each, whose terms are learned. Only λ sets how closely it follows the rows."""

from collections.abc import Callable
from dataclasses import dataclass

from jaxbv.data.problem import Problem
from jaxbv.features.design import DataShape, DesignBuilder
from jaxbv.features.flexible import FeatureMap, Learned
from jaxbv.features.kernel import kernel_for
from jaxbv.features.spline import Spline
from jaxbv.models import lams
from jaxbv.models.linear import LinearFamily

USUAL_LAM = 3.0  # the best λ of most tables lies between 1 and 100
FEATURES: dict[str, Callable[[DataShape], FeatureMap]] = {
    "spline": lambda shape: Spline(shape.layout),
    "kernel": lambda shape: kernel_for(shape.layout, shape.rows, squared=shape.squared),
}


@dataclass(eq=False)
class Flexible(LinearFamily):
    name: str
    trend: str = ""

    def __post_init__(self) -> None:
        self.title = f"the {self.name} family"

    def after_a_trend(self, time: str) -> "Flexible":
        return Flexible(self.name, time)

    def usual_lam(self, problem: Problem) -> float:
        return lams.for_rows(problem, USUAL_LAM)

    def most_rows(self, problem: Problem, values: int) -> float:
        return values // self.count(1, problem.data_shape())

    def builder(self, value: int, data_shape: DataShape) -> DesignBuilder:
        return Learned(FEATURES[self.name](data_shape))


SPLINES, KERNELS = Flexible("spline"), Flexible("kernel")
