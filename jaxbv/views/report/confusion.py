"""Which classes a model mistakes for which, as parts of a page."""

import numpy as np

from jaxbv.models.fitting import Outcome
from jaxbv.sweeps.scores import confusion
from jaxbv.views.page import Part, Table, long_table

MOST_COLUMNS = 8  # classes that fit side by side
CLASSES_LISTED, MISTAKES_NAMED = 15, 2


def confusion_table(outcome: Outcome, rows: str) -> list[Part]:
    """The whole matrix for a few classes, and otherwise a line for each. `rows` says which rows those are."""
    assert outcome.target.classes is not None
    counts, labels = confusion(outcome), [f"{label}" for label in outcome.target.classes]
    corner = f"Actual, on {rows}"
    if len(labels) <= MOST_COLUMNS:
        lines = [(label, *(f"{n:,.0f}" for n in line)) for label, line in zip(labels, counts, strict=True)]
        return [Table((corner, *(f"Predicted {label}" for label in labels)), lines)]

    most_mistakes_first = np.argsort(counts.diagonal() - counts.sum(1), kind="stable")
    lines = [_line(counts, labels, code) for code in most_mistakes_first]
    table = Table((corner, "Rows", "Recall", "Precision", "Most often predicted instead"), lines)
    return long_table(table, CLASSES_LISTED, "more, with as many mistakes or fewer")


def _line(counts: np.ndarray, labels: list[str], code: int) -> tuple[str, ...]:
    right, actual, predicted = counts[code, code], counts[code].sum(), counts[:, code].sum()
    recall, precision = (f"{right / total:.0%}" if total else "–" for total in (actual, predicted))
    others = [other for other in np.argsort(-counts[code], kind="stable") if other != code and counts[code, other]]
    mistakes = ", ".join(f"{labels[other]} ({counts[code, other]:,.0f})" for other in others[:MISTAKES_NAMED])
    return labels[code], f"{actual:,.0f}", recall, precision, mistakes
