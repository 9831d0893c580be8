"""From format 3, which nested its values as the classes of that version did, to format 4."""

from collections.abc import Callable
from typing import Any

import numpy as np

Values = dict[str, Any]


def _changed(old: Values | None, **migrations: Callable[[Any], Any]) -> Any:
    """With each of these values migrated, where it has one."""
    return old and old | {name: migrate(old[name]) for name, migrate in migrations.items() if old.get(name)}


def _without(old: Values, *names: str) -> Values:
    return {name: value for name, value in old.items() if name not in names}


def models(old: Values) -> Values:
    match old["family"]:
        case {"learning_rates": network}:  # whose values were places among its rates
            return old | {"values": np.array(network["rates"])[old["values"]]}
        case {"estimator": own}:
            return old | {"family": {"estimator": own | {"classes": own["target"]["classes"]}}}
    return old


def model(old: Values | None) -> Any:
    if old is None:
        return None
    ((way, predictor),) = old["predictor"].items()
    flat = _without(predictor, "models", "setting") | predictor.get("setting", {})
    way = way if flat.get("coded") is None else "sparse_line"
    return old | models(predictor["models"]) | {"predictor": {way: flat}}


def arguments(old: Values | None) -> Any:
    if old is None:
        return None
    options = old["options"]
    own = {"learner": options["model"]} if options.get("model") else options.get("estimator")
    return old | options | old["data"] | {"model": own, "ordered": old.get("is_time_ordered", False)}


def sweep(old: Values) -> Values:
    """Or anything else that has a problem and its models."""
    return _without(old, "problem") | models(old["models"]) | {"arguments": arguments(old["problem"])}


def _choice(old: Values) -> Values:
    return _changed(sweep(old), model=model, tested_model=model, sweep=sweep) | {"interval_method": 3}


def _remedy(old: Values) -> Values:
    """Only its sentence told whose gain it was."""
    return old | {"state": "of the best model"} if old["text"].startswith("The best model on") else old


def _diagnosis(old: Values) -> Values:
    """It held some of its sentences in a summary."""
    changed = _changed(old, sweep=sweep, model=_choice, remedies=lambda remedies: list(map(_remedy, remedies)))
    return {"column_groups": ()} | changed | old.get("summary", {})


# A kind that is not here is as it was.
_MIGRATIONS: dict[str, Callable[[Values], Values]] = {
    "model": model,
    "sweep": sweep,
    "best": _choice,
    "tuning": _choice,
    "recommendation": _choice,
    "diagnosis": _diagnosis,
    "decomposition": lambda old: _changed(old, sweep=sweep),
    "simulation": lambda old: old | models(old["models"]),
}


def migrated(kind: str, old: Values) -> Values:
    return _MIGRATIONS.get(kind, dict)(old)
