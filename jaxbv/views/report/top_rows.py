"""For two classes, how much of the rarer one is among the rows that the best model ranks highest."""

import numpy as np

from jaxbv.diagnosis.findings import Examination
from jaxbv.sweeps.scores import TOP_SHARES, rarest_class, top_recalls
from jaxbv.text.messages import quoted
from jaxbv.views.words import listed


def top_rows(found: Examination) -> str:
    """A sentence on the test rows or, without those, on the validation rows. Nothing for any other target."""
    problem, winner, classes = found.problem, found.winner, found.problem.target.classes
    if classes is None or len(classes) != 2 or found.verdict == "no_signal":
        return ""
    if found.test is not None and winner.test_scores is not None:
        where, recalls = "test", winner.test_scores
    elif winner.out_of_fold is not None:
        rows, log_odds = winner.out_of_fold
        where, recalls = "validation", top_recalls(problem, log_odds, problem.scored.y[rows], problem.scored.w[rows])
    else:
        return ""
    caught = [recalls.get(name, np.nan) for name in TOP_SHARES]
    if np.isnan(caught).any():
        return ""
    rare = quoted([classes[rarest_class(problem)]])
    shares, catches = (listed([f"{share:.0%}" for share in each]) for each in (TOP_SHARES.values(), caught))
    return f"Ranked by its probability of {rare}, the top {shares} of the {where} rows hold {catches} of that class."
