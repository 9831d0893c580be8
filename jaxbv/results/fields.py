"""A public result is made from the fields of an inner one, to which it adds the means to print, draw and store it."""

from dataclasses import fields
from typing import Any


def fields_of(value: Any) -> dict[str, Any]:
    return {field.name: getattr(value, field.name) for field in fields(value)}
