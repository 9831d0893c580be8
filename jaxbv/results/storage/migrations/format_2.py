"""From format 2, which stored every inner class by a kind and its attributes, to format 3."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax

from jaxbv.core.losses import Loss, built_in, huber
from jaxbv.results.storage.functions import NAMED_FUNCTIONS, code
from jaxbv.results.storage.models import LOSS

Values = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Node:
    """An object of format 2. Its values are plain, or nodes, losses or a user's own objects."""

    kind: str
    values: Values


def _rebuilt(structure: Any, others: list[Any], places: list[int], arrays: list[Any]) -> Any:
    leaves = dict(enumerate(others)) | dict(zip(places, arrays, strict=True))
    return jax.tree.unflatten(structure, leaves.values())


_MOVED = {("jaxbv.study.tree_function", "_rebuilt"): _rebuilt}  # which the check of a pytree pickled


def parse(kind: str, values: Values, unpack: Callable[..., Any] | None) -> Node:
    """Without `unpack`, as for a model's file, a function can only be one that has a name."""
    seen: dict[int, Any] = {}  # what was one object stays one

    def parsed(stored: Any) -> Any:
        if isinstance(stored, list):
            return list(map(parsed, stored))
        if isinstance(stored, dict) and id(stored) not in seen:
            seen[id(stored)] = compound(stored)
        return seen[id(stored)] if isinstance(stored, dict) else stored

    def compound(stored: Values) -> Any:
        match stored:
            case {"kind": "tuple", "items": items}:
                return tuple(parsed(items))
            case {"kind": "dict", "items": items}:
                return dict(parsed(items))
            case {"kind": "status", "number": value} | {"kind": "family", "name": value}:
                return value
            case {"kind": "huber", "delta": delta}:
                return huber(delta)
            case {"kind": "named loss", "name": name, "softmax": softmax}:
                return built_in(name, softmax)
            case {"kind": "own loss", "items": items}:
                return Loss(*parsed(items))
            case {"kind": "function", "packed": packed}:
                return NAMED_FUNCTIONS[packed] if unpack is None or isinstance(packed, str) else unpack(*packed, _MOVED)
        return Node(stored["kind"], {name: parsed(value) for name, value in stored["values"].items()})

    return compound({"kind": kind, "values": values})


def _fields(old: Values, kept: str, **renamed: str) -> Values:
    """Those that `old` has of the names in `kept` and of the old names in `renamed`. Others were only cached."""
    names = {name: name for name in kept.split()} | renamed
    return {new: migrated(old[name]) for new, name in names.items() if name in old}


def _code(value: Any) -> Any:
    """Of a function, an optimiser or a part of an `mlp`."""
    return {"mlp": value.values} if isinstance(value, Node) else code().write(value)


def _fitting(old: Values) -> Values:
    options = _fields(
        old, "family steps scale intercept convention missing l1_ratio penalty_factor tol dtype", seed="init_seed"
    )
    return options | {"solver": _code(old["solver"]), "model": migrated(old.get("model"))}


def _model(old: Values) -> Values:
    model = _fields(old, "lam l1_ratio theta status grad_norm history device preparation target", columns="encoder")
    return model | {"predictor": {"weights": migrated(old["predictor"])}}


def _sweep(old: Values) -> Values:
    arrays = "lams sizes train_error val_error val_square status grad_norm scores theta spectrum extras"
    return _fields(old, f"problem models splits devices routes {arrays}", metrics="readings")


def _best(old: Values) -> Values:
    return _fields(old, "problem models lam val_error edge mean_terms_in_use target_val_error sweep", model="fit")


# A kind that is not here keeps the names of all its values.
_MIGRATIONS: dict[str, Callable[[Values], Any]] = {
    "encoder": lambda old: _fields(
        old, "names named kinds categories", takes_gaps="fills", medians="stand_ins", gap_flags="flags"
    ),
    "learner": lambda old: {name: _code(value) for name, value in old.items()},
    "networks": lambda old: {"network": migrated(old)},
    "model": _model,
    "fit": _model,
    "data": lambda old: {"X": {"dense": {"array": old["X"]}}, "y": old["y"], "sample_weight": old["w"]},
    "fitting": _fitting,
    "problem": lambda old: _fields(
        old, "target data validation varies copies keeps_scale", columns="encoder", options="fitting"
    ),
    "leave one out": lambda old: {"leave_one_out": migrated(old)},
    "splits": lambda old: _fields(old, "repeats kind train_rows val_rows", folds="_pairs"),
    "sweep": _sweep,
    "sweep errors": _sweep,
    "best": _best,
    "tuning": _best,
}


def migrated(value: Any) -> Any:
    if isinstance(value, Node):
        return _MIGRATIONS.get(value.kind, migrated)(value.values)
    if isinstance(value, Loss):
        return LOSS.write(value)
    return {name: migrated(item) for name, item in value.items()} if isinstance(value, dict) else value
