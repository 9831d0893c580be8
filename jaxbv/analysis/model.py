"""`fit`, and the model that it returns."""

import warnings
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxbv.analysis import axes, folds
from jaxbv.analysis.encoding import Encoder
from jaxbv.analysis.fitted import Polynomial, published_theta
from jaxbv.analysis.model_plots import plot_fit
from jaxbv.analysis.options import divide
from jaxbv.analysis.problem import Models, Problem, encode_pair
from jaxbv.analysis.target import Target
from jaxbv.core import losses
from jaxbv.core.features import Basis
from jaxbv.core.polynomial import terms_of
from jaxbv.grid.engine import evaluate
from jaxbv.solvers.solution import Status
from jaxbv.tables.text import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PICKLE_FORMAT = 1


class ConvergenceWarning(UserWarning):
    """A fit did not reach a minimum."""


@dataclass(frozen=True)
class History:
    """The cost and the norm of its gradient at the start and after each step."""

    cost: np.ndarray
    grad_norm: np.ndarray

    def __len__(self) -> int:
        return len(self.cost)

    def __getitem__(self, name: str) -> np.ndarray:
        return vars(self)[name]


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A fitted model.

    Attributes:
        theta: as optimised, the intercept first; above two classes, one column a class.
        intercept, coef, terms: the same polynomial in the user's own units.
        converged, reason, grad_norm, history: how the solver fared.
        width: how many leading columns it uses, if it came from a sweep over widths.
    """

    degree: int
    lam: Any
    width: int | None
    theta: np.ndarray
    status: Status
    grad_norm: float
    history: History
    device: str
    encoder: Encoder = field(kw_only=True)
    target: Target = field(kw_only=True)
    polynomial: Polynomial = field(kw_only=True)

    @property
    def loss(self) -> str:
        return self.target.loss.name

    @property
    def classes(self) -> np.ndarray | None:
        return self.target.classes

    @property
    def converged(self) -> bool:
        return self.status == Status.CONVERGED

    @property
    def reason(self) -> str:
        return self.status.reason

    @cached_property
    def _raw(self) -> np.ndarray:
        return self.polynomial.in_raw_terms()

    @property
    def intercept(self) -> Any:
        return self._raw[0]

    @property
    def coef(self) -> np.ndarray:
        return self._raw[1:]

    @property
    def terms(self) -> list[str]:
        return self.polynomial.terms.names(self.encoder.inputs)[: len(self.theta) - 1]

    def decision_function(self, X: Any) -> np.ndarray:
        """The linear prediction: (rows,), or (rows, classes) above two classes."""
        return self.polynomial(self.encoder.matrix(X)).T

    def predict(self, X: Any) -> np.ndarray:
        """Values on the scale of y, or labels. A frame's columns are matched by name."""
        return self.target.response(self.decision_function(X).T)

    def predict_proba(self, X: Any) -> np.ndarray:
        """(rows, classes), in the order of `classes`."""
        if self.classes is None:
            raise ValueError(f"A model with {self.loss} loss has no probabilities. Fit it with loss='logistic'.")
        return self.target.probabilities(self.decision_function(X).T).T

    def error(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The mean loss, without the penalty. Under squared loss that is half the MSE."""
        data = encode_pair(self.encoder, self.target, (X, y, sample_weight), "The given")
        return float(np.average(self.target.losses(self.polynomial(data.X), data.y), weights=data.w))

    def plot(self, X: Any, y: Any, ax: "Axes | None" = None) -> "Axes":
        """The fit beside these rows: a curve, a decision boundary, residuals or calibration, as the inputs allow."""
        return plot_fit(self, encode_pair(self.encoder, self.target, (X, y), "The given"), ax)

    def plot_history(self, ax: "Axes | None" = None) -> "Axes":
        return plot_history({"this fit": self}, ax=ax)

    @property
    def title(self) -> str:
        shape = f"degree {self.degree}" if self.width is None else f"width {self.width}"
        return f"{shape}, " + ("one λ a term" if np.ndim(self.lam) else f"λ = {self.lam:g}")

    def __repr__(self) -> str:
        state = "converged" if self.converged else f"NOT converged: {self.reason}"
        names = [self.target.name] if self.classes is None else [f"score({label})" for label in self.classes]
        if self.classes is not None and len(self.classes) == 2:
            names = [f"log-odds({self.target.name} = {self.classes[1]})"]
        elif self.target.loss.inverse_link is not losses.identity:
            names = [f"link({self.target.name})"]
        lines, terms = [f"Model: {self.title}, {self.loss} loss, {state}"], self.terms
        for name, raw in zip(names, self._raw.reshape(len(self._raw), -1).T, strict=True):
            parts = [f"{'-' if c < 0 else '+'} {abs(c):.6g} {term}" for c, term in zip(raw[1:13], terms, strict=False)]
            more = f" ... and {len(terms) - 12} more terms" if len(terms) > 12 else ""
            lines.append("  " + printable(f"{name} = {raw[0]:.6g} {' '.join(parts)}{more}"))
        return "\n".join(lines)

    def __getstate__(self) -> dict[str, Any]:
        """Plain values and the loss, so that a stored model does not depend on the classes behind it."""
        polynomial = self.polynomial
        return {
            "format": PICKLE_FORMAT,
            "fit": (self.degree, self.lam, self.width, self.theta, int(self.status), self.grad_norm),
            "history": asdict(self.history),
            "device": self.device,
            "encoder": asdict(self.encoder),
            "target": (self.target.name, self.target.loss, self.classes),
            "polynomial": (polynomial.terms.degree, polynomial.anchor, tuple(polynomial.basis), polynomial.weights),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["format"] > PICKLE_FORMAT:
            raise ValueError("This model was stored by a newer jaxbv. Upgrade jaxbv to open it.")
        degree, lam, width, theta, status, grad_norm = state["fit"]
        highest, anchor, basis, weights = state["polynomial"]
        encoder, target = Encoder(**state["encoder"]), Target(*state["target"])
        polynomial = Polynomial(terms_of(encoder.layout, highest), anchor, Basis(*basis), weights)
        fitted = (degree, lam, width, theta, Status(status), grad_norm, History(**state["history"]), state["device"])
        vars(self).update(vars(Model(*fitted, encoder=encoder, target=target, polynomial=polynomial)))


def fit_problem(problem: Problem, models: Models, lam: Any) -> Model:
    """One model on all the rows. `lam` is a checked number, or an array of one for each term but the intercept."""
    job = problem.job(models, np.array([1.0 if np.ndim(lam) else lam]), folds.whole(problem))
    recipe = job.recipe._replace(stretch=np.sqrt(np.append(1, lam))) if np.ndim(lam) else job.recipe
    job = replace(job, recipe=recipe, method=job.method._replace(record=True), keep_theta=True)
    cells = evaluate(job)
    assert cells.theta is not None and cells.history is not None
    count, basis = int(job.levels[0]), cells.bases[0, 0]
    basis = basis._replace(mean=basis.mean[:count], gain=basis.gain[:count])
    weights = cells.theta[0, 0, 0, 0, ..., :count]
    value = int(models.values[0])
    history = cells.history if problem.fitting.uses_optax else cells.history[~np.isnan(cells.history[:, 0])]
    model = Model(
        degree=value if models.name == "degree" else 1,
        lam=lam if np.ndim(lam) else float(lam),
        width=value if models.name == "width" else None,
        theta=published_theta(weights, basis, job).T,
        status=Status(cells.status.item()),
        grad_norm=cells.grad_norm.item(),
        history=History(*history.T),
        device=cells.devices[0],
        encoder=problem.encoder,
        target=problem.target,
        polynomial=Polynomial(job.terms, np.asarray(cells.anchors[0, 0]), basis, weights),
    )
    if not model.converged:
        warnings.warn(f"The fit did not converge: {model.reason}.", ConvergenceWarning, stacklevel=3)
    return model


def fit(X: Any, y: Any, *, degree: int = 1, lam: Any = None, **fitting: Any) -> Model:
    """Minimise (1/m) Σ loss + (λ/2m) Σ θ₁:² over the standardised monomials of X up to `degree`.

    Args:
        X: (rows, inputs) or (rows,), without a column of ones.
        y: (rows,) or (rows, 1).
        lam: λ, by default 0 under squared loss and 1 otherwise; or one positive λ for each of `Model.terms`.
        fitting: loss, solver, steps, scale, intercept, convention, sample_weight, tol, dtype.
    """
    problem = Problem.of(X, y, divide(fitting, splitting=())[1], copy=False)
    models = axes.models(problem, axes.one(degree, "degree"))
    if not np.ndim(lam):
        return fit_problem(problem, models, axes.lam(problem, lam)[0])
    lams, count = axes.lams(problem, lam), problem.levels(models)[0] - 1
    if len(lams) != count or not lams.all():
        raise ValueError(
            f"lam must be one number, or a positive one for each of the {count} terms. Use sweep for a grid."
        )
    return fit_problem(problem, models, lams)


def plot_history(models: dict[str, Model], exact: Model | None = None, ax: "Axes | None" = None) -> "Axes":
    """Each model's cost by step. Given `exact`, the same problem solved by the default solver, show the excess."""
    from jaxbv.plots import curves

    minimum = None if exact is None else float(exact.history.cost[-1])
    return curves.history({name: model.history.cost for name, model in models.items()}, minimum, ax)
