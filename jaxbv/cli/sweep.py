"""`jaxbv sweep`."""

import math
from argparse import Namespace
from pathlib import Path

import numpy as np

from jaxbv.api.sweeps import sweep
from jaxbv.cli import dataset, output
from jaxbv.data import leaks
from jaxbv.inputs.types import Rule
from jaxbv.results.sweep import Sweep
from jaxbv.views.report.cautions import on_leaks
from jaxbv.views.words import penalty_name, plain_unit

FIGURES: dict[str, str] = {
    "degree": "degree_curve.png",
    "lam": "lambda_curve.png",
    "size": "learning_curve.png",
    "heatmap": "heat_map.png",
}
COLUMNS = 8
RULES: tuple[Rule, ...] = ("min", "1se")


def run(given: Namespace) -> int:
    if given.out:
        output.check_outputs([Path(given.out, name) for name in ("sweep.csv", *FIGURES.values())], [given.file])
    data = dataset.load(given)
    result = sweep(
        degrees=given.degrees,
        lams=given.lams,
        sizes=given.sizes,
        metrics=dataset.metric_names(given),
        **data.arguments(data.rows),
    )
    if clues := leaks.find(result.problem, result.problem.encoder.names):
        data.notes.append(f"{on_leaks(clues)} If that is not known before the target is, leave it out with --exclude.")
        output.notice(data.notes[-1])
    choices = {}
    for name, rule in zip(("best", "best_1se"), RULES, strict=True):
        best, at = result.best(rule), result.best_index(rule)
        scores = {metric: values[at] for metric, values in result.mean_scores.items()}
        choices[name] = {"degree": best.degree, "lam": best.lam, "val_error": best.val_error} | (
            {"scores": scores} if scores else {}
        )
    if given.out:
        _write(result, Path(given.out))
    if given.json:
        grid = {
            name: getattr(result, name)
            for name in ("degrees", "lams", "sizes", "mean_train", "mean_val", "se", "device")
        }
        output.print_json(
            data.summary()
            | choices
            | grid
            | {"family": given.family, "l1_ratio": given.l1_ratio, "converged": ~result.failed}
        )
    else:
        _print(result, data.summary()["error"])
    return 0


def _print(result: Sweep, error_name: str) -> None:
    row, column, size = result.best_index()

    def cell(*at: int | np.integer) -> str:
        return (
            "failed "
            if result.failed[at]
            else f"{result.mean_val[at]:.6g}" + ("*" if at == (row, column, size) else " ")
        )

    penalty = penalty_name(result.problem.fitting.l1_ratio)
    subject = f"Validation error ({error_name})" + (f" of the {penalty}" if penalty else "")
    output.say(f"\n{subject}, by {result.splits!r}, on {result.device}", bold=True)
    for degrees in np.array_split(np.arange(len(result.degrees)), math.ceil(len(result.degrees) / COLUMNS)):
        rows = [[f"{lam:g}", *(cell(i, j, size) for i in degrees)] for j, lam in enumerate(result.lams)]
        output.table(["λ", *(f"{result.models.label(i)} " for i in degrees.tolist())], rows)
        output.say()
    if len(result.sizes) > 1:
        output.say("Learning curve of the best model", bold=True)
        curve = [
            (f"{n:,}", f"{result.mean_train[row, column, k]:.6g}", cell(row, column, k))
            for k, n in enumerate(result.sizes)
        ]
        output.table(["rows", "training", "validation "], curve)
        output.say()
    for title, rule in zip(("Best (*)", "Simplest within one standard error"), RULES, strict=True):
        best, unit = result.best(rule), plain_unit(result.problem)
        scores = [unit.told(best.val_error)] if unit.is_root and "rmse" not in result.scores else []
        scores += [f"{name} {values[result.best_index(rule)]:.4g}" for name, values in result.mean_scores.items()]
        output.say(f"{title}: {best!r}")
        if scores:
            output.say(f"  {', '.join(scores)}")


def _write(result: Sweep, folder: Path) -> None:
    from jaxbv.views.plots.style import new_figure

    output.write_csv(folder / "sweep.csv", result.to_frame())
    long = {"degree": len(result.degrees) > 1, "lam": len(result.lams) > 1, "size": len(result.sizes) > 1}
    drawn = [x for x in FIGURES if long.get(x, long["degree"] and long["lam"])]
    for x in drawn:
        figure = new_figure()
        result.plot(x, figure.axes[0])
        output.write_png(folder / FIGURES[x], figure)
    output.notice(f"Wrote {', '.join(['sweep.csv', *map(FIGURES.__getitem__, drawn)])} to {folder}.")
