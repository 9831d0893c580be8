"""A gradient check of format 2, which worked out its verdict from its measurements whenever it was read.

The rules and the words here are format 2's, so that a stored check says what it said. Nothing is measured again.
"""

from typing import Any

import numpy as np

from jaxbv.core.losses import lost_function
from jaxbv.gradient_check.result import Counterexample, GradientCheck
from jaxbv.results.storage.migrations.format_2 import Values, migrated
from jaxbv.text.messages import printable

KINDS = ("autodiff", "analytic", "numeric")
MOST_NAMED, MOST_HINTS = 1000, 30  # wrong entries of one leaf, and leaves
SAME = 1e-3  # gradients within this share are alike
COARSEST = 0.05  # of the largest entry: the greatest error of finite differences that can tell anything


def of_linear_model(old: Values) -> GradientCheck:
    values, notes = migrated(old), []
    other = values.pop("counterexample", None)
    if other:
        lam = "one λ a column" if np.ndim(other["lam"]) else f"λ = {other['lam']:.6g}"
        theta = np.array2string(other["theta"].ravel(), precision=4, separator=", ", threshold=8)
        notes = [f"The given point passed, but it hides a mistake, which shows with {lam} at the random θ = {theta}:"]
    wrong = np.zeros(values["autodiff"].shape, bool)
    for index in values["wrong"]:
        wrong[index] = True
    leaf = _leaf("θ", other or values, values["analytic"] is not None, wrong)
    return GradientCheck(**values, leaves=[leaf], notes=notes, counterexample=other and Counterexample(**other))


def _leaf(name: str, old: Values, trusts_autodiff: bool, wrong: np.ndarray) -> Values:
    return {
        "name": name,
        "gradients": {kind: old[kind] for kind in KINDS if old.get(kind) is not None},
        "reference": "autodiff" if trusts_autodiff else "numeric",
        "wrong": wrong,
        "fails": bool(wrong.any() or old.get("fails_a_direction")),
    }


def of_pytree(old: Values) -> GradientCheck:
    """If the pytree's containers cannot be found, each gradient is a list of its leaves."""
    given, nearby = ([node.values for node in old[name]] for name in ("given", "nearby"))
    rebuild = list if old["rebuild"] is lost_function else old["rebuild"]

    def trees(measured: list[Values]) -> list[Any]:
        return [None if measured[0][kind] is None else rebuild([leaf[kind] for leaf in measured]) for kind in KINDS]

    reason = _why_nearby_decides(given, nearby)
    deciding = nearby if reason else given
    leaves = list(map(_judged, deciding))
    failing = [leaf for leaf in leaves if leaf["fails"]]
    notes = [*_method(deciding), *([f"{reason} At a random point nearby:"] if reason else [])]
    counterexample = None
    if reason and failing:
        counterexample = Counterexample(rebuild(old["nearby_point"]), np.zeros(()), *trees(nearby)[:2])
    autodiff, analytic, numeric = trees(given)
    wrong, hint = _wrong_entries(failing), _hint(failing, given, nearby)
    return GradientCheck(old["cost"], autodiff, analytic, numeric, wrong, hint, "custom", leaves, notes, counterexample)


def _judged(old: Values) -> Values:
    trusts_autodiff = old["analytic"] is not None and old["autodiff"] is not None and not old["autodiff_is_refuted"]
    wrong = np.asarray(old["refuted"] | (old["unlike_autodiff"] & trusts_autodiff))
    return _leaf(old["name"], old, trusts_autodiff, wrong)


def _tested(gradients: Values) -> np.ndarray:
    return gradients["autodiff"] if gradients.get("analytic") is None else gradients["analytic"]


def _why_nearby_decides(given: list[Values], nearby: list[Values]) -> str:
    """Empty if the verdict rests on the given point."""
    if not nearby or not all(np.isfinite(_tested(leaf)).all() for leaf in given):
        return ""
    fails_here, fails_there = (np.array([_judged(leaf)["fails"] for leaf in leaves]) for leaves in (given, nearby))
    fails_both = any(np.any(leaf["refuted"] & (leaf["unlike_autodiff"] | (leaf["autodiff"] is None))) for leaf in given)
    if any(leaf["kinks"].any() for leaf in given) or (fails_here.any() and not fails_there.any() and not fails_both):
        return "The cost has a kink at this point, where no one gradient is right."
    return "This point hides a mistake, or the function ignores its params." if any(fails_there & ~fails_here) else ""


def _method(measured: list[Values]) -> list[str]:
    if measured[0]["autodiff"] is None:
        lines = ["JAX cannot differentiate this cost, so it is checked by finite differences alone."]
    elif measured[0]["analytic"] is None:
        lines = ["Autodiff is compared with finite differences."]
    else:
        lines = ["Your gradient is compared with autodiff and with finite differences."]
        if names := printable(", ".join(leaf["name"] for leaf in measured if leaf["autodiff_is_refuted"])):
            lines.append(f"Autodiff itself differs from finite differences in {names}, so they decide.")
    if (count := len(_numeric_errors(measured))) < sum(leaf["numeric"].size for leaf in measured):
        lines.append(f"Finite differences took a sample of {count:,} entries, and random directions through all.")
    return lines


def _numeric_errors(measured: list[Values]) -> np.ndarray:
    return np.concatenate([leaf["numeric_error"][~np.isnan(leaf["numeric_error"])] for leaf in measured])


def _wrong_entries(failing: list[Values]) -> list[Any]:
    names = []
    for leaf in failing:
        places = np.argwhere(leaf["wrong"]).tolist() if leaf["wrong"].ndim else []
        if leaf["name"] == "params" and places:  # a bare array
            return [at[0] if len(at) == 1 else tuple(at) for at in places]
        names += [f"{leaf['name']}{at}" for at in places[:MOST_NAMED]] or [leaf["name"]]
    return names


def _hint(failing: list[Values], given: list[Values], nearby: list[Values]) -> str:
    if not failing:
        measured = nearby or given
        has_one_gradient = measured[0]["analytic"] is None or measured[0]["autodiff"] is None
        largest = max(np.abs(np.nan_to_num([_tested(leaf), leaf["numeric"]])).max() for leaf in measured)
        if has_one_gradient and 0 < COARSEST * largest < np.median(_numeric_errors(measured)):
            return "The cost is too rough for finite differences to tell anything. Work it out in float64."
        return ""
    sentences = [f"The gradient of {printable(leaf['name'])} {_slip(leaf)}." for leaf in failing[:MOST_HINTS]]
    if given[0]["analytic"] is None:
        sentences.append("That gradient is autodiff's, so look for a custom derivative, a stop_gradient or a where.")
    if nearby and not any(_judged(leaf)["fails"] for leaf in nearby):
        sentences.append("It is right at a random point nearby, so look for a special case at this one.")
    return "\n".join(sentences)


def _slip(leaf: Values) -> str:
    tested, reference, wrong = _tested(leaf["gradients"]), leaf["gradients"][leaf["reference"]], leaf["wrong"]
    if not wrong.any():
        return "is wrong along a random direction, by too little in any one entry to name it"
    if not np.isfinite(tested).all():
        return "holds NaN or infinity"
    known, count = np.isfinite(reference), int(wrong.sum())
    where = f"in {count:,} of its {wrong.size:,} entries" if count < wrong.size else "throughout"
    if not known.all():
        where = f"in {count:,} of the {known.sum():,} entries that were measured"
    if tested.ndim == 2 and tested.shape == tested.T.shape and _are_alike(tested.T[known], reference[known]):
        return "is transposed"
    if not tested[wrong].any():
        return f"is 0 {where}, but should not be"
    if _are_alike(-tested[wrong], reference[wrong]):
        return f"has the wrong sign {where}"
    with np.errstate(all="ignore"):
        factor = float(np.median(tested[wrong] / reference[wrong]))
        is_scaled = count > 1 and _are_alike(tested[wrong], factor * reference[wrong])
    return f"is {factor:.4g} times what it should be {where}" if is_scaled else f"is wrong {where}"


def _are_alike(first: np.ndarray, second: np.ndarray) -> bool:
    return bool(np.abs(first - second).max() <= SAME * np.abs(first).max())
