"""A result is the numbers of a lower floor, with the means to print, draw and store them."""

from typing import Any, TypeVar

Result = TypeVar("Result")


def promoted(kind: type[Result], numbers: object, **more: Any) -> Result:
    """`numbers` as its subclass `kind`, with all that it has worked out so far."""
    result = object.__new__(kind)
    vars(result).update(vars(numbers), **more)
    return result
