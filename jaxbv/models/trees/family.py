"""Boosted trees as a family of one model, which has no λ. scikit-learn grows them, on the host."""

from dataclasses import dataclass

from jaxbv.core.losses import LOGISTIC, SOFTMAX, SQUARED
from jaxbv.models.on_host import HostCell, HostFit, HostFitter
from jaxbv.models.trees.fitting import Plan, TreeData, fit_trees, refit_trees
from jaxbv.models.trees.stopping import stopping_rows

LOSSES = (SQUARED, LOGISTIC, SOFTMAX)


@dataclass(eq=False)
class BoostedTrees(HostFitter):
    plan: Plan | None = None  # from an earlier fit, so that no row is held out to stop early

    name = "trees"

    def label(self, value: int) -> str:
        return "boosted trees"

    def fit(self, cell: HostCell) -> HostFit:
        job, train = cell.job, cell.train
        if job.loss not in LOSSES:
            raise ValueError(f"Boosted trees take squared or logistic loss, not {job.loss.name} loss.")
        X = train.X if job.columns is None else train.X * job.columns[cell.fold]
        data = TreeData(X, train.y, train.w, job.layout, job.gaps, 2 if job.loss == LOGISTIC else job.classes)
        if self.plan is not None:
            return HostFit(refit_trees(data, self.plan, job.seed))
        labels = train.y if data.classes else None
        held_out = stopping_rows(train.w, labels=labels, groups=train.units, ordered=job.is_time_ordered, seed=job.seed)
        return HostFit(fit_trees(data, held_out, job.seed))


TREES = BoostedTrees()
