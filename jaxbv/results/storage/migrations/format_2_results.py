"""Today's result of one in format 2."""

from collections.abc import Callable
from typing import Any

from jaxbv.results.storage import diagnoses, results
from jaxbv.results.storage.migrations import format_2, format_2_diagnosis, format_2_gradients, format_3
from jaxbv.results.storage.migrations.format_2 import Node, Values

KINDS = results.KINDS | diagnoses.KINDS
_RENAMED = {
    "network diagnosis": "diagnosis",
    "tree check": "gradient check",
    "layers": "mlp init",
    "forward": "mlp apply",
}
# Format 2 worked out parts of these only when they were read.
_FINISHED: dict[str, Callable[[Values], Any]] = {
    "diagnosis": format_2_diagnosis.diagnosis,
    "network diagnosis": format_2_diagnosis.diagnosis,
    "recommendation": format_2_diagnosis.recommendation,
    "gradient check": format_2_gradients.of_linear_model,
    "tree check": format_2_gradients.of_pytree,
}


def read_format_2(node: Node) -> Any:
    kind = _RENAMED.get(node.kind, node.kind)
    if kind not in KINDS:
        raise ValueError(f"This pickle holds an inner part of jaxbv, its {kind}. Only results and models open again.")
    if node.kind in _FINISHED:
        return _FINISHED[node.kind](node.values)
    return KINDS[kind].read(format_3.migrated(kind, format_2.migrated(node)))
