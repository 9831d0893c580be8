"""`jaxbv diagnose`."""

import shlex
from argparse import Namespace
from dataclasses import asdict
from typing import Any

import numpy as np

from jaxbv.api.diagnosis import diagnose
from jaxbv.cli import dataset, final_model, output
from jaxbv.inputs.arrays import whole_number
from jaxbv.results.diagnosis import Diagnosis
from jaxbv.study import running
from jaxbv.text.messages import printable
from jaxbv.views import diagnosis_page as page
from jaxbv.views.evidence import headline


def run(given: Namespace) -> int:
    if given.forecast is not None:
        whole_number(given.forecast, "--forecast", 1)
    output.check_outputs([given.report, final_model.destination(given), given.save], [given.file, given.predict])
    data = dataset.load(given)
    predictions = final_model.wanted(data)
    rows, test = data.hold_out()
    held = (
        "Too few rows to hold any out for a test."
        if test is None
        else f"Held out {len(test):,} rows for the test error."
    )
    output.notice(held)
    result = diagnose(
        degree=given.degree, lam=given.lam, test=None if test is None else data.pair(test), **data.arguments(rows)
    )
    scores, later = _scores(result, dataset.metric_names(given)), given.forecast or 4 * len(data.rows)

    if given.report:
        command = printable(shlex.join(["jaxbv", *given.typed]))
        result.to_html(given.report, notes=(f"Command: {command}", *map(printable, data.notes), held), forecast=later)
        output.notice(f"Wrote the report to {given.report}.")
    final_model.deliver(data, result.recommended, predictions)
    if given.json:
        output.print_json(data.summary() | _as_json(result, later) | ({"metrics": scores} if scores else {}))
        return 0
    output.say(f"\n{headline(result)}", bold=True)
    output.say(f"{result.evidence}\n")
    output.table(*page.remedy_table(result.remedies), words=(0, 2))
    output.say("\n" + "\n".join(page.advice(result, later)))
    if scores:
        output.say()
        output.table(
            ["validation", *scores],
            [[name, *(f"{s[name]:.4g}" for s in scores.values())] for name in ("model", "recommended")],
        )
    return 0


def _scores(result: Diagnosis, names: list[str]) -> dict[str, dict[str, float]]:
    """The metrics asked for, of the model and of the recommended one."""
    if not names:
        return {}
    grid, best = result.sweep, result.recommended
    models = grid.models._replace(values=np.array([result.degree, best.degree]))
    both = running.run(grid.problem, grid.splits, models, np.array([result.lam, best.lam]), wanted=names)
    return {
        name: {"model": values[0, 0, 0], "recommended": values[1, 1, 0]} for name, values in both.mean_scores.items()
    }


def _as_json(result: Diagnosis, rows: int) -> dict[str, Any]:
    best = result.recommended
    own = ("degree", "lam", "train_error", "val_error", "noise", "bias2", "variance", "scores", "baseline")
    return {
        "verdict": result.verdict,
        "evidence": result.evidence,
        "model": {name: getattr(result, name) for name in own},
        "remedies": [asdict(remedy) for remedy in result.remedies],
        "best": {"degree": best.degree, "lam": best.lam, "val_error": best.val_error},
        "test_error": result.test_error,
        "forecast": {"recommended": asdict(best.forecast(rows)), "model": asdict(result.forecast(rows))},
        "device": result.sweep.device,
    }
