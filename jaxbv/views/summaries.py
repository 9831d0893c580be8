"""What a model, a sweep, a decomposition and a simulation print."""

import numpy as np

from jaxbv.diagnosis.decomposition import Components
from jaxbv.models.fitting import Choice, Fit
from jaxbv.sweeps.errors import SweepErrors
from jaxbv.sweeps.simulation import Risk
from jaxbv.views.cells import describe_cell, index, lowest, named_axes, without
from jaxbv.views.words import about_terms, after_a_trend, penalty_name

SIMULATED_DIGITS = 3


def title(model: Fit) -> str:
    if model.lam is None:
        return model.models.label() + after_a_trend(model.models)
    lam = f"one λ a {'target' if model.target.names else 'term'}" if np.ndim(model.lam) else f"λ = {model.lam:g}"
    return ", ".join(filter(None, [model.models.label(), penalty_name(model.l1_ratio), lam])) + after_a_trend(
        model.models
    )


def describe(choice: Choice, terms_in_use: float | None = None) -> str:
    error = f"validation error {choice.val_error:.6g} ({choice.problem.target.error_name})"
    if choice.lam is None:
        return f"{choice.models.label()}: {error}"
    in_use = "" if terms_in_use is None else f", with {about_terms(terms_in_use)} in use"
    lam = (
        f"λ from {np.min(choice.lam):g} to {np.max(choice.lam):g}"
        if np.ptp(choice.lam)
        else f"λ = {np.max(choice.lam):g}"
    )
    return f"{choice.models.label()}, {lam}: {error}{in_use}"


def edge(sweep: SweepErrors, row: int, column: int) -> str:
    """A sentence on where the grid ends at this cell, or nothing if it does not."""
    ends = _parameters_at_ends if sweep.params else _settings_at_ends
    ways = " or ".join(way for way, is_at_end in ends(sweep, row, column).items() if is_at_end)
    return f"That is on the edge of the grid: {ways} may be better." if ways else ""


def _parameters_at_ends(sweep: SweepErrors, *cell: int) -> dict[str, bool]:
    at_end = {}
    for (name, values), place in zip(named_axes(sweep).items(), cell, strict=False):
        if values.dtype != object:
            least = 1 if values.dtype.kind == "i" else 0
            at_end[f"a higher {name}"] = values.min() < values[place] == values.max()
            at_end[f"a lower {name}"] = least < values[place] == values.min() < values.max()
    return at_end


def _settings_at_ends(sweep: SweepErrors, row: int, column: int) -> dict[str, bool]:
    family, (values, lams, _) = sweep.models.family, named_axes(sweep).values()
    least, greatest = 1 if sweep.rates is None else 0, family.bounds(sweep.problem.encoder.layout)[1]
    is_constant = sweep.terms_in_use is not None and not sweep.terms_in_use[row, column].any()
    return {
        f"a higher {family.axis}": values.min() < values[row] == values.max() < greatest,
        f"a lower {family.axis}": least < values[row] == values.min() < values.max(),
        "a larger λ": lams.min() < lams[column] == lams.max() and not is_constant,
        "a smaller λ": 0 < lams[column] == lams.min() < lams.max(),
    }


def heading(sweep: SweepErrors) -> str:
    grid = f"Sweep: {_counts(named_axes(sweep))} × {len(sweep.splits)} fold ({sweep.splits!r})"
    targets = f"{len(sweep.problem.target.names):,} targets" if sweep.problem.target.names else ""
    steps = "" if sweep.steps is None else f"{sweep.steps[-1]:,} steps"
    if batch_size := sweep.problem.fitting.batch_size:
        steps += f" of {batch_size:,} rows"
    parts = [
        grid,
        targets,
        f"{sweep.loss} loss",
        steps,
        penalty_name(sweep.problem.fitting.l1_ratio),
        f"on {sweep.device}",
    ]
    return ", ".join(filter(None, parts))


def _counts(axes: dict[str, np.ndarray]) -> str:
    return " × ".join(f"{len(values)} {'λ' if name == 'lam' else name}" for name, values in axes.items() if name)


def named_parts(parts: Components | Risk) -> dict[str, np.ndarray]:
    """Each is (model, lam, size)."""
    named = {"error": parts.error, "bias²": parts.bias2, "variance": parts.variance, "noise": parts.noise}
    return {name: np.atleast_3d(values) for name, values in named.items()}


def _sum_at(parts: Components | Risk, at: tuple[int, ...]) -> str:
    error, *terms = (f"{name} {values[at]:.4g}" for name, values in named_parts(parts).items())
    return f"{error} = {' + '.join(terms)}"


def decomposition(parts: Components) -> str:
    sweep, cell = parts.sweep, lowest(parts.sweep, parts.error[..., None], {})
    counts = _counts(without(named_axes(sweep), "size"))
    lines = [f"Decomposition: {counts}, {sweep.splits!r}, in {sweep.problem.target.error_name}"]
    if not sweep.failed[at := index(sweep, cell)]:
        lines.append(f"lowest at {describe_cell(sweep, without(cell, 'size'))}: {_sum_at(parts, at)}")
    return "\n  ".join(filter(None, [*lines, sweep.failures]))


def simulation(risk: Risk) -> str:
    cell = lowest(risk, risk.error, {})
    lines = [f"Simulation: {_counts(named_axes(risk))} × {risk.rounds:,} fresh training sets, in {risk.error_name}"]
    if not risk.failed[at := index(risk, cell)]:
        lines.append(f"lowest at {describe_cell(risk, cell, SIMULATED_DIGITS)}: {_sum_at(risk, at)}")
        if risk.misclassified is not None:
            lines.append(f"there {risk.misclassified[at]:.1%} of new rows are misclassified")
    return "\n  ".join(filter(None, [*lines, risk.failures]))
