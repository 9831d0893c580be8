"""A diagnosis in words, tables and figures, for the report, the notebook and the terminal."""

from platform import python_version
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from jaxbv import __version__
from jaxbv.analysis import decomposition, folds
from jaxbv.analysis.diagnosis.verdict import FLOOR_CAVEAT, HEADLINES, LINE, figure, in_plain_terms
from jaxbv.analysis.model_plots import plot_fit
from jaxbv.grid import by_rows
from jaxbv.report.page import Code, Figure, Section, Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from jaxbv.analysis.diagnosis.result import Diagnosis

BOOTSTRAP_FLOPS = 1e11  # the work that a report may spend on each decomposition


def headline(result: "Diagnosis") -> str:
    return f"{HEADLINES[result.verdict]} (degree {result.degree}, λ = {result.lam:g})"


def remedy_table(result: "Diagnosis") -> Table:
    def gain(value: float | None, se: float | None) -> str:
        return "" if value is None else figure(value) + (f" ± {figure(se)}" if se and np.isfinite(se) else "")

    rows = [(remedy.title, gain(remedy.gain, remedy.se), remedy.text) for remedy in result.remedies]
    return Table(("Remedy", "Fall in error ± s.e.", "What was found"), rows)


def advice(result: "Diagnosis", rows: int | None = None) -> list[str]:
    """The recommendation, then the forecasts at `rows`: by default four times as many as there are."""
    best, problem = result.recommended, result.sweep.problem
    rows = rows or 4 * int(np.count_nonzero(problem.data.w))

    def told(error: float) -> str:
        return figure(error) + (f" ({in_plain_terms(problem, error)})" if problem.target.classes is None else "")

    def forecast(of: Any) -> str:
        at = of.forecast(rows)
        return f"{told(at.error)}, 90% interval {figure(at.low)} to {figure(at.high)}"

    lines = [
        f"Recommended: degree {best.degree}, λ = {best.lam:g}. Its validation error is {told(best.val_error)}, against "
        f"{told(result.val_error)} now. Errors are {problem.target.error_name}."
    ]
    lowest = result.sweep.best()
    if best.val_error > 1.01 * lowest.val_error + result.sweep.resolution:
        lines[0] += (
            f" Degree {lowest.degree} with λ = {lowest.lam:g} scored {figure(lowest.val_error)}, but is more likely to "
            "have been lucky, or to run wild just outside these rows."
        )
    if result.verdict == "high_bias" and best.val_error > (1 - LINE) * result.val_error:
        lines[0] += " A richer model would remove the bias, but needs more rows before it pays."
    if result.test_scores is not None and result.test is not None:
        scores = result.test_scores
        also = f", with accuracy {scores['accuracy']:.1%} and AUC {scores['auc']:.3f}" if "auc" in scores else ""
        lines.append(
            f"On {len(result.test.y):,} test rows that took no part in any choice, it is {told(scores['error'])}{also}."
        )
    return [
        *lines,
        f"Forecast at {rows:,} rows, with degree and λ chosen again: {forecast(best)}.",
        f"With degree {result.degree} and λ = {result.lam:g} kept: {forecast(result)}.",
    ]


def learning_curve(result: "Diagnosis", ax: "Axes | None") -> "Axes":
    from jaxbv.plots import curves

    ax = result.learning_curve.plot("size", ax)
    rows = np.geomspace(result.parts.rows, 10 * result.parts.rows, 30)
    forecasts = {
        "forecast, this model": result.forecast(rows),
        "forecast, recommended": result.recommended.forecast(rows),
    }
    projections = [curves.Projection(name, rows, at.error, at.low, at.high) for name, at in forecasts.items()]
    return curves.forecast(ax, projections, result.noise)


def _decomposed(result: "Diagnosis", x: str, name: str) -> Figure:
    sweep, (row, column) = result.sweep, result.survey.own
    models, lams = (sweep.models, sweep.lams[[column]]) if x == "degree" else (sweep.models.one(row), sweep.lams)
    job = sweep.problem.job(models, lams, sweep.splits)
    work = by_rows.flops(job, float(sweep.problem.rows), float(job.levels[-1]), len(job.levels))
    rounds, ordered = int(np.clip(BOOTSTRAP_FLOPS / work, 20, 100)), folds.is_time_ordered(sweep.splits)
    draws = decomposition.draw(sweep.problem, result.survey.groups, ordered, rounds, result.seed)
    parts = decomposition.bootstrap(sweep.problem, draws, models, lams, result.noise)
    return Figure(f"Bootstrap decomposition against {name}", lambda ax: parts.plot(x, ax))


def _about_the_star(result: "Diagnosis") -> str:
    best, chosen = result.sweep.best(), result.recommended
    star = f"The heat map's star is the lowest validation error, at degree {best.degree} and λ = {best.lam:g}"
    if (best.degree, best.lam) == (chosen.degree, chosen.lam):
        return f"{star}, which is the recommended model."
    return (
        f"{star}. The recommendation is degree {chosen.degree} and λ = {chosen.lam:g}, since it also allows for luck "
        "in the lowest error, and for how a model behaves just outside these rows."
    )


def _settings(result: "Diagnosis") -> str:
    sweep, problem = result.sweep, result.sweep.problem
    fitting = problem.fitting
    settings = {
        "target": problem.target.name,
        "columns": ", ".join(problem.encoder.names),
        "rows": f"{problem.rows:,}" + (" (weighted)" if fitting.sample_weight is not None else ""),
        "model": f"degree={result.degree}, lam={result.lam:g}, loss={result.loss}",
        "validation": f"{sweep.splits!r}, seed={result.seed}",
        "fitting": f"solver={'optax' if fitting.uses_optax else fitting.solver}, scale={fitting.scale}, "
        f"intercept={fitting.intercept}, convention={fitting.convention}",
        "precision": f"{fitting.precision}, tol={fitting.tolerance:g}",
        "degrees": ", ".join(map(str, sweep.degrees)),
        "λ": ", ".join(f"{lam:g}" for lam in sweep.lams),
        "device": sweep.device,
        "versions": f"jaxbv {__version__}, jax {jax.__version__}, numpy {np.__version__}, Python {python_version()}",
    }
    return "\n".join(f"{name}: {value}" for name, value in settings.items())


def sections(result: "Diagnosis", notes: tuple[str, ...] = (), forecast: int | None = None) -> list[Section]:
    sweep, name = result.sweep, result.sweep.problem.target.error_name
    parts = {"Noise floor": result.noise, "Bias": result.bias2, "Variance": result.variance, "Error": result.val_error}
    shares = [(part, figure(value), f"{value / (result.val_error or 1):.0%}") for part, value in parts.items()]
    caveat = [] if FLOOR_CAVEAT in result.evidence else [FLOOR_CAVEAT]
    curve = Figure("The learning curve, and forecasts with 90% intervals", lambda ax: learning_curve(result, ax))
    grid = [
        Figure("Error against λ, at this degree", lambda ax: sweep.plot("lam", ax, degree=result.degree)),
        Figure("Error against degree, at this λ", lambda ax: sweep.plot("degree", ax, lam=result.lam)),
        Figure("Heat map of the validation error", lambda ax: sweep.plot("heatmap", ax)),
    ]
    bootstrap: list[Figure] | str
    try:
        bootstrap = [_decomposed(result, "degree", "degree"), _decomposed(result, "lam", "λ")]
    except ValueError as error:  # too few groups or too many rows to resample, which spoils no other section
        bootstrap = f"Not drawn. {error}"
    rows = result.test or sweep.problem.scored
    where = "test" if result.test else "validation" if sweep.problem.validation else "training"
    fit = Figure(f"The recommended model on the {where} rows", lambda ax: plot_fit(result.recommended.model, rows, ax))
    return [
        Section(headline(result), [result.evidence, Table(("Part", name, "Share"), shares), *caveat]),
        Section("Remedies, best first", [remedy_table(result)]),
        Section("Recommendation and learning curve", [*advice(result, forecast), [curve]]),
        Section("Other degrees and λ", [*filter(None, [sweep.failures]), grid, _about_the_star(result)]),
        Section("Decomposition into bias, variance and noise", [bootstrap]),
        Section("The fit and its residuals", [[fit]]),
        Section("Settings and versions", [*notes, Code(_settings(result))]),
    ]
