"""A problem with the user's `extra_features` after its own columns."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from jaxbv.data.problem import Problem
from jaxbv.data.reading import source_of
from jaxbv.data.rows import Rows
from jaxbv.data.source import DenseRows
from jaxbv.inputs import arrays, frames
from jaxbv.inputs.encoding import Encoder

NAME = "extra_features"


def encoded(problem: Problem, extra: Sequence[Any]) -> Problem:
    text = frames.among_names(problem.fitting.text or (), extra[0])
    more = Encoder.learn(extra[0], NAME, problem.fitting.fills, text).with_words(extra[0], problem.data.w, NAME)
    if not more.named:
        more = replace(more, names=tuple(f"extra{j}" for j in range(len(more.names))))
    if more.fills:
        more = more.with_gaps(extra[0], problem.data.w, extra[-1], NAME)

    def side_by_side(rows: Rows, columns: Any) -> DenseRows:
        matrix = more.matrix(columns, NAME, lenient=True)
        added = DenseRows.of(matrix if more.texts else source_of(matrix).take())
        arrays.same_rows(len(rows), added.array, NAME)
        return DenseRows.of(rows.source.stored()).beside(added)

    data, val = problem.data, problem.validation
    source, varies = side_by_side(data, extra[0]).without_jitter()
    val = val and val.with_source(side_by_side(val, extra[-1]))
    encoder = problem.encoder.followed_by(more)
    return replace(problem, encoder=encoder, data=data.with_source(source), validation=val, varies=varies)
