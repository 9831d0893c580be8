"""What the families that are linear in θ share: their limits, their penalty, their solver and their job."""

from abc import abstractmethod
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxbv.core.cost import Norms
from jaxbv.core.losses import Loss, lost_function
from jaxbv.core.penalty import Penalty
from jaxbv.data import limits
from jaxbv.data.problem import Problem
from jaxbv.features.design import DataShape, DesignBuilder
from jaxbv.features.monomials import Terms, monomials
from jaxbv.features.standardise import Monomials
from jaxbv.grid import by_effects, by_trend, folds
from jaxbv.grid.engine import evaluate, linear_fitters
from jaxbv.grid.fitter import Fitter
from jaxbv.grid.job import Grid, LinearJob
from jaxbv.grid.linear import by_blocks, by_leverage, planning
from jaxbv.grid.splits import Splits
from jaxbv.inputs import penalty_factors
from jaxbv.models import lasso_grid
from jaxbv.models.family import LAM, Family, Models
from jaxbv.models.refusals import LBFGS, OPTAX, OTHER_LOSS, POISSON_LOSS
from jaxbv.runtime import fingerprints
from jaxbv.runtime.scope import precision
from jaxbv.solvers import descent, optax_step
from jaxbv.solvers.lasso.elastic_net import FEWEST_SLOTS, ElasticNet
from jaxbv.solvers.protocol import Solver
from jaxbv.solvers.registry import SOLVERS

MOST_LEAVE_ONE_OUT_FLOPS = 2e11  # several seconds
MANY_PARAMETERS = 250


class LinearFamily(Family):
    """A smaller model's terms are the first of a larger one's."""

    others = (LAM,)
    takes = Family.takes | {"plot_paths", "lam", "l1_ratio", "intercept", "tol", "dtype"}
    takes |= {LBFGS, OPTAX, POISSON_LOSS, OTHER_LOSS}

    @abstractmethod
    def builder(self, value: int, data_shape: DataShape) -> DesignBuilder:
        """The builder for this model, and so for every smaller one."""

    def count(self, value: int, data_shape: DataShape) -> int:
        """The number of terms of one model, with the intercept's."""
        return self.builder(value, data_shape).size

    def check_limits(self, problem: Problem, values: np.ndarray) -> None:
        degree = self.named(int(values.max())).get("degree", 1)
        limits.check_terms(problem.encoder.layout, max(degree, 1), problem.rows, problem.most_terms)

    def counts(self, problem: Problem, values: np.ndarray, train_rows: np.ndarray | None = None) -> np.ndarray:
        """`count` for each model, once they are known to be within the limits."""
        self.check_limits(problem, values)
        return np.array([self.count(value, problem.data_shape(train_rows)) for value in values.tolist()])

    def usual_lams(self, problem: Problem, values: np.ndarray) -> np.ndarray:
        if not problem.fitting.l1_ratio:
            return super().usual_lams(problem, values)
        grid = Grid(values.max(keepdims=True), np.array([lasso_grid.beyond_entry(problem)]), folds.whole(problem))
        job, fitters = self.job(problem, grid)
        return lasso_grid.lams(job, evaluate(job, fitters).extras["entry_lam"].item(), problem.fitting.l1_ratio)

    def is_smoother(self, problem: Problem) -> bool:
        return not self.holds_rows_out(problem)

    def quick_lams(self, problem: Problem, values: np.ndarray, grid: np.ndarray, lam: float) -> np.ndarray:
        """Where many terms all but separate the classes, the smallest take thousands of steps."""
        parameters = int(self.counts(problem, values).max()) * max(problem.classes, 1)
        if problem.target.is_squared or problem.fitting.l1_ratio or parameters <= MANY_PARAMETERS:
            return grid
        rung_below = max(int(np.searchsorted(grid, min(lam, problem.data.w.mean()))) - 1, 0)
        return grid[rung_below:]

    def for_leave_one_out(self, problem: Problem, splits: Splits) -> Problem | None:
        if not problem.has_dense_terms:
            return super().for_leave_one_out(problem, splits)
        values = self.usual_values(problem)
        job, _ = self.job(problem, Grid(values, self.usual_lams(problem, values), splits))
        work = len(splits) * planning.flops(job, problem.rows, float(job.counts[-1]), len(job.counts))
        if work <= MOST_LEAVE_ONE_OUT_FLOPS:
            return problem
        # A larger category makes its indicators dependent, and its rare values cannot be left out by formula.
        has_formula = by_leverage.suits(replace(job, keeps_scale=True)) and np.max(job.layout) <= 1
        return replace(problem, keeps_scale=True) if has_formula else None

    def job(self, problem: Problem, grid: Grid) -> tuple[LinearJob, list[Fitter]]:
        """Of values that have the same terms, it takes only the least."""
        fitting, values, train_rows = problem.fitting, np.unique(grid.values), grid.splits.train_rows
        counts, distinct = np.unique(self.counts(problem, values, train_rows), return_index=True)
        top = int(values[distinct[-1]])
        terms, course_mean = self.monomials(top, problem.encoder.layout), None
        if terms is None:  # learned terms are held whole
            held = int(train_rows.max() * counts[-1])
            limits.check_values(held, f"The {self.name} terms", "Use a sample of the rows.")
        builder = self.builder(top, problem.data_shape(train_rows))
        if terms is not None and (fitting.course or not fitting.scale):
            builder, course_mean = _with_fixed_units(problem, terms)
        solver, penalty = solver_of(problem, builder.size), None
        if not fitting.is_plain_ridge and grid.lams.any():
            inputs = None if terms is None else terms.factors
            factors = penalty_factors.by_term(fitting.penalty_factor, problem.encoder, inputs, builder.size)
            if isinstance(builder, Monomials) and not fitting.l1_ratio and factors[1:].all():
                builder = builder._replace(stretch=np.sqrt(np.append(1, factors[1:])))  # which ridge's solvers can take
            else:
                penalty = Penalty.of(fitting.l1_ratio, factors)
                solver = _solver_for(penalty, solver, problem.target.loss, grid.lams, problem.classes)
        outputs = problem.classes or len(problem.target.names)
        job = LinearJob.of(
            problem,
            grid._replace(values=values[distinct]),
            kind=(self.name, fitting.l1_ratio),
            builder_of=self.builder,
            theta_shape=(outputs, int(counts[-1])) if outputs else (int(counts[-1]),),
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
        if not by_blocks.suits(job):
            _check_held_whole(job, problem.rows)
        return job, by_trend.around(self.trend_input(problem), by_effects.around(job, linear_fitters(job)))


def counts(problem: Problem, models: Models, splits: Splits | None = None) -> np.ndarray:
    """How many leading terms each linear model has."""
    assert isinstance(models.family, LinearFamily)
    return models.family.counts(problem, models.values, None if splits is None else splits.train_rows)


def linear_job(problem: Problem, models: Models, lams: np.ndarray, splits: Splits) -> LinearJob:
    assert isinstance(models.family, LinearFamily)
    return models.family.job(problem, Grid(models.values, lams, splits))[0]


def _check_held_whole(job: LinearJob, rows: int) -> None:
    """The limits of a job that cannot be fitted a block at a time."""
    if not job.source.in_memory:
        remedy = "Only ridge, and classes with λ > 0, are read in blocks, by the default solver. Use a sample."
        limits.check_values(rows * job.source.inputs, "X", remedy)
    if job.monomials is not None and (not job.streams or job.y.ndim == 2):
        limits.check_terms(job.layout, max(job.monomials.degree, 1), rows, limits.terms_allowed(rows, streamed=False))
    if job.classes and not (job.is_penalised and job.solver.exact and job.builder.norms != Norms.UNEQUAL):
        limits.check_hessians(rows, job.builder.size, job.classes)
    if job.classes:  # one output's λ, and several targets, go in chunks
        limits.check_linear_fit(rows, job.builder.size, job.builder.size, job.classes, len(job.lams))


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


def solver_of(problem: Problem, terms: int) -> Solver:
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


def _solver_for(penalty: Penalty, plain: Solver, loss: Loss, lams: np.ndarray, classes: int) -> Solver:
    """`plain` is the solver for ridge. It is compiled in only where the job needs it."""
    may_run_off = not loss.location and penalty.is_free[1:].any()
    is_large = len(penalty.l1) * max(classes, 1) > FEWEST_SLOTS
    return ElasticNet(is_large and not penalty.l2.any(), None if lams.all() else plain, plain if may_run_off else None)
