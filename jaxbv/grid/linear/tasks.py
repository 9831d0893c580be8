"""From one subset's rows to a solver's task, inside a compiled program."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbv.core.cost import Design, one_hot
from jaxbv.features.design import DesignBuilder, TiledRows
from jaxbv.grid.job import LinearJob, Method
from jaxbv.solvers.protocol import Task


class Shared(NamedTuple):
    """The arguments that are the same for every subset of a call."""

    builder: DesignBuilder
    counts: Any
    lams: Any
    tol: Any
    course_mean: Any
    rounding: Any
    penalty: Any


def shared_of(job: LinearJob, builder: DesignBuilder, models: np.ndarray, lams: np.ndarray) -> Shared:
    """For these indices on the job's first two axes. `builder` may have fewer terms than the job's, or padding."""
    course_mean = None if job.course_mean is None else np.pad(job.course_mean, (0, builder.size))[: builder.size]
    penalty = job.penalty and job.penalty.sized(builder.size)
    return Shared(builder, job.counts[models], job.lams[lams], np.array(job.tol), course_mean, job.rounding, penalty)


def origin_of_targets(job: LinearJob) -> np.ndarray:
    """(target,): what is subtracted from several targets, in every subset alike."""
    return job.y[np.argmax(job.w > 0)] * job.shifts_y


def design_of(rows: TiledRows, builder: DesignBuilder, basis: Any, classes: int, m: Array) -> Design:
    """Of rows that `basis` was not learned from, or not from them alone. Their shares are of the weight `m`."""
    w = rows.w.ravel()
    columns = jnp.where(w > 0, builder.expand(rows.x.reshape(len(w), -1), basis), 0)
    return Design(columns, one_hot(rows.y.ravel(), classes), w / m, m)


def prepare(rows: TiledRows, shared: Shared, method: Method, compress: bool) -> tuple[Callable[[Array], Task], Any]:
    """`tasks_of` the rows' design, and their basis. `compress` allows a design of fewer rows, under squared loss."""
    builder, design_options = shared.builder, method.design_options
    design, basis = builder.design(rows, design_options._replace(compress=design_options.compress and compress))
    design = design._replace(y=one_hot(design.y, method.classes))
    rounding = builder.rounding(rows, basis, shared.rounding)
    return tasks_of(design, basis, jnp.sum(rows.w > 0), rounding, shared, method), basis


def tasks_of(
    whole: Design, basis: Any, rows: Array, rounding: Array, shared: Shared, method: Method
) -> Callable[[Array], Task]:
    """A function from a model's number of terms to its task. One whose terms overflow has a y of NaN."""

    def task_for(count: Array) -> Task:
        used = jnp.arange(shared.builder.size) < count
        columns = jnp.where(used[:, None], whole.columns, 0)
        is_finite = jnp.isfinite(jnp.sum(columns**2))  # LAPACK may never return from NaN
        offset = None
        if shared.course_mean is not None:
            offset = jnp.where(used, basis.mean * basis.gain - shared.course_mean, 0)[1:]
        return Task(
            design=whole._replace(columns=jnp.where(is_finite, columns, 0), y=jnp.where(is_finite, whole.y, jnp.nan)),
            lams=shared.lams,
            loss=method.loss,
            tol=shared.tol,
            norms=shared.builder.norms,
            most_rank=rows - method.intercept,
            rounding=rounding,
            offset=offset,
            record=method.record,
            conditions=method.conditions,
            penalty=shared.penalty,
        )

    return task_for
