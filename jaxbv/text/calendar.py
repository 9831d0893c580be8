"""Lengths of time in words."""

DAYS_IN = {"year": 365.25, "month": 365.25 / 12, "week": 7.0, "day": 1.0, "hour": 1 / 24, "minute": 1 / 1440}
SECOND = 1 / 86_400
TOLERANCE = 0.04  # of a length, by which a whole number of some unit may miss it


def span_of(days: float) -> str:
    """Such as "11 weeks": in the longest unit of which it is about a whole number."""
    fitting = (each for each in DAYS_IN.items() if abs(days - round(days / each[1]) * each[1]) < TOLERANCE * days)
    unit, length = next(fitting, ("second", SECOND))
    count = round(days / length)
    return f"{count:,} {unit}{'s' * (count != 1)}"
