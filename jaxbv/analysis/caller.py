"""Warnings that point at the user's own line."""

import inspect
import warnings


def warn(message: str) -> None:
    """Python shows a warning once for each line, so one that pointed into jaxbv would be silent the second time."""
    frame, depth = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("jaxbv."):
        frame, depth = frame.f_back, depth + 1
    warnings.warn(message, stacklevel=depth)
