"""One progress display for a whole call, shown only where a person is watching."""

import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from contextvars import ContextVar
from importlib.util import find_spec
from typing import Any

QUIET_SECONDS = 2.0


class Display:
    """It appears once the call has been going for a while, and leaves no trace."""

    def __init__(self) -> None:
        self.start = time.monotonic()
        self.stage, self.fits, self.done = "Fitting", 0, 0
        self._bar: Any = None
        self._lock, self._is_abandoned = threading.Lock(), False
        in_notebook = hasattr(sys.stderr, "parent_header")
        self._watched = sys.stderr is not None and (in_notebook or sys.stderr.isatty())

    def expect(self, fits: int) -> None:
        with self._lock:
            if self.done >= self.fits:  # or else this job runs beside another
                self.fits = self.done = 0
            self.fits += fits
        self.advance(0)

    def announce(self, text: str) -> None:
        if self._watched:
            print(text, file=sys.stderr)

    def abandon(self) -> None:
        """Stop each job that reports here, at its next report."""
        self._is_abandoned = True

    def advance(self, fits: int) -> None:
        if self._is_abandoned:
            raise CancelledError
        with self._lock:
            self.done += fits
            self._draw()

    def _draw(self) -> None:
        is_due = self._watched and time.monotonic() - self.start > QUIET_SECONDS
        if not is_due or find_spec("rich") is None:  # a bare GPU machine may lack it
            return
        if self._bar is None:
            self._bar = _started_bar()
        task = self._bar.task_ids[0]
        self._bar.update(task, description=self.stage, total=self.fits, completed=self.done, refresh=True)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.stop()


def _started_bar() -> Any:
    from rich import progress
    from rich.console import Console

    # In a notebook, rich's own display would need ipywidgets.
    console = Console(stderr=True, force_terminal=True, force_jupyter=False)
    count = "{task.completed:,.0f} of {task.total:,.0f} fits"
    columns = ("{task.description}", progress.BarColumn(), count, progress.TimeRemainingColumn())
    bar = progress.Progress(*columns, console=console, transient=True, auto_refresh=False, redirect_stdout=False)
    bar.add_task("")
    bar.start()
    console.show_cursor()  # a process that Ctrl-C ends would leave it hidden
    return bar


_display: ContextVar[Display | None] = ContextVar("display", default=None)


@contextmanager
def showing(stage: str | None = None) -> Iterator[Display]:
    """The display of the enclosing block, or a new one if there is none. `stage` names the work from here on."""
    outer = _display.get()
    display = outer or Display()
    display.stage = stage or display.stage
    token = _display.set(display)
    try:
        yield display
    finally:
        _display.reset(token)
        if outer is None:
            display.close()
