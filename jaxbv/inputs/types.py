"""The types of the public functions' arguments. An `ArrayLike` may be a pandas, Polars or pyarrow frame too."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import ArrayLike

Pair = tuple[ArrayLike, ArrayLike] | tuple[ArrayLike, ArrayLike, ArrayLike]  # (X, y), or (X, y, sample_weight)
Numbers = Iterable[float] | ArrayLike
Seed = int | np.random.RandomState | None

MetricName = Literal["mse", "rmse", "mae", "r2", "accuracy", "auc", "average_precision", "log_loss", "brier"]
MetricLike = MetricName | Callable[..., float]
Metrics = MetricLike | Iterable[MetricLike] | Mapping[str, MetricLike]


class Splitter(Protocol):
    """Such as scikit-learn's `KFold`."""

    def split(self, X: Any, y: Any, groups: Any, /) -> Iterable[tuple[ArrayLike, ArrayLike]]: ...


class Estimator(Protocol):
    """Such as a scikit-learn pipeline."""

    def fit(self, X: Any, y: Any, /) -> Any: ...


class GradientTransformation(Protocol):
    """Such as `optax.adam(0.1)`."""

    @property
    def init(self) -> Callable[..., Any]: ...

    @property
    def update(self) -> Callable[..., Any]: ...


Folds = int | Literal["loo", "time"] | Splitter | Iterable[tuple[ArrayLike, ArrayLike]] | None
SolverLike = Literal["auto", "lbfgs"] | GradientTransformation | Callable[[Any], GradientTransformation]
FamilyName = Literal["polynomial", "spline", "kernel", "trees"]
Convention = Literal["standard", "course"]
Missing = Literal["error", "fill"]
Params = Mapping[str, Any]  # an estimator's parameters, each with the values to try
Rule = Literal["min", "1se"]
