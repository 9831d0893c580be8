"""What in the data undermines the answer."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from jaxbv.diagnosis.cross_validation import Candidate, CVResult
from jaxbv.diagnosis.other_split import OtherSplit
from jaxbv.models.estimator.family import Estimator
from jaxbv.models.fitting import Choice, Outcome
from jaxbv.models.registry import family_of

MOST_ROWS, ROWS_FOR_EACH = 5, 20  # a few rows are at most five, and at most one in twenty
OUTLYING, SUSPECT = 15, 100  # times the mean loss of the other rows
APART = 10  # times the largest loss of the other rows
MOST_OF = 0.5
NOTABLE = 0.10  # of an error
UNLIKE, SURELY = 2.0, 2.5  # a factor between the test and validation errors, and its standard errors
NEARLY_EXACT = {"squared": 5e-4, "poisson": 5e-4, "logistic": 0.02}  # of a constant's error
CLIPPED_LOSS = 15  # just under the log loss of float32's least probability
MAKES_THE_FIT = 0.01  # a column's importance, as a share of a constant's error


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


class FailedTrees(NamedTuple):
    message: str


Caution = FewRows | UnlikeTest | ExactFit | Clipped | OtherSplit | FailedTrees


def few_rows(own: Candidate, recommended: Candidate, winner: Candidate) -> Iterator[FewRows]:
    """In the error of the user's model or of the winner, and in each comparison of a worse model with a better."""
    comparisons: list[tuple[Candidate, ...]] = [(own,), (winner,), (own, winner)]
    is_regression = own.cv.case.problem.target.classes is None  # a surer classifier always loses on a few rows
    if is_regression and (spoilt := _spoilt_by_few(recommended.cv, recommended)) is not None:
        comparisons.append((spoilt, recommended))
    named: set[int] = set()
    for models in comparisons:
        found = _carrying(models, winner)
        if found is not None and not named.issuperset(found.rows):
            named.update(found.rows.tolist())
            yield found


def _carrying(models: tuple[Candidate, ...], winner: Candidate) -> FewRows | None:
    """The fewest outlying rows that hold most of the first model's error, or of its excess over the second's."""
    w, losses = winner.cv.case.problem.scored.w, np.array([model.losses.by_row for model in models])
    counted = np.flatnonzero((w > 0) & np.isfinite(losses).all(0))
    losses, w = losses[:, counted], w[counted]
    most = min(MOST_ROWS, len(counted) // ROWS_FOR_EACH)
    excess = (losses[0] - losses[1:].sum(0)) * w
    if not most or not excess.sum() > NOTABLE * (losses[0] @ w):
        return None
    worst = np.argsort(-excess, kind="stable")[:most]
    typical = np.average(np.delete(losses[0], worst), weights=np.delete(w, worst))
    worst = worst[losses[0, worst] > OUTLYING * typical]
    if not excess[worst].sum() > MOST_OF * excess.sum():
        return None
    without = np.average(np.delete(losses, worst, axis=1), axis=1, weights=np.delete(w, worst))
    errors = tuple(model.val_error for model in models)
    rows, choices = np.sort(counted[worst]), tuple(model.choice for model in models)
    return FewRows(rows, choices, errors, tuple(without.tolist()), _are_suspect(rows, winner))


def _are_suspect(rows: np.ndarray, winner: Candidate) -> bool:
    """A long tail has large losses at every size, where mistakes stand apart from all the other rows."""
    losses = winner.losses.by_row
    others = np.delete(losses, rows)
    others, worst = others[np.isfinite(others)], np.fmax.reduce(losses[rows])
    return bool(worst > SUSPECT * others.mean() and worst > APART * others.max())


def _spoilt_by_few(cv: CVResult, chosen: Candidate) -> Candidate | None:
    """The cell that would be far better than the `chosen` one, but for its few worst rows."""
    w = cv.case.problem.scored.w
    counted = (w > 0) & ~np.isnan(chosen.losses.by_row)
    rows = int(counted.sum())
    kept = rows - min(MOST_ROWS, rows // ROWS_FOR_EACH)
    trimmed = np.full(cv.usable.shape, np.inf)
    for cell in zip(*np.nonzero(cv.usable), strict=True):
        trimmed[cell] = np.partition(cv.row_losses[cell][counted] * w[counted], kept - 1)[:kept].sum()
    lowest = cv.lowest(trimmed)
    return lowest if trimmed[lowest.cell] < (1 - 2 * NOTABLE) * trimmed[chosen.cell] else None


def unlike_test(winner: Candidate, tested: Outcome) -> Iterator[UnlikeTest]:
    validated, w = winner.losses.by_row, winner.cv.case.problem.scored.w
    seen = np.isfinite(validated)
    val_error, val_spread = _mean_and_spread(validated[seen], w[seen])
    test_error, test_spread = _mean_and_spread(tested.losses, tested.w)
    if min(val_error, test_error) > 0:
        # If the rows were alike, the test rows' losses would be spread at least as the validation rows' are.
        se = max(val_spread, test_spread) * np.sqrt(1 / seen.sum() + 1 / len(tested.w))
        if abs(np.log(test_error / val_error)) > max(np.log(UNLIKE), SURELY * se):
            yield UnlikeTest(winner.val_error, test_error, winner.cv.case.is_time_ordered)


def _mean_and_spread(losses: np.ndarray, w: np.ndarray) -> tuple[float, float]:
    """The spread is the standard deviation over the mean."""
    with np.errstate(all="ignore"):
        mean = np.average(losses.astype(np.float64), weights=w)
        return float(mean), float(np.sqrt(np.average((losses / mean - 1) ** 2, weights=w)))


def clipped_probabilities(own: Candidate) -> Iterator[Clipped]:
    case, losses = own.cv.case, np.nan_to_num(own.losses.by_row)
    if isinstance(family_of(case.problem.fitting), Estimator) and case.problem.target.classes is not None:
        is_clipped = (losses > CLIPPED_LOSS) & (case.weights > 0)
        share = float((losses * is_clipped) @ case.weights / (losses @ case.weights))
        if share > NOTABLE:
            yield Clipped(int(is_clipped.sum()), share)


def exact_fit(winner: Candidate, constant_error: float, importance: dict[str, float]) -> Iterator[ExactFit]:
    if winner.val_error < NEARLY_EXACT[winner.cv.grid.loss] * constant_error:
        columns = tuple(name for name, rise in importance.items() if rise > MAKES_THE_FIT * constant_error)
        yield ExactFit(winner.val_error / constant_error, columns)
