"""The protocol for whatever fits a grid's cells, and the batches that it gives back."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np

from jaxbv.grid.run import Run


class Fitted(NamedTuple):
    """A batch of finished cells. Arrays are NumPy's, and (subset, model, lam, ...)."""

    route: str  # its name in a sweep's `routes`
    subsets: np.ndarray
    models: np.ndarray  # consecutive indices on the job's first axis
    lams: np.ndarray  # and on its second
    train_error: np.ndarray
    val_error: np.ndarray | None  # None without validation rows
    status: np.ndarray
    grad_norm: np.ndarray | None = None
    # Needed only where the job has an observer:
    val_square: np.ndarray | None = None  # the mean squared validation loss
    by_row: Iterable[tuple[np.ndarray, np.ndarray]] = ()  # for each subset, `Scored.linear` and `Scored.losses`
    # Needed only where the job keeps them:
    predictors: np.ndarray | None = None  # of objects
    theta: np.ndarray | None = None
    history: np.ndarray | None = None  # (step, 2), of the first cell
    # Optional:
    extras: Mapping[str, np.ndarray] = {}


class Fitter(Protocol):
    def __call__(self, run: Run[Any], pending: np.ndarray) -> Iterator[Fitted]:
        """Fit every λ of the pairs (model, subset) that are true in `pending`, a batch at a time.

        Leave out any that cannot be fitted accurately in this way. They go to the job's next fitter.
        """
