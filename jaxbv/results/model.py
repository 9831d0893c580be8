"""What `fit` returns."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from numbers import Real
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from jaxbv.core.losses import POISSON, SQUARED, identity
from jaxbv.data.reading import is_mapped, new_source, scored_rows
from jaxbv.data.rows import Rows
from jaxbv.features.standardise import Basis
from jaxbv.models.coefficients import in_raw_terms, term_names, with_pairs_unmerged
from jaxbv.models.fitting import Fit, Outcome
from jaxbv.models.network.network import Network
from jaxbv.results import model_file, traced
from jaxbv.results.fields import fields_of
from jaxbv.solvers.solution import Status
from jaxbv.text.console import for_console
from jaxbv.text.messages import printable, quoted, warn
from jaxbv.views import summaries
from jaxbv.views.page import notebook_view

if TYPE_CHECKING:
    from matplotlib.axes import Axes

TERMS_SHOWN, TARGETS_SHOWN = 12, 5


class Model(Fit):
    """A fitted model.

    Attributes:
        theta: as optimised, the intercept first; above two classes, one column a class, and likewise for targets.
        params: with `model=`, the pytree that its `apply` takes. `theta` is then its arrays, end to end.
        intercept, coef, terms: the same polynomial in the user's own units.
        converged, reason, grad_norm, history: how the solver fared.
        width: how many leading columns it uses, if it came from a sweep over widths; or that of a `model`.

    A model that the command saved takes its file's own columns, and prepares them as `jaxbv predict` does.
    """

    @classmethod
    def of(cls, fit: Fit) -> "Model":
        return cls(**fields_of(fit))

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
        predictor, family = self.predictor, self.models.family
        terms = family.monomials(self.models.top, self.encoder.layout)
        if terms is None:
            raise AttributeError(f"A {family.name} model is no polynomial, so it has no coefficients in your units.")
        raw = in_raw_terms(terms, predictor.origin, Basis(*predictor.basis), predictor.weights)
        return with_pairs_unmerged(raw, terms, predictor.pairs)

    @property
    def intercept(self) -> Any:
        return self._raw[0]

    @property
    def coef(self) -> np.ndarray:
        return self._raw[1:]

    @property
    def terms(self) -> list[str]:
        return term_names(self.models, self.encoder, len(self.theta))

    @property
    def terms_in_use(self) -> int:
        """How many of `theta`'s terms, besides the intercept, are not zero."""
        return int(self.theta[1:].any(axis=tuple(range(1, self.theta.ndim))).sum())

    @property
    def params(self) -> Any:
        builder = getattr(self.predictor, "builder", None)
        if not isinstance(builder, Network):
            raise AttributeError("Only a fit with model= has params. Use theta or coef.")
        return builder.params(self.theta)

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """The linear prediction: (rows,), or (rows, classes) above two classes, or (rows, targets)."""
        if traced.is_traced(X):
            return traced.decision_function(self, X)
        if self.preparation is None and is_mapped(X):
            return self.models.family.predict(self.predictor, new_source(X, self.encoder)).T
        return self._served(X, lambda fit, encoded: fit.predictor(encoded)).T

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Values on the scale of y, or labels. A frame's columns are matched by name."""
        if traced.is_traced(X):
            return self.clipped(traced.predict(self, X))
        if self.for_known_units is not None:
            return self._served(X, Fit.response)
        return self.target.response(self.clipped(self.decision_function(X)).T).T

    def predict_interval(self, X: ArrayLike, level: float = 0.9) -> tuple[np.ndarray, np.ndarray]:
        """(low, high), which should hold that share of new rows' targets. They widen where the noise does."""
        if self.target.loss not in (SQUARED, POISSON):
            raise ValueError(
                f"Only a model with squared or Poisson loss has intervals, and this one has {self.loss} loss."
            )
        if self.residuals is None:
            raise ValueError(
                "This model has no intervals, since it keeps no record of its errors on unseen rows. Use "
                "jaxbv.diagnose(X, y).winner.model, or a model that `jaxbv diagnose --save` writes now."
            )
        if not (isinstance(level, Real) and 0 < level < 1):
            raise ValueError(f"level must be a number between 0 and 1, such as 0.9, but is {level!r}.")
        low, high = self._served(X, lambda fit, encoded: fit.interval(encoded, level))
        return low, high

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """(rows, classes), in the order of `classes`."""
        if self.classes is None:
            raise ValueError(f"A model with {self.loss} loss has no probabilities. Fit it with loss='logistic'.")
        if traced.is_traced(X):
            return traced.predict_proba(self, X)
        return self.target.probabilities(self.decision_function(X).T).T

    def error(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The mean loss, without the penalty. Under squared loss that is half the MSE."""
        outcome = self._outcome(X, y, sample_weight)
        return float(np.average(outcome.losses, weights=outcome.w))

    def plot(self, X: ArrayLike, y: ArrayLike, ax: "Axes | None" = None) -> "Axes":
        """The fit beside these rows: a curve, a decision boundary, residuals or calibration, as the inputs allow."""
        from jaxbv.views.plots.fits import plot_fit, plot_outcome

        as_fitted = replace(self.target, logged=False)  # a logarithm is drawn as one
        if self.for_known_units is not None:  # which is no one function of the inputs
            return plot_outcome(self._outcome(X, y)._replace(target=as_fitted), ax)
        return plot_fit(replace(self, target=as_fitted), self._data(X, y), ax)

    def _served(self, X: ArrayLike, function: Callable[[Fit, Any], np.ndarray]) -> np.ndarray:
        """`function` of a fit and the encoded rows."""
        if self.preparation is None:
            return function(self, self.encoder.matrix(X, copy=False))
        from jaxbv.results import raw_rows

        return raw_rows.served(self, raw_rows.read(self, X), function)

    def _data(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Rows:
        if self.preparation is None:
            return scored_rows(self.encoder, self.target, (X, y, sample_weight), "The given")
        from jaxbv.results import raw_rows

        return raw_rows.data(self, X, y, sample_weight)

    def _outcome(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Outcome:
        if self.for_known_units is None:
            return self.outcome(self._data(X, y, sample_weight))
        from jaxbv.results import raw_rows

        return raw_rows.outcome(self, X, y, sample_weight)

    def plot_history(self, ax: "Axes | None" = None) -> "Axes":
        """The cost by step."""
        from jaxbv.views.plots.models import plot_costs

        return plot_costs({"this fit": self}, None, ax)

    def save(self, path: str | PathLike[str], keep_rare: bool = False) -> None:
        """Write a file that `jaxbv.load` opens without running any code.

        Without `keep_rare`, it leaves out each value of a column of many categories that under three training rows
        have, and takes it as new: its effect could give away those rows' targets. A warning counts them.
        """
        if omission := model_file.write(path, self, keep_rare):
            warn(f"{omission} To keep them, pass keep_rare=True.")

    @property
    def title(self) -> str:
        return summaries.title(self)

    def __repr__(self) -> str:
        return for_console(self._summary())

    def _summary(self) -> str:
        state = "converged" if self.converged else f"NOT converged: {self.reason}"
        if self.status == Status.TRAINED:
            state = f"stopped after {len(self.history) - 1:,} steps with gradient norm {self.grad_norm:.3g}"
        targets = self.target.names or (self.target.name,)
        names = targets[:TARGETS_SHOWN] if self.classes is None else [f"score({label})" for label in self.classes]
        if self.classes is not None and len(self.classes) == 2:
            names = [f"log-odds({self.target.name} = {self.classes[1]})"]
        elif self.target.loss.inverse_link is not identity:
            names = [f"link({self.target.name})"]
        in_use = f", {self.terms_in_use:,} of {len(self.theta) - 1:,} terms in use" if self.l1_ratio else ""
        clipping = ", never below 0" if self.is_non_negative else ""
        lines = [f"Model: {self.title}, {self.loss} loss{in_use}{clipping}, {state}"]
        if self.for_known_units is not None:
            lines[0] += f"\n  That is for new units. For known ones: {summaries.title(self.for_known_units)}"
        if not hasattr(self, "coef"):
            columns = list(dict.fromkeys(self.encoder.names))  # a flag for gaps has its column's name
            return "\n  ".join([*lines, f"predicts {printable(self.target.name)} from {quoted(columns)}"])
        terms = self.terms
        for name, raw in zip(names, self._raw.reshape(len(self._raw), -1).T, strict=False):
            shown = [(c, term) for c, term in zip(raw[1:], terms, strict=True) if c or not self.l1_ratio]
            parts = [f"{'-' if c < 0 else '+'} {abs(c):.6g} {term}" for c, term in shown[:TERMS_SHOWN]]
            more = f" ... and {len(shown) - TERMS_SHOWN} more terms" if len(shown) > TERMS_SHOWN else ""
            lines.append("  " + printable(f"{name} = {raw[0]:.6g} {' '.join(parts)}{more}"))
        if len(targets) > TARGETS_SHOWN:
            lines.append(f"  ... and {len(targets) - TARGETS_SHOWN:,} more targets")
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        from jaxbv.views.plots.models import portrait

        return notebook_view(self._summary(), [portrait(self, self.terms if hasattr(self, "coef") else None)])
