"""A user's scikit-learn estimator as a family of one model. It gets its rows of X as they were given.

Beside those, its problem holds the columns that jaxbv's own models can use.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any, cast

import numpy as np

from jaxbv.data.given import GivenRows
from jaxbv.data.problem import Problem
from jaxbv.data.reading import is_pair
from jaxbv.data.rows import Rows
from jaxbv.data.source import RowSource
from jaxbv.grid.fitter import Fitter
from jaxbv.grid.job import Grid, Job
from jaxbv.inputs import frames, sparse
from jaxbv.inputs.arrays import row_count
from jaxbv.inputs.encoding import Encoder
from jaxbv.inputs.options import Fitting
from jaxbv.models.estimator import settings
from jaxbv.models.estimator.fitting import fitted_clone, weights_argument
from jaxbv.models.family import Models, Predict
from jaxbv.models.on_host import Cell, HostFamily
from jaxbv.models.refusals import KERNEL_MATRIX, LARGE_SPARSE
from jaxbv.runtime import progress
from jaxbv.text.messages import as_arguments

CERTAIN = 15  # a log loss or log-odds past this comes from a probability of 0, even in float32
NO_COLUMNS = ("(none)",)  # the names in an encoder that stands for an X of which jaxbv can use nothing


@dataclass(frozen=True)
class FittedEstimator:
    """From rows as they were given to linear predictions."""

    estimator: Any
    classes: np.ndarray | None
    columns: np.ndarray | None = None  # of a pairwise X: those of its training rows

    def __call__(self, X: Any) -> np.ndarray:
        X = _with_columns(X, self.columns)
        if self.classes is None:
            return np.ravel(self.estimator.predict(X)).astype(np.float64)
        known = np.asarray(self.estimator.predict_proba(X))
        probabilities = np.zeros((len(self.classes), len(known)), np.result_type(known, np.float32))
        probabilities[np.searchsorted(self.classes, self.estimator.classes_)] = known.T
        eps = np.finfo(probabilities.dtype).eps  # where scikit-learn's log loss clips them
        logs = np.log(np.clip(probabilities, eps, 1 - eps), dtype=np.float64)
        return logs[1] - logs[0] if len(logs) == 2 else logs


class EstimatorError(ValueError):
    """The user's estimator raised."""


@dataclass(eq=False)
class Estimator(HostFamily):
    estimator: Any
    classes: np.ndarray | None = None  # of its problem
    changes: Mapping[str, Any] = field(default_factory=dict)
    name, title = "estimator", "a scikit-learn estimator"
    takes = frozenset({LARGE_SPARSE, "params"})
    has_own_settings = True
    usual_rounds = 5
    widens_lams = False

    def capacity_parameters(self, predictor: Any, rows: int, inputs: int) -> list[settings.Parameter]:
        return settings.capacity_parameters(self.estimator, predictor and self.own_model(predictor), rows, inputs)

    def changed(self, changes: Mapping[str, Any]) -> "Estimator":
        return Estimator(self.estimator, self.classes, dict(changes))

    def is_richer_with(self, changes: Mapping[str, Any]) -> bool | None:
        now, ways = self.estimator.get_params(), set()
        for name, value in changes.items():
            ranks = None if now.get(name) is None else settings.richness(self.estimator, name, [value, now[name]])
            if ranks is None:
                return None
            if ranks[0] != ranks[1]:
                ways.add(ranks[0] > ranks[1])
        return ways.pop() if len(ways) == 1 else None

    @property
    def is_pairwise(self) -> bool:
        """Whether its X is a precomputed kernel or distances, with a column for each training row."""
        from sklearn.utils import get_tags

        return hasattr(self.estimator, "__sklearn_tags__") and get_tags(self.estimator).input_tags.pairwise

    def problem(self, X: Any, y: Any, fitting: Fitting, validation: Any = None, **how: Any) -> Problem:
        X = sparse.indexable(X)
        frames.check_row_order({"X": X, "y": y, "sample_weight": fitting.sample_weight})
        if self.is_pairwise and np.shape(X) != (row_count(X),) * 2:
            raise ValueError(f"A precomputed kernel has a column for each row, but X has shape {np.shape(X)}.")
        usable = None if self.is_pairwise else _usable_columns(X, fitting.text or ())
        fitting = replace(fitting, missing="fill", loss=self.loss_for(fitting.loss))
        problem = Problem.of(np.zeros(row_count(X)) if usable is None else usable, y, fitting)
        if (problem.data.w != 1).any():
            weights_argument(self.estimator)  # which refuses one that takes none
        encoder = replace(problem.encoder, names=NO_COLUMNS) if usable is None else problem.encoder
        problem = replace(problem, encoder=encoder, data=_with_given(problem.data, X))
        if validation is None:
            return problem
        return replace(problem, validation=self.scored_rows(problem, validation, "validation"))

    def loss_for(self, asked: Any) -> Any:
        from sklearn.base import is_classifier

        estimator, name = self.estimator, type(self.estimator).__name__
        has_classes = (
            is_classifier(estimator) if hasattr(estimator, "__sklearn_tags__") else hasattr(estimator, "predict_proba")
        )
        loss = "logistic" if has_classes else "squared"
        if asked not in ("auto", "squared", "logistic"):
            return asked  # which the family refuses
        if asked not in ("auto", loss):
            raise ValueError(f"{name} is judged by {loss} loss. Leave out loss=.")
        if has_classes and not hasattr(estimator, "predict_proba"):
            raise ValueError(
                f"{name} gives no probabilities, which log loss needs. Wrap it in scikit-learn's "
                "CalibratedClassifierCV."
            )
        if not hasattr(estimator, "predict"):
            raise ValueError(f"{name} has no predict. Pass a regressor, a classifier, or a pipeline that ends in one.")
        return loss

    def scored_rows(self, problem: Problem, pair: Any, name: str) -> Rows:
        if not is_pair(pair):
            return super().scored_rows(problem, pair, name)
        X = sparse.indexable(pair[0])
        usable = np.zeros(row_count(X)) if problem.encoder.names == NO_COLUMNS else X
        return _with_given(super().scored_rows(problem, (usable, *pair[1:]), name), X)

    def with_extra_columns(self, problem: Problem, extra: Sequence[Any]) -> Problem:
        def extended(rows: Rows, columns: Any) -> Rows:
            return rows.with_source(cast(GivenRows, rows.source).with_columns(columns))

        validation = problem.validation and extended(problem.validation, extra[-1])
        return replace(problem, data=extended(problem.data, extra[0]), validation=validation)

    def choices(self, problem: Problem) -> set[str]:
        return super().choices(problem) | ({KERNEL_MATRIX} if self.is_pairwise else set())

    def label(self, value: int) -> str:
        return " with ".join(filter(None, [type(self.estimator).__name__, as_arguments(self.changes)]))

    def models(self, problem: Problem, asked: Mapping[str, list[Any]]) -> Models:
        return Models(replace(self, classes=problem.target.classes), self.usual_values(problem))

    def job(self, problem: Problem, grid: Grid) -> tuple[Job, list[Fitter]]:
        """It sees no codes, so it needs no effects in their place."""
        return Job.of(problem, grid, kind=self.name), [self.fit_cells]

    def fit(self, cell: Cell) -> Predict:
        job, rows, columns = cell.job, cell.rows, cell.numbers if self.is_pairwise else None
        X = _with_columns(cast(GivenRows, rows.source).as_given(), columns)
        y = rows.y if self.classes is None else self.classes[rows.y.astype(int)]
        rng = np.random.default_rng([job.seed, cell.fold * job.splits.repeats // len(job.splits)])  # for each repeat
        with self._blamed(f"when trained on {len(y):,} of the rows"):
            fitted = fitted_clone(self.estimator, self.changes, X, y, rows.w, rows.units, rng)
        return FittedEstimator(fitted, self.classes, columns)

    def predict(self, predictor: Predict, source: RowSource) -> np.ndarray:
        with self._blamed(f"to predict {len(source):,} of the rows"):
            return predictor(cast(GivenRows, source).as_given())

    def is_overconfident(self, problem: Problem, losses: np.ndarray) -> np.ndarray:
        return (losses > CERTAIN) & (problem.target.classes is not None)

    def tempered(self, problem: Problem, linear: np.ndarray, rows: float) -> np.ndarray:
        """A probability of 0 becomes one in `rows`, which is the least that so many could show."""
        if problem.target.classes is None:
            return linear
        return np.where(np.abs(linear) > CERTAIN, np.sign(linear) * np.log(max(rows, 2)), linear)

    def announce(self, times: str) -> None:
        with progress.showing() as display:
            display.announce(f"Fitting your {type(self.estimator).__name__} {times} times.")

    def own_model(self, predictor: Any) -> Any:
        return predictor.function.estimator

    def can_drop_columns(self, problem: Problem) -> bool:
        return False

    def column_names(self, problem: Problem) -> list[str]:
        X = cast(GivenRows, problem.scored.source).given
        if frames.is_frame(X):
            names = frames.names_of(X)
        else:
            names = [f"x{place}" for place in range(X.shape[1])] if isinstance(X, np.ndarray) and X.ndim == 2 else []
        return [] if self.is_pairwise else names

    def with_columns_of(self, donors: RowSource, source: RowSource, is_moved: np.ndarray) -> RowSource:
        X, other = (cast(GivenRows, each).as_given() for each in (source, donors))
        if frames.is_frame(X):
            mixed = frames.with_columns(X, frames.columns_at(other, np.flatnonzero(is_moved).tolist()))
        else:
            mixed = np.where(is_moved, other, X)
        return GivenRows.around(source, mixed)

    @contextmanager
    def _blamed(self, doing: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # an estimator may raise anything
            raise EstimatorError(
                f"Your {Estimator.label(self, 1)} failed {doing}, with {type(error).__name__}: {error}"
            ) from error


def _with_columns(X: Any, columns: np.ndarray | None) -> Any:
    from sklearn.utils import _safe_indexing

    return X if columns is None else _safe_indexing(X, columns, axis=1)


def _with_given(rows: Rows, X: Any) -> Rows:
    return rows.with_source(GivenRows.around(rows.source, X))


def _usable_columns(X: Any, text: Sequence[str]) -> Any:
    """Of a frame, those that jaxbv can encode. Any other X is taken whole, or is None."""

    def is_usable(part: Any) -> bool:
        own_text = frames.among_names(text, part) if frames.is_frame(part) else text
        with suppress(ValueError):
            Encoder.learn(part, fills=True, text=own_text).with_gaps(part, np.ones(len(part)))
            return True
        return False

    if not frames.is_frame(X):
        return X if not hasattr(X, "tocsr") and is_usable(X) else None
    usable = [place for place in range(X.shape[1]) if is_usable(frames.columns_at(X, [place]))]
    return frames.columns_at(X, usable) if usable else None
