"""Boosted trees as a family of one model, which has no λ. scikit-learn grows them, on the host."""

from dataclasses import dataclass, replace
from typing import Any

from jaxbv.core.losses import LOGISTIC, POISSON
from jaxbv.data.problem import Problem
from jaxbv.models.family import Predict
from jaxbv.models.on_host import Cell, HostFamily
from jaxbv.models.refusals import POISSON_LOSS
from jaxbv.models.trees.fitting import Plan, TreeData, fit_trees, refit_trees
from jaxbv.models.trees.stopping import stopping_rows, stopping_share


@dataclass(eq=False)
class BoostedTrees(HostFamily):
    plan: Plan | None = None  # from an earlier fit, so that no row is held out to stop early
    trend: str = ""
    name, title = "trees", "boosted trees"
    takes = HostFamily.takes | {POISSON_LOSS}

    def holds_rows_out(self, problem: Problem) -> bool:
        return True

    def label(self, value: int) -> str:
        return self.title

    def rows_fitted(self, rows: float) -> float:
        return rows * (1 - stopping_share(rows))

    def as_fitted(self, predictor: Any) -> "BoostedTrees":
        return replace(self, plan=Plan.of(predictor.function))

    def after_a_trend(self, time: str) -> "BoostedTrees":
        return replace(self, trend=time)

    def fit(self, cell: Cell) -> Predict:
        job, rows = cell.job, cell.rows
        classes = 2 if job.loss == LOGISTIC else job.classes
        data = TreeData(rows.source.take(), rows.y, rows.w, job.layout, job.gaps, classes, job.loss == POISSON)
        if self.plan is not None:
            return refit_trees(data, self.plan, job.seed)
        labels = rows.y if classes else None
        held_out = stopping_rows(rows.w, labels=labels, groups=rows.units, ordered=rows.is_time_ordered, seed=job.seed)
        return fit_trees(data, held_out, job.seed)
