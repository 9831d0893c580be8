"""The general fitter of linear models: make each subset's design from its rows, and hand it to a solver."""

from collections.abc import Iterator
from operator import itemgetter
from typing import Any

import jax
import numpy as np
from jax import Array, lax

from jaxbv.core.cost import error
from jaxbv.features.design import TiledRows
from jaxbv.grid.fitter import Fitted
from jaxbv.grid.job import LinearJob, Method
from jaxbv.grid.linear import planning, scoring, tasks
from jaxbv.grid.linear.planning import Plan
from jaxbv.grid.linear.tasks import Shared
from jaxbv.grid.outputs import Batch, Fits, Output, Scores, fitted
from jaxbv.grid.run import Run
from jaxbv.runtime import programs
from jaxbv.runtime.chunks import chunks, waves
from jaxbv.solvers.protocol import Conditions, Solver
from jaxbv.solvers.ridge.gram import Gram
from jaxbv.solvers.solution import Solution, Status


def _fit_subset(rows: TiledRows, shared: Shared, method: Method) -> tuple[Fits, None]:
    needs_no_qr = method.conditions.first_try and len(rows.w) == 1  # an accelerator takes tall QRs one at a time
    task_for, basis = tasks.prepare(rows, shared, method, compress=not needs_no_qr)

    def fit_model(count: Array) -> tuple[Solution, Array]:
        task = task_for(count)
        solution = method.solver.solve(task)
        train_error = solution.error
        if train_error is None:
            train_error = jax.vmap(lambda theta: error(theta, task.design, method.loss))(solution.theta)
        return solution._replace(history=solution.history if method.record else None, error=None), train_error

    if len(shared.counts) == 1:
        solution, train_error = jax.tree.map(lambda array: array[None], fit_model(shared.counts[0]))
    else:
        solution, train_error = lax.map(fit_model, shared.counts)
    return Fits(solution, train_error, basis), None


def _fit_and_score(item: tuple[TiledRows, TiledRows], shared: Shared, method: Method) -> tuple[Fits, Scores]:
    """A small job's time goes into compiling, so one program does both."""
    train, val = item
    fits, _ = _fit_subset(train, shared, method)
    settings = scoring.Settings(method.loss, method.classes, by_row=True)
    return fits, scoring.score((val, fits.solution.theta, fits.basis), (shared.builder, shared.counts), settings)


def fit(run: Run[LinearJob], pending: np.ndarray) -> Iterator[Fitted]:
    """Shapes follow from the whole job, so fitting only some of its subsets compiles nothing new.

    A first try uses only Gram matrices, and leaves the subsets where those fail for `refit`.
    """
    for plan in planning.plans(run.job, run.placement):
        by_gram = planning.suits_gram(plan, run.placement)
        first_try = by_gram or planning.avoids_qr(run.job, run.placement)
        subsets = plan.subsets[pending[plan.models[0], plan.subsets]]
        yield from _fit_plan(run, plan._replace(subsets=subsets), Gram() if by_gram else run.job.solver, first_try)


def refit(run: Run[LinearJob], pending: np.ndarray) -> Iterator[Fitted]:
    """One model at a time, with any factorisation."""
    for model in np.flatnonzero(pending.any(1)):
        plan = planning.for_refit(run.job, run.placement, np.flatnonzero(pending[model]), int(model))
        yield from _fit_plan(run, plan, run.job.solver, first_try=False)


def _fit_plan(run: Run[LinearJob], plan: Plan, solver: Solver, first_try: bool) -> Iterator[Fitted]:
    job = run.job
    conditions = Conditions(job.is_penalised and not job.solver.closed_form, run.placement.accelerated, first_try)
    # A history costs an exact solver nothing, so a sweep's program can serve `fit` too.
    record = job.keep_history or (plan.shared and job.solver.exact)
    method = job.method._replace(solver=solver, record=record, conditions=conditions)
    for wave in waves(_calls(run, plan), plan.calls_at_once):
        batches, calls = zip(*wave, strict=True)
        results = run.map_each(_fit_and_score if plan.shared else _fit_subset, method, calls, plan.unoptimised)
        outputs = [_unpadded(Output(batch, *result), plan) for batch, result in zip(batches, results, strict=True)]
        if first_try:
            outputs = [part for output in outputs for part in _without_failures(output)]
        for output in outputs if plan.shared else scoring.scored(run, outputs, plan.builder, plan.unoptimised):
            yield from fitted(job, solver.route, output)


def _without_failures(output: Output) -> list[Output]:
    """For each model, the subsets in which no factorisation failed."""
    # They are sliced on the host, since each slice on a device would be compiled.
    (solution, train_error, basis), scores = programs.fetch((output.fits, output.scores))
    batch, failed = output.batch, (solution.status == Status.FAILED).any(-1)  # (subset, model)
    parts = []
    for model in range(len(batch.models)):
        of_model = itemgetter((slice(None), slice(model, model + 1)))
        fits = Fits(jax.tree.map(of_model, solution), of_model(train_error), basis)
        one_model = batch._replace(models=batch.models[[model]], counts=batch.counts[[model]])
        parts.append(Output(one_model, fits, jax.tree.map(of_model, scores), ~failed[:, model]))
    return parts


def _calls(run: Run[LinearJob], plan: Plan) -> Iterator[tuple[Batch, tuple[Any, Shared]]]:
    job, (_, terms, lams_at_once, val_rows) = run.job, plan.shape
    rounding = _padded(job.rounding, plan)
    if plan.shared and run.placement.accelerated:  # gathering so few rows on the host spares compiling for it
        run = Run(job, run.placement._replace(accelerated=False))
    for subsets, real in chunks(plan.subsets, plan.length):
        item: Any
        item, origin = run.train_rows(subsets, plan.tiles)
        if plan.shared:
            tiles = scoring.tile_shape(val_rows, (lams_at_once * max(job.classes, 1), terms))
            both = item, run.val_rows(subsets, tiles, origin)
            item = tuple(rows._replace(x=_padded(rows.x, plan)) for rows in both)
        for models in plan.models[:, None] if plan.shared else [plan.models]:
            for lams, real_lams in chunks(np.arange(len(job.lams)), lams_at_once):
                batch = Batch(subsets, real, origin, models, lams[:real_lams], job.counts[models])
                yield batch, (item, tasks.shared_of(job, plan.builder, models, lams)._replace(rounding=rounding))


def _padded(by_input: Any, plan: Plan) -> Any:
    if by_input.shape[-1] == plan.inputs:
        return by_input
    wider = np.zeros((*by_input.shape[:-1], plan.inputs))
    wider[..., : by_input.shape[-1]] = by_input
    return wider


def _unpadded(output: Output, plan: Plan) -> Output:
    inputs = plan.job.source.inputs
    if plan.inputs == inputs:
        return output
    basis = programs.fetch(output.fits.basis)
    basis = basis._replace(centre=basis.centre[:, :inputs], unit=basis.unit[:, :inputs])
    return output._replace(fits=output.fits._replace(basis=basis))
