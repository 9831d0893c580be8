"""Make a grid's job from a problem: its builder, its penalty and its solver."""

from collections.abc import Hashable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxbv.core.cost import Norms
from jaxbv.core.losses import lost_function
from jaxbv.core.penalty import Penalty
from jaxbv.data import limits, on_disk
from jaxbv.data.problem import Problem
from jaxbv.features.family import DesignBuilder, LinearFamily, Models
from jaxbv.features.monomials import Terms, monomials
from jaxbv.features.standardise import Monomials
from jaxbv.grid.job import Job, LinearJob
from jaxbv.grid.linear import by_blocks
from jaxbv.grid.splits import Splits
from jaxbv.inputs.target import checked
from jaxbv.models import penalties
from jaxbv.runtime import fingerprints, shapes
from jaxbv.runtime.scope import precision
from jaxbv.solvers import descent, optax_step
from jaxbv.solvers.protocol import Solver
from jaxbv.solvers.registry import SOLVERS


def reserve_shapes(problem: Problem, models: Models, lams: np.ndarray, splits: Splits) -> None:
    """Tell the runtime of a grid, in case later jobs are to share its programs."""
    has_monomials = models.family.monomials(1, problem.encoder.layout) is not None
    terms = np.unique(problem.counts(models)).tolist() if has_monomials else []
    shapes.reserve(problem.data.source, _kind_of_job(problem, models), terms, len(lams), int(splits.val_rows.max()))


def _kind_of_job(problem: Problem, models: Models) -> Hashable:
    """Jobs of different kinds could share no program."""
    return models.family.name, problem.fitting.l1_ratio


def base_job(
    problem: Problem,
    models: Models,
    lams: np.ndarray,
    splits: Splits,
    sizes: np.ndarray | None,
    theta_shape: tuple[int, ...],
) -> Job:
    """The grid of these values, each taken once and in rising order."""
    fitting, data, val_start = problem.fitting, problem.data, 0
    if problem.is_sparse and not problem.is_sparse_line(models):
        raise ValueError("A large sparse X takes only a line. Leave out family, model and widths, or make X dense.")
    if problem.validation is not None and splits.val_rows.any():
        data, val_start = data.followed_by(problem.validation), problem.rows
    return Job(
        source=data.source,
        y=data.y,
        w=data.w,
        val_start=val_start,
        gaps=problem.encoder.gap_inputs,
        coded=problem.encoder.coded_inputs if fitting.estimator is None else (),
        data_shape=problem.data_shape(splits),
        units=problem.units,
        is_time_ordered=problem.is_time_ordered,
        seed=fitting.init_seed,
        models=models._replace(values=np.unique(models.values)),
        lams=np.unique(lams),
        sizes=None if sizes is None else np.unique(sizes),
        splits=splits,
        loss=checked(problem.target.loss),
        row_losses=problem.target.losses,
        classes=problem.classes,
        centred=fitting.scale and fitting.intercept and not fitting.course,
        dtype=fitting.precision,
        tol=fitting.tolerance,
        shapes=shapes.find(problem.data.source, _kind_of_job(problem, models)),
        theta_shape=theta_shape,
    )


def linear_job(
    problem: Problem, models: Models, lams: np.ndarray, splits: Splits, sizes: np.ndarray | None = None
) -> LinearJob:
    """`base_job` for a linear family. Of values that have the same terms, it takes only the least."""
    fitting, family, values = problem.fitting, models.family, np.unique(models.values)
    assert isinstance(family, LinearFamily)
    counts, distinct = np.unique(problem.counts(Models(family, values), splits), return_index=True)
    models = Models(family, values[distinct])
    if problem.is_sparse_line(models):
        return _sparse_job(problem, models, counts, lams, splits, sizes)

    builder = family.builder(models.top, problem.data_shape(splits))
    terms, course_mean = family.monomials(models.top, problem.encoder.layout), None
    if terms is not None and (fitting.course or not fitting.scale):
        builder, course_mean = _with_fixed_units(problem, terms)
    solver, penalty = _solver(problem, builder.size), None
    if not fitting.is_plain_ridge and lams.any():
        factors = penalties.of_terms(
            fitting.penalty_factor, problem.encoder, None if terms is None else terms.factors, builder.size
        )
        if isinstance(builder, Monomials) and not fitting.l1_ratio and factors[1:].all():
            builder = builder._replace(stretch=np.sqrt(np.append(1, factors[1:])))  # which ridge's solvers can take
        else:
            penalty = Penalty.of(fitting.l1_ratio, factors)
            solver = penalties.solver_for(penalty, solver, problem.target.loss, lams, problem.classes)
    outputs = problem.classes or len(problem.target.names)
    theta_shape = (outputs, int(counts[-1])) if outputs else (int(counts[-1]),)
    job = LinearJob(
        **vars(base_job(problem, models, lams, splits, sizes, theta_shape)),
        builder=builder,
        monomials=terms,
        counts=counts,
        intercept=fitting.intercept,
        solver=solver,
        penalty=penalty,
        rounding=problem.rounding,
        course_mean=course_mean if fitting.intercept and fitting.course else None,
        keeps_scale=problem.keeps_scale,
    )
    if by_blocks.suits(job):
        return job
    on_disk.check_held_whole(job, problem.rows)
    if problem.classes and not (job.is_penalised and solver.exact and builder.norms != Norms.UNEQUAL):
        limits.check_hessians(problem.rows, builder.size, problem.classes)
    if problem.classes:  # one output's λ, and several targets, go in chunks
        limits.check_linear_fit(problem.rows, builder.size, builder.size, problem.classes, len(job.lams))
    return job


def _sparse_job(
    problem: Problem, models: Models, counts: np.ndarray, lams: np.ndarray, splits: Splits, sizes: np.ndarray | None
) -> LinearJob:
    fitting = problem.fitting
    factors = np.append(0, 1 + problem.encoder.term_inputs)[:, None]
    terms = len(factors)
    solved_terms = 1 + int(problem.varies.sum()) if problem.is_sparse else terms
    limits.check_linear_fit(problem.rows, terms, solved_terms, problem.classes, len(lams))
    by_term = penalties.of_terms(fitting.penalty_factor, problem.encoder, factors, terms)
    return LinearJob(
        **vars(
            base_job(problem, models, lams, splits, sizes, (problem.classes, terms) if problem.classes else (terms,))
        ),
        builder=Monomials(factors, None if fitting.scale else np.ones(terms)),
        monomials=None,
        counts=counts,
        intercept=fitting.intercept,
        solver=_solver(problem, terms),
        penalty=None if fitting.is_plain_ridge else Penalty.of(fitting.l1_ratio, by_term),
        rounding=np.zeros(0),
        course_mean=None,
        keeps_scale=False,
        is_sparse=True,
    )


def _with_fixed_units(problem: Problem, terms: Terms) -> tuple[DesignBuilder, np.ndarray]:
    """A builder whose units are the same for every subset, and each term's mean as the course has it."""
    count = len(terms.factors)
    scale, mean = _whole_set_statistics(problem, terms) if problem.fitting.scale else (np.ones(count), np.zeros(count))
    return Monomials(terms.factors, scale), mean


def _whole_set_statistics(problem: Problem, terms: Terms) -> tuple[np.ndarray, np.ndarray]:
    """The course's spread of each raw monomial, and its mean in units of that spread."""
    values, w = monomials(problem.data.source.take().T, terms.factors), problem.data.w
    mean = values @ w / w.sum()
    spread = np.sqrt((values - mean[:, None]) ** 2 @ w / (w.sum() - 1 if w.sum() > 1 else w.sum()))
    spread = np.where(spread > 1e-13 * np.abs(mean), spread, np.inf)
    return spread, mean / spread


def _solver(problem: Problem, terms: int) -> Solver:
    if not problem.fitting.uses_optax:
        return next(solver for solver in SOLVERS[problem.fitting.solver] if solver.suits(problem.target.loss))
    transform = problem.fitting.solver
    if transform is lost_function:
        lost_function()

    def one_step(theta: jax.Array) -> Any:
        return optax_step.first_step(transform, lambda t: jnp.sum(t**2), theta)

    with precision(np.float64):
        shape = (problem.classes, terms) if problem.classes else (terms,)
        key = fingerprints.fingerprint(one_step, jax.ShapeDtypeStruct(shape, jnp.float64))
    return descent.Optimiser(transform, int(problem.fitting.optax_steps), key)
