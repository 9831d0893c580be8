"""A diagnosis on standard output: as text, or as JSON."""

from dataclasses import asdict
from typing import Any

import numpy as np

from jaxbv.cli import dataset, output
from jaxbv.results.diagnosis import Diagnosis
from jaxbv.study import running
from jaxbv.study.errors import SweepErrors
from jaxbv.study.fitting import Choice
from jaxbv.views import advice, diagnosis_text
from jaxbv.views.evidence import headline

OWN_VALUES = ("degree", "lam", "train_error", "val_error", "noise", "bias2", "variance", "scores", "baseline")


def show(result: Diagnosis, data: dataset.Dataset, forecast_rows: int, asides: list[str]) -> None:
    """`asides` are sentences to follow the best model's error."""
    scores = _scores(result, dataset.metric_names(data.given))
    if data.given.json:
        output.print_json(data.summary() | _as_json(result, forecast_rows) | ({"metrics": scores} if scores else {}))
        return
    output.say(f"\n{headline(result)}", bold=True)
    for block in diagnosis_text.blocks(result, result.wording, forecast_rows, asides):
        if isinstance(block, list):
            output.say("\n".join(block))
        else:
            output.table(*block, words=range(len(block.header)))
        output.say()
    if scores:
        models = next(iter(scores.values()))
        output.table(["validation", *scores], [[name, *(f"{s[name]:.4g}" for s in scores.values())] for name in models])


def _scores(result: Diagnosis, names: list[str]) -> dict[str, dict[str, float]]:
    """For each metric asked for, its value for the model, the recommended one and the winner."""
    if not names:
        return {}

    def measured(sweep: SweepErrors, choice: Choice) -> dict[str, np.ndarray]:
        return running.run(sweep.problem, sweep.splits, choice.models, np.array([choice.lam]), wanted=names).mean_scores

    found = {"model": measured(result.sweep, result.sweep.choice(*result.survey.own))}
    for name, best in (("recommended", result.recommended), ("winner", result.winner)):
        found[name] = measured(best.forecaster.survey.sweep, best)
    return {name: {model: scores[name].item() for model, scores in found.items()} for name in names}


def _as_json(result: Diagnosis, rows: int) -> dict[str, Any]:
    best, flexible = result.recommended, result.flexible
    forecasts = {
        "winner": result.winner.forecast(rows),
        "recommended": best.forecast(rows),
        "model": result.forecast(rows),
    }
    return {
        "verdict": result.verdict,
        "next": advice.next_step(result),
        "cautions": result.cautions,
        "evidence": result.evidence,
        "model": {name: getattr(result, name) for name in OWN_VALUES} | {"coefficients": advice.coefficients(result)},
        "remedies": [asdict(remedy) for remedy in result.remedies],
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
