"""A diagnosis in words, tables and figures, for the report, the notebook and the terminal."""

from functools import partial
from platform import python_version
from typing import TYPE_CHECKING, NamedTuple

import jax
import numpy as np

from jaxbv import __version__
from jaxbv.diagnosis.decomposition import Components
from jaxbv.diagnosis.findings import Findings
from jaxbv.diagnosis.forecast import Forecaster
from jaxbv.diagnosis.verdict import LINE
from jaxbv.study.errors import SweepErrors
from jaxbv.study.fitting import Choice, Fit
from jaxbv.views import decompositions, sweeps
from jaxbv.views.evidence import FLOOR_CAVEAT, headline
from jaxbv.views.model_plots import plot_fit
from jaxbv.views.page import Code, Figure, Section, Table
from jaxbv.views.remedies import Remedy
from jaxbv.views.words import figure, in_plain_terms

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Wording(NamedTuple):
    """The sentences of a diagnosis, which a stored one keeps as they were."""

    evidence: str
    remedies: list[Remedy]


class Exhibits(NamedTuple):
    """What a report draws that the text does not need."""

    curve: SweepErrors
    decompositions: dict[str, Components] | str
    model: Fit


def remedy_table(remedies: list[Remedy]) -> Table:
    def gain(value: float | None, se: float | None) -> str:
        return "" if value is None else figure(value) + (f" ± {figure(se)}" if se and np.isfinite(se) else "")

    rows = [(remedy.title, gain(remedy.gain, remedy.se), remedy.text) for remedy in remedies]
    return Table(("Remedy", "Fall in error ± s.e.", "What was found"), rows)


def _lowest(result: Findings) -> Choice:
    return result.survey.sweep.choice(*result.survey.best)


def advice(result: Findings, rows: int | None = None) -> list[str]:
    """The recommendation, then the forecasts at `rows`: by default four times as many as there are."""
    best, problem = result.choice, result.problem
    rows = rows or 4 * int(np.count_nonzero(problem.data.w))

    def told(error: float) -> str:
        return figure(error) + (f" ({in_plain_terms(problem, error)})" if problem.target.classes is None else "")

    def forecast(of: Forecaster) -> str:
        at = of(rows)
        return f"{told(at.error)}, 90% interval {figure(at.low)} to {figure(at.high)}"

    lines = [
        f"Recommended: degree {best.degree}, λ = {best.lam:g}. Its validation error is {told(best.val_error)}, against "
        f"{told(result.val_error)} now. Errors are {problem.target.error_name}."
    ]
    lowest = _lowest(result)
    if best.val_error > 1.01 * lowest.val_error + result.survey.sweep.resolution:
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
        f"Forecast at {rows:,} rows, with degree and λ chosen again: {forecast(best.forecaster)}.",
        f"With degree {result.degree} and λ = {result.lam:g} kept: {forecast(result.forecaster)}.",
    ]


def learning_curve(result: Findings, curve: SweepErrors, ax: "Axes | None") -> "Axes":
    from jaxbv.views.plots import curves

    ax = sweeps.plot(curve, "size", ax)
    rows = np.geomspace(result.parts.rows, 10 * result.parts.rows, 30)
    forecasts = {
        "forecast, this model": result.forecaster(rows),
        "forecast, recommended": result.choice.forecast(rows),
    }
    projections = [curves.Projection(name, rows, at.error, at.low, at.high) for name, at in forecasts.items()]
    return curves.forecast(ax, projections, result.noise)


def _about_the_star(result: Findings) -> str:
    best, chosen = _lowest(result), result.choice
    star = f"The heat map's star is the lowest validation error, at degree {best.degree} and λ = {best.lam:g}"
    if (best.degree, best.lam) == (chosen.degree, chosen.lam):
        return f"{star}, which is the recommended model."
    return (
        f"{star}. The recommendation is degree {chosen.degree} and λ = {chosen.lam:g}, since it also allows for luck "
        "in the lowest error, and for how a model behaves just outside these rows."
    )


def _settings(result: Findings) -> str:
    sweep, problem = result.survey.sweep, result.problem
    fitting = problem.fitting
    settings = {
        "target": problem.target.name,
        "columns": ", ".join(problem.encoder.names),
        "rows": f"{problem.rows:,}" + (" (weighted)" if (problem.data.w != 1).any() else ""),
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


def sections(
    result: Findings, wording: Wording, exhibits: Exhibits, notes: tuple[str, ...] = (), forecast: int | None = None
) -> list[Section]:
    sweep, name = result.survey.sweep, result.problem.target.error_name
    parts = {"Noise floor": result.noise, "Bias": result.bias2, "Variance": result.variance, "Error": result.val_error}
    shares = [(part, figure(value), f"{value / (result.val_error or 1):.0%}") for part, value in parts.items()]
    caveat = [] if FLOOR_CAVEAT in wording.evidence else [FLOOR_CAVEAT]
    curve = Figure(
        "The learning curve, and forecasts with 90% intervals", lambda ax: learning_curve(result, exhibits.curve, ax)
    )
    grid = [
        Figure("Error against λ, at this degree", lambda ax: sweeps.plot(sweep, "lam", ax, degree=result.degree)),
        Figure("Error against degree, at this λ", lambda ax: sweeps.plot(sweep, "degree", ax, lam=result.lam)),
        Figure("Heat map of the validation error", lambda ax: sweeps.plot(sweep, "heatmap", ax)),
    ]
    bootstrap: list[Figure] | str
    if isinstance(exhibits.decompositions, str):
        bootstrap = f"Not drawn. {exhibits.decompositions}"
    else:
        bootstrap = [
            Figure(f"Bootstrap decomposition against {x.replace('lam', 'λ')}", partial(decompositions.plot, along, x))
            for x, along in exhibits.decompositions.items()
        ]
    rows = result.test or sweep.problem.scored
    where = "test" if result.test else "validation" if sweep.problem.validation else "training"
    fit = Figure(f"The recommended model on the {where} rows", lambda ax: plot_fit(exhibits.model, rows, ax))
    return [
        Section(headline(result), [wording.evidence, Table(("Part", name, "Share"), shares), *caveat]),
        Section("Remedies, best first", [remedy_table(wording.remedies)]),
        Section("Recommendation and learning curve", [*advice(result, forecast), [curve]]),
        Section("Other degrees and λ", [*filter(None, [sweep.failures]), grid, _about_the_star(result)]),
        Section("Decomposition into bias, variance and noise", [bootstrap]),
        Section("The fit and its residuals", [[fit]]),
        Section("Settings and versions", [*notes, Code(_settings(result))]),
    ]
