"""A diagnosis of format 2, finished as today's holds it.

Every stored number and sentence is kept. Format 2 left the sentences until they were read, so those that are absent are
worded here. Format 1 also left the remedies and the choice, so a new diagnosis measures those, which takes fits.
"""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from jaxbv.diagnosis.final_fit import ChosenModel
from jaxbv.grid.folds import is_time_ordered
from jaxbv.results.diagnosis import Diagnosis, Recommendation, diagnosis_of
from jaxbv.results.model import Model
from jaxbv.results.storage.migrations import format_2_remedies, format_3
from jaxbv.results.storage.migrations import format_2_sentences as sentences
from jaxbv.results.storage.migrations.format_2 import Node, Values, migrated
from jaxbv.results.storage.migrations.format_2_columns import column_table
from jaxbv.results.storage.migrations.format_2_scores import scores_of, validated_scores
from jaxbv.results.storage.migrations.format_3_forecasts import (
    Z_90,
    BestCell,
    FixedLam,
    Forecaster,
    NoisePosterior,
    PowerLaw,
    WideLine,
    expected_variance,
)
from jaxbv.results.storage.models import MODEL, MODELS
from jaxbv.results.storage.results import DATA, KINDS, PROBLEM, SWEEP
from jaxbv.solvers.solution import Status
from jaxbv.views.report.remedies import Remedy
from jaxbv.views.report.settings import settings

# The constants of that version's forecasts.
SHARES, POWERS, MOST_SHARE = np.array([0.5, 1.5, 3.0]), np.array([0.25, 0.5, 0.8]), 0.95
LEAST_FREE = 1 / 4


class _Grid:
    """One family's stored cross-validation, and its split into bias and variance. Arrays are (model, lam)."""

    def __init__(self, survey: Node, parts: Node) -> None:
        self.survey, self.parts = survey.values, parts.values
        self.sweep = SWEEP.read(format_3.sweep(migrated(self.survey["sweep"])))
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

    def forecaster(self, is_tuned: bool) -> Any:
        return Forecaster(self._law(is_tuned), self.parts["rows"], gain_se=0.0)  # the gains are already measured

    def _law(self, is_tuned: bool) -> Any:
        parts, best = self.parts, self.sweep.best_index()[:2]
        cell, rows, squared = best if is_tuned else self.own, parts["rows"], parts["squared"]
        mean_fit, dof, variance = parts["mean_fit_error"], parts["freedom"], parts["variance"]
        error, lam = float(self.val[cell]), float(self.sweep.lams[cell[1]])
        if migrated(self.survey["sweep"]).get("spectrum") is not None:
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
        fitted=MODEL.read(format_3.model(migrated(old.get("fit")))),
    )


def diagnosis(old: Values) -> Diagnosis:
    grid = _Grid(old["survey"], old["parts"])
    sweep, parts, cell = grid.sweep, grid.parts, grid.own
    own = ChosenModel(**vars(sweep.choice(*cell)), forecaster=grid.forecaster(is_tuned=False), splits=sweep.splits)
    stored = {
        "train_error": float(sweep.mean_train[*cell, 0]),
        "val_error": own.val_error,
        "noise": parts["floor"],
        "bias2": float(parts["mean_fit_error"][cell] - parts["floor"]),
        "variance": float(parts["variance"][cell]),
        "scores": old.get("scores")
        or validated_scores(sweep.problem, sweep.splits, own.val_error, grid.survey["predictions"]),
        "sweep": sweep,
        "cautions": list(old.get("cautions", ())),
        "_settings": settings(sweep, own, old["seed"]),
        "_own": own,
        "_mean_fit_error": None if sweep.problem.fitting.model else parts["mean_fit_error"],
        "_test": DATA.read(migrated(old["test"])),
    }
    if "judgement" in old:
        judgement, found = old["judgement"].values, _as_stored(old, grid, stored)
    else:
        judgement, found = {"status": sweep.worst_status(cell)}, _measured_now(old, grid, stored)
    if "remedies" in old:
        found = replace(found, remedies=[Remedy(**node.values) for node in old["remedies"]])
    noise_range = grid.wide and grid.wide.interval(grid.wide.noise)[1:]
    evidence = old.get("evidence") or sentences.evidence(found, judgement, noise_range, is_time_ordered(sweep.splits))
    found = replace(found, evidence=evidence, _headline=sentences.headline(found))
    if "choice" not in old:  # the new diagnosis has chosen, and has worded its choice
        return found
    winner = old["flexible_choice"] if old.get("flexible_wins") else old["choice"]
    lead = _lead(grid, _grid_of(winner.values), found.winner)
    return replace(
        found,
        _next_step=sentences.next_step(found, lead, Status(judgement["status"])),
        _best_model=sentences.best_model(found, lead),
        _columns=column_table(found, _line(old, found), grid.survey["groups"]),
        _column_groups=(),
    )


def _line(old: Values, found: Diagnosis) -> Model | None:
    """The user's model on all the rows, if it is a line. Format 1 did not store it."""
    if "line" in old:
        return KINDS["model"].read(format_3.model(migrated(old["line"])))
    return Model(**vars(found._own.fit)) if found._coefficients else None


def _as_stored(old: Values, grid: _Grid, stored: Values) -> Diagnosis:
    """Without the sentences, but for those of the remedies."""
    recommended = recommendation(old["choice"].values)
    flexible = old["flexible_choice"] and recommendation(old["flexible_choice"].values)
    line = KINDS["model"].read(format_3.model(migrated(old["line"])))
    found = Diagnosis(
        **stored,
        verdict=old["judgement"].values["name"],
        baseline=old["baseline"],
        recommended=recommended,
        flexible=flexible,
        winner=flexible if old.get("flexible_wins") else recommended,
        importance=old["importance"],
        evidence="",
        remedies=[],
        _headline="",
        _next_step="",
        _best_model="",
        _columns=None,
        _column_groups=(),
        _coefficients={} if line is None else dict(zip(line.encoder.inputs, line.coef.tolist(), strict=True)),
    )
    is_grouped = grid.survey["groups"] is not None and not is_time_ordered(grid.sweep.splits)
    remedies = format_2_remedies.worded(old["effects"], stored["_own"], sentences.negligible(found), is_grouped)
    return replace(found, remedies=remedies)


def _measured_now(old: Values, grid: _Grid, stored: Values) -> Diagnosis:
    """Format 1 tried polynomials alone."""
    own, test, extended = stored["_own"], stored["_test"], PROBLEM.read(format_3.arguments(migrated(old["extended"])))
    problem = own.problem.with_labels(groups=grid.survey["groups"], is_time_ordered=is_time_ordered(own.splits))
    found = diagnosis_of(
        problem, own.splits, own.models, own.lam, old["seed"], flexible=False, test=test, extended=extended
    )
    winner = found.winner
    if "choice" in old:
        winner = recommendation(old["choice"].values)
        scores = old.get("test_scores") or (test and scores_of(own.problem, winner.fit.outcome(test)))
        winner = replace(winner, test_scores=scores)
    verdict, baseline = old.get("verdict", found.verdict), old.get("baseline", found.baseline)
    return replace(found, **stored, verdict=verdict, baseline=baseline, recommended=winner, winner=winner)


def _lead(grid: _Grid, other: _Grid, model: Recommendation) -> sentences.Lead:
    """Of a model in `other` over the user's. A block that it was not scored on counts as typical."""
    cell = np.argmax(other.sweep.models.values == model.models.top), np.argmax(other.sweep.lams == model.lam)
    sums, weights = other.block_sums[cell], other.block_weights
    with np.errstate(all="ignore"):
        means = np.where(weights > 0, sums / weights, sums.sum() / weights.sum())
    return sentences.Lead(*grid.mean_and_se(grid.block_sums[grid.own] - grid.block_weights * means))
