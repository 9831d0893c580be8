"""What in the data undermines the answer."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from jaxbv.data.leaks import Clue
from jaxbv.diagnosis.table import Candidate
from jaxbv.diagnosis.thresholds import LITTLE, MUCH, NOTABLE, TRIFLE, VERY_SURE
from jaxbv.diagnosis.wrong_labels import WrongLabels
from jaxbv.models.fitting import Choice, Outcome
from jaxbv.models.intervals.learning import are_small_counts
from jaxbv.models.refusals import POISSON_LOSS

FEW_ROWS = 5  # at most, and at most a little share of all
OUTLYING, SUSPECT = 15, 100  # times the loss of the other rows
UNLIKE = 2.0  # a factor between the test and validation errors
NEARLY_EXACT = {"squared": 5e-4, "poisson": 5e-4, "logistic": 0.02}  # of a constant's error


class FewRows(NamedTuple):
    """Rows that carry most of one model's error, or of the difference between two."""

    rows: np.ndarray
    models: tuple[Choice, ...]
    errors: tuple[float, ...]
    without: tuple[float, ...]  # the errors on the other rows
    are_suspect: bool  # whether even the best model misses them by more than a long tail explains


class UnlikeTest(NamedTuple):
    val_error: float
    test_error: float
    is_time_ordered: bool


class ExactFit(NamedTuple):
    share_left: float  # of a constant's error
    columns: tuple[str, ...]


class Clipped(NamedTuple):
    """Rows whose true class got a probability of 0."""

    rows: int
    share: float  # of the log loss


class OtherSplit(NamedTuple):
    """Random folds cut through a panel or a series."""

    column: str
    is_panel: bool  # or else a series
    error: float  # of the user's model, under the split that respects it
    winner_error: float


class Leak(NamedTuple):
    """Columns that each nearly give the target away."""

    clues: tuple[Clue, ...]
    error_without: float  # of the best model of the winner's kind


class Counts(NamedTuple):
    """A target of small counts, under squared loss."""

    zeros: float  # their share of the rows


class FailedTrees(NamedTuple):
    message: str


Caution = FewRows | UnlikeTest | ExactFit | Clipped | OtherSplit | Leak | Counts | WrongLabels | FailedTrees


def few_rows(own: Candidate, recommended: Candidate, winner: Candidate) -> Iterator[FewRows]:
    """In the error of the user's model or of the winner, and in each comparison of a worse model with a better."""
    comparisons: list[tuple[Candidate, ...]] = [(own,), (winner,), (own, winner)]
    is_regression = own.case.problem.target.classes is None  # a surer classifier always loses on a few rows
    if is_regression and (spoilt := _spoilt_by_few(recommended)) is not None:
        comparisons.append((spoilt, recommended))
    named: set[int] = set()
    for models in comparisons:
        found = _carrying(models, winner)
        if found is not None and not named.issuperset(found.rows):
            named.update(found.rows.tolist())
            yield found


def _carrying(models: tuple[Candidate, ...], winner: Candidate) -> FewRows | None:
    """The fewest outlying rows that hold most of the first model's error, or of its excess over the second's."""
    w, losses = winner.case.problem.scored.w, np.array([model.losses for model in models])
    counted = np.flatnonzero((w > 0) & np.isfinite(losses).all(0))
    losses, w = losses[:, counted], w[counted]
    most = _few_of(len(counted))
    excess = (losses[0] - losses[1:].sum(0)) * w
    if not most or not excess.sum() > NOTABLE * (losses[0] @ w):
        return None
    worst = np.argsort(-excess, kind="stable")[:most]
    typical = np.average(np.delete(losses[0], worst), weights=np.delete(w, worst))
    worst = worst[losses[0, worst] > OUTLYING * typical]
    if not excess[worst].sum() > excess.sum() / 2:
        return None
    without = np.average(np.delete(losses, worst, axis=1), axis=1, weights=np.delete(w, worst))
    errors = tuple(model.val_error for model in models)
    rows, choices = np.sort(counted[worst]), tuple(model.choice for model in models)
    return FewRows(rows, choices, errors, tuple(without.tolist()), _are_suspect(rows, winner))


def _few_of(rows: int) -> int:
    return min(FEW_ROWS, int(LITTLE * rows))


def _are_suspect(rows: np.ndarray, winner: Candidate) -> bool:
    """A long tail has large losses at every size, where mistakes stand apart from all the other rows."""
    losses = winner.losses
    others = np.delete(losses, rows)
    others, worst = others[np.isfinite(others)], np.fmax.reduce(losses[rows])
    return bool(worst > SUSPECT * others.mean() and worst > OUTLYING * others.max())


def _spoilt_by_few(chosen: Candidate) -> Candidate | None:
    """The cell that would be far better than the `chosen` one, but for its few worst rows."""
    table, w = chosen.table, chosen.case.problem.scored.w
    counted = (w > 0) & ~np.isnan(chosen.losses)
    rows = int(counted.sum())
    kept = rows - _few_of(rows)
    trimmed = np.full(table.usable.shape, np.inf)
    for cell in zip(*np.nonzero(table.usable), strict=True):
        trimmed[cell] = np.partition(table.row_losses[cell][counted] * w[counted], kept - 1)[:kept].sum()
    lowest = table.lowest(trimmed)
    return lowest if trimmed[lowest.cell] < (1 - MUCH) * trimmed[chosen.cell] else None


def unlike_test(winner: Candidate, tested: Outcome) -> Iterator[UnlikeTest]:
    validated, w = winner.losses, winner.case.problem.scored.w
    seen = np.isfinite(validated)
    val_error, val_spread = _mean_and_spread(validated[seen], w[seen])
    test_error, test_spread = _mean_and_spread(tested.losses, tested.w)
    if min(val_error, test_error) > 0:
        # If the rows were alike, the test rows' losses would be spread at least as the validation rows' are.
        se = max(val_spread, test_spread) * np.sqrt(1 / seen.sum() + 1 / len(tested.w))
        if abs(np.log(test_error / val_error)) > max(np.log(UNLIKE), VERY_SURE * se):
            yield UnlikeTest(winner.val_error, test_error, winner.case.is_time_ordered)


def _mean_and_spread(losses: np.ndarray, w: np.ndarray) -> tuple[float, float]:
    """The spread is the standard deviation over the mean."""
    with np.errstate(all="ignore"):
        mean = np.average(losses.astype(np.float64), weights=w)
        return float(mean), float(np.sqrt(np.average((losses / mean - 1) ** 2, weights=w)))


def clipped_probabilities(own: Candidate) -> Iterator[Clipped]:
    if own.is_overconfident.any() and own.overconfidence > NOTABLE * own.val_error:
        yield Clipped(int(own.is_overconfident.sum()), own.overconfidence / own.val_error)


def counts(own: Candidate) -> Iterator[Counts]:
    """Counts reach 0, lean to the right, and spread about as Poisson's do or more. Marks out of ten do not."""
    problem = own.case.problem
    y = problem.data.y[problem.data.w > 0]
    could_be = problem.target.is_squared and POISSON_LOSS in own.table.family.takes and are_small_counts(y)
    if could_be and y.min() == 0 and np.mean((y - y.mean()) ** 3) > 0 and y.var() > (1 - MUCH) * y.mean():
        yield Counts(float(np.mean(y == 0)))


def exact_fit(winner: Candidate, constant_error: float, importance: dict[str, float]) -> Iterator[ExactFit]:
    if winner.val_error < NEARLY_EXACT[winner.table.grid.loss] * constant_error:
        columns = tuple(name for name, rise in importance.items() if rise > TRIFLE * constant_error)
        yield ExactFit(winner.val_error / constant_error, columns)
