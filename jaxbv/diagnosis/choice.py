"""Choose the recommended degree and λ, and the best model of all."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from jaxbv.diagnosis.table import Candidate, Table, least
from jaxbv.diagnosis.thresholds import LITTLE, NOTABLE

AddedError = Callable[[Candidate, Candidate], np.ndarray]  # past the rows, given the leading cell and the line


class Finalists(NamedTuple):
    recommended: Candidate
    flexible: Candidate | None
    winner: Candidate
    other_family: Candidate | None  # the best that the remedy of that name offers
    rule: Candidate | None = None  # the best rule of thumb


def choose(tables: list[Table], variants: Iterable[Candidate], added_error: AddedError) -> Finalists:
    """`variants`, such as a model on fewer columns, are each the luckiest of several tries, and need a wide lead."""
    own = tables[0]
    entries = [_recommended(table, added_error) for table in tables]
    # The recommendation comes from the first family that has a degree or a width to recommend.
    recommended = next((entry for entry in entries if entry.table.family.first), entries[0])
    built_in = [entry for entry in entries if not entry.table.family.has_own_settings]
    flexible = least(*(entry for entry in built_in if not entry.table.family.first))
    rivals = [entry for entry in entries[1:] if entry != recommended]
    winner = _better(recommended, least(flexible, *rivals))
    if own.family.has_own_settings:
        tuned = _better(own.own, least(*variants))
        if not entries[1:]:
            return Finalists(tuned, None, tuned, None)
        return Finalists(recommended, flexible, _better(tuned, winner), winner)
    if (variant := least(*variants)) and is_far_below(variant.val_error, winner):
        winner = variant
    return Finalists(recommended, flexible, winner, least(*rivals))


def is_far_below(error: np.ndarray | float, model: Candidate) -> np.ndarray | np.bool:
    return np.greater(model.val_error, (1 + LITTLE) * error + model.table.grid.resolution)


def _better(holder: Candidate, challenger: Candidate | None) -> Candidate:
    return challenger if challenger and challenger.is_clearly_ahead_of(holder, LITTLE / (1 + LITTLE)) else holder


def _simplest_near(best: Candidate) -> Candidate:
    """The least error is often luck. Of the cells within half a standard error, this follows the rows least."""
    table = best.table
    reach = np.fmin(best.case.standard_error(best.losses), NOTABLE * best.val_error)
    is_near = table.usable & (table.val <= best.val_error + reach) & (table.train > table.train[best.cell])
    near = [Candidate(table, (row, column)) for row, column in np.argwhere(is_near).tolist()]
    for model in sorted(near, key=lambda model: -table.train[model.cell]):
        lag, se = best.gain_over(model)
        if lag <= se / 2 <= NOTABLE * best.val_error:
            return model
    return best


def _recommended(table: Table, added_error: AddedError) -> Candidate:
    """A polynomial's cell with the least validation error, allowing for luck and for what it may do past the rows."""
    if table.best.is_exact or not table.has_monomials:
        return table.best
    chosen, is_line = _simplest_near(table.best), (table.grid.degrees <= 1)[:, None]
    if is_line[chosen.cell[0]]:
        return chosen
    risk = table.val + added_error(chosen, table.lowest(table.val, is_line))
    risk[chosen.cell] -= chosen.val_error - table.best.val_error  # its lag is luck
    chosen = table.lowest(risk) if np.isfinite(risk[table.usable]).any() else table.best
    line = table.lowest(risk, is_line)
    # A higher degree is never quite safe on new rows, so it has to earn its place.
    return chosen if not table.usable[line.cell] or chosen.is_clearly_ahead_of(line, NOTABLE) else line
