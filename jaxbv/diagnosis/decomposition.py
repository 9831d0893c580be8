"""Bias, variance and noise by the bootstrap, with the rounds as the grid's fold axis."""

from dataclasses import dataclass

import numpy as np

from jaxbv.diagnosis.parts import split_errors
from jaxbv.diagnosis.survey import survey
from jaxbv.grid import splits as build
from jaxbv.grid.job import Scored
from jaxbv.grid.splits import Splits
from jaxbv.inputs.options import Splitting
from jaxbv.study import axes, copies, folds, limits
from jaxbv.study.errors import SweepErrors
from jaxbv.study.problem import Models, Problem
from jaxbv.study.running import run

MOST_SCORED = 20_000  # rows whose predictions are followed through the rounds
NOISE_FOLDS = 10


@dataclass(frozen=True, eq=False, repr=False)
class Components:
    """Arrays are (model, lam), in the error's units."""

    sweep: SweepErrors  # each round's own errors, along the fold axis
    bias2: np.ndarray
    variance: np.ndarray
    noise: np.ndarray

    @property
    def error(self) -> np.ndarray:
        return self.bias2 + self.variance + self.noise

    @property
    def converged(self) -> np.ndarray:
        return ~self.sweep.failed[..., 0]


def noise_of(problem: Problem, models: Models, groups: np.ndarray | None, ordered: bool, seed: int | None) -> float:
    """The noise belongs to the data, so it comes from a grid that holds a good model, whatever was asked for."""
    apart = None if problem.validation else groups
    units = problem.rows if groups is None else int(groups.max()) + 1
    splits = folds.make(problem, Splitting(cv="time" if ordered else min(NOISE_FOLDS, units), groups=apart, seed=seed))
    own = models._replace(values=np.array([1])) if models.family.grows else models
    return split_errors(survey(problem, splits, apart, own, axes.default_lam(problem))).floor


def draw(problem: Problem, groups: np.ndarray | None, ordered: bool, rounds: int, seed: int | None) -> Splits:
    """For each round, the rows drawn and the rows to score."""
    limits.check_values(rounds * problem.rows, "The rounds' row numbers", "Use fewer rounds.")
    rng, rows, strata = np.random.default_rng(seed), problem.rows, problem.strata
    past = int(build.time_cuts(rows, np.array([3, 1]), groups)[1]) if ordered and not problem.validation else rows
    units = np.arange(past) // (round(past ** (1 / 3)) if ordered else 1) if groups is None else groups[:past]
    units = np.unique(units, return_inverse=True)[1]
    if problem.copies is not None:
        units = np.asarray(copies.joined(units, problem.copies[:past]))
    if units.max() < 2:
        raise ValueError(f"The bootstrap needs at least 3 {'rows' if groups is None else 'groups'} to draw from.")
    scored = np.arange(past if past < rows else 0, len(problem.scored.y))
    scored = scored[problem.scored.w[scored] > 0]
    if problem.copies is not None and past < rows:
        scored = scored[copies.originals(problem.copies)[scored] >= past]
    scored = np.sort(rng.permutation(scored)[:MOST_SCORED])
    pairs: list[build.Split] = []
    for _ in range(100 * rounds):
        train = build.resample(units, strata, rng)
        val = scored if problem.validation else scored[np.bincount(train, minlength=rows)[scored] == 0]
        pairs += [(train, val)] if len(val) else []
        if len(pairs) == rounds:
            return Splits(pairs, kind="bootstrap rounds")
    raise ValueError("The bootstrap rounds leave no rows to score. Use more rows, or pass validation=.")


def bootstrap(problem: Problem, draws: Splits, models: Models, lams: np.ndarray, noise: float) -> Components:
    rows = np.concatenate([draws.val(round_) for round_ in range(len(draws))])
    rows, counts = np.unique(rows, return_counts=True)
    shape = (len(models.values), len(lams), len(rows))
    limits.check_values(int(np.prod(shape)) * (problem.classes + 2), "The predictions", "Use a smaller grid.")
    target, y, w = problem.target, problem.scored.y[rows], problem.scored.w[rows]
    linear_sum, loss_sum = np.zeros((*shape, problem.classes) if problem.classes else shape), np.zeros(shape)

    def observe(scored: Scored) -> None:
        index = (scored.models[:, None, None], scored.lams[:, None], np.searchsorted(rows, draws.val(scored.fold)))
        linear_sum[index] += np.moveaxis(scored.linear, -1, 2)
        loss_sum[index] += scored.losses

    sweep = run(problem, draws, models, lams, observer=observe)
    w = w * (counts > 1)
    if not w.any():
        raise ValueError("No row was left out of two rounds, so no variance can be measured. Use more rounds.")
    with np.errstate(invalid="ignore"):
        # For both losses, the mean loss less the loss of the mean linear prediction does not depend on y.
        mean_loss = loss_sum / counts
        spread = mean_loss - target.losses(np.moveaxis(linear_sum, 2, -1) / counts, y)
        variance = np.maximum(spread * counts / np.maximum(counts - 1, 1) @ w / w.sum(), 0)
        # The rounds scatter about this sample's fit, which itself scatters as much about the mean fit: that second
        # variance is in the rounds' error, but is no bias.
        bias2 = np.maximum(mean_loss @ w / w.sum() - 2 * variance - noise, 0)
    return Components(sweep, bias2, variance, np.full(bias2.shape, noise))
