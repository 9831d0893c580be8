"""What a row of the benchmark is."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple


class SelfTimed(NamedTuple):
    """From a peer in another process, whose start is no part of its time."""

    seconds: float
    answer: Any


class Peer(NamedTuple):
    name: str
    run: Callable[..., Any]  # takes the job's data, and then the splits of jaxbv's result if that has any
    within: float | None = 1e-8  # of jaxbv's answer, relative to it. None where the two give different things
    prepare: Callable[..., tuple] | None = None  # changes those arguments, outside its time
    times: float = 1  # it does one part in so many of the job
    part: Callable[[Any], Any] = lambda answer: answer  # that part of jaxbv's answer
    is_present: bool = True


def validation_errors(result: Any, *_: Any) -> Any:
    return result.val_error.squeeze()


def itself(result: Any, *_: Any) -> Any:
    return result


class Job(NamedTuple):
    name: str
    data: Callable[[int], tuple]  # from a seed
    run: Callable[..., Any]  # takes the data
    peers: tuple[Peer, ...] = ()
    answer: Callable[..., Any] = validation_errors  # from the result and the data, outside its time
    clock: Callable[[], float] = time.perf_counter
    runs_once: bool = False  # whether it is so long that its first run will do
