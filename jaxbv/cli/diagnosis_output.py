"""A diagnosis on standard output: as text, or as JSON."""

from dataclasses import asdict
from typing import Any

import numpy as np

from jaxbv.cli import dataset, output
from jaxbv.cli.known_units import KnownUnits
from jaxbv.diagnosis.final_fit import ChosenModel
from jaxbv.results.diagnosis import Diagnosis
from jaxbv.sweeps import running

OWN_VALUES = ("degree", "lam", "train_error", "val_error", "noise", "bias2", "variance", "scores", "baseline")
REMEDY_VALUES = ("action", "gain", "se", "helps", "text")


def show(
    result: Diagnosis, data: dataset.Dataset, known: KnownUnits | None, forecast_rows: int, asides: list[str]
) -> None:
    """`asides` are sentences to follow the best model's error."""
    scores = _scores(result, dataset.metric_names(data.given))
    if data.given.json:
        found = _as_json(result, forecast_rows) | {"known_units": known and known.summary()}
        output.print_json(data.summary() | found | ({"metrics": scores} if scores else {}))
        return
    output.say(f"\n{result._headline}", bold=True)
    for block in result._blocks(forecast_rows, [*asides, *([known.sentence] if known else [])]):
        if isinstance(block, list):
            output.say("\n".join(block))
        else:
            output.table(*block, words=range(len(block.header)))
        output.say()
    if scores:
        names = {"model": result._name, "winner": "the best model"}
        rows = [[name, *(f"{by_model[key]:.4g}" for by_model in scores.values())] for key, name in names.items()]
        output.table(["validation", *scores], rows)


def _scores(result: Diagnosis, names: list[str]) -> dict[str, dict[str, float]]:
    """For each metric asked for, its value for the user's model, the recommended one and the winner."""
    if not names:
        return {}

    def measured(model: ChosenModel) -> dict[str, np.ndarray]:
        problem, lams = model.as_it_takes(model.problem), np.array([model.lam or 0.0])
        return running.run(problem, model.splits, model.models, lams, wanted=names).mean_scores

    models = {"model": result._own, "recommended": result.recommended, "winner": result.winner}
    found = {key: measured(model) for key, model in models.items()}
    return {name: {key: scores[name].item() for key, scores in found.items()} for name in names}


def _as_json(result: Diagnosis, rows: int) -> dict[str, Any]:
    best, flexible = result.recommended, result.flexible
    forecasts = {
        "winner": result.winner.forecast(rows),
        "recommended": best.forecast(rows),
        "model": result.forecast(rows),
    }
    return {
        "verdict": result.verdict,
        "next": result._next_step,
        "cautions": result.cautions,
        "evidence": result.evidence,
        "model": {name: getattr(result, name) for name in OWN_VALUES} | {"coefficients": result._coefficients},
        "remedies": [{name: getattr(remedy, name) for name in REMEDY_VALUES} for remedy in result.remedies],
        "best": {"degree": best.degree, "lam": best.lam, "val_error": best.val_error},
        "test_error": result.test_error,
        "flexible": flexible
        and {name: getattr(flexible, name) for name in ("family", "lam", "val_error", "test_error")},
        "winner": result.winner.family,
        "test_scores": result.winner.test_scores,
        "importance": result.importance,
        "forecast": {name: asdict(forecast) for name, forecast in forecasts.items()},
        "device": result.sweep.device,
    }
