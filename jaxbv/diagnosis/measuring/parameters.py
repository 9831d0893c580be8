"""Step an estimator's own parameters each way, for the best richer and the best simpler model.

The search is coordinate descent on a few of the folds. What it finds is then measured on them all.
"""

import itertools
import math
import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from jaxbv.diagnosis.case import Case
from jaxbv.diagnosis.measuring.cross_validation import cross_validate
from jaxbv.diagnosis.table import PREDICTORS, Candidate, Table
from jaxbv.diagnosis.thresholds import LITTLE, TRIFLE
from jaxbv.models.estimator.family import EstimatorError
from jaxbv.models.estimator.settings import Parameter
from jaxbv.models.family import OWN_SETTING

# With these, a diagnosis fits an estimator at most three times as often as one that has no parameter to step.
MOST_STEPS, SEARCHED_SHARE = 12, 0.4
LONGEST_STRIDE = 4  # steps at once, across a plateau
PASSES = 2

Changes = Mapping[str, Any]


class Point(NamedTuple):
    changes: Changes
    losses: np.ndarray  # on the rows of the search
    error: float


def try_parameters(case: Case, own: Candidate) -> Iterator[tuple[str, Changes, Table | None]]:
    """Each remedy's action, its changes, and their table unless the estimator refused them."""
    predictors = own.kept(PREDICTORS)
    if case.params:
        yield from _best_combinations(case, own, case.params)
    elif case.params is None and (parameters := _parameters(case, predictors and predictors[0])):
        for is_richer, changes in _Search(case, own, parameters).best_each_way().items():
            yield OWN_SETTING.action(is_richer), changes, _measured(case, changes)


def _best_combinations(
    case: Case, own: Candidate, params: Mapping[str, list[Any]]
) -> Iterator[tuple[str, Changes, Table]]:
    best: dict[bool, tuple[Changes, Table]] = {}
    for values in itertools.product(*params.values()):
        changes = dict(zip(params, values, strict=True))
        table = _cross_validate(case, changes)
        if (is_richer := case.models.family.is_richer_with(changes)) is None:
            is_richer = bool(table.train.item() < own.table.train[own.cell])
        if is_richer not in best or table.val.item() < best[is_richer][1].val.item():
            best[is_richer] = changes, table
    yield from ((OWN_SETTING.action(is_richer), *found) for is_richer, found in best.items())


def most_parameter_fits(case: Case) -> int:
    """Those of the search and of its two finalists, or of every combination that the user named."""
    folds = len(case.splits)
    if case.params is not None:
        return folds * math.prod(map(len, case.params.values())) if case.params else 0
    return MOST_STEPS * _searched_folds(case) + 2 * folds if _parameters(case, None) else 0


def _searched_folds(case: Case) -> int:
    return max(int(SEARCHED_SHARE * len(case.splits)), 1)


def _parameters(case: Case, predictor: Any) -> list[Parameter]:
    rows, inputs = int(case.train_rows.min()), case.problem.data.source.inputs
    return case.models.family.capacity_parameters(predictor, rows, inputs)


def _cross_validate(case: Case, changes: Changes) -> Table:
    return cross_validate(case, case.models._replace(family=case.models.family.changed(changes)), case.lam)


def _measured(case: Case, changes: Changes) -> Table | None:
    with suppress(EstimatorError):  # such as for more components than there are columns
        return _cross_validate(case, changes)
    return None


class _Search:
    def __init__(self, case: Case, own: Candidate, parameters: list[Parameter]) -> None:
        self.case = case.on(case.splits[-_searched_folds(case) :])
        self.parameters = parameters
        overfits = own.table.train[own.cell] < own.val_error / 2
        self.ways = (False, True) if overfits else (True, False)  # whether a step is to a richer model
        self.start = self.best = self._point({}, own.losses)
        self.gains = dict.fromkeys(self.ways, 0.0)
        self.lone_steps: dict[bool, list[Point]] = {way: [] for way in self.ways}  # from the user's own model
        self.tried: list[Changes] = [{}]

    def best_each_way(self) -> dict[bool, Changes]:
        """The best model counts for the way that gained it the most."""
        for parameter in self.parameters * PASSES:
            for is_richer in self.ways:
                if self._walk(parameter, is_richer):
                    break
        found = {way: changes for way in self.ways if (changes := self._best_lone_step(way))}
        if self.best is not self.start:
            found[max(self.ways, key=self.gains.__getitem__)] = self.best.changes
        return found

    def _best_lone_step(self, is_richer: bool) -> Changes | None:
        if self.lone_steps[is_richer]:
            return min(self.lone_steps[is_richer], key=lambda point: point.error).changes
        steps = ((each.name, each.stepped(each.value, is_richer)) for each in self.parameters)
        return next(({name: value} for name, value in steps if value is not None), None)

    def _walk(self, parameter: Parameter, is_richer: bool) -> bool:
        """Along one parameter while that gains, and say whether it did."""
        first, value, stride = self.best, self.best.changes.get(parameter.name, parameter.value), 1
        may_stride = not (is_richer and parameter.kind.is_whole)  # a far larger count would take far longer
        while (value := parameter.stepped(value, is_richer, stride)) is not None and value != parameter.value:
            if (point := self._tried({**self.best.changes, parameter.name: value})) is None:
                break
            if self.best is self.start:
                self.lone_steps[is_richer].append(point)
            gain, se = self.best.error - point.error, self.case.standard_error(self.best.losses - point.losses)
            if gain > max(TRIFLE * self.best.error, np.fmin(se, LITTLE * self.best.error)):
                self.best, stride = point, 1
                self.gains[is_richer] += gain
            elif gain > -TRIFLE * self.best.error and self.best is first and may_stride and stride < LONGEST_STRIDE:
                stride *= 2
            else:
                break
        return self.best is not first

    def _tried(self, changes: Changes) -> Point | None:
        """None if it fails, was tried before, or is one step too many."""
        if changes in self.tried or len(self.tried) > MOST_STEPS:
            return None
        self.tried.append(changes)
        with warnings.catch_warnings(action="ignore"):  # of values that the user did not choose
            table = _measured(self.case, changes)
        return self._point(changes, table.row_losses[0, 0]) if table and table.usable.all() else None

    def _point(self, changes: Changes, losses: np.ndarray) -> Point:
        counted = self.case.weights > 0
        return Point(changes, losses, float(np.average(losses[counted], weights=self.case.weights[counted])))
