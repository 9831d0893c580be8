"""From format 1, whose pickles name classes and functions under `jaxbv.analysis`, to format 2.

Pickle makes an empty object and then hands it its state. So a stand-in for each old class takes that state, and gives
it in format 2's plain values. The stand-in for a public class then turns into today's.
"""

import sys
import weakref
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxbv.core.losses import SQUARED
from jaxbv.data.strata import Strata
from jaxbv.grid.splits import LeaveOneOut, Splits
from jaxbv.results.storage.migrations.format_2 import Node

State = dict[str, Any]

_UNMOVED = {Splits: "splits", LeaveOneOut: "leave one out", Strata: "strata"}  # which format 1 names as they are today
_nodes: dict[int, Node] = {}  # by the id of each stand-in, for as long as it lives


class _Data(NamedTuple):
    X: Any
    y: np.ndarray
    w: np.ndarray


class _Models(NamedTuple):
    axis: str
    values: np.ndarray


class _Attributes:
    """For a class whose values have moved into its owner."""


def _node(kind: str, /, **values: Any) -> Node:
    return Node(kind, {name: _plain(value) for name, value in values.items()})


def _plain(value: Any) -> Any:
    if id(value) in _nodes:
        return _nodes[id(value)]
    if isinstance(value, _Data):
        return _node("data", **value._asdict())
    if isinstance(value, _Models):
        return _node("models", family={"degree": "polynomial", "width": "widths"}[value.axis], values=value.values)
    if type(value) in _UNMOVED:
        return _node(_UNMOVED[type(value)], **vars(value))
    if isinstance(value, list):
        return list(map(_plain, value))
    return np.asarray(value) if isinstance(value, jax.Array) else value


def _renamed(state: State, **new_names: str) -> State:
    return {new_names.get(name, name): value for name, value in state.items()}


def _fitting(state: State) -> State:
    return state | {"dtype": np.dtype(np.float64 if state["dtype"] is None else state["dtype"]).name}


def _model(state: State) -> State:
    degree, lam, width, theta, status, grad_norm = state["fit"]
    _, origin, basis, weights = state["polynomial"]
    name, loss, classes = state["target"]
    encoder = _renamed(state["encoder"], levels="categories")
    layout = tuple(0 if own is None else 1 if len(own) == 2 else len(own) for own in encoder["categories"])
    predictor = _node(
        "predictor",
        models=_Models("degree", np.array([degree])) if width is None else _Models("width", np.array([width])),
        setting=_node("setting", layout=layout, rows=0, squared=loss == SQUARED),  # monomials ignore the rows
        origin=origin,
        basis=tuple(basis),
        weights=weights,
    )
    return {
        "lam": lam,
        "theta": theta,
        "status": int(status),
        "grad_norm": grad_norm,
        "history": _node("history", **state["history"]),
        "device": state["device"],
        "encoder": _node("encoder", **encoder),
        "target": _node("target", name=name, loss=loss, classes=classes),
        "predictor": predictor,
    }


def _sweep(state: State) -> State:
    readings = {
        name: _node("reading", higher_is_better=metric.higher_is_better, is_root=metric.score == "_rmse")
        for name, metric in state.pop("metrics").items()
    }
    return state | {"readings": readings}


def _diagnosis(state: State) -> State:
    state.pop("_forecaster", None)
    if verdict := state.pop("_verdict", None):
        state |= _renamed(dict(vars(verdict)), name="verdict")
    return _renamed(state, learning_curve="curve", recommended="choice")


def _stand_in(kind: str, migrate: Callable[[State], State] = dict, read: Callable[[Node], Any] | None = None) -> type:
    def __setstate__(self: Any, state: State) -> None:
        node = _nodes[id(self)] = _node(kind, **migrate(dict(state)))
        weakref.finalize(self, _nodes.pop, id(self))
        if read is not None:
            result = read(node)
            vars(self).update(vars(result))
            self.__class__ = type(result)

    return type(kind, (), {"__setstate__": __setstate__})


def install(package: str, read: Callable[[Node], Any]) -> None:
    """Make the old modules importable under `package`. `read` makes today's result of one in format 2."""
    public, with_fit = partial(_stand_in, read=read), partial(_renamed, model="fit")
    scorers = ("_mse", "_rmse", "_mae", "_r2", "_accuracy", "_auc", "_log_loss")
    modules: dict[str, dict[str, Any]] = {
        "decomposition": {"Decomposition": public("decomposition")},
        "diagnosis": {},
        "diagnosis.forecast": {"Forecast": public("forecast"), "Forecaster": _stand_in("forecaster")},
        "diagnosis.parts": {"Parts": _stand_in("parts", partial(_renamed, level="mean_fit_error"))},
        "diagnosis.remedies": {"Remedy": public("remedy")},
        "diagnosis.result": {
            "Diagnosis": public("diagnosis", _diagnosis),
            "Recommendation": public("recommendation", with_fit),
        },
        "diagnosis.survey": {"Survey": _stand_in("survey"), "Tally": _stand_in("tally")},
        "diagnosis.verdict": {"Verdict": _Attributes},
        "encoding": {"Encoder": _stand_in("encoder", partial(_renamed, levels="categories"))},
        "gradient_check": {"GradientCheck": public("gradient check")},
        "metrics": {"Metric": _Attributes, **{name: name for name in scorers}},
        "model": {"Model": public("model", _model), "History": public("history")},
        "options": {"Fitting": _stand_in("fitting", _fitting)},
        "problem": {"Data": _Data, "Models": _Models, "Problem": _stand_in("problem")},
        "sweep_result": {"Best": public("best", with_fit), "Sweep": public("sweep", _sweep)},
        "target": {"Target": _stand_in("target")},
        "tuning": {"Tuning": public("tuning", with_fit)},
    }
    for name, contents in modules.items():
        module = ModuleType(f"{package}.{name}")
        vars(module).update(contents)
        sys.modules[module.__name__] = module
