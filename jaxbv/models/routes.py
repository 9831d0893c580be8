"""Choose the job and the fitters for each kind of family: linear, a network, or fitted on the host."""

from dataclasses import replace

import numpy as np

from jaxbv.core.losses import lost_function
from jaxbv.data import limits
from jaxbv.data.problem import Problem
from jaxbv.features.family import Models
from jaxbv.grid.engine import linear_fitters
from jaxbv.grid.fitter import Fitter
from jaxbv.grid.job import Job
from jaxbv.grid.splits import Splits
from jaxbv.inputs.options import Fitting
from jaxbv.models.jobs import base_job, linear_job
from jaxbv.models.network.network import LearningRates, Networks
from jaxbv.models.network.training import Training
from jaxbv.models.on_host import HostFitter


def job_and_fitters(
    problem: Problem, models: Models, lams: np.ndarray, splits: Splits, sizes: np.ndarray | None = None
) -> tuple[Job, list[Fitter]]:
    family = models.family
    if isinstance(family, HostFitter):
        return base_job(problem, models, lams, splits, sizes, theta_shape=(0,)), [family]
    if isinstance(family, Networks):
        training = _training(family, problem.fitting)
        rows = min(int(splits.train_rows.max()), training.batch_size or problem.rows)
        limits.check_values(rows * family.width(models.top), "The network's hidden units", "Use a smaller batch_size.")
        networks = (family.builder(value, problem.data_shape(splits)) for value in models.values.tolist())
        largest = max(networks, key=lambda network: network.size)
        what = f"Training the {largest.size:,} parameters of width {largest.width:,}"
        limits.check_memory(training.values_held(largest), what, "Use a smaller width or model.")
        job = base_job(problem, models, lams, splits, sizes, theta_shape=(largest.size,))
        # A job centres each column by itself, which would spoil an image. The network centres that as a whole.
        return replace(job, centred=job.centred and not family.row_shape), [training]
    job = linear_job(problem, models, lams, splits, sizes)
    return job, linear_fitters(job)


def _training(family: Networks, fitting: Fitting) -> Training:
    if fitting.solver is lost_function:
        lost_function()
    optimiser = None if isinstance(fitting.solver, str) else fitting.solver
    if isinstance(family, LearningRates) and optimiser is not None and not callable(optimiser):
        raise ValueError(
            "With rates, solver must be a function of the rate, but this optimiser has its rate already. "
            "Pass optax.adam in place of optax.adam(0.01), or a function such as lambda rate: optax.sgd(rate, 0.9)."
        )
    if callable(optimiser) and not isinstance(family, LearningRates):
        raise ValueError("solver is a function. Call it with a rate, as in optax.adam(0.01), or give sweep some rates.")
    centred = fitting.scale and fitting.intercept
    return Training(family, optimiser, int(fitting.optax_steps), fitting.batch_size, centred)
