"""A diagnosis of format 3, which held some of its sentences in a summary."""

from typing import Any


def without_summary(values: dict[str, Any]) -> dict[str, Any]:
    others = {name: value for name, value in values.items() if name != "summary"}
    return {"column_groups": ()} | others | values.get("summary", {})
