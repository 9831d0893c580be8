"""Is my error bias or variance, and what should I do next?

Names are imported when first used, so that the command can answer `--help` without loading JAX.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

_HOMES = {
    "analysis.decomposition": ("Decomposition", "decompose"),
    "analysis.diagnosis.diagnose": ("diagnose",),
    "analysis.diagnosis.result": ("Diagnosis",),
    "analysis.folds": ("split",),
    "analysis.functions": ("analytic_gradient", "cost", "solve"),
    "analysis.gradient_check": ("GradientCheck", "check_gradient"),
    "analysis.model": ("ConvergenceWarning", "Model", "fit", "plot_history"),
    "analysis.sweep": ("degree_curve", "lambda_curve", "learning_curve", "sweep"),
    "analysis.sweep_result": ("Sweep",),
    "analysis.tuning": ("Tuning", "tune"),
    "core.losses": ("Loss", "huber"),
    "solvers.solution": ("Status",),
    "tables.read": ("read_table",),
}
__all__ = sorted(name for names in _HOMES.values() for name in names)

if TYPE_CHECKING:
    from jaxbv.analysis.decomposition import Decomposition, decompose  # noqa: F401
    from jaxbv.analysis.diagnosis.diagnose import diagnose  # noqa: F401
    from jaxbv.analysis.diagnosis.result import Diagnosis  # noqa: F401
    from jaxbv.analysis.folds import split  # noqa: F401
    from jaxbv.analysis.functions import analytic_gradient, cost, solve  # noqa: F401
    from jaxbv.analysis.gradient_check import GradientCheck, check_gradient  # noqa: F401
    from jaxbv.analysis.model import ConvergenceWarning, Model, fit, plot_history  # noqa: F401
    from jaxbv.analysis.sweep import degree_curve, lambda_curve, learning_curve, sweep  # noqa: F401
    from jaxbv.analysis.sweep_result import Sweep  # noqa: F401
    from jaxbv.analysis.tuning import Tuning, tune  # noqa: F401
    from jaxbv.core.losses import Loss, huber  # noqa: F401
    from jaxbv.solvers.solution import Status  # noqa: F401
    from jaxbv.tables.read import read_table  # noqa: F401


def __getattr__(name: str) -> Any:
    if name == "sklearn":
        return import_module("jaxbv.sklearn")
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"jaxbv.{home}"), name)
    raise AttributeError(f"module 'jaxbv' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
