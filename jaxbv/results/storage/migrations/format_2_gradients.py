"""A gradient check of format 2, finished as format 3 holds it. Nothing is measured again."""

from typing import Any

import numpy as np

from jaxbv.core.losses import lost_function
from jaxbv.gradient_check import linear, pytree
from jaxbv.gradient_check.pytree_trials import LeafTrial
from jaxbv.gradient_check.result import Counterexample, GradientCheck
from jaxbv.results.storage.migrations.format_2 import Values, migrated


def of_linear_model(old: Values) -> GradientCheck:
    values = migrated(old)
    counterexample = values.pop("counterexample", None)
    check = GradientCheck(
        **values, comparisons=[], notes=[], counterexample=counterexample and Counterexample(**counterexample)
    )
    return linear.with_comparison(check)


def of_pytree(old: Values) -> GradientCheck:
    """If the pytree's containers cannot be found, each gradient is a list of its leaves."""
    given, nearby = ([_leaf(**leaf.values) for leaf in old[name]] for name in ("given", "nearby"))
    rebuild = list if old["rebuild"] is lost_function else old["rebuild"]
    return pytree.judge(old["cost"], given, nearby, old["nearby_point"], rebuild)


def _leaf(name: str, numeric_error: Any, refuted: Any, unlike_autodiff: Any, kinks: Any, **old: Any) -> LeafTrial:
    gradients = {kind: old[kind] for kind in ("autodiff", "analytic", "numeric") if old[kind] is not None}
    trusts_autodiff = len(gradients) == 3 and not old["autodiff_is_refuted"]
    wrong = np.asarray(refuted | (unlike_autodiff & trusts_autodiff))
    return LeafTrial(
        name=name,
        gradients=gradients,
        reference="autodiff" if trusts_autodiff else "numeric",
        wrong=wrong,
        fails=bool(wrong.any()) or old["fails_a_direction"],
        numeric_errors=numeric_error[~np.isnan(numeric_error)],
        has_kink=bool(kinks.any()),
        fails_both_checks=bool(np.any(refuted & (unlike_autodiff | ("autodiff" not in gradients)))),
        resolution=None,
    )
