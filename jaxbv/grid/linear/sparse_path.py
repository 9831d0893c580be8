"""Solve one subset's sparse task for each λ, from the largest down, each from the last one's solution."""

import math
from collections.abc import Iterator
from operator import itemgetter
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxbv.core.sparse import CSR, Runs, SparseTerms
from jaxbv.grid.job import LinearJob
from jaxbv.runtime import programs
from jaxbv.runtime.chunks import chunks, equal_length
from jaxbv.runtime.devices import Placement
from jaxbv.runtime.scope import in_this_thread
from jaxbv.runtime.shapes import padded
from jaxbv.solvers import newton_cg
from jaxbv.solvers.newton_cg import SparseTask
from jaxbv.solvers.solution import Solution, Status

ACCELERATED_LAMS = 8  # that step together. A CPU takes one at a time
MOST_STEP_VALUES = 2**22  # terms × classes × λ. The solver holds about ten such arrays
TERMS_A_WORKING_TERM, ENTRIES_A_WORKING_ENTRY = 16, 3
WORTH_A_WORKING_SET = 4e6  # entries × λ. A smaller path is done before a second program has compiled

Step = tuple[np.ndarray, Solution]  # some indices of λ, and their solution in NumPy


class Shapes(NamedTuple):
    """Every subset of a source is padded to these, so that one program fits them all."""

    rows: int
    terms: int
    entries: int


def stored(matrix: Any, mean: np.ndarray, shapes: Shapes, placement: Placement) -> SparseTerms:
    """For the device. `matrix` is a `csc_array` of the terms after the intercept."""
    by_row, of = matrix.tocsr(), CSR.of if placement.accelerated else Runs.of
    return SparseTerms(
        of(CSR(by_row.data, by_row.indices + 1, by_row.indptr), shapes.rows, shapes.entries),
        of(CSR(matrix.data, matrix.indices, np.pad(matrix.indptr, (1, 0))), shapes.terms, shapes.entries),
        mean,
    )


def steps(job: LinearJob, task: SparseTask, matrix: Any, shapes: Shapes) -> Iterator[Step]:
    """`matrix` is what the task's terms were `stored` from."""
    shape = (shapes.terms, max(job.classes, 1))
    placement, has_l1 = job.source.placement(1), bool(task.penalty.l1.any())
    most_lams = min(MOST_STEP_VALUES // math.prod(shape), ACCELERATED_LAMS) if placement.accelerated else 1
    screens = has_l1 and not placement.accelerated and shapes.entries * len(job.lams) > WORTH_A_WORKING_SET

    def on_the_device(tree: Any) -> Any:
        return jax.device_put(programs.put(tree, placement, job.dtype, spread=False), placement.devices[0])

    def solved(task: SparseTask, lams: np.ndarray, start: np.ndarray) -> Solution:
        with in_this_thread(job.dtype):
            # The least norm at λ = 0 is reached from zero alone.
            arguments = on_the_device((task, lams, start[..., None] * (lams > 0)))
            return programs.call(newton_cg.solve, *arguments, loss=job.loss, has_l1=has_l1)

    with in_this_thread(job.dtype):
        whole = on_the_device(task)
    last, entry_lams, last_lam = np.zeros(shape), None, np.inf
    for falling, real in chunks(np.arange(len(job.lams))[::-1], equal_length(len(job.lams), most_lams)):
        lams = job.lams[falling]
        if screens and entry_lams is not None:
            # Tibshirani's strong rule. It may leave out a term that is needed, which the whole task then brings in.
            is_kept = last.any(1) | (entry_lams >= 2 * lams[0] - last_lam) | (task.penalty.l1 == 0)
            working = np.flatnonzero(is_kept[: 1 + matrix.shape[1]])
            if smaller := _narrowed(task, matrix, working, shapes, placement):
                found = solved(smaller, lams, np.pad(last[working], ((0, len(smaller.square) - len(working)), (0, 0))))
                if found.status[0] == Status.CONVERGED:
                    last[working] = found.theta[: len(working), :, 0]
        solution = solved(whole, lams, last)
        entry_lams, last_lam = solution.extras.pop("entry_lams")[:, -1], lams[-1]
        last = solution.theta[..., real - 1].copy() if solution.status[real - 1] <= Status.STOPPED else np.zeros(shape)
        rising = slice(real - 1, None, -1)
        yield falling[rising], jax.tree.map(itemgetter((..., rising)), solution)


def _narrowed(
    task: SparseTask, matrix: Any, terms: np.ndarray, whole: Shapes, placement: Placement
) -> SparseTask | None:
    """The task of these terms alone, the intercept first, if they fit a working set's shapes."""
    shapes = Shapes(whole.rows, padded(whole.terms // TERMS_A_WORKING_TERM), whole.entries // ENTRIES_A_WORKING_ENTRY)
    if len(terms) > shapes.terms or np.diff(matrix.indptr)[terms[1:] - 1].sum() >= shapes.entries:
        return None
    index = np.pad(terms, (0, shapes.terms - len(terms)), constant_values=whole.terms - 1)  # which is padding there too
    mean, square, penalty = jax.tree.map(itemgetter(index), (task.terms.mean, task.square, task.penalty))
    kept = stored(matrix[:, terms[1:] - 1], mean, shapes, placement)
    return task._replace(terms=kept, square=square, penalty=penalty)
