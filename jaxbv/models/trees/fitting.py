"""Fit a blend of two ensembles: plain boosted trees, and trees that start from a ridge line."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from jaxbv.features.layout import Layout, pairs_among
from jaxbv.models.trees.binning import learn_binning
from jaxbv.models.trees.boosting import BinnedRows, Settings, boost
from jaxbv.models.trees.ensemble import MOST_LEAVES
from jaxbv.models.trees.line import fit_line
from jaxbv.models.trees.model import Member, Trees, inputs_and_offset

# The share of the features that each member tries at a split. Members that differ make a better blend.
PLAIN_FEATURE_SHARE, LINE_FEATURE_SHARE = 0.9, 0.5
LINE_SHARES = (0.5, 0.75, 0.25, 1.0, 0.0)  # in the blend. The first of those that are best on the held-out rows wins
COUNT_LEAVES = 4  # of the plain member under Poisson loss. Counts are noisy, and the other member can be deep
UNSTOPPED_ROUNDS = 50  # where no row is held out
ABSENT_LOGIT = -20.0  # of a class that no training row has, and the log mean of counts that are all 0


@dataclass(frozen=True)
class TreeData:
    """One set of training rows."""

    X: np.ndarray  # (row, input): the encoded matrix
    y: np.ndarray  # (row,): values, or the number of each row's class
    w: np.ndarray  # (row,): only the ratios matter, and a row of weight 0 is no row
    layout: Layout
    gaps: np.ndarray | None = None  # (input with gaps, 2): its column of X, and its flag's
    classes: int = 0  # 0 for a regression. Under logistic loss, 2 or more
    is_poisson: bool = False  # whether predictions are the logarithm of the mean


class Plan(NamedTuple):
    """What early stopping chose for each member of a blend."""

    rounds: tuple[int, ...]
    has_line: tuple[bool, ...]
    shares: np.ndarray

    @classmethod
    def of(cls, trees: Trees) -> "Plan":
        rounds = tuple(member.ensemble.rounds for member in trees.members)
        return cls(rounds, tuple(member.line is not None for member in trees.members), trees.shares)


class _Rows(NamedTuple):
    x: np.ndarray  # (row, input), with NaN in the gaps
    y: np.ndarray  # (row,): standardised, or numbered among the classes of the training rows
    w: np.ndarray


class _Training(NamedTuple):
    """The rows as the members take them, and the model that turns their outputs into predictions."""

    train: _Rows
    held_out: _Rows
    layout: Layout
    classes: int  # that the training rows have
    is_poisson: bool
    without_members: Trees


def fit_trees(data: TreeData, held_out: np.ndarray, seed: int = 0) -> Trees:
    """Fit to the rows outside the mask `held_out`. Those inside choose each member's rounds and its share."""
    training = _prepare(data, held_out)
    stop = training.held_out if len(training.held_out.y) else UNSTOPPED_ROUNDS
    plain = _fit_member(training, stop, seed, has_line=False)
    if training.classes > 2:  # each round already costs a tree for each class
        return replace(training.without_members, members=(plain,), shares=np.ones(1))

    members = (plain, _fit_member(training, stop, seed, has_line=True))
    line_share = _best_line_share(members, training) if len(training.held_out.y) else LINE_SHARES[0]
    shares = np.array([1 - line_share, line_share])
    used = tuple(member for member, share in zip(members, shares, strict=True) if share)
    return replace(training.without_members, members=used, shares=shares[shares > 0])


def refit_trees(data: TreeData, plan: Plan, seed: int = 0) -> Trees:
    """Fit to all the rows."""
    training = _prepare(data, np.zeros(len(data.y), bool))
    by_member = zip(plan.rounds, plan.has_line, strict=True)
    members = tuple(_fit_member(training, rounds, seed, has_line=has_line) for rounds, has_line in by_member)
    return replace(training.without_members, members=members, shares=plan.shares)


def _prepare(data: TreeData, held_out: np.ndarray) -> _Training:
    X, y, w = np.asarray(data.X), np.asarray(data.y), np.asarray(data.w, np.float64)
    gaps = np.empty((0, 2), int) if data.gaps is None else data.gaps
    is_train, is_held_out = (w > 0) & ~held_out, (w > 0) & held_out
    if not is_train.any():
        raise ValueError("Trees need a training row of positive weight that is not held out.")
    w = w / w[is_train].mean()

    if data.classes:
        present = np.unique(y[is_train]).astype(int)
        is_held_out &= np.isin(y, present)
        y, classes = np.searchsorted(present, y), len(present)
        intercept, scaling = _class_scaling(present, data.classes)
    elif data.is_poisson:
        mean = np.average(y[is_train], weights=w[is_train])
        is_held_out &= y[is_held_out].any()  # scikit-learn takes no rows that are all 0
        y, classes = y / (mean or 1.0), 0
        intercept, scaling = np.array(np.log(mean) if mean else ABSENT_LOGIT), np.ones(1)
    else:
        mean = np.average(y[is_train], weights=w[is_train])
        # scikit-learn's gradients are float32.
        unit = np.average(np.abs(y[is_train] - mean), weights=w[is_train]) or 1.0
        y, classes = (y - mean) / unit, 0
        intercept, scaling = np.array(mean), np.array([unit])

    pairs = pairs_among((X == 1)[w > 0].any(0), np.maximum(data.layout, 1))
    trees = Trees(gaps, (), np.empty(0), intercept, scaling, pairs)
    train, held = (_Rows(trees.prepared(X[rows]), y[rows], w[rows]) for rows in (is_train, is_held_out))
    return _Training(train, held, data.layout, classes, data.is_poisson, trees)


def _class_scaling(present: np.ndarray, classes: int) -> tuple[np.ndarray, np.ndarray]:
    """`Trees.intercept` and `Trees.scaling`, for ensembles that know only the classes `present`."""
    intercept = np.where(np.isin(np.arange(classes), present), 0, ABSENT_LOGIT)
    with_output = present[1:] if len(present) == 2 else present  # two classes share one output, their log-odds
    scaling = np.eye(classes)[:, with_output]
    if classes == 2:
        return np.array(intercept[1] - intercept[0]), scaling[1] - scaling[0]
    return intercept, scaling


def _fit_member(training: _Training, stop: _Rows | int, seed: int, *, has_line: bool) -> Member:
    train, adds_to_line = training.train, not (training.classes or training.is_poisson)
    line = fit_line(*train, training.layout) if has_line else None
    layout = (*training.layout, 0) if has_line and not adds_to_line else training.layout
    inputs, _ = inputs_and_offset(train.x, line, adds_to_line)
    binning = learn_binning(inputs, train.w, layout, flags=training.without_members.gaps[:, 1])

    def binned(rows: _Rows) -> BinnedRows:
        inputs, offset = inputs_and_offset(rows.x, line, adds_to_line)
        return BinnedRows(binning(inputs), rows.y - offset if adds_to_line else rows.y, rows.w)

    feature_share = LINE_FEATURE_SHARE if has_line else PLAIN_FEATURE_SHARE
    leaves = COUNT_LEAVES if training.is_poisson and not has_line else MOST_LEAVES
    settings = Settings(
        training.classes, training.is_poisson, binning.categorical_features, feature_share, leaves, seed
    )
    ensemble = boost(binned(train), stop if isinstance(stop, int) else binned(stop), settings)
    return Member(line, adds_to_line, binning, ensemble)


def _best_line_share(members: tuple[Member, Member], training: _Training) -> float:
    x, y, w = training.held_out
    (plain,), (from_line,) = (member(x) for member in members)
    blends = plain + np.outer(LINE_SHARES, from_line - plain)  # (share, row)
    if training.is_poisson:
        losses = np.exp(blends) - y * blends
    else:
        losses = np.logaddexp(0, blends) - y * blends if training.classes else (blends - y) ** 2
    return LINE_SHARES[np.argmin(losses @ w)]
