"""The protocol for a model. Nothing above it knows one family from another."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from jaxbv.data import reading
from jaxbv.data.problem import Problem
from jaxbv.data.rows import Rows
from jaxbv.data.source import DenseRows, RowSource
from jaxbv.features.layout import Layout
from jaxbv.features.monomials import Terms
from jaxbv.grid.fitter import Fitter
from jaxbv.grid.job import Grid, Job
from jaxbv.grid.splits import Splits
from jaxbv.inputs.arrays import whole_number
from jaxbv.inputs.options import Fitting
from jaxbv.models import extra_columns, lams, refusals
from jaxbv.models.estimator.settings import Parameter
from jaxbv.models.wide_line import NoisePosterior

Predict = Callable[[Any], np.ndarray]  # from rows to linear predictions: (row,), or (class, row)
RUNGS_BELOW_ONE = {True: 5, False: 2}  # of a default grid of λ, by whether the loss is squared
RUNGS_PAST_OWN_LAM = 2
STEP_FACTOR = 4  # by which a remedy changes a width or a number of steps
MOST_LEAVE_ONE_OUT_REFITS = 60


class FamilyError(RuntimeError):
    """A fault in a library that fits one family. A diagnosis can go on without that family."""

    family: str


class Setting(NamedTuple):
    """A number that a model has. A remedy is a step along one."""

    name: str
    is_richer_when_raised: bool = True
    richer: str = "richer_model"  # the `action` of the remedy that makes the model richer by it
    simpler: str = "simpler_model"

    def action(self, is_richer: bool) -> str:
        return self.richer if is_richer else self.simpler


class Axis(NamedTuple):
    """One of a grid's first two axes, as results show it."""

    name: str  # empty for a second axis that stands for nothing
    values: np.ndarray  # of objects, unless all are finite numbers
    richness: np.ndarray | None  # rises with the model's capacity. None where that is not known


DEGREE = Setting("degree", True, "higher_degree", "fewer_features")
WIDTH = Setting("width", True, "wider_model", "narrower_model")
LAM = Setting("lam", False, "lower_lam", "higher_lam")
STEPS = Setting("steps", True, "more_steps", "fewer_steps")
RATE = Setting("rate")
OWN_SETTING = Setting("params")  # any of an estimator's


class Family(ABC):
    """Models that differ only in their settings. A grid moves along the first setting, and along λ.

    A model's *value* is that of the first setting, or 1 where there is none.
    """

    name: str
    title: str  # as in "You cannot combine boosted trees with..."
    first: Setting | None = None
    others: tuple[Setting, ...] = ()
    takes: frozenset[str] = frozenset({"fit"})  # of `refusals.OPTIONAL`
    axis_label: str = ""  # for plots, where the first setting's name would mislead
    has_own_settings: bool = False  # which it knows by their names
    changes: Mapping[str, Any] = {}  # that jaxbv has made to those settings
    params: Mapping[str, list[Any]] = {}  # the values of those that are a grid's axes
    trend: str = ""  # the column of times whose trend is fitted first, so that the family fits what that leaves
    is_rule_of_thumb: bool = False  # which reads only the latest rows, and so gains nothing from more
    usual_value: int = 1  # of one model, if the user names none
    grows: ClassVar[bool] = False  # whether a grid of jaxbv's own choosing may widen to higher values
    widens_lams: ClassVar[bool] = True  # and to more λ
    usual_rounds: ClassVar[int] = 200  # of a decomposition

    # Its rows.

    def problem(self, X: Any, y: Any, fitting: Fitting, validation: Any = None, **how: Any) -> Problem:
        """The arguments are those of `Problem.of`."""
        return Problem.of(X, y, fitting, validation, **how)

    def loss_for(self, asked: Any) -> Any:
        """`asked`, unless the model itself settles what "auto" means."""
        return asked

    def reads_in_blocks(self, fitting: Fitting) -> bool:
        """Whether it can leave a memory-mapped X in its file."""
        return False

    def holds_rows_out(self, problem: Problem) -> bool:
        """Whether a fit does so inside itself, as it does to learn the effects of many categories."""
        return bool(problem.encoder.coded_inputs)

    def scored_rows(self, problem: Problem, pair: Any, name: str) -> Rows:
        """From (X, y), or (X, y, sample_weight)."""
        return reading.scored_rows(problem.encoder, problem.target, pair, name)

    def with_extra_columns(self, problem: Problem, extra: Sequence[Any]) -> Problem:
        """`extra` has the columns for the training rows, and then any for the validation rows."""
        return extra_columns.encoded(problem, extra)

    # What it refuses.

    def choices(self, problem: Problem) -> set[str]:
        return refusals.of_options(problem.fitting) | refusals.of_data(problem)

    def check(self, problem: Problem, *choices: str) -> None:
        refusals.check(self.title, self.takes, {*choices, *self.choices(problem)})

    def suits(self, problem: Problem) -> bool:
        """Whether it takes this kind of data, whatever the options."""
        return refusals.of_data(problem).isdisjoint(refusals.refused(self.takes))

    def check_limits(self, problem: Problem, values: np.ndarray) -> None:  # noqa: B027
        """Refuse models that are too large."""

    # Its settings.

    @property
    def axis(self) -> str:
        """What results call their first axis."""
        return (self.first or DEGREE).name

    @property
    def has_lam(self) -> bool:
        """Without one, its grid's λ axis holds one 0."""
        return LAM in self.others

    def named(self, value: Any) -> dict[str, Any]:
        """The settings that tell this model from the others, λ aside."""
        return {self.first.name: value} if self.first else {}

    def label(self, value: Any) -> str:
        """Such as "degree 3"."""
        return ", ".join(f"{name} {number:.6g}" for name, number in self.named(value).items()) or self.name

    def second_label(self, lam: float, digits: int) -> str:
        """Such as "λ = 0.1"."""
        return f"λ = {lam:.{digits}g}" if self.has_lam else ""

    def axes(self, values: np.ndarray, lams: np.ndarray) -> tuple[Axis, Axis]:
        return Axis(self.axis, values, values), Axis(LAM.name, lams, -lams)

    def at(self, value: Any, lam: float) -> tuple["Family", Any]:
        """The family and the value of one cell, once it is taken from its grid."""
        return self, value

    def bounds(self, layout: Layout) -> tuple[float, float]:
        """The least and the greatest value."""
        return 1, np.inf if self.first else 1

    def models(self, problem: Problem, asked: Mapping[str, list[Any]]) -> "Models":
        """The first axis, from the values that were asked for by their settings' names."""
        if self.first is None or self.axis not in asked:
            return Models(self, self.usual_values(problem))
        least, most = self.bounds(problem.encoder.layout)
        values = np.array([whole_number(value, f"A {self.axis}", int(least)) for value in asked[self.axis]])
        if values.max() > most:
            raise ValueError(f"{self.label(values.max()).capitalize()} is more than the {most} columns of X.")
        self.check_limits(problem, values)
        return Models(self, values)

    def usual_values(self, problem: Problem) -> np.ndarray:
        """For a sweep, if the user names none."""
        return np.array([self.usual_value])

    def affords(
        self, problem: Problem, value: int, /, size_factor: float = 1.0, work_factor: float | None = None
    ) -> bool:
        """Whether a grid of jaxbv's own choosing may go this high: within the limits, and a matter of seconds.

        It may have `size_factor` times the usual parameters, and `work_factor` times the usual work, or else the same.
        """
        return False

    def usual_lam(self, problem: Problem) -> float:
        return lams.for_rows(problem, 1.0) if self.has_lam else 0.0

    def usual_lams(self, problem: Problem, values: np.ndarray) -> np.ndarray:
        """Rising, for a sweep of the models that have these values."""
        return lams.up_to_flat(problem, RUNGS_BELOW_ONE[problem.target.is_squared]) if self.has_lam else np.zeros(1)

    # Its own parameters, which only a user's estimator has.

    def capacity_parameters(self, predictor: Any, rows: int, inputs: int) -> list[Parameter]:
        """Those worth a step, the most important first. `predictor` is a fit to so many rows and inputs, or None."""
        return []

    def changed(self, changes: Mapping[str, Any]) -> "Family":
        raise NotImplementedError

    def is_richer_with(self, changes: Mapping[str, Any]) -> bool | None:
        """None where that is not known, or the changes pull both ways."""
        return None

    # Its fits.

    @abstractmethod
    def job(self, problem: Problem, grid: Grid) -> tuple[Job, list[Fitter]]:
        """The job of this grid, and its fitters in the order that they are tried."""

    def trend_input(self, problem: Problem) -> int | None:
        return problem.encoder.sources.index(self.trend) if self.trend else None

    def after_a_trend(self, time: str) -> "Family | None":
        """The family that fits what a trend in this column leaves. None if it follows a trend by itself."""
        return None

    def monomials(self, value: Any, layout: Layout) -> Terms | None:
        """A model's terms if they are monomials, which have names and coefficients in the user's units."""
        return None

    def predict(self, predictor: Predict, source: RowSource) -> np.ndarray:
        """Linear predictions for all of a source's rows."""
        return np.concatenate([predictor(block) for block in source.blocks()], axis=-1)

    def announce(self, times: str) -> None:  # noqa: B027
        """Tell the user how often their own code is about to be fitted."""

    def own_model(self, predictor: Any) -> Any:
        """What the user gets in place of a `Model`, if anything."""
        return None

    # Its diagnosis.

    def is_smoother(self, problem: Problem) -> bool:
        """Whether its fit is about linear in y, so that the gap between training and validation error is variance."""
        return False

    def is_overconfident(self, problem: Problem, losses: np.ndarray) -> np.ndarray:
        """For each loss, whether it comes from a probability of 0. Nearby rows happened to lack that class."""
        return np.zeros(losses.shape, bool)

    def tempered(self, problem: Problem, linear: np.ndarray, rows: float) -> np.ndarray:
        """Linear predictions to average, where a probability of 0 would outweigh all the others."""
        return linear

    def noise_posterior(self, problem: Problem, value: Any, rows: float) -> NoisePosterior | None:
        """What its terms tell of the noise, where a fit of this model to so many rows leaves too few residuals."""
        return None

    def around(self, problem: Problem, value: Any, lam: float) -> tuple[np.ndarray, np.ndarray]:
        """The rising values and λ of a grid that holds this model, and a step from it each way."""
        usual = self.usual_values(problem)
        grid = np.union1d(self.usual_lams(problem, usual), lam)
        if lam > 0 and lam in (grid[0], grid[-1]):
            grid = lams.widened_lams(grid, upward=lam == grid[-1], rungs=RUNGS_PAST_OWN_LAM)
        return np.union1d(usual, value), grid

    def quick_lams(self, problem: Problem, values: np.ndarray, grid: np.ndarray, lam: float) -> np.ndarray:
        """`grid` without any λ below `lam` that would take long. It widens to them again if its edge is best."""
        return grid

    def for_leave_one_out(self, problem: Problem, splits: Splits) -> Problem | None:
        """The problem in a form whose usual grid takes only seconds on these splits, if there is one."""
        return problem if len(splits) <= MOST_LEAVE_ONE_OUT_REFITS else None

    def most_rows(self, problem: Problem, values: int) -> float:
        """On how many rows a fit holds at most so many values at once."""
        return np.inf

    def rows_fitted(self, rows: float) -> float:
        """How many of its training rows a fit learns from."""
        return rows

    def as_fitted(self, predictor: Any) -> "Family":
        """With what this fit has found that a fit to more rows should keep."""
        return self

    def can_drop_columns(self, problem: Problem) -> bool:
        return problem.has_dense_terms

    def column_names(self, problem: Problem) -> list[str]:
        """For each column of X as a fit takes it, the user's column that it moves with, or "" if none."""
        return problem.input_owners() if problem.data.source.can_be_dense else []

    def with_columns_of(self, donors: RowSource, source: RowSource, is_moved: np.ndarray) -> RowSource:
        """`source`, with the donors' values in the marked columns, which are those of `column_names`."""
        return DenseRows.of(source.stored()).with_columns_of(DenseRows.of(donors.stored()), is_moved)


class Models(NamedTuple):
    """The first axis of a grid."""

    family: Family
    values: np.ndarray

    @property
    def top(self) -> Any:
        return self.values.max().item()

    def one(self, index: int) -> "Models":
        return Models(self.family, self.values[[index]])

    def at(self, index: int, lam: float) -> "Models":
        family, value = self.family.at(self.values[index], lam)
        return Models(family, np.array([value]))

    def label(self, index: int = 0) -> str:
        return self.family.label(self.values[index].item())

    def along(self, name: str) -> np.ndarray | None:
        """Each model's value of a setting. None if they lack it, but a model with no degree counts as of degree 1."""
        values = [({DEGREE.name: 1} | self.family.named(value)).get(name) for value in self.values.tolist()]
        return None if None in values else np.array(values)

    def setting(self, name: str) -> Any:
        """`along`, for just one model."""
        values = self.along(name)
        return None if values is None else values.item()
