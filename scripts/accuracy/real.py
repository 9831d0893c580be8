"""Diagnose samples of large public tables, and judge each answer on the rows that the sample left out."""

from typing import NamedTuple

import numpy as np
from tables import Sample, Table, error_of, trees_error

import jaxbv

FEW_ROWS, ROWS = 250, 1000
MUCH, LITTLE = 0.15, 0.05  # of the line's error


class Outcome(NamedTuple):
    """Errors are on the scored rows."""

    found: jaxbv.Diagnosis
    line: float
    recommended: float
    winner: float


def outcome(sample: Sample, rows: int) -> Outcome:
    X, y, loss = sample.X.iloc[:rows], sample.y[:rows], "logistic" if sample.classes else "squared"
    found = jaxbv.diagnose(X, y, loss=loss)

    def error(model: jaxbv.Model) -> float:
        predict = model.predict_proba if sample.classes else model.predict
        return error_of(predict(sample.X.iloc[sample.scored]), sample.y[sample.scored])

    return Outcome(found, *map(error, (jaxbv.fit(X, y, loss=loss), found.recommended.model, found.winner.model)))


def is_fair(verdict: str, removed: float) -> bool:
    """`removed` is the share of the line's error that the better of the trees and the winner takes away."""
    return not (verdict == "good_fit" and removed >= MUCH) and not (verdict == "high_bias" and removed < LITTLE)


def study(tables: tuple[Table, ...]) -> None:
    print("| table | verdict | winner | its error | the trees' | recommended | at 250 rows: winner | recommended |")
    print("|---" * 8 + "|")
    over_trees, over_line, fair, held = [], [], [], []
    for table in tables:
        sample = table.sample()
        few, many, trees = outcome(sample, FEW_ROWS), outcome(sample, ROWS), trees_error(sample, ROWS)
        at = few.found.winner.forecast(ROWS)
        over_trees.append(many.winner / trees)
        over_line += [(own.winner / own.line, own.recommended / own.line) for own in (few, many)]
        fair.append(is_fair(many.found.verdict, 1 - min(trees, many.winner) / many.line))
        held.append(at.low <= many.winner <= at.high)
        shares = (*np.array([many.winner, trees, many.recommended]) / many.line, *over_line[-2])
        names = (table.name, many.found.verdict.replace("_", " "), many.found.winner.family)
        print("|", " | ".join([*names, *(f"{share:.2f}" for share in shares)]), "|", flush=True)

    worst = ", ".join(f"{ratio:.2f}" for ratio in sorted(over_trees)[:-4:-1])
    print(f"\nwinner over trees: geometric mean {np.exp(np.mean(np.log(over_trees))):.3f}; the worst are {worst}")
    print("at worst over the line: winner {:.2f}, recommended {:.2f}".format(*np.max(over_line, axis=0)))
    print(f"fair verdicts: {sum(fair)} of {len(fair)}")
    print(f"intervals from {FEW_ROWS} rows that hold the truth at {ROWS:,}: {sum(held)} of {len(held)}")
