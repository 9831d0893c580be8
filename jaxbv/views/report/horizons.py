"""How far ahead the errors of rows in time order were measured."""

from jaxbv.data.problem import Problem
from jaxbv.data.rows import Rows
from jaxbv.data.timeline import timeline_of
from jaxbv.grid.splits import Splits
from jaxbv.text.calendar import span_of
from jaxbv.text.messages import quoted
from jaxbv.views.words import DIGITS


def horizons(problem: Problem, splits: Splits, test: Rows | None) -> tuple[str, str]:
    """The longest of the folds, and that of the test rows. The second is empty unless those are known to be later."""
    timeline = timeline_of(problem)
    if not timeline.time:
        rows = max(val.max() - train.max() for train, val in splits)
        return f"{rows:,} row{'s' * int(rows != 1)} ahead", ""

    def told(length: float) -> str:
        if timeline.is_in_days:
            return f"{span_of(length)} ahead"
        return f"{float(f'{length:.{DIGITS}g}'):,.10g} ahead in {quoted([timeline.time])}"

    times = timeline.times(problem, problem.data)
    tested = 0 if test is None else timeline.times(problem, test).max() - times.max()
    return told(max(times[val].max() - times[train].max() for train, val in splits)), told(tested) if tested > 0 else ""
