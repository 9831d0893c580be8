"""The error's gradient on all of a job's rows, which gives the λ at which the lasso's first term enters."""

from typing import Any

import jax
import numpy as np
from jax import Array

from jaxbv.core.cost import error, one_hot
from jaxbv.features.design import DesignBuilder, TiledRows
from jaxbv.grid.gathering import gather, origin_of
from jaxbv.grid.job import LinearJob, Method
from jaxbv.runtime import programs
from jaxbv.runtime.chunks import padded, streamed_tiles


def _summed_gradient(rows: TiledRows, shared: tuple[DesignBuilder, Any], method: Method) -> Array:
    builder, theta = shared
    design, _ = builder.design(rows, method.design_options)
    return design.m * jax.grad(error)(theta, design._replace(y=one_hot(design.y, method.classes)), method.loss)


def summed_gradient(job: LinearJob, theta: np.ndarray) -> np.ndarray:
    """m times the gradient at `theta`, in its shape."""
    rows, terms = np.arange(len(job.y)), job.builder.size
    shape = streamed_tiles(len(rows), terms) if job.streams and len(rows) > terms else (1, padded(len(rows)))
    origin, theta = origin_of(job, [rows]), theta.copy()
    theta[..., 0] -= origin.y[0]
    data, placement = gather(job, [rows], shape, origin), job.source.placement(1)
    return programs.fetch(
        programs.run(_summed_gradient, job.method, data, (job.builder, theta), placement, np.float64)
    )[0]
