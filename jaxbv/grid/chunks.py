"""Cut work into a few repeated shapes that fit in memory, since each new shape is compiled again."""

from collections.abc import Callable, Iterator

import numpy as np

from jaxbv.grid.runtime import Placement

CHUNK_SECONDS = 0.5  # short enough for a live progress bar and a prompt Ctrl-C
WORTH_COMPILING = 1.5  # seconds of padding that justify another shape


def padded(rows: int) -> int:
    """The next of a few row counts: powers of two while rows are cheap, then steps of a sixteenth or less."""
    if rows <= 128:
        return max(16, 1 << (rows - 1).bit_length())
    step = max(64, 1 << (rows.bit_length() - 5))
    return -(-rows // step) * step


def tiles(rows: int, longest: int) -> tuple[int, int]:
    """How many equal tiles of at most about `longest` rows hold `rows`, and their length."""
    rows = padded(int(rows))
    count = -(-rows // longest)
    return count, -(-rows // count)


def buckets(sizes: np.ndarray, flops: Callable[[np.ndarray], np.ndarray], placement: Placement) -> list[np.ndarray]:
    """Group items to be padded to their group's largest. `flops` is the work for one item of each size."""
    order = np.argsort(sizes, kind="stable")
    work = flops(sizes[order].astype(float)) / placement.flops

    def divide(start: int, stop: int) -> list[np.ndarray]:
        saved = (work[stop - 1] - work[start:stop]) * np.arange(1, stop - start + 1)
        cut = start + int(np.argmax(saved)) + 1
        if saved.max() <= WORTH_COMPILING:
            return [np.sort(order[start:stop])]
        return divide(start, cut) + divide(cut, stop)

    return divide(0, len(sizes))


def equal_length(items: int, most: float) -> int:
    """The length of the fewest equal runs, of at most `most`, that hold `items`."""
    return -(-items // -(-items // max(1, int(most))))


def chunk_length(items: int, flops: float, size: float, placement: Placement) -> int:
    """How many items, of `flops` work and `size` bytes each, go into one call."""
    devices, cores = len(placement.devices), placement.cores
    length = equal_length(-(-items // devices), min(placement.budget / size, CHUNK_SECONDS * placement.flops / flops))
    return (-(-length // cores) * cores if length >= 4 * cores else length) * devices


def chunks(items: np.ndarray, length: int) -> Iterator[tuple[np.ndarray, int]]:
    """Runs of `length` items, the last filled up with repeats, and how many of each are real."""
    for start in range(0, len(items), length):
        part = items[start : start + length]
        yield np.pad(part, (0, length - len(part)), mode="edge"), len(part)
