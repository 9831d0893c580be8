"""The table of the columns that matter."""

from jaxbv.diagnosis.case import USERS_MODEL
from jaxbv.diagnosis.columns.groups import Group
from jaxbv.diagnosis.columns.slopes import Slope
from jaxbv.diagnosis.findings import Examination
from jaxbv.inputs.arrays import DATES, DURATIONS
from jaxbv.inputs.encoding import Encoder
from jaxbv.text.messages import printable, quoted
from jaxbv.views.page import Table
from jaxbv.views.words import Unit, figure, listed, plain_unit

SLOPES_SHOWN = 2
NAMES_SHOWN = 3
UNSURE, NO_WORSE = "unsure", "no worse"
LEAST_RISE = 0.002  # of the error: a smaller one would not show in four digits of its root


def column_table(found: Examination) -> Table | None:
    """For each group of columns, the best model's error with it shuffled, and the line's slope along it."""
    if found.verdict == "no_signal" or not found.importance:
        return None
    unit, target, is_exact = plain_unit(found.problem), found.problem.target, found.is_exact(found.winner)
    error = 0.0 if is_exact else found.winner.val_error
    rises = {
        group: rise
        for group, rise in by_group(found.importance, found.column_groups).items()
        if not is_exact or rise > found.sweep.resolution
    }
    rows = [[group_name(group), _rise_text(unit, error, rise)] for group, rise in rises.items()]
    header = ["Column", f"Best model's {unit.name} if it is shuffled"]
    if not found.slopes:
        return Table(header, rows)
    scale = target.name if target.classes is None else f"log-odds of {quoted(target.classes[-1:])}"
    scale = f"log({scale})" if target.loss.name == "poisson" else scale
    header.append(f"{'Your' if found.name == USERS_MODEL else 'The'} line's coefficient, in {printable(scale)}")
    for row, group in zip(rows, rises, strict=True):
        row.append(_slopes_text([slope for slope in found.slopes if slope.group == group], found.problem.encoder))
    return Table(header, rows)


def by_group(importance: dict[str, float], groups: tuple[Group, ...]) -> dict[Group, float]:
    """In the same order. A column that is in none of `groups` stands alone."""
    group_of = {name: group for group in groups for name in group}
    return {group_of.get(name, (name,)): rise for name, rise in importance.items()}


def group_name(group: Group) -> str:
    return listed(group) if len(group) <= NAMES_SHOWN else f"{group[0]}, {group[1]} and {len(group) - 2:,} more"


def _rise_text(unit: Unit, error: float, rise: float) -> str:
    if rise <= LEAST_RISE * error:
        return NO_WORSE
    return unit.change(error, error + rise).removeprefix(unit.name).strip()


def _slopes_text(slopes: list[Slope], encoder: Encoder) -> str:
    """A number's slope and then its gaps' shift, or the largest shifts of the categories."""
    largest = sorted(slopes, key=lambda slope: (slope.is_shift, -abs(slope.value)))
    parts = [_slope_text(slope, encoder) for slope in largest[:SLOPES_SHOWN]]
    return ", ".join(parts or [UNSURE]) + (", …" if len(slopes) > len(parts) else "")


def _slope_text(slope: Slope, encoder: Encoder) -> str:
    value = f"{'+' if slope.value > 0 else ''}{figure(slope.value)}"
    column, is_alone = slope.group[0], len(slope.group) == 1
    if slope.is_shift:
        return f"{value} if {slope.input.removeprefix(f'{column}=') if is_alone else slope.input}"
    is_time = encoder.kinds[encoder.names.index(column)] in (DATES, DURATIONS) if encoder.kinds else False
    return f"{value} a {'day' if is_time else 'unit'}{'' if is_alone else f' of {column}'}"
