"""A user's text inside a message, and warnings that point at the user's own line."""

import difflib
import inspect
import warnings
from collections.abc import Iterable, Mapping
from typing import Any


def printable(text: Any) -> str:
    """A user's text on one line, with no character that a terminal would obey."""
    return "".join(c if c.isprintable() else " " if c.isspace() else ascii(c)[1:-1] for c in str(text))


def as_typed(value: Any) -> str:
    """A parameter's value as Python, on one line. A float has six digits, and stays a float."""
    return " ".join(printable(repr(float(f"{value:.6g}") if isinstance(value, float) else value)).split())


def as_arguments(params: Mapping[str, Any]) -> str:
    """Such as `max_depth=4, C=10`, in those marks. Empty if there are none."""
    typed = ", ".join(f"{printable(name)}={as_typed(value)}" for name, value in params.items())
    return typed and f"`{typed}`"


def quoted(names: Iterable[Any], most: int = 8) -> str:
    shown = [f"'{printable(name)}'" for name in names]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most} more" if len(shown) > most else "")


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest of `known`, or lists them."""
    by_lower = {str(candidate).lower(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name.lower(), by_lower, n=1) or [k for k in by_lower if name.lower() in k][:1]
    return (
        f"Did you mean {quoted([by_lower[nearest[0]]])}?" if nearest else f"There are {quoted(by_lower.values(), 30)}."
    )


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Python shows a warning once for each line, so one that pointed into jaxbv would be silent the second time."""
    frame, depth = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("jaxbv."):
        frame, depth = frame.f_back, depth + 1
    warnings.warn(message, category, stacklevel=depth)
