"""What goes with what. A call is a set of *choices*: its function, its options, its model and its kind of data.

A family names the `OPTIONAL` choices that it takes, and refuses the others. `CLASHES` hold for every family.
"""

from collections.abc import Set
from typing import NamedTuple

import numpy as np

from jaxbv.core.losses import LOGISTIC, POISSON, SOFTMAX, SQUARED
from jaxbv.data.problem import Problem
from jaxbv.inputs.options import Fitting

# Choices that are no argument's name.
SPARSE, LARGE_SPARSE, MANY_CATEGORIES = "a sparse X", "a large sparse X", "a column of many categories"
IMAGES, KERNEL_MATRIX = "an X of more than two axes", "a precomputed kernel"
SEVERAL_TARGETS, POISSON_LOSS, OTHER_LOSS = "several targets", "Poisson loss", "Huber's loss or your own"
LBFGS, OPTAX, STEPS_ALONE = 'solver="lbfgs"', "an optax solver", "steps without an optax solver"
HIGHER_DEGREE, LAM_BY_TERM = "a degree above 1", "a λ for each term"
UNDRAWN_LOSS = "any loss but squared and logistic"
CATEGORY_LINE = "a polynomial on a column of many categories"
FREE_TEXT, TEXT_LINE = "a column of free text", "a polynomial on a column of free text"

_OWN = "it is for polynomials, splines, kernels and networks"
_NETWORK = "is for model=jaxbv.mlp() or a jaxbv.Learner"

# With what to do where a family refuses it.
OPTIONAL = {
    "fit": "It goes in diagnose, sweep, learning_curve, decompose or simulate.",
    "tune": "That differentiates the exact minimum of a polynomial. Use lambda_curve.",
    "plot_paths": "It has no terms whose paths could be drawn. Use plot.",
    "family": "Leave out family or model: each names the model.",
    "degree": "Leave it out: this model has no degrees. A network has a width in their place.",
    "width": f"Leave out width: it {_NETWORK}. To try leading columns of X, use sweep with widths.",
    "widths": "Leave out widths: they are for a network, or for a line on leading columns.",
    "rates": "Leave out rates: they are the learning rates of model=jaxbv.mlp() or a jaxbv.Learner.",
    "params": "Leave out params: they are those of a scikit-learn estimator in model=.",
    "lam": "Leave out λ (lam): there is none to set.",
    LAM_BY_TERM: "Pass one λ for all its terms. Use sweep for a grid.",
    "l1_ratio": "Leave out l1_ratio: this model has no terms to penalise.",
    "penalty_factor": "Leave out penalty_factor: it is for polynomials.",
    LBFGS: "Leave out solver: L-BFGS is for linear models. A network takes optax's, such as optax.adam(0.01).",
    OPTAX: f"Leave out solver: {_OWN}.",
    STEPS_ALONE: "Leave out steps: the other solvers run until they converge.",
    "batch_size": f"Leave it out: batch_size {_NETWORK}. Other fits take all the rows.",
    "scale": "Leave out scale: it is for polynomials and networks. Any other model has its own settings.",
    "convention": "Leave out convention: it is for polynomials.",
    "intercept": f"Leave out intercept: {_OWN}.",
    "tol": f"Leave out tol: {_OWN}.",
    "dtype": f"Leave out dtype: {_OWN}.",
    POISSON_LOSS: "Use squared or logistic loss, or another model.",
    OTHER_LOSS: "Use squared or logistic loss, or another model.",
    SEVERAL_TARGETS: "They share a factorisation, which only polynomial ridge allows. Pass one column of y at a time.",
    LARGE_SPARSE: "It takes only a line. Leave out family and model, or make X dense.",
}


class Clash(NamedTuple):
    choice: str
    others: tuple[str, ...]  # none of which goes with it
    advice: str


_ONE_TARGET = "This function takes one target. Only fit, sweep, the three curves and PolynomialRidgeCV take several."
_OWN_SOLVER = "Leave out solver and convention: it has its own solver and scaling."
_ONLY_A_LINE = "It takes only degree 1. For curves, use the spline, kernel or trees family."
_NO_EXTRAS = "Diagnose it with and without them instead."
_NO_PARTS = (
    "The error can be split soundly only for squared, logistic and Poisson loss. Use learning_curve and lambda_curve."
)
CLASHES = (
    Clash("diagnose", (OTHER_LOSS,), _NO_PARTS),
    Clash("decompose", (OTHER_LOSS,), _NO_PARTS),
    Clash("simulate", (UNDRAWN_LOSS,), 'It draws Gaussian noise or two classes. Leave out loss, or use "logistic".'),
    Clash(
        "simulate", ("sample_weight",), "It draws its own rows, so there are none to weigh. Leave out sample_weight."
    ),
    Clash("tune", ("l1_ratio",), "The error then has a kink wherever a term comes in or goes out. Use lambda_curve."),
    Clash("tune", ("penalty_factor",), "Leave that out: per_term=True finds each term's own. Or use lambda_curve."),
    Clash("tune", (OPTAX,), "It differentiates the exact minimum, which optax stops short of. Leave out solver."),
    Clash("tune", (LARGE_SPARSE, MANY_CATEGORIES, FREE_TEXT), "It needs dense terms. Use lambda_curve."),
    Clash("widths", ("degree",), "Either one is the first axis of the grid. Pass degrees or widths, not both."),
    Clash("widths", (LARGE_SPARSE, CATEGORY_LINE, TEXT_LINE), "Leave out one or the other."),
    Clash("l1_ratio", (LBFGS, OPTAX), "No smooth solver gives exact zeros, so it has its own. Leave out solver."),
    Clash("penalty_factor", (LBFGS, OPTAX), "It has its own solver. Leave out solver."),
    Clash(LAM_BY_TERM, ("l1_ratio", "penalty_factor"), "Then lam must be one number. Use sweep for a grid."),
    Clash(SEVERAL_TARGETS, ("diagnose", "decompose", "tune"), _ONE_TARGET),
    Clash(
        SEVERAL_TARGETS, ("l1_ratio", LBFGS, OPTAX, LARGE_SPARSE, MANY_CATEGORIES, FREE_TEXT), OPTIONAL[SEVERAL_TARGETS]
    ),
    Clash(SPARSE, (HIGHER_DEGREE,), "It takes only degree 1. Add the products that you want, or pass X.toarray()."),
    Clash(SPARSE, ("missing",), "It can have no gaps to fill. Leave out missing."),
    Clash(LARGE_SPARSE, (LBFGS, OPTAX, "convention"), _OWN_SOLVER),
    Clash(LARGE_SPARSE, ("extra_features",), _NO_EXTRAS),
    *(Clash(line, (HIGHER_DEGREE,), _ONLY_A_LINE) for line in (CATEGORY_LINE, TEXT_LINE)),
    *(Clash(line, (LBFGS, OPTAX, "convention"), _OWN_SOLVER) for line in (CATEGORY_LINE, TEXT_LINE)),
    Clash(IMAGES, ("missing",), "That is for the columns of a table. Fill its gaps first."),
    Clash(IMAGES, ("extra_features",), "Those are columns for a table. Leave them out."),
    Clash(KERNEL_MATRIX, ("extra_features",), _NO_EXTRAS),
)


def check(title: str, takes: Set[str], choices: Set[str]) -> None:
    """Refuse choices that the family of this title does not take, or that do not go together."""
    of_family = [Clash(title, (choice,), OPTIONAL[choice]) for choice in refused(takes)]
    for choice, others, advice in [*of_family, *(clash for clash in CLASHES if clash.choice in choices)]:
        if other := next(filter(choices.__contains__, others), None):
            raise ValueError(f"You cannot combine {choice} with {other}. {advice}")


def refused(takes: Set[str]) -> list[str]:
    return [choice for choice in OPTIONAL if choice not in takes]


def of_options(fitting: Fitting) -> set[str]:
    """An option at its default is no choice."""
    is_chosen = {
        "family": fitting.model is not None and fitting.family != Fitting.family,
        UNDRAWN_LOSS: fitting.loss not in ("auto", "squared", "logistic"),
        "sample_weight": fitting.sample_weight is not None,
        "penalty_factor": fitting.penalty_factor is not None,
        "dtype": fitting.precision != np.float64,
        LBFGS: fitting.solver == "lbfgs",
        OPTAX: not isinstance(fitting.solver, str),
        STEPS_ALONE: fitting.steps is not None and isinstance(fitting.solver, str),
    }
    for name in ("l1_ratio", "batch_size", "scale", "convention", "intercept", "tol", "missing"):
        is_chosen[name] = getattr(fitting, name) != getattr(Fitting, name)
    return set(filter(is_chosen.get, is_chosen))


def of_data(problem: Problem) -> set[str]:
    encoder, loss = problem.encoder, problem.target.loss
    is_chosen = {
        SPARSE: encoder.was_sparse,
        LARGE_SPARSE: not problem.data.source.can_be_dense,
        MANY_CATEGORIES: len(encoder.coded) > len(encoder.texts),
        FREE_TEXT: bool(encoder.texts),
        IMAGES: bool(encoder.row_shape),
        SEVERAL_TARGETS: bool(problem.target.names),
        POISSON_LOSS: loss == POISSON,
        OTHER_LOSS: loss not in (SQUARED, LOGISTIC, SOFTMAX, POISSON),
    }
    return set(filter(is_chosen.get, is_chosen))
