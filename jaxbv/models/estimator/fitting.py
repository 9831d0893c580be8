"""Fit a clone of a user's estimator, with a seed, the rows' weights and their groups for whichever part takes them."""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from jaxbv.models.trees.boosting import SEEDS

WEIGHTS, GROUPS = "sample_weight", "groups"
WRAPPED = ("estimator", "regressor")  # where a search and a target transformer keep what they fit


def fitted_clone(
    estimator: Any,
    changes: Mapping[str, Any],
    X: Any,
    y: np.ndarray,
    w: np.ndarray,
    groups: np.ndarray | None,
    rng: np.random.Generator,
) -> Any:
    """By scikit-learn's metadata routing where the names of `fit`'s arguments would not do, since some lack it."""
    from sklearn import clone, config_context, get_config

    plain = clone(estimator)
    if changes:
        plain.set_params(**clone(dict(changes), safe=False))
    for part in _parts(plain):
        if getattr(part, "random_state", "absent") is None:
            part.random_state = int(rng.integers(SEEDS))

    weights = {} if (w == 1).all() else {WEIGHTS: w}
    if not weights and groups is None:
        plain.fit(X, y)
        return plain
    is_routing_on = get_config()["enable_metadata_routing"]  # the user has then made the requests
    with config_context(enable_metadata_routing=True):
        routed = plain if is_routing_on else _with_requests(clone(plain))
        routes_groups = groups is not None and _consumes(routed, "fit", GROUPS)
        routes_weights = weights and not _takes(_last_step(plain), WEIGHTS) and _consumes(routed, "fit", WEIGHTS)
        if is_routing_on or routes_groups or routes_weights:
            routed.fit(X, y, **weights, **({GROUPS: groups} if routes_groups else {}))
            return routed
        takes_groups = _takes(plain, GROUPS) or _consumes(getattr(plain, "cv", None), "split", GROUPS)
    named = {weights_argument(plain): w} if weights else {}
    plain.fit(X, y, **named, **({GROUPS: groups} if takes_groups and groups is not None else {}))
    return plain


def _parts(value: Any) -> Iterator[Any]:
    """An estimator, and all that its settings hold at any depth: steps, splitters and a search's candidates."""
    if value is None or isinstance(value, type | str | int | float):
        return
    yield value
    inner = value.get_params(deep=False) if hasattr(value, "get_params") else value
    inner = list(inner.values()) if isinstance(inner, dict) else inner
    for item in inner if isinstance(inner, list | tuple) else ():
        yield from _parts(item)


def _with_requests(estimator: Any) -> Any:
    """Weights go to whatever predicts or scores, and to no transformer. Groups go to any `fit` that names them."""
    from sklearn import base

    for part in _parts(estimator):
        if not isinstance(part, base.BaseEstimator):
            continue
        predicts = base.is_regressor(part) or base.is_classifier(part)
        for method, name, is_wanted in (("fit", WEIGHTS, predicts), ("score", WEIGHTS, True), ("fit", GROUPS, True)):
            with suppress(AttributeError, TypeError):  # that method does not take it
                getattr(part, f"set_{method}_request")(**{name: is_wanted})
        if getattr(part, "scoring", None) is not None:
            part.scoring = _weighted(part.scoring)
    return estimator


def _weighted(scoring: Any) -> Any:
    """A search's `scoring`, asking for the weights."""
    from sklearn.metrics import get_scorer

    if isinstance(scoring, list | tuple | set):
        scoring = {name: name for name in scoring}
    if isinstance(scoring, dict):
        return {name: _weighted(each) for name, each in scoring.items()}
    with suppress(ValueError, AttributeError):  # a name of the estimator's own, or a plain function
        return get_scorer(scoring).set_score_request(sample_weight=True)
    return scoring


def _consumes(part: Any, method: str, name: str) -> bool:
    """Whether routing would deliver it to anything."""
    from sklearn.utils.metadata_routing import get_routing_for_object

    with suppress(NotImplementedError):  # as for AdaBoost, which has no routing
        return bool(get_routing_for_object(part).consumes(method, [name]))
    return False


def _last_step(estimator: Any) -> Any:
    from sklearn.pipeline import Pipeline

    return _last_step(estimator[-1]) if isinstance(estimator, Pipeline) else estimator


def _takes(estimator: Any, name: str) -> bool:
    return name in inspect.signature(estimator.fit).parameters


def weights_argument(estimator: Any) -> str:
    """The name under which its `fit` takes the rows' weights without routing. It refuses one that takes none."""
    from sklearn import get_config
    from sklearn.pipeline import Pipeline

    if isinstance(estimator, Pipeline) and not get_config()["enable_metadata_routing"]:
        name, last = estimator.steps[-1]
        return f"{name}__{weights_argument(last)}"
    if _takes(estimator, WEIGHTS):
        return WEIGHTS
    if all(each.kind != each.VAR_KEYWORD for each in inspect.signature(estimator.fit).parameters.values()):
        raise ValueError(
            f"{type(estimator).__name__} cannot be given weights: its fit has no sample_weight. Leave out "
            "sample_weight=, or use an estimator that takes it."
        )
    wrapped = [getattr(estimator, name) for name in WRAPPED if hasattr(getattr(estimator, name, None), "fit")]
    return weights_argument(wrapped[0]) if wrapped else WEIGHTS
