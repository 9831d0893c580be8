"""What `tune` returns."""

from dataclasses import dataclass

import numpy as np

from jaxbv.models import linear
from jaxbv.models.coefficients import term_names
from jaxbv.results.sweep import Best, Sweep


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Tuning(Best):
    """A tuned λ, or one for each of `terms`.

    `val_error` is what the tuning minimised, so it is optimistic. Estimate the test error on other rows.
    """

    sweep: Sweep  # the coarse sweep that the descent started from

    @property
    def terms(self) -> list[str]:
        return term_names(self.models, self.problem.encoder, int(linear.counts(self.problem, self.models)[0]))

    def _summary(self) -> str:
        lam = f"λ = {np.max(self.lam):.6g}"
        if np.ndim(self.lam):
            lam = f"{len(self.lam)} values of λ from {self.lam.min():.3g} to {self.lam.max():.3g}"
        return (
            f"Tuning: degree {self.degree}, {lam}, {self.loss} loss\n"
            f"  validation error {self.val_error:.6g} ({self.problem.target.error_name}): optimistic, because λ was "
            "fitted to it, so not an estimate of the test error"
        )
