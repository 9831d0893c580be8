"""The keyword arguments that the public functions share: their types, and their part of `help()`."""

import inspect
import textwrap
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypedDict, TypeVar

from numpy.typing import ArrayLike, DTypeLike

from jaxbv.core.learner import Learner
from jaxbv.core.losses import LossLike
from jaxbv.data.problem import Problem
from jaxbv.data.reading import is_mapped
from jaxbv.grid import folds
from jaxbv.grid.splits import Splits
from jaxbv.inputs import frames
from jaxbv.inputs.options import Fitting, Splitting, divide
from jaxbv.inputs.types import Convention, Estimator, FamilyName, Folds, Missing, Pair, Seed, SolverLike
from jaxbv.models import refusals
from jaxbv.models.family import Family
from jaxbv.models.registry import family_of

Function = TypeVar("Function", bound=Callable[..., Any])


class FittingOptions(TypedDict, total=False):
    family: FamilyName
    loss: LossLike
    solver: SolverLike
    steps: int | None
    batch_size: int | None
    scale: bool
    intercept: bool
    convention: Convention
    sample_weight: ArrayLike | None
    tol: float | None
    dtype: DTypeLike | None
    missing: Missing
    text: str | Sequence[str] | None
    model: Learner | Estimator | None
    l1_ratio: float
    penalty_factor: ArrayLike | Mapping[str, float] | None


class ResamplingOptions(FittingOptions, total=False):
    validation: Pair | None
    groups: ArrayLike | None
    copies: bool | ArrayLike
    seed: Seed


class SweepOptions(ResamplingOptions, total=False):
    cv: Folds
    repeats: int


MEANINGS = {
    "family": '"spline" for a curve in each column, "kernel" for any smooth function, or "trees" for boosted trees. '
    "Those have no degree, and trees have no λ.",
    "loss": '"squared", "logistic", "poisson", "huber", a function (prediction, y) or a `Loss`. "auto" is logistic '
    "for text, booleans, 0/1 and −1/1, and otherwise squared.",
    "solver": '"lbfgs", or an optax optimiser. With `model`, "auto" is Adam at a rate that falls from 0.02. '
    "With `sweep`'s `rates`, it is a function of the rate, such as optax.adam.",
    "steps": "for an optax optimiser. None is 1,000.",
    "batch_size": "for a `model`: how many rows each step draws, in proportion to their weights. None is all of them.",
    "scale": "False takes the raw monomials, in place of standardised ones.",
    "intercept": "False drops the intercept, and with it the centring.",
    "convention": '"course" scales as the Octave code of the Machine Learning course does.',
    "sample_weight": "one for each row. 2 equals the row twice, and 0 equals no row.",
    "tol": "of the gradient, relative to the problem's scale. None is 1e-8, or more for optax and float32.",
    "dtype": "np.float32 for single precision. None is float64.",
    "missing": '"fill" gives a gap in X the median of the rows that each fit trains on, with an indicator where gaps '
    "are common. A missing category is a category.",
    "text": "the names of the columns that hold free text, to be taken as words. A polynomial is then a line.",
    "model": "`mlp()` or your own `Learner`, trained by optax in place of the polynomial. It has a width for a degree. "
    "`diagnose`, `sweep`, `learning_curve`, `decompose` and `simulate` also take any scikit-learn estimator.",
    "l1_ratio": "ρ in the penalty (λ/m) Σ fⱼ (ρ |θⱼ| + (1 − ρ) θⱼ² / 2): 0 is ridge, and 1 is the lasso.",
    "penalty_factor": "fⱼ, one for each column of X, or a dictionary for some of them by name. 0 leaves a column free. "
    "A product takes the largest of its columns' factors.",
    "validation": "(Xval, yval) or (Xval, yval, weights), to score on in place of folds.",
    "groups": "a label for each row, or several columns of labels. No group is on both sides of a split.",
    "copies": "True finds the rows that copy one another, and keeps them on one side of a split. False does not. "
    "A label for each row says which they are.",
    "seed": "for folds and subsets, and for whatever trees, a network or an estimator draw at random.",
    "cv": 'a number of folds, "loo", "time", a scikit-learn splitter, or a list of (train, val) row numbers.',
    "repeats": "how many times to draw fresh folds, subsets and initial parameters.",
}
HELP_WIDTH = 110


def taking(options: type) -> Callable[[Function], Function]:
    """Spell out a function's `**options` in its signature and its docstring, for `help()` and notebooks."""
    types, defaults = options.__annotations__, vars(Splitting()) | vars(Fitting())
    keyword = inspect.Parameter.KEYWORD_ONLY
    spelt = [inspect.Parameter(name, keyword, default=defaults[name], annotation=types[name]) for name in types]
    lines = [f"{name}={defaults[name]!r}: {MEANINGS[name]}" for name in types]
    wrapped = [textwrap.fill(line, HELP_WIDTH, initial_indent=" " * 4, subsequent_indent=" " * 8) for line in lines]

    def spell_out(function: Function) -> Function:
        signature = inspect.signature(function)
        *own, _ = signature.parameters.values()
        vars(function)["__signature__"] = signature.replace(parameters=[*own, *spelt])
        listed = "\n".join(["Options:", *wrapped, "", "Returns:"])
        function.__doc__ = inspect.cleandoc(function.__doc__ or "").replace("Returns:", listed)
        return function

    return spell_out


def checked_family(function: str, fitting: Fitting) -> Family:
    """What the options alone rule out is refused before any row is read."""
    family = family_of(fitting)
    refusals.check(family.title, family.takes, {function, *refusals.of_options(fitting)})
    return family


def posed(function: str, X: Any, y: Any, fitting: Fitting, splitting: Splitting, ordered: bool = False) -> Problem:
    """The one way from a user's arguments to a problem whose rows have all their labels."""
    family = checked_family(function, fitting)
    frames.check_row_order({"X": X, "y": y, "groups": splitting.groups})
    holding = "borrow" if function == "fit" else "copy"
    if function in ("fit", "sweep") and family.reads_in_blocks(fitting) and is_mapped(X):
        holding = "file"
    problem = family.problem(X, y, fitting, splitting.validation, holding=holding)
    family.check(problem, function)
    is_idle = function == "fit" and splitting.copies is True and not family.holds_rows_out(problem)
    copies = False if is_idle else splitting.copies  # looking for them would only take time
    return folds.with_units(problem.with_labels(is_time_ordered=bool(ordered)), splitting.groups, copies)


def prepare(
    function: str, X: Any, y: Any, options: Mapping[str, Any], with_sizes: bool
) -> tuple[Problem, Splits, Splitting]:
    """For a function that takes `SweepOptions`. `with_sizes` is as for `folds.make`."""
    splitting, fitting = divide(options, SweepOptions.__annotations__)
    if splitting.validation is not None and splitting.groups is not None:
        raise ValueError("groups= shapes the folds of cv=, but validation= replaces them. Pass only one of the two.")
    problem = posed(function, X, y, fitting, splitting)
    splits = folds.make(problem, splitting, with_sizes, (X, y))
    return problem.with_labels(is_time_ordered=folds.is_time_ordered(splits)), splits, splitting
