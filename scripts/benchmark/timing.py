"""Time one job beside its peers. No peer's time is given unless its answer agrees with jaxbv's."""

import subprocess
import sys
import time
from collections.abc import Callable
from itertools import cycle
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from job import Job, Peer, SelfTimed

TRIES = 3
SHORTEST, PATIENCE = 0.3, 5.0  # seconds. A quick call is repeated for the first, and none is after the second
REST = 0.15  # seconds before each tool, since the last one's threads spin on for a while


class Start(NamedTuple):
    seconds: float
    peak: float  # GiB


class Lead(NamedTuple):
    seconds: float
    peer: str


def first_call(job: Job, scale: float, seed: int) -> Start:
    """In a new process, which has the cache of this one."""
    command = [sys.executable, Path(__file__).with_name("fresh.py"), job.name, str(scale), str(seed)]
    return Start(*map(float, subprocess.check_output(command).split()))


def timed(clock: Callable[[], float], function: Callable[..., Any], arguments: tuple) -> tuple[float, Any]:
    start = clock()
    result = function(*arguments)
    return result if isinstance(result, SelfTimed) else (clock() - start, result)


def _best(job: Job, function: Callable[..., Any], cases: list[tuple]) -> tuple[float, list[Any]]:
    """The least time, and a result for each case that there was time for."""
    time.sleep(REST)
    start, least, results = time.perf_counter(), np.inf, []
    for tries, case in enumerate(cycle(cases), 1):
        seconds, result = timed(job.clock, function, case)
        least, spent = min(least, seconds), time.perf_counter() - start
        results += [result][: len(cases) - len(results)]
        if spent > PATIENCE or (tries >= len(cases) and spent > SHORTEST):
            break
    return least, results


def warm(job: Job) -> tuple[float, Lead | None]:
    """jaxbv's time, and that of the fastest peer."""
    first, *cases = map(job.data, range(1 + TRIES))
    job.run(*first)
    seconds, results = _best(job, job.run, cases)
    if not all(np.all(getattr(result, "failures", "") == "") for result in results):
        sys.exit(f"{job.name}: a cell did not converge, so the time means nothing.")
    leads = [_of_peer(job, peer, cases, results) for peer in job.peers if peer.is_present]
    return seconds, min(filter(None, leads), default=None)


def _of_peer(job: Job, peer: Peer, cases: list[tuple], results: list[Any]) -> Lead | None:
    def arguments(case: tuple, result: Any) -> tuple:
        if hasattr(result, "splits"):
            case = (*case, None if result.splits.leaves_one_out else list(result.splits))
        return peer.prepare(*case) if peer.prepare else case

    seconds, answers = _best(job, peer.run, list(map(arguments, cases, results)))
    for theirs, result, case in zip(answers, results, cases, strict=False) if peer.within else ():
        ours = peer.part(job.answer(result, *case))
        gap = np.max(np.abs(theirs - ours)) / np.mean(np.abs(ours))
        if not gap <= peer.within:
            print(f"{job.name}: {peer.name} is left out, since its answer is {gap:.1e} from jaxbv's.", file=sys.stderr)
            return None
    return Lead(seconds * peer.times, peer.name)
