"""A diagnosis of format 2, finished as format 3 holds it.

Every stored number and sentence is kept. Format 2 left the sentences until they were read, so today's code words those
that are absent. Format 1 also left the remedies and the choice, so today's code measures those, which takes fits.
"""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from jaxbv.data.problem import Problem
from jaxbv.diagnosis.bias_variance import expected_variance
from jaxbv.diagnosis.case import Case
from jaxbv.diagnosis.examination import examine
from jaxbv.diagnosis.final_fit import ChosenModel
from jaxbv.diagnosis.findings import Findings
from jaxbv.diagnosis.forecast import BestCell, FixedLam, Forecaster, PowerLaw, WideLine
from jaxbv.diagnosis.paired import Z_90, Gain
from jaxbv.diagnosis.remedies import Effect
from jaxbv.diagnosis.scores import constant_scores, scores_of, validated_scores
from jaxbv.diagnosis.slopes import Slope, sure_slopes
from jaxbv.diagnosis.trials import Change
from jaxbv.diagnosis.verdict import Judgement
from jaxbv.diagnosis.wide import NoisePosterior
from jaxbv.grid.folds import is_time_ordered
from jaxbv.models.fitting import Choice
from jaxbv.results.diagnosis import Diagnosis, Recommendation, diagnosis_of
from jaxbv.results.model import Model
from jaxbv.results.storage.migrations.format_2 import Node, Values, migrated
from jaxbv.results.storage.models import MODEL, MODELS
from jaxbv.results.storage.results import DATA, KINDS, PROBLEM, SWEEP
from jaxbv.solvers.solution import Status
from jaxbv.views.diagnosis.remedies import Remedy

# The constants of that version's forecasts.
SHARES, POWERS, MOST_SHARE = np.array([0.5, 1.5, 3.0]), np.array([0.25, 0.5, 0.8]), 0.95
LEAST_FREE = 1 / 4


class _Grid:
    """One family's stored cross-validation, and its split into bias and variance. Arrays are (model, lam)."""

    def __init__(self, survey: Node, parts: Node) -> None:
        self.survey, self.parts = survey.values, parts.values
        self.sweep = SWEEP.read(migrated(self.survey["sweep"]))
        self.own = self.survey["own"]
        self.val = self.sweep.mean_val[..., 0]
        self.block_sums, self.block_weights = (self.survey["tally"].values[name] for name in ("sums", "weights"))

    @cached_property
    def wide(self) -> NoisePosterior | None:
        return None if self.parts.get("wide") is None else NoisePosterior(*self.parts["wide"].values.values())

    def mean_and_se(self, block_sums: np.ndarray) -> tuple[float, float]:
        count, total = np.count_nonzero(self.block_weights), self.block_weights.sum()
        with np.errstate(all="ignore"):
            mean = block_sums.sum() / total
            spread = np.linalg.norm(block_sums - mean * self.block_weights) * np.sqrt(np.divide(count, count - 1))
            return float(mean), float(spread / total)

    def _margin(self, cell: tuple[int, int], free_share: float | None = None) -> float:
        mean, se = self.mean_and_se(self.block_sums[cell])
        free = free_share or np.clip(self.parts["residual_freedom"][cell] / self.parts["rows"], LEAST_FREE, 1)
        return float(np.exp(Z_90 * (se / mean if np.isfinite(se) and mean > 0 else 1) / np.sqrt(free)))

    def forecaster(self, is_tuned: bool) -> Forecaster:
        return Forecaster(self._law(is_tuned), self.parts["rows"], gain_se=0.0)  # the gains are already measured

    def _law(self, is_tuned: bool) -> Any:
        parts, best = self.parts, self.sweep.best_index()[:2]
        cell, rows, squared = best if is_tuned else self.own, parts["rows"], parts["squared"]
        mean_fit, dof, variance = parts["mean_fit_error"], parts["freedom"], parts["variance"]
        error, lam = float(self.val[cell]), float(self.sweep.lams[cell[1]])
        if self.sweep.spectrum is not None:
            spent = (rows + dof[cell] - parts["residual_freedom"][cell]) / (2 * rows)
            share = min(spent if squared else spent / (2 * error), 1)
            return PowerLaw(error, np.minimum(SHARES * share, MOST_SHARE), POWERS, self._margin(cell, 1))
        if self.wide is not None and cell[0] == best[0]:
            return WideLine(error, self.wide, None if is_tuned else lam)
        usable = ~self.sweep.failed[..., 0] & np.isfinite(self.val)
        with np.errstate(all="ignore"):
            excess = np.nan_to_num(variance / expected_variance(mean_fit, dof, rows, squared), nan=1)
        excess = np.where(usable, excess, excess[np.arange(len(excess)), usable.argmax(1)][:, None])
        if is_tuned:
            return BestCell(mean_fit[usable], dof[usable], excess[usable], variance[best], self._margin(best), squared)
        return FixedLam(
            lam=lam,
            lams=self.sweep.lams,
            mean_fit_error=mean_fit[cell[0]],
            dof=dof[cell[0]],
            excess=excess[cell],
            variance=variance[cell],
            best_variance=variance[best],
            floor=parts["floor"],
            margins=np.array([self._margin(best), self._margin(cell)]),
            is_regression=squared,
        )


def _grid_of(advice: Values) -> _Grid:
    return _Grid(advice["forecaster"].values["survey"], advice["forecaster"].values["parts"])


def recommendation(old: Values) -> Recommendation:
    grid = _grid_of(old)
    return Recommendation(
        problem=grid.sweep.problem,
        models=MODELS.read(migrated(old["models"])),
        lam=old["lam"],
        val_error=old["val_error"],
        forecaster=grid.forecaster(is_tuned=True),
        splits=grid.sweep.splits,
        test_scores=old.get("test_scores"),
        fitted=MODEL.read(migrated(old.get("fit"))),
    )


def diagnosis(old: Values) -> Diagnosis:
    grid = _Grid(old["survey"], old["parts"])
    sweep, parts, cell = grid.sweep, grid.parts, grid.own
    own = ChosenModel(**vars(sweep.choice(*cell)), forecaster=grid.forecaster(is_tuned=False), splits=sweep.splits)
    test = DATA.read(migrated(old["test"]))
    measured = _as_stored(old, grid) if "judgement" in old else _measured_now(old, grid, own, test)
    found = Findings(
        sweep=sweep,
        own=own,
        train_error=float(sweep.mean_train[*cell, 0]),
        noise=parts["floor"],
        bias2=float(parts["mean_fit_error"][cell] - parts["floor"]),
        variance=float(parts["variance"][cell]),
        noise_range=grid.wide and grid.wide.interval(grid.wide.noise)[1:],
        mean_fit_error=None if sweep.problem.fitting.model else parts["mean_fit_error"],
        scores=old.get("scores")
        or validated_scores(sweep.problem, sweep.splits, own.val_error, grid.survey["predictions"]),
        baseline=old.get("baseline") or constant_scores(sweep.problem),
        winner_more_rows=Effect("more_rows", "not tried"),
        cautions=[],
        test=test,
        seed=old["seed"],
        row_labels=old.get("row_labels"),
        **measured,
    )
    result = diagnosis_of(found)
    remedies = [Remedy(**node.values) for node in old.get("remedies", ())] or result.remedies
    evidence = old.get("evidence", result.evidence)
    return replace(result, evidence=evidence, remedies=remedies, cautions=list(old.get("cautions", ())))


def _as_stored(old: Values, grid: _Grid) -> Values:
    recommended = recommendation(old["choice"].values)
    flexible = old["flexible_choice"] and recommendation(old["flexible_choice"].values)
    winner, stored_winner = (
        (flexible, old["flexible_choice"]) if old.get("flexible_wins") else (recommended, old["choice"])
    )
    line, judgement = KINDS["model"].read(migrated(old["line"])), old["judgement"].values
    return {
        "judgement": Judgement(**judgement | {"status": Status(judgement["status"])}),
        "effects": [_effect(node.values, grid.sweep.problem) for node in old["effects"]],
        "recommended": recommended,
        "flexible": flexible,
        "winner": winner,
        "winner_gain": _gain(grid, _grid_of(stored_winner.values), winner),
        "importance": old["importance"],
        "coefficients": {} if line is None else dict(zip(line.encoder.inputs, line.coef.tolist(), strict=True)),
        "slopes": () if line is None else _slopes(line, grid, list(old["importance"])),
    }


def _slopes(line: Model, grid: _Grid, columns: list[str]) -> tuple[Slope, ...]:
    """Each column was shuffled alone then."""
    sweep = grid.sweep
    case = Case(replace(sweep.problem, groups=grid.survey["groups"]), sweep.splits, sweep.models, line.lam, None)
    return tuple(sure_slopes(case, line, line.coef, [(name,) for name in columns]))


def _effect(old: Values, problem: Problem) -> Effect:
    change = dict(old["change"].values)
    if family := change.pop("family"):
        models = MODELS.read({"family": family, "values": np.array([change["degree"] or 1])})
        change["model"] = Choice(problem, models, change["lam"], np.nan)  # it is only named
    return replace(Effect(**old), change=Change(**change))


def _measured_now(old: Values, grid: _Grid, own: ChosenModel, test: Any) -> Values:
    """Format 1 tried polynomials alone."""
    extended, groups = PROBLEM.read(migrated(old["extended"])), grid.survey["groups"]
    problem = replace(own.problem, groups=groups, is_time_ordered=is_time_ordered(own.splits))
    case = Case(problem, own.splits, own.models, own.lam, old["seed"], flexible=False, test=test, extended=extended)
    found = examine(case, None)
    recommended, gain = found.winner, found.winner_gain
    if "choice" in old:
        recommended = recommendation(old["choice"].values)
        scores = old.get("test_scores") or (test and scores_of(own.problem, recommended.fit.outcome(test)))
        recommended, gain = replace(recommended, test_scores=scores), _gain(grid, grid, recommended)
    return {
        "judgement": found.judgement._replace(name=old.get("verdict", found.judgement.name)),
        "effects": found.effects,
        "recommended": recommended,
        "flexible": None,
        "winner": recommended,
        "winner_gain": gain,
        "importance": found.importance,
        "coefficients": found.coefficients,
        "column_groups": found.column_groups,
        "slopes": found.slopes,
    }


def _gain(grid: _Grid, other: _Grid, model: ChosenModel) -> Gain:
    """Of a model in `other` over the user's. A block that it was not scored on counts as typical."""
    cell = np.argmax(other.sweep.models.values == model.models.top), np.argmax(other.sweep.lams == model.lam)
    sums, weights = other.block_sums[cell], other.block_weights
    with np.errstate(all="ignore"):
        means = np.where(weights > 0, sums / weights, sums.sum() / weights.sum())
    return Gain(*grid.mean_and_se(grid.block_sums[grid.own] - grid.block_weights * means))
