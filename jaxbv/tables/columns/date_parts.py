"""The parts of a date that come round again: its month, weekday and hour."""

import pandas as pd

MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")  # in any locale
WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
HOURS = tuple(f"{hour:02}" for hour in range(24))
# The rows must span a whole cycle, or a part would only repeat the trend.
LEAST_DAYS = {"month": 364, "weekday": 7, "hour": 1}
FEWEST_ROWS_A_VALUE = 2


def part(dates: pd.Series, name: str) -> pd.Series:
    """As categories in the calendar's order, with NaN for a missing date."""
    places, labels = {
        "month": (dates.dt.month - 1, MONTHS),
        "weekday": (dates.dt.day_of_week, WEEKDAYS),
        "hour": (dates.dt.hour, HOURS),
    }[name]
    named = places.map(dict(enumerate(labels))).astype(object)
    return named.astype(pd.CategoricalDtype(labels)).cat.remove_unused_categories()


def spanned(dates: pd.Series) -> tuple[str, ...]:
    """The parts that these dates can tell the effect of."""
    dates = dates.dropna()
    days = (dates.max() - dates.min()).days
    is_monthly = dates.dt.day.nunique() == 1 or dates.dt.is_month_end.all()  # so its weekday is an accident
    return tuple(
        name
        for name, least in LEAST_DAYS.items()
        if days >= least
        and 1 < part(dates, name).nunique() <= len(dates) / FEWEST_ROWS_A_VALUE
        and not (name == "weekday" and is_monthly)
    )
