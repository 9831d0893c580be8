"""The eigenvalues of a subset's terms, from which every λ's effective degrees of freedom follow."""

import numpy as np
from jax import Array

from jaxbv.core.features import Recipe, Rows, standardise
from jaxbv.grid import runtime
from jaxbv.grid.chunks import tiles
from jaxbv.grid.job import Job, Method
from jaxbv.grid.scoring import gather, origin_at

SAMPLE_ROWS = 8192


def _factor(rows: Rows, recipe: Recipe, method: Method) -> Array:
    design, _ = standardise(rows, recipe, centred=method.centred, intercept=method.intercept, compress=True)
    return design.columns * design.share**0.5


def spectra(job: Job, rows: np.ndarray) -> list[np.ndarray]:
    """For each level, the positive eigenvalues of its penalised terms' covariance over `rows`, falling."""
    rows = rows[job.w[rows] > 0]
    rows = rows[:: -(-len(rows) // max(SAMPLE_ROWS, 4 * job.levels[-1]))]
    data = gather(job, [rows], tiles(len(rows), 2 * len(rows) + 16), origin_at(job, rows[:1]))
    factor = runtime.fetch(runtime.run(_factor, job.method, data, job.recipe, runtime.place(job.X, 1), np.float64))[0]
    result = []
    for level in job.levels:
        block = factor[1:level]
        norms = np.linalg.norm(block, axis=1)
        block, norms = (part[(norms > 0) & np.isfinite(norms)] for part in (block, norms))
        if not len(block):
            result.append(np.zeros(0))
            continue
        block = block[:, block.any(0)]
        # Rank is judged with equal norms, or a small unit would pass for a dependence.
        equal = np.linalg.svd(block / norms[:, None], compute_uv=False)
        rank = min(np.sum(equal > 1e-13 * equal[0]), len(rows) - job.method.intercept)
        values = equal if np.allclose(norms, 1) else np.linalg.svd(block, compute_uv=False)
        result.append(np.maximum(values[:rank] ** 2, np.finfo(float).tiny))
    return result
