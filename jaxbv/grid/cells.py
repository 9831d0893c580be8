"""The arrays that a grid's batches are stored in."""

import numpy as np

from jaxbv.grid.fitter import Fitted
from jaxbv.grid.job import Job
from jaxbv.runtime.chunks import span


class Cells:
    """Arrays are (model, lam, size, fold, ...). They hold what `Fitted` does."""

    def __init__(self, job: Job, devices: tuple[str, ...]) -> None:
        self._job, self.devices = job, devices
        self.train_error, self.val_error, self.val_square, self.grad_norm = (
            np.full(job.shape, np.nan) for _ in range(4)
        )
        self.status = np.zeros(job.shape, np.int8)
        self.predictors = np.empty(job.shape if job.keep_predictors else 0, object)
        self.theta = np.zeros((*job.shape, *job.theta_shape) if job.keep_theta else 0)
        self.history = np.zeros((0, 2))
        self.extras: dict[str, np.ndarray] = {}
        self.routes: set[str] = set()

    def store(self, batch: Fitted) -> None:
        folds, sizes = self._job.locate(batch.subsets)
        index = (span(batch.models), span(batch.lams), sizes, folds)

        def put(target: np.ndarray, values: np.ndarray | None) -> None:
            if values is not None:
                target[index] = np.moveaxis(values, 0, 2)

        put(self.train_error, batch.train_error)
        put(self.val_error, batch.val_error)
        put(self.val_square, batch.val_square)
        put(self.grad_norm, batch.grad_norm)
        put(self.status, batch.status)
        put(self.predictors, batch.predictors)
        if batch.theta is not None:
            if (more := batch.theta.shape[-1] - self.theta.shape[-1]) > 0:  # a subset with indicators for its codes
                self.theta = np.pad(self.theta, [(0, 0)] * (self.theta.ndim - 1) + [(0, more)])
            put(self.theta[..., : batch.theta.shape[-1]], batch.theta)
        for name, values in batch.extras.items():
            if name not in self.extras:
                self.extras[name] = np.zeros(self.status.shape + values.shape[3:], values.dtype)
            put(self.extras[name], values)
        if batch.history is not None:
            self.history = batch.history
        self.routes.add(batch.route)
