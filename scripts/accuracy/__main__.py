"""Measure `diagnose` against known truth: python scripts/accuracy regression|classification [--first SEED]"""

import argparse
import warnings
from collections import Counter
from typing import NamedTuple

import numpy as np
from truth import World

import jaxbv

SETS = 40  # fresh training sets behind each true figure
MODELS_TRIED = 5


class Case(NamedTuple):
    world: World
    diagnosis: jaxbv.Diagnosis
    verdict: str | None  # the true one, if the case is clear
    regret: float
    later: float  # the true error at four times the rows
    best_later: float  # the same for the best model there


def true_verdict(noise: float, bias2: float, variance: float) -> str | None:
    error = noise + bias2 + variance
    if bias2 + variance < 0.05 * error:
        return "good_fit"
    if max(bias2, variance) > max(0.2 * error, 3 * min(bias2, variance)):
        return "high_bias" if bias2 > variance else "high_variance"
    return None


def cases(world: World) -> list[Case]:
    """One data set, diagnosed at its truly best model and at others drawn from the whole grid."""
    rng = np.random.default_rng([world.seed, 2])
    X, y = world.draw(world.rows, rng)
    lams = np.logspace(-3, 4, 8) if world.classes else np.append(0, np.logspace(-3, 4, 8))
    degrees = range(1, world.top + 1)
    now, later = ([world.truth(d, lams, k * world.rows, SETS // min(k, 2)) for d in degrees] for k in (1, 4))
    errors, errors_later = (np.array([sum(parts) for parts in truths]) for truths in (now, later))
    cells = {np.unravel_index(errors.argmin(), errors.shape), (rng.integers(world.top), 0)}
    while len(cells) < MODELS_TRIED:
        cells.add((rng.integers(world.top), rng.integers(len(lams))))
    found, chosen = [], {}
    for row, column in sorted(cells):
        result = jaxbv.diagnose(X, y, degree=int(row) + 1, lam=lams[column])
        choice = (result.recommended.degree, result.recommended.lam)
        if choice not in chosen:
            chosen[choice] = sum(world.truth(choice[0], np.array(choice[1:]), world.rows, SETS))[0]
        verdict = true_verdict(now[row][0], now[row][1][column], now[row][2][column])
        regret = chosen[choice] / min(errors.min(), chosen[choice])
        found.append(Case(world, result, verdict, regret, errors_later[row, column], errors_later.min()))
    return found


def summarise(every: list[Case]) -> None:
    clear = [case for case in every if case.verdict]
    print(f"{len(every)} cases, {len(clear)} clear")
    print(f"right verdicts: {np.mean([case.diagnosis.verdict == case.verdict for case in clear]):.1%}")
    for (true, given), count in sorted(Counter((case.verdict, case.diagnosis.verdict) for case in clear).items()):
        print(f"  {true} called {given}: {count}")
    regret = np.percentile([case.regret for case in every], [50, 90])
    print("recommended over best: median {:.3f}, 90th percentile {:.3f}".format(*regret))

    overfit = [case for case in every if case.verdict == "high_variance"]
    forecast = np.median([abs(np.log(c.diagnosis.forecast(4 * c.world.rows).error / c.later)) for c in overfit])
    unchanged = np.median([abs(np.log(case.diagnosis.val_error / case.later)) for case in overfit])
    print(f"forecast on high variance: median |log ratio| {forecast:.3f}, against {unchanged:.3f} for no change")
    for name, group, own in (("all", every, True), ("high variance", overfit, True), ("recommended", every, False)):
        held = []
        for case in group:
            at = (case.diagnosis if own else case.diagnosis.recommended).forecast(4 * case.world.rows)
            held.append(at.low <= (case.later if own else case.best_later) <= at.high)
        print(f"intervals that hold the truth, {name}: {np.mean(held):.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python scripts/accuracy", description=__doc__)
    parser.add_argument("task", choices=("regression", "classification"))
    parser.add_argument("--first", type=int, default=2000, help="the first seed; the method was developed below 2000")
    parser.add_argument("--problems", type=int, default=200)
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    worlds = [World(seed, given.task == "classification") for seed in range(given.first, given.first + given.problems)]
    worlds.sort(key=lambda world: (world.rows, world.inputs))  # equal shapes share their compiled programs
    summarise([case for world in worlds for case in cases(world)])
