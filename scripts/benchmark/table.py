"""Print the benchmark's lines, each once its answers agree with jaxbv's."""

import sys

import numpy as np

HEADING = "| job | tool | first run | later run | warm | |\n|---|---|---|---|---|---|"


def row(
    job: str, tool: str, warm: float | None, first: float | None = None, note: str = "", later: float | None = None
) -> None:
    times = " | ".join("" if seconds is None else f"{seconds:.3g}" for seconds in (first, later, warm))
    print(f"| {job} | {tool} | {times} | {note} |", flush=True)


def agree(theirs: np.ndarray, ours: np.ndarray, within: float, who: str) -> str:
    gap = np.max(np.abs(theirs / ours - 1))
    if not gap <= within:
        sys.exit(f"{who} differs from jaxbv by {gap:.1e}, more than {within:.0e}, so its time means nothing.")
    return f"agrees to {gap:.0e}"


def against(job: str, tool: str, ours: float, runs: list, expected: list, within: float, times: float = 1) -> float:
    """Report a peer's `runs` of (seconds, errors). It did 1/`times` of the job."""
    notes = [agree(errors, wanted, within, tool) for (_, errors), wanted in zip(runs, expected, strict=False)]
    seconds = min(seconds for seconds, _ in runs) * times
    row(job, tool, seconds, note=f"{seconds / ours:,.1f}× jaxbv's warm time; {notes[0]}")
    return seconds
