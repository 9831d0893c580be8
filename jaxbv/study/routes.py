"""Choose the job and the fitters for each kind of family: linear, a network, or fitted on the host."""

import numpy as np

from jaxbv.core.losses import lost_function
from jaxbv.features.family import Models
from jaxbv.features.network import Networks
from jaxbv.grid.by_training import Training
from jaxbv.grid.engine import linear_fitters
from jaxbv.grid.fitter import Fitter
from jaxbv.grid.job import Job
from jaxbv.grid.on_host import HostFitter
from jaxbv.grid.splits import Splits
from jaxbv.inputs.options import Fitting
from jaxbv.study.problem import Problem


def job_and_fitters(
    problem: Problem, models: Models, lams: np.ndarray, splits: Splits, sizes: np.ndarray | None = None
) -> tuple[Job, list[Fitter]]:
    family = models.family
    if isinstance(family, HostFitter):
        return problem.base_job(models, lams, splits, sizes, theta_shape=(0,)), [family]
    if isinstance(family, Networks):
        problem.check_limits(models, splits)
        size = max(family.recipe(width, problem.setting(splits)).size for width in models.values.tolist())
        return problem.base_job(models, lams, splits, sizes, theta_shape=(size,)), [_training(family, problem.fitting)]
    job = problem.job(models, lams, splits, sizes)
    return job, linear_fitters(job)


def _training(family: Networks, fitting: Fitting) -> Training:
    if fitting.solver is lost_function:
        lost_function()
    optimiser = None if isinstance(fitting.solver, str) else fitting.solver
    return Training(family, optimiser, int(fitting.optax_steps), fitting.init_seed)
