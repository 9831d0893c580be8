"""Polynomials: every monomial up to a degree. Where the terms must stay sparse, only a line."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from jaxbv.core.penalty import Penalty
from jaxbv.data import limits
from jaxbv.data.problem import Problem
from jaxbv.features.design import DataShape, DesignBuilder
from jaxbv.features.layout import Layout, count_inputs
from jaxbv.features.monomials import Terms, count_terms, terms_of
from jaxbv.features.standardise import Monomials
from jaxbv.grid.fitter import Fitter
from jaxbv.grid.job import Grid, LinearJob
from jaxbv.grid.linear import by_products
from jaxbv.inputs import penalty_factors
from jaxbv.inputs.options import Fitting
from jaxbv.models import lams, wide_line
from jaxbv.models.family import DEGREE, WIDTH, Models
from jaxbv.models.linear import LinearFamily, solver_of
from jaxbv.models.refusals import (
    CATEGORY_LINE,
    FREE_TEXT,
    LAM_BY_TERM,
    LARGE_SPARSE,
    MANY_CATEGORIES,
    SEVERAL_TARGETS,
    TEXT_LINE,
)

QUADRATIC_ALLOWANCE = 4  # degree 2 is the likeliest to pay, so it may have this many times the parameters
CATEGORY_LAM = 3.0  # without a penalty, a rare category's coefficient would be its few rows' noise
TEXT_RUNGS_BELOW_ONE = 1  # with more words than rows, a smaller λ takes the longest and is seldom best


class _Budget(NamedTuple):
    """For a grid of jaxbv's own choosing."""

    degree: int  # the highest, before any widening
    parameters: int
    work: float  # rows × parameters × rank
    rungs_below_one: int  # of the ladder of λ


DIRECT_BUDGET = _Budget(degree=8, parameters=400, work=5e10, rungs_below_one=8)
ITERATIVE_BUDGET = _Budget(degree=6, parameters=150, work=2e9, rungs_below_one=6)


class Polynomials(LinearFamily):
    name, title = "polynomial", "a polynomial"
    first = DEGREE
    takes = LinearFamily.takes | {"tune", "degree", "widths", "penalty_factor", "scale", "convention"}
    takes |= {LAM_BY_TERM, SEVERAL_TARGETS, LARGE_SPARSE}
    grows = True

    def reads_in_blocks(self, fitting: Fitting) -> bool:
        return not (fitting.fills or fitting.course or fitting.l1_ratio)

    def holds_rows_out(self, problem: Problem) -> bool:
        return False

    def choices(self, problem: Problem) -> set[str]:
        choices = super().choices(problem)
        return choices | {
            line for column, line in ((MANY_CATEGORIES, CATEGORY_LINE), (FREE_TEXT, TEXT_LINE)) if column in choices
        }

    def bounds(self, layout: Layout) -> tuple[float, float]:
        return 0, np.inf

    def models(self, problem: Problem, asked: Mapping[str, list[Any]]) -> Models:
        return LinearFamily.models(WIDTHS if WIDTH.name in asked else self, problem, asked)

    def usual_values(self, problem: Problem) -> np.ndarray:
        top, highest = 1, _budget(problem).degree
        while top < highest and self.affords(problem, top + 1) and terms_at(problem, top) < problem.rows:
            top += 1
        return np.arange(1, top + 1)

    def affords(
        self, problem: Problem, degree: int, size_factor: float = 1.0, work_factor: float | None = None
    ) -> bool:
        terms, budget = terms_at(problem, degree), _budget(problem)
        parameters = terms * max(problem.classes, 1)
        work = problem.rows * parameters * min(parameters, problem.rows)
        # With more terms than rows the classes are separable, and the log loss may fall with the degree for ever.
        is_separable = problem.target.classes is not None and terms_at(problem, degree - 1) >= problem.rows
        return (
            degree <= (budget.degree if is_separable else limits.DEGREE)
            and count_terms(problem.encoder.layout, degree) <= problem.most_terms
            and terms > terms_at(problem, degree - 1)
            and parameters <= size_factor * budget.parameters * (QUADRATIC_ALLOWANCE if degree == 2 else 1)
            and work <= (work_factor or size_factor) * budget.work
        )

    def usual_lam(self, problem: Problem) -> float:
        if problem.encoder.coded:
            return lams.for_rows(problem, CATEGORY_LAM)
        return super().usual_lam(problem) if lams.needs_penalty(problem) else 0.0

    def usual_lams(self, problem: Problem, values: np.ndarray) -> np.ndarray:
        if problem.encoder.texts and not problem.fitting.l1_ratio:
            return lams.up_to_flat(problem, TEXT_RUNGS_BELOW_ONE)
        if problem.fitting.l1_ratio or problem.encoder.coded:
            return super().usual_lams(problem, values)
        positive = lams.up_to_flat(problem, _budget(problem).rungs_below_one)
        return positive if lams.needs_penalty(problem) else np.append(0.0, positive)

    def noise_posterior(self, problem: Problem, degree: int, rows: float) -> wide_line.NoisePosterior | None:
        fitting = problem.fitting
        is_ridge = problem.target.is_squared and fitting.is_plain_ridge and fitting.scale and not fitting.course
        is_line = self.grows and degree == 1 and problem.has_dense_terms
        is_wide = wide_line.FEWEST_ROWS <= rows <= (terms_at(problem, 1) - 1) / wide_line.WIDE
        if is_ridge and is_line and is_wide and problem.data.are_independent:
            return wide_line.noise_posterior(problem.data, bool(fitting.intercept))
        return None

    def around(self, problem: Problem, degree: int, lam: float) -> tuple[np.ndarray, np.ndarray]:
        values, grid = super().around(problem, degree, lam)
        above = [higher for higher in (degree + 1, degree + 2) if self.affords(problem, higher)]
        return np.union1d(values, [max(degree - 1, 1), *above]), grid

    def monomials(self, value: int, layout: Layout) -> Terms:
        return terms_of(layout, max(value, 1))  # for FEWEST_TERMS

    def builder(self, value: int, data_shape: DataShape) -> DesignBuilder:
        return Monomials(self.monomials(value, data_shape.layout).factors)

    def count(self, value: int, data_shape: DataShape) -> int:
        return count_terms(data_shape.layout, value)

    def counts(self, problem: Problem, values: np.ndarray, train_rows: np.ndarray | None = None) -> np.ndarray:
        counts = super().counts(problem, values, train_rows)
        return np.where(values > 0, 1 + len(problem.encoder.term_inputs), 1) if problem.encoder.coded else counts

    def job(self, problem: Problem, grid: Grid) -> tuple[LinearJob, list[Fitter]]:
        if problem.has_dense_terms:
            return super().job(problem, grid)
        return self._job_of_sparse_terms(problem, grid), [by_products.fit]

    def _job_of_sparse_terms(self, problem: Problem, grid: Grid) -> LinearJob:
        fitting, factors = problem.fitting, np.append(0, 1 + problem.encoder.term_inputs)[:, None]
        terms = len(factors)
        solved_terms = terms if problem.encoder.coded else 1 + int(problem.varies.sum())
        limits.check_linear_fit(problem.rows, terms, solved_terms, problem.classes, len(grid.lams))
        by_term = penalty_factors.by_term(fitting.penalty_factor, problem.encoder, factors, terms)
        return LinearJob.of(
            problem,
            grid,
            kind=by_products.__name__,
            theta_shape=(problem.classes, terms) if problem.classes else (terms,),
            builder=Monomials(factors, None if fitting.scale else np.ones(terms)),
            monomials=None,
            counts=self.counts(problem, np.unique(grid.values)),
            intercept=fitting.intercept,
            solver=solver_of(problem, terms),
            penalty=None if fitting.is_plain_ridge else Penalty.of(fitting.l1_ratio, by_term),
            rounding=np.zeros(0),
            course_mean=None,
            keeps_scale=False,
        )


class Widths(Polynomials):
    """The user's own features: each model is linear in some leading columns."""

    name = "widths"
    first = WIDTH
    axis_label = "columns used"
    grows = False

    def bounds(self, layout: Layout) -> tuple[float, float]:
        return 1, count_inputs(layout)

    def monomials(self, value: int, layout: Layout) -> Terms:
        return terms_of(layout, 1)

    def count(self, value: int, data_shape: DataShape) -> int:
        return value + 1


POLYNOMIALS, WIDTHS = Polynomials(), Widths()


def terms_at(problem: Problem, degree: int) -> int:
    """Terms that can vary: a constant column must not change the grid."""
    live = np.bincount(problem.encoder.owners, problem.varies) > 0
    return count_terms(tuple(np.array(problem.encoder.layout)[live].tolist()), degree)


def _budget(problem: Problem) -> _Budget:
    return DIRECT_BUDGET if problem.target.is_squared else ITERATIVE_BUDGET
