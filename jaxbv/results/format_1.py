"""The migration from format 1, whose pickles name classes and functions under `jaxbv.analysis`.

Pickle makes an empty object and then hands it its state. So a stand-in of each old name takes the old state, and turns
into today's class.
"""

import sys
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from jaxbv.core.losses import SQUARED
from jaxbv.diagnosis.forecast import Forecast, Forecaster
from jaxbv.diagnosis.parts import Parts
from jaxbv.diagnosis.survey import Survey
from jaxbv.diagnosis.tally import Tally
from jaxbv.features.family import Family, Setting
from jaxbv.features.polynomial import POLYNOMIALS
from jaxbv.features.widths import WIDTHS
from jaxbv.gradient_check.result import GradientCheck
from jaxbv.inputs.encoding import Encoder
from jaxbv.inputs.options import Fitting
from jaxbv.inputs.target import Target
from jaxbv.results import storage
from jaxbv.results.decomposition import Decomposition
from jaxbv.results.diagnosis import Diagnosis, Recommendation
from jaxbv.results.model import Model
from jaxbv.results.sweep import Best, Sweep
from jaxbv.results.tuning import Tuning
from jaxbv.solvers.solution import Status
from jaxbv.study.fitting import Fit, History, Predictor
from jaxbv.study.metrics import Reading
from jaxbv.study.problem import Data, Models, Problem
from jaxbv.views.remedies import Remedy

State = dict[str, Any]


class _Data(NamedTuple):
    X: Any
    y: np.ndarray
    w: np.ndarray


class _Models(NamedTuple):
    name: str
    values: np.ndarray


class _Values:
    """For a class whose values have moved into its owner."""


def _stand_in(kind: type, migrate: Callable[[State], State] = dict) -> type:
    def __setstate__(self: Any, state: State) -> None:
        vars(self).update(migrate(dict(state)))
        self.__class__ = kind

    return type(kind.__name__, (), {"__setstate__": __setstate__})


def _rows(old: _Data | None) -> Data | None:
    return None if old is None else Data(np.asarray(old.X), old.y, old.w)


def _models(old: _Models) -> Models:
    families: dict[str, Family] = {"degree": POLYNOMIALS, "width": WIDTHS}
    return Models(families[old.name], old.values)


def _renamed(state: State, **new_names: str) -> State:
    return {new_names.get(name, name): value for name, value in state.items()}


def _encoder(state: State) -> State:
    return _renamed(state, levels="categories")


def _fitting(state: State) -> State:
    dtype = np.dtype(np.float64 if state["dtype"] is None else state["dtype"])
    return state | {"loss": "auto", "sample_weight": None, "dtype": dtype.name}


def _problem(state: State) -> State:
    return state | {"data": _rows(state["data"]), "validation": _rows(state["validation"])}


def _model(state: State) -> State:
    degree, lam, width, theta, status, grad_norm = state["fit"]
    _, origin, basis, weights = state["polynomial"]
    encoder, target = storage.built(Encoder, _encoder(state["encoder"])), Target(*state["target"])
    models = Models(POLYNOMIALS, np.array([degree])) if width is None else Models(WIDTHS, np.array([width]))
    setting = Setting(encoder.layout, rows=0, squared=target.loss == SQUARED)  # monomials do not depend on the rows
    predictor = Predictor(models, setting, origin, basis, weights)
    history = History(**state["history"])
    return vars(Fit(lam, theta, Status(status), grad_norm, history, state["device"], encoder, target, predictor))


def _choice(state: State) -> State:
    fitted = {"fit": state["model"]} if "model" in state else {}
    return state | fitted | {"models": _models(state["models"])}


def _sweep(state: State) -> State:
    metrics = state.pop("metrics")
    readings = {name: Reading(old.higher_is_better, is_root=old.score == "_rmse") for name, old in metrics.items()}
    return state | {"models": _models(state["models"]), "readings": readings}


def _diagnosis(state: State) -> State:
    state.pop("_forecaster", None)
    if verdict := state.pop("_verdict", None):
        state |= _renamed(dict(vars(verdict)), name="verdict")
    if "recommended" in state:
        state["choice"] = state["recommended"]
    return _renamed(state, learning_curve="curve") | {"test": _rows(state["test"])}


_SCORERS = ("_mse", "_rmse", "_mae", "_r2", "_accuracy", "_auc", "_log_loss")
_OLD_NAMES: dict[str, dict[str, Any]] = {
    "decomposition": {"Decomposition": _stand_in(Decomposition)},
    "diagnosis": {},
    "diagnosis.forecast": {"Forecast": _stand_in(Forecast), "Forecaster": _stand_in(Forecaster)},
    "diagnosis.parts": {"Parts": _stand_in(Parts, partial(_renamed, level="mean_fit_error"))},
    "diagnosis.remedies": {"Remedy": _stand_in(Remedy)},
    "diagnosis.result": {
        "Diagnosis": _stand_in(Diagnosis, _diagnosis),
        "Recommendation": _stand_in(Recommendation, _choice),
    },
    "diagnosis.survey": {"Survey": _stand_in(Survey), "Tally": _stand_in(Tally)},
    "diagnosis.verdict": {"Verdict": _Values},
    "encoding": {"Encoder": _stand_in(Encoder, _encoder)},
    "gradient_check": {"GradientCheck": _stand_in(GradientCheck)},
    "metrics": {"Metric": _Values, **{name: name for name in _SCORERS}},
    "model": {"Model": _stand_in(Model, _model), "History": _stand_in(History)},
    "options": {"Fitting": _stand_in(Fitting, _fitting)},
    "problem": {"Data": _Data, "Models": _Models, "Problem": _stand_in(Problem, _problem)},
    "sweep_result": {"Best": _stand_in(Best, _choice), "Sweep": _stand_in(Sweep, _sweep)},
    "target": {"Target": _stand_in(Target)},
    "tuning": {"Tuning": _stand_in(Tuning, _choice)},
}


def install(package: str) -> None:
    """Make the old modules importable under `package`."""
    for name, contents in _OLD_NAMES.items():
        module = ModuleType(f"{package}.{name}")
        vars(module).update(contents)
        sys.modules[module.__name__] = module
