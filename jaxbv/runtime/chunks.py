"""Cut a batch into calls of one length, each of which fits in memory and is soon done."""

import itertools
from collections.abc import Iterator
from typing import Any, TypeVar

import numpy as np

from jaxbv.runtime.devices import HOST_BUDGET, Placement

FLOAT_BYTES = 8
CHUNK_SECONDS = 0.5  # short enough for a live progress bar and a prompt Ctrl-C
# A GPU's batched `eigh` takes a workspace for each matrix, which may be far larger than the matrix.
WORKSPACE_BYTES, LARGEST_BATCH = 2 * 2**20, 2048
ITEMS_A_CORE = 4  # from this many, a chunk is padded so that the cores share it evenly

Item = TypeVar("Item")


def ceil_div(count: Any, length: Any) -> Any:
    """How many runs of `length` hold `count`."""
    return (count + length - 1) // length


def round_up(count: int, step: int) -> int:
    return ceil_div(count, step) * step


def equal_length(items: int, most: float) -> int:
    """The length of the fewest equal runs, of at most `most`, that hold `items`."""
    runs = ceil_div(items, max(1, int(most)))
    return ceil_div(items, runs)


def even_wave(calls: int, cores: int) -> int:
    """How many calls to run at once. On two cores, five are done sooner as three and two than as two, two and one."""
    return ceil_div(calls, max(calls // cores, 1))


def chunk_length(items: int, flops: float, size: float, placement: Placement, host_size: float = 1) -> int:
    """How many items go into one call. Each is `flops` work, `size` bytes on its device and `host_size` on the host."""
    devices, cores = len(placement.devices), placement.cores
    most = min(placement.budget / size, CHUNK_SECONDS * placement.flops / flops)
    most = min(most, HOST_BUDGET / (host_size * devices))
    if placement.accelerated:
        most = min(most, placement.budget / WORKSPACE_BYTES, LARGEST_BATCH)
    length = equal_length(ceil_div(items, devices), most)
    if length >= ITEMS_A_CORE * cores:
        length = round_up(length, cores)
    return length * devices


def chunks(items: np.ndarray, length: int) -> Iterator[tuple[np.ndarray, int]]:
    """Runs of `length` items, the last padded with repeats, and how many of each are real."""
    for start in range(0, len(items), length):
        yield items.take(np.arange(start, start + length), mode="clip"), min(length, len(items) - start)


def span(rising: np.ndarray) -> slice:
    """From the first of some indices to the last."""
    return slice(rising[0], rising[-1] + 1)


def waves(calls: Iterator[Item], count: int) -> Iterator[list[Item]]:
    """`count` calls at a time, to run in parallel."""
    while wave := list(itertools.islice(calls, count)):
        yield wave
