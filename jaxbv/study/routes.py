"""Which problems bring a route of their own to the grid."""

import numpy as np

from jaxbv.core.losses import lost_function
from jaxbv.grid.by_targets import ManyTargets
from jaxbv.grid.by_training import Training
from jaxbv.grid.job import Route
from jaxbv.inputs.options import Fitting


def route_for(fitting: Fitting, y: np.ndarray) -> Route | None:
    if y.ndim == 2:
        return ManyTargets(y)
    if fitting.model is None:
        return None
    if fitting.solver is lost_function:
        lost_function()
    return Training(
        None if isinstance(fitting.solver, str) else fitting.solver, int(fitting.optax_steps), fitting.init_seed
    )
