"""Is my error bias or variance, and what should I do next?

Names are imported when first used, so that the command can answer `--help` without loading JAX.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.5.0"

_HOMES = {
    "api.decomposition": ("decompose",),
    "api.diagnosis": ("diagnose",),
    "api.fitting": ("fit", "plot_history"),
    "api.functions": ("analytic_gradient", "cost", "solve"),
    "api.gradient_check": ("check_gradient",),
    "api.loading": ("load",),
    "api.simulation": ("simulate",),
    "api.splitting": ("split",),
    "api.sweeps": ("degree_curve", "lambda_curve", "learning_curve", "sweep"),
    "api.tuning": ("tune",),
    "core.learner": ("Learner", "mlp"),
    "core.losses": ("Loss", "huber"),
    "gradient_check.result": ("GradientCheck",),
    "results.decomposition": ("Decomposition",),
    "results.diagnosis": ("Diagnosis",),
    "results.model": ("Model",),
    "results.simulation": ("Simulation",),
    "results.sweep": ("Sweep",),
    "results.tuning": ("Tuning",),
    "solvers.solution": ("ConvergenceWarning", "Status"),
    "tables.read": ("read_table",),
}
__all__ = sorted(name for names in _HOMES.values() for name in names)

if TYPE_CHECKING:
    from jaxbv.api.decomposition import decompose as decompose
    from jaxbv.api.diagnosis import diagnose as diagnose
    from jaxbv.api.fitting import fit as fit
    from jaxbv.api.fitting import plot_history as plot_history
    from jaxbv.api.functions import analytic_gradient as analytic_gradient
    from jaxbv.api.functions import cost as cost
    from jaxbv.api.functions import solve as solve
    from jaxbv.api.gradient_check import check_gradient as check_gradient
    from jaxbv.api.loading import load as load
    from jaxbv.api.simulation import simulate as simulate
    from jaxbv.api.splitting import split as split
    from jaxbv.api.sweeps import degree_curve as degree_curve
    from jaxbv.api.sweeps import lambda_curve as lambda_curve
    from jaxbv.api.sweeps import learning_curve as learning_curve
    from jaxbv.api.sweeps import sweep as sweep
    from jaxbv.api.tuning import tune as tune
    from jaxbv.core.learner import Learner as Learner
    from jaxbv.core.learner import mlp as mlp
    from jaxbv.core.losses import Loss as Loss
    from jaxbv.core.losses import huber as huber
    from jaxbv.gradient_check.result import GradientCheck as GradientCheck
    from jaxbv.results.decomposition import Decomposition as Decomposition
    from jaxbv.results.diagnosis import Diagnosis as Diagnosis
    from jaxbv.results.model import Model as Model
    from jaxbv.results.simulation import Simulation as Simulation
    from jaxbv.results.sweep import Sweep as Sweep
    from jaxbv.results.tuning import Tuning as Tuning
    from jaxbv.solvers.solution import ConvergenceWarning as ConvergenceWarning
    from jaxbv.solvers.solution import Status as Status
    from jaxbv.tables.read import read_table as read_table
else:  # out of a type checker's sight, so that it flags a misspelt name

    def __getattr__(name: str) -> Any:
        if name == "sklearn":
            return import_module("jaxbv.sklearn")
        for home, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"jaxbv.{home}"), name)
        raise AttributeError(f"module 'jaxbv' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
