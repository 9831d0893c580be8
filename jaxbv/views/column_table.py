"""The table of the columns that matter."""

from jaxbv.diagnosis.findings import Findings
from jaxbv.inputs.arrays import DATES, DURATIONS
from jaxbv.inputs.encoding import Encoder
from jaxbv.text.messages import printable, quoted
from jaxbv.views.page import Table
from jaxbv.views.words import figure, plain_unit

SLOPES_SHOWN = 2


def column_table(found: Findings) -> Table:
    """For each column, the best model's error with it shuffled, and the line's slope along it."""
    unit, target, is_exact = plain_unit(found.problem), found.problem.target, found.is_exact(found.winner)
    error = 0.0 if is_exact else found.winner.val_error
    rows = [
        [name, unit.change(error, error + rise).removeprefix(unit.name).strip()]
        for name, rise in found.importance.items()
        if not is_exact or rise > found.sweep.resolution
    ]
    header = ["Column", f"Best model's {unit.name} if it is shuffled"]
    if not found.coefficients:
        return Table(header, rows)
    scale = target.name if target.classes is None else f"log-odds of {quoted(target.classes[-1:])}"
    scale = f"log({scale})" if target.loss.name == "poisson" else scale
    header.append(f"Your line's coefficient, in {printable(scale)}")
    return Table(header, [[*row, _slopes_of(row[0], found.coefficients, found.problem.encoder)] for row in rows])


def _slopes_of(column: str, slopes: dict[str, float], encoder: Encoder) -> str:
    """A number's slope and then its gaps' shift, or the largest shifts of a column's categories."""
    own = {name: slopes[name] for name, source in zip(encoder.inputs, encoder.sources, strict=True) if source == column}
    shifts = {name.removeprefix(f"{column}="): value for name, value in own.items() if name != column and value}
    largest = sorted(shifts, key=lambda name: -abs(shifts[name]))[:SLOPES_SHOWN]
    parts = [f"{_signed(shifts[name])} if {name}" for name in largest]
    if column in own:
        is_time = encoder.kinds[encoder.names.index(column)] in (DATES, DURATIONS) if encoder.kinds else False
        parts.insert(0, f"{_signed(own[column])} a {'day' if is_time else 'unit'}")
    return ", ".join(parts or ["0"]) + (", …" if len(shifts) > len(largest) else "")


def _signed(value: float) -> str:
    return f"{'+' if value >= 0 else ''}{figure(value)}"
