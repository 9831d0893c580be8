"""Verdicts, recommendations and forecasts on simulated problems, against their known truth."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import NamedTuple
from unittest import mock

import numpy as np
from truth import World

import jaxbv
from jaxbv.diagnosis.forecast import Forecast
from jaxbv.diagnosis.measuring import families

SETS = 40  # fresh training sets behind each true figure
MODELS_TRIED = 5


class Case(NamedTuple):
    world: World
    given: str  # the diagnosis's verdict
    val_error: float
    forecasts: tuple[Forecast, Forecast]  # at four times the rows: of this model, and of the recommended
    verdict: str | None  # the true one, if the case is clear
    regret: float
    later: float  # the true error at four times the rows
    best_later: float  # the same for the best model there


def true_verdict(noise: float, bias2: float, variance: float) -> str | None:
    """None where the case is not clear."""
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
        forecasts = (result.forecast(4 * world.rows), result.recommended.forecast(4 * world.rows))
        found.append(
            Case(
                world,
                result.verdict,
                result.val_error,
                forecasts,
                verdict,
                regret,
                errors_later[row, column],
                errors_later.min(),
            )
        )
    return found


@contextmanager
def other_families_fitted_once() -> Iterator[None]:
    """The other families' fits do not depend on the model under diagnosis, so one data set's five can share them."""
    trials, kept = families.other_families, []

    def remembered(*arguments):
        if not kept:
            kept.extend(map(cache, trials(*arguments)))
        return kept

    with mock.patch.object(families, "other_families", remembered):
        yield


def study(worlds: list[World]) -> None:
    every = []
    for world in sorted(worlds, key=lambda world: (world.rows, world.inputs)):  # equal shapes share their programs
        with other_families_fitted_once():
            every += cases(world)
    summarise(every)


def summarise(every: list[Case]) -> None:
    clear = [case for case in every if case.verdict]
    print(f"{len(every)} cases, {len(clear)} clear")
    print(f"right verdicts: {np.mean([case.given == case.verdict for case in clear]):.1%}")
    for (true, given), count in sorted(Counter((case.verdict, case.given) for case in clear).items()):
        print(f"  {true} called {given}: {count}")
    regret = np.percentile([case.regret for case in every], [50, 90])
    print("recommended over best: median {:.3f}, 90th percentile {:.3f}".format(*regret))

    overfit = [case for case in every if case.verdict == "high_variance"]
    forecast = np.median([abs(np.log(c.forecasts[0].error / c.later)) for c in overfit])
    unchanged = np.median([abs(np.log(case.val_error / case.later)) for case in overfit])
    print(f"forecast on high variance: median |log ratio| {forecast:.3f}, against {unchanged:.3f} for no change")
    for name, group, own in (("all", every, True), ("high variance", overfit, True), ("recommended", every, False)):
        held = []
        for case in group:
            at = case.forecasts[0 if own else 1]
            held.append(at.low <= (case.later if own else case.best_later) <= at.high)
        print(f"intervals that hold the truth, {name}: {np.mean(held):.1%}")
