"""What in the data undermines the answer."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from jaxbv.diagnosis.survey import Cell
from jaxbv.study.fitting import Choice
from jaxbv.study.metrics import Outcome

MOST_ROWS, ROWS_FOR_EACH = 5, 20  # a few rows are at most five, and at most one in twenty
OUTLYING = 15  # times the mean loss of the other rows
MOST_OF = 0.5
NOTABLE = 0.10  # of an error
UNLIKE, SURELY = 2.0, 2.5  # a factor between the test and validation errors, and its standard errors
NEARLY_EXACT = {"squared": 5e-4, "logistic": 0.02}  # of a constant's error
MAKES_THE_FIT = 0.01  # a column's importance, as a share of a constant's error


class Losses(NamedTuple):
    """One model's validation loss on each row."""

    label: str
    by_row: np.ndarray


class FewRows(NamedTuple):
    """Rows that carry most of one model's error, or of the difference between two."""

    rows: np.ndarray
    models: tuple[str, ...]
    errors: tuple[float, ...]
    without: tuple[float, ...]  # the errors on the other rows


class UnlikeTest(NamedTuple):
    val_error: float
    test_error: float


class ExactFit(NamedTuple):
    share_left: float  # of a constant's error
    columns: tuple[str, ...]


Caution = FewRows | UnlikeTest | ExactFit


def few_rows(w: np.ndarray, own_and_winner: tuple[Losses, Losses], *others: tuple[Losses, Losses]) -> Iterator[FewRows]:
    """In the error of the model or of the winner, and in each comparison of a worse model with a better."""
    named: set[int] = set()
    for models in (own_and_winner[:1], own_and_winner[1:], own_and_winner, *others):
        found = _carrying(w, models)
        if found is not None and not named.issuperset(found.rows):
            named.update(found.rows.tolist())
            yield found


def _carrying(w: np.ndarray, models: tuple[Losses, ...]) -> FewRows | None:
    """The fewest outlying rows that hold most of the first model's error, or of its excess over the second's."""
    losses = np.array([model.by_row for model in models], np.float64)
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
    errors = np.average(losses, axis=1, weights=w)
    labels = tuple(model.label for model in models)
    return FewRows(np.sort(counted[worst]), labels, tuple(errors.tolist()), tuple(without.tolist()))


def spoilt_by_few(row_losses: np.ndarray, w: np.ndarray, usable: np.ndarray, chosen: Cell) -> Cell | None:
    """The cell that would be far better than the `chosen` one, but for its few worst rows."""
    counted = (w > 0) & ~np.isnan(row_losses[chosen])
    rows = int(counted.sum())
    kept = rows - min(MOST_ROWS, rows // ROWS_FOR_EACH)
    trimmed = np.full(usable.shape, np.inf)
    for cell in zip(*np.nonzero(usable), strict=True):
        trimmed[cell] = np.partition(row_losses[cell][counted] * w[counted], kept - 1)[:kept].sum()
    row, column = np.unravel_index(np.argmin(trimmed), trimmed.shape)
    return (int(row), int(column)) if trimmed[row, column] < (1 - 2 * NOTABLE) * trimmed[chosen] else None


def unlike_test(validated: np.ndarray, w: np.ndarray, tested: Outcome) -> Iterator[UnlikeTest]:
    """`validated` is the winner's validation loss on each row, of weight `w`."""
    seen = np.isfinite(validated)
    val_error, val_spread = _mean_and_spread(validated[seen], w[seen])
    test_error, test_spread = _mean_and_spread(tested.losses, tested.w)
    if min(val_error, test_error) > 0:
        # If the rows were alike, the test rows' losses would be spread at least as the validation rows' are.
        se = max(val_spread, test_spread) * np.sqrt(1 / seen.sum() + 1 / len(tested.w))
        if abs(np.log(test_error / val_error)) > max(np.log(UNLIKE), SURELY * se):
            yield UnlikeTest(val_error, test_error)


def _mean_and_spread(losses: np.ndarray, w: np.ndarray) -> tuple[float, float]:
    """The spread is the standard deviation over the mean."""
    with np.errstate(all="ignore"):
        mean = np.average(losses.astype(np.float64), weights=w)
        return float(mean), float(np.sqrt(np.average((losses / mean - 1) ** 2, weights=w)))


def exact_fit(winner: Choice, constant_error: float, importance: dict[str, float]) -> Iterator[ExactFit]:
    if winner.val_error < NEARLY_EXACT[winner.loss] * constant_error:
        columns = tuple(name for name, rise in importance.items() if rise > MAKES_THE_FIT * constant_error)
        yield ExactFit(winner.val_error / constant_error, columns)
