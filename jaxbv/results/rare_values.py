"""Leave the rare values of a column of many categories out of a model. The effect of a value with one row is its y."""

from dataclasses import replace
from typing import Any

import numpy as np

from jaxbv.features.standardise import Basis
from jaxbv.grid.sparse_line import SparseLine
from jaxbv.models.fitting import FEWEST_SAVED_ROWS, Fit
from jaxbv.models.rules.model import FittedRule
from jaxbv.text.messages import quoted


def described(model: Fit) -> str:
    """What `left_out` does to it. Empty if nothing."""
    counts: dict[str, int] = {}
    for fit in filter(None, [model, model.for_known_units]):
        by_column = zip(fit.encoder.coded_inputs, fit.rare, strict=False)
        counts |= {fit.encoder.sources[column]: len(codes) for (column, _), codes in by_column if len(codes)}
    if not counts:
        return ""
    return (
        f"The file leaves out {sum(counts.values()):,} value(s) of {quoted(counts)} that fewer than "
        f"{FEWEST_SAVED_ROWS} training rows have, since their effects could give away those rows' targets. It takes "
        "them as new."
    )


def left_out(model: Fit) -> Fit:
    """The model without their names and effects. It predicts for them what it did for a new value."""
    if model.for_known_units is not None:
        known = left_out(model.for_known_units)
        model = replace(
            model, for_known_units=known, preparation=model.preparation and _knowing_only(model.preparation, known)
        )
    if not any(map(len, model.rare)):
        return model
    encoder = model.encoder.without_categories(model.rare)
    rare = {column: codes for (column, _), codes in zip(encoder.coded_inputs, model.rare, strict=True)}

    if isinstance(model.predictor, SparseLine):
        first_terms = np.searchsorted(model.encoder.term_inputs, list(rare))
        model = _line_without(model, np.concatenate(list(map(np.add, first_terms, rare.values()))))
        predictor = replace(model.predictor, coded=encoder.coded_inputs)
    elif isinstance(rule := getattr(model.predictor, "function", None), FittedRule):
        for column, codes in rare.items():
            rule = rule.without(column, codes)
        predictor = replace(model.predictor, function=rule)
    else:
        effects = model.predictor.effects
        kept = (
            np.delete(effect, rare[column], 0) for column, effect in zip(effects.inputs, effects.effects, strict=True)
        )
        predictor = replace(model.predictor, effects=effects._replace(effects=tuple(kept)))
    model = replace(model, encoder=encoder, predictor=predictor, rare=())
    return replace(model, preparation=model.preparation and _knowing_only(model.preparation, model))


def _line_without(model: Fit, terms: np.ndarray) -> Fit:
    """`terms` count from 0, after the intercept. They were centred, so what they added to every row joins that."""
    line: SparseLine = model.predictor
    centre, unit, mean, gain = line.basis
    weights, theta, gain = line.weights.copy(), model.theta.copy(), gain.copy()
    weights[..., 0] = weights[..., 0] * gain[0] - weights[..., 1 + terms] @ (gain * mean)[1 + terms]
    gain[0] = 1
    if np.array_equal(theta[0], line.weights[..., 0]):  # and not, as under scale=False, that of the raw terms
        theta[0] = weights[..., 0]
    centre, unit = np.delete(centre, terms), np.delete(unit, terms)
    mean, gain, weights, theta = (np.delete(part, 1 + terms, axis=-1) for part in (mean, gain, weights, theta.T))
    line = replace(line, basis=Basis(centre, unit, mean, gain), weights=weights)
    lam = np.delete(model.lam, terms) if np.ndim(model.lam) else model.lam
    return replace(model, predictor=line, theta=theta.T, lam=lam)


def _knowing_only(preparation: dict[str, Any], model: Fit) -> dict[str, Any]:
    """Without the values of many categories that this model has forgotten."""
    known = {model.encoder.names[entry]: set(model.encoder.categories[entry] or ()) for entry in model.encoder.coded}

    def reduced(column: dict[str, Any]) -> dict[str, Any]:
        if column["name"] not in known:
            return column
        return column | {"categories": tuple(filter(known[column["name"]].__contains__, column["categories"]))}

    unit = {"unit": reduced(preparation["unit"])} if preparation.get("unit") else {}
    return preparation | {"inputs": tuple(map(reduced, preparation["inputs"]))} | unit
