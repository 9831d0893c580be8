"""The parameters that govern an estimator's capacity, known by their names, and a step along each."""

import inspect
import math
import numbers
from collections.abc import Iterator
from typing import Any, NamedTuple

FEWEST_ROUNDS, MOST_ROUNDS, AMPLE_TREES, MOST_UNITS = 10, 2000, 100, 1024
MOST_EXPANDED = 20_000_000  # rows × terms that a higher degree may make
NO_PENALTY = 1e-8  # a smaller one only guards against rounding
UNLIMITED = (None, -1, math.inf)
KERNELS_WITH_WIDTH = ("rbf", "laplacian", "poly", "polynomial", "sigmoid", "chi2", None)

# What these libraries use for a parameter that is None or absent.
LIBRARY_DEFAULTS = {
    "xgboost": {"n_estimators": 100, "max_depth": 6, "learning_rate": 0.3, "min_child_weight": 1, "reg_lambda": 1},
    "catboost": {"iterations": 1000, "depth": 6, "learning_rate": 0.03, "l2_leaf_reg": 3},
}


class Kind(NamedTuple):
    """One kind of parameter. Where several of its names are set, the first is the one that its library obeys."""

    names: tuple[str, ...]
    is_richer_when_raised: bool
    factor: float  # of one step. 1 stands for a step of one unit
    least: float = 0
    most: float = math.inf
    is_whole: bool = False
    first_limit: float | None = None  # the first step from no limit or no penalty. None leaves that alone


class Parameter(NamedTuple):
    name: str  # as `set_params` takes it
    kind: Kind
    value: Any

    def stepped(self, value: Any, is_richer: bool, steps: int = 1) -> Any:
        """None where there is no room."""
        kind, is_raised = self.kind, is_richer == self.kind.is_richer_when_raised
        if isinstance(value, tuple | list):  # a network's layers
            layers = [self.stepped(units, is_richer, steps) for units in value]
            return tuple(new or old for new, old in zip(layers, value, strict=True)) if any(layers) else None
        if value in UNLIMITED or value == 0 or (kind.first_limit and value < NO_PENALTY):
            return None if is_richer else kind.first_limit
        signed = steps if is_raised else -steps
        moved = min(max(value + signed if kind.factor == 1 else value * kind.factor**signed, kind.least), kind.most)
        moved = round(moved) if kind.is_whole else float(f"{moved:.3g}")
        if not (moved > value if is_raised else moved < value):
            return None
        return int(moved) if moved > 1 and moved % 1 == 0 else moved


def _count(*names: str, is_richer_when_raised: bool = True, factor: float = 2, least: int = 1, **more: Any) -> Kind:
    return Kind(names, is_richer_when_raised, factor, least, is_whole=True, **more)


def _penalty(*names: str, **more: Any) -> Kind:
    return Kind(names, False, 10, **more)


def _of_trees(values: dict[str, Any], library: str, rows: int, inputs: int) -> Iterator[Kind]:
    is_boosted = library in ("xgboost", "catboost") or "learning_rate" in values
    leaves = _count("max_leaves", "num_leaves", "max_leaf_nodes", factor=4, least=2, most=rows)
    first_depth = round(math.log2(rows)) if all(values.get(each) in UNLIMITED for each in leaves.names) else None
    leaf_rows = ("min_data_in_leaf", "min_child_samples", "min_samples_leaf", "min_child_weight")
    if is_boosted:
        rounds = ("num_iterations", "num_boost_round", "num_trees", "iterations", "n_estimators", "max_iter")
        yield _count(*rounds, factor=4, least=FEWEST_ROUNDS, most=MOST_ROUNDS)
    else:  # more trees in a forest only steady it, so fewer are never tried
        trees = values.get("n_estimators") or 1
        yield _count("n_estimators", is_richer_when_raised=False, factor=4, least=trees, most=max(trees, AMPLE_TREES))
    # CatBoost's trees are full, so their cost doubles with each level.
    yield _count("depth", "max_depth", most=8 if library == "catboost" else 64, first_limit=first_depth)
    yield leaves
    yield _either(values, leaf_rows, False, 4, rows // 2)
    if is_boosted:
        yield Kind(("eta", "learning_rate"), True, 3, most=1)
    else:
        yield _either(values, ("max_features",), True, 2, inputs)
    yield _penalty("lambda_l2", "reg_lambda", "l2_leaf_reg", "l2_regularization")
    yield _penalty("lambda_l1", "reg_alpha")
    yield _penalty("gamma", "min_split_gain", "min_impurity_decrease")
    yield _penalty("ccp_alpha")
    if values.get("min_samples_split") != 2:
        yield _either(values, ("min_samples_split",), False, 4, rows, least=2)


def _either(
    values: dict[str, Any], names: tuple[str, ...], is_richer_when_raised: bool, factor: int, most: int, least: int = 1
) -> Kind:
    """A count or, where scikit-learn is given a float, a share."""
    value = next((values[name] for name in names if values.get(name) is not None), None)
    if isinstance(value, float) and "min_child_weight" not in values:
        return Kind(names, is_richer_when_raised, factor, most=1.0 if is_richer_when_raised else 0.5)
    return _count(*names, is_richer_when_raised=is_richer_when_raised, factor=factor, least=least, most=most)


def _kinds(part: Any, values: dict[str, Any], rows: int, inputs: int) -> Iterator[Kind]:
    """Those that matter most come first."""
    name, library = type(part).__name__, _library(part)
    if library in LIBRARY_DEFAULTS or {"max_depth", "n_estimators"} & values.keys():
        yield from _of_trees(values, library, rows, inputs)
        return
    if name == "PolynomialFeatures":
        affordable = (degree for degree in range(1, 30) if rows * math.comb(inputs + degree, degree) <= MOST_EXPANDED)
        yield _count("degree", factor=1, most=max(affordable, default=1))
    if values.get("kernel") in ("poly", "polynomial"):
        yield _count("degree", factor=1)
    yield _count("n_neighbors", is_richer_when_raised=False, factor=3, most=rows // 4)  # which a quarter still has
    if not _is_set(values.get("C")):
        yield _penalty("alpha", "var_smoothing", first_limit=0.01)
    elif values.get("penalty", "l2") is not None:
        yield Kind(("C",), True, 10, first_limit=100)
    yield _penalty("reg_param", "shrinkage", most=1, first_limit=0.01)
    if values.get("kernel") in KERNELS_WITH_WIDTH:
        yield Kind(("gamma",), True, 5)
    if "hidden_layer_sizes" in values:
        yield _count("hidden_layer_sizes", factor=4, most=MOST_UNITS)
        yield _count("max_iter", factor=4, least=FEWEST_ROUNDS, most=MOST_ROUNDS)
    yield _count("n_knots", "n_bins", least=2, most=rows // 4)
    if not isinstance(values.get("n_components"), float):  # a share of the variance
        yield _count("n_components", "k", "n_nonzero_coefs", most=rows if "gamma" in values else min(inputs, rows))
    yield _count("max_features", factor=4)


def capacity_parameters(estimator: Any, fitted: Any, rows: int, inputs: int) -> list[Parameter]:
    """Anywhere in a pipeline. Those that the user set come first, and then those of its last step.

    `fitted` is a clone that was fitted to about so many rows and inputs, and tells how many each part was given.
    """
    found, fitted_parts = [], dict(_parts(fitted))
    for prefix, part in _parts(estimator):
        values, seen = _values(part), fitted_parts.get(prefix, part)
        defaults = {name: each.default for name, each in inspect.signature(type(part)).parameters.items()}
        part_inputs = getattr(seen, "n_features_in_", None) or inputs
        stand_ins = LIBRARY_DEFAULTS.get(_library(part)) or _meanings(values, seen, part_inputs)
        for kind in _kinds(part, values, rows, part_inputs):
            chosen = [(name, values[name]) for name in kind.names if _is_set(values.get(name))]
            usual = [(name, stand_ins[name]) for name in kind.names if name in stand_ins]
            unlimited = [(name, None) for name in kind.names if kind.first_limit and values.get(name, 0) is None]
            for name, value in (chosen or usual or unlimited)[:1]:
                is_usual = not chosen or value == defaults.get(name)
                found.append((is_usual, Parameter(prefix + name, kind, value)))
    ranked = [parameter for _, parameter in sorted(found, key=lambda pair: pair[0])]
    return [each for each in ranked if any(each.stepped(each.value, is_richer) for is_richer in (True, False))]


def _meanings(values: dict[str, Any], fitted: Any, inputs: int) -> dict[str, Any]:
    """The numbers that words such as "scale" and "sqrt" stand for."""
    meant = {"gamma": getattr(fitted, "_gamma", 1 / inputs)} if "kernel" in values else {}
    rule = {"sqrt": math.sqrt, "log2": math.log2}.get(str(values.get("max_features")))
    return meant | ({"max_features": max(int(rule(inputs)), 1)} if rule else {})


def richness(estimator: Any, name: str, values: list[Any]) -> list[float] | None:
    """For each value of a parameter, a number that rises with the capacity. None if that is not known."""
    path, _, last = name.rpartition("__")
    part = dict(_parts(estimator)).get(path and f"{path}__")
    if part is None or not all(value is None or _is_set(value) for value in values):
        return None
    kinds = _kinds(part, _values(part) | {last: values[0]}, rows=1, inputs=1)
    kind = next((kind for kind in kinds if last in kind.names), None)
    if kind is None or (None in values and not kind.is_whole):
        return None
    sizes = [
        math.inf if each in UNLIMITED else sum(each) if isinstance(each, tuple | list) else each for each in values
    ]
    return [size if kind.is_richer_when_raised else -size for size in sizes]


def parameter_names(estimator: Any) -> list[str]:
    """All that `set_params` takes. CatBoost's `get_params` gives only those that were set."""
    parts = [(prefix, part) for prefix, part in _parts(estimator) if _library(part) == "catboost"]
    unset = [prefix + name for prefix, part in parts for name in inspect.signature(type(part)).parameters]
    return list(dict.fromkeys([*estimator.get_params(), *unset]))


def _parts(estimator: Any) -> list[tuple[str, Any]]:
    """Each part with its parameters' prefix, from the last step back. A search sets its own parts' parameters."""
    inner = estimator.get_params().items() if hasattr(estimator, "get_params") else ()
    named = [("", estimator), *reversed([(f"{name}__", part) for name, part in inner])]
    parts = [(prefix, part) for prefix, part in named if hasattr(part, "get_params") and not isinstance(part, type)]
    searches = tuple(prefix for prefix, part in parts if {"param_grid", "param_distributions"} & _values(part).keys())
    return [(prefix, part) for prefix, part in parts if not prefix.startswith(searches)]


def _values(part: Any) -> dict[str, Any]:
    return dict(part.get_params(deep=False))


def _library(part: Any) -> str:
    """Of its class, or of one that it extends."""
    libraries = [kind.__module__.partition(".")[0] for kind in type(part).__mro__]
    return next(filter(LIBRARY_DEFAULTS.__contains__, libraries), libraries[0])


def _is_set(value: Any) -> bool:
    """Whether it is a number, or a number for each layer, and no word such as "auto"."""
    items = value if isinstance(value, tuple | list) and value else [value]
    return all(isinstance(item, numbers.Real) and not isinstance(item, bool) for item in items)
