"""What it takes to repeat a diagnosis."""

from platform import python_version

import jax
import numpy as np

from jaxbv import __version__
from jaxbv.models.fitting import Choice
from jaxbv.sweeps.errors import SweepErrors


def settings(sweep: SweepErrors, own: Choice, seed: int | None) -> str:
    problem = sweep.problem
    fitting, (family, values) = problem.fitting, sweep.models
    settings = {
        "target": problem.target.name,
        "columns": ", ".join(dict.fromkeys(problem.encoder.names)),
        "rows": f"{problem.rows:,}" + (" (weighted)" if (problem.data.w != 1).any() else ""),
        "model": f"family={family.name}, {family.axis}={own.models.top}, lam={own.lam}",
        "loss": sweep.loss,
        "validation": f"{sweep.splits!r}, seed={seed}",
        "fitting": f"solver={'optax' if fitting.uses_optax else fitting.solver}, scale={fitting.scale}, "
        f"intercept={fitting.intercept}, convention={fitting.convention}, l1_ratio={fitting.l1_ratio:g}",
        "precision": f"{fitting.precision}, tol={fitting.tolerance:g}",
        f"{family.axis}s": ", ".join(map(str, values)),
        "λ": ", ".join(f"{lam:g}" for lam in sweep.lams),
        "device": sweep.device,
        "versions": f"jaxbv {__version__}, jax {jax.__version__}, numpy {np.__version__}, Python {python_version()}",
    }
    return "\n".join(f"{name}: {value}" for name, value in settings.items())
