"""Networks as a family. Its first setting is the width or, for one width, the learning rate."""

import math
import numbers
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from jaxbv.core.losses import lost_function
from jaxbv.data import limits
from jaxbv.data.problem import Problem
from jaxbv.features.design import DataShape
from jaxbv.features.layout import Layout, count_inputs
from jaxbv.grid import by_effects
from jaxbv.grid.fitter import Fitter
from jaxbv.grid.job import Grid, Job
from jaxbv.inputs import images
from jaxbv.inputs.options import Fitting
from jaxbv.models import lams
from jaxbv.models.family import LAM, RATE, STEP_FACTOR, STEPS, WIDTH, Family, Models
from jaxbv.models.network.network import Architecture, Network
from jaxbv.models.network.training import Training
from jaxbv.models.refusals import OPTAX, OTHER_LOSS, POISSON_LOSS, STEPS_ALONE
from jaxbv.solvers.training import DEFAULT_RATE

USUAL_WIDTHS = (4, 16, 64)
RUNGS = 4  # of λ, to each side of 1. Training is costly, so only every second one is taken
LAM_FACTOR = 10  # by which a remedy changes λ
AMPLE_WIDTH, LARGE_WIDTH = 16, 128  # the wider network has at least the first, and past the second only twice the units


@dataclass(frozen=True, eq=False)
class Networks(Family):
    architecture: Architecture
    name, title = "network", "a network"
    first, others = WIDTH, (LAM, STEPS)
    takes = Family.takes | {"width", "widths", "rates", "lam", "batch_size", "scale", "intercept", "tol", "dtype"}
    takes |= {OPTAX, STEPS_ALONE, POISSON_LOSS, OTHER_LOSS}
    usual_value = 32
    widens_lams = False

    def problem(self, X: Any, y: Any, fitting: Fitting, validation: Any = None, **how: Any) -> Problem:
        return Problem.of(X, y, fitting, validation, row_shape=images.row_shape(X), **how)

    def models(self, problem: Problem, asked: Mapping[str, list[Any]]) -> Models:
        scale, learner = problem.fitting.scale, self.architecture.learner
        scales_y = scale and problem.target.loss.location
        told = Architecture(learner, problem.classes, scale, scales_y, problem.encoder.row_shape)
        if RATE.name not in asked:
            return Family.models(Networks(told), problem, asked)
        _, widths = Family.models(self, problem, {WIDTH.name: [self.usual_value], **asked})
        if len(widths) > 1:
            raise ValueError("rates take the place of widths as the first axis. Give one width, as in widths=[32].")
        for rate in asked[RATE.name]:
            if not (isinstance(rate, numbers.Real) and 0 < float(rate) < math.inf):
                raise ValueError(f"A learning rate must be a positive, finite number, but one of rates is {rate!r}.")
        return Models(LearningRates(told, widths.item()), np.array(asked[RATE.name], float))

    def usual_values(self, problem: Problem) -> np.ndarray:
        return np.array(USUAL_WIDTHS)

    def usual_lams(self, problem: Problem, values: np.ndarray) -> np.ndarray:
        unit = lams.unit_rung(problem)
        return lams.ladder(unit - RUNGS, unit + RUNGS)[::2]

    def around(self, problem: Problem, width: int, lam: float) -> tuple[np.ndarray, np.ndarray]:
        wider = max(min(width * STEP_FACTOR, max(2 * width, LARGE_WIDTH)), AMPLE_WIDTH)
        widths = np.unique([max(width // STEP_FACTOR, 1), width, wider])
        grid = self.usual_lams(problem, widths)
        beyond = [lam * LAM_FACTOR] if lam >= grid[-1] else [lam / LAM_FACTOR] if lam <= grid[0] else []
        return widths, np.union1d(grid, [lam, *beyond])

    def builder(self, value: Any, data_shape: DataShape) -> Network:
        return Network(self.architecture, count_inputs(data_shape.layout), self.named(value)[WIDTH.name])

    def job(self, problem: Problem, grid: Grid) -> tuple[Job, list[Fitter]]:
        fitting, models = problem.fitting, Models(self, np.unique(grid.values))
        networks = [self.builder(value, problem.data_shape()) for value in models.values.tolist()]
        rates = models.values if self.first == RATE else np.full(len(networks), DEFAULT_RATE)
        widths, centred = np.array([network.width for network in networks]), fitting.scale and fitting.intercept
        optimiser, steps = self._optimiser(fitting.solver), int(fitting.optax_steps)
        training = Training(widths, rates, self.architecture, optimiser, steps, fitting.batch_size, centred)
        rows = min(int(grid.splits.train_rows.max()), fitting.batch_size or problem.rows)
        limits.check_values(rows * int(widths.max()), "The network's hidden units", "Use a smaller batch_size.")
        largest = max(networks, key=lambda network: network.size)
        what = f"Training the {largest.size:,} parameters of width {largest.width:,}"
        limits.check_memory(training.values_held(largest), what, "Use a smaller width or model.")
        job = Job.of(problem, grid, kind=self.name, builder_of=self.builder, theta_shape=(largest.size,))
        # A job centres each column by itself, which would spoil an image. The network centres that as a whole.
        job = replace(job, centred=job.centred and not self.architecture.row_shape)
        return job, by_effects.around(job, [training])

    def _optimiser(self, solver: Any) -> Any:
        if solver is lost_function:
            lost_function()
        if isinstance(solver, str):
            return None
        if self.first == RATE and not callable(solver):
            raise ValueError(
                "With rates, solver must be a function of the rate, but this optimiser has its rate already. "
                "Pass optax.adam in place of optax.adam(0.01), or a function such as lambda rate: optax.sgd(rate, 0.9)."
            )
        if self.first != RATE and callable(solver):
            raise ValueError(
                "solver is a function. Call it with a rate, as in optax.adam(0.01), or give sweep some rates."
            )
        return solver


@dataclass(frozen=True, eq=False)
class LearningRates(Networks):
    width: int
    first = RATE

    def named(self, value: float) -> dict[str, Any]:
        return {WIDTH.name: self.width, RATE.name: value}

    def label(self, value: float) -> str:
        return f"width {self.width}, rate {value:.3g}"

    def bounds(self, layout: Layout) -> tuple[float, float]:
        return 0, np.inf
