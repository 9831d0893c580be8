"""A progress bar for long sweeps, shown only where a person is watching."""

import sys
import time

QUIET_SECONDS = 2.0


class Progress:
    def __init__(self, cells: int) -> None:
        self.cells, self.done, self.width = cells, 0, 0
        self.start = time.monotonic()
        self.watched = sys.stderr is not None and (sys.stderr.isatty() or hasattr(sys.stderr, "parent_header"))

    def advance(self, cells: int) -> None:
        self.done += cells
        elapsed = time.monotonic() - self.start
        if self.watched and elapsed > QUIET_SECONDS and 0 < self.done < self.cells:
            part = self.done / self.cells
            bar = "#" * int(24 * part)
            left = elapsed / part - elapsed
            self._show(f"[{bar:.<24}] {part:4.0%}  {self.done:,} of {self.cells:,} fits, about {left:.0f} s left")

    def _show(self, line: str) -> None:
        print("\r" + line.ljust(self.width), end="" if line else "\r", file=sys.stderr, flush=True)
        self.width = len(line)

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        if self.width:
            self._show("")
