"""Run a subcommand, and turn its failures into messages and exit codes."""

import atexit
import gc
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from jaxbv.cli import interrupt
from jaxbv.text.console import spell_out_on

OBJECTS_A_COLLECTION = 1_000_000


def main(arguments: Sequence[str] | None = None) -> int:
    """Without `arguments` it is the process's own command, and Ctrl-C ends the process at once."""
    if arguments is None:
        interrupt.exit_at_ctrl_c()
        _spare_a_short_process()
    from jaxbv.cli.parser import build, with_codes_attached

    for stream in (sys.stdout, sys.stderr):
        spell_out_on(stream)
    typed = list(sys.argv[1:] if arguments is None else arguments)
    given = build().parse_args(with_codes_attached(typed))
    given.typed = typed
    try:
        from jaxbv.cli.output import notice

        def show(message: object, *_: object) -> None:
            notice(f"Warning: {message}")

        with warnings.catch_warnings():
            warnings.showwarning = show  # type: ignore[assignment]
            return import_module(f"jaxbv.cli.{given.command.replace('-', '_')}").run(given)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python's last flush would fail too
        return 141
    except (ValueError, OSError, MemoryError) as error:
        notice(f"jaxbv: {str(error) or 'Out of memory. Use fewer rows, columns or degrees.'}")
        return 2
    except KeyboardInterrupt:
        sys.stderr.write(interrupt.MESSAGE)
        return interrupt.EXIT_CODE


def _spare_a_short_process() -> None:
    """Imports and tracing make a million objects that live to the end, and looking through them takes seconds."""
    gc.set_threshold(OBJECTS_A_COLLECTION)
    atexit.register(gc.freeze)
    os.environ.setdefault("JAX_TRACEBACK_IN_LOCATIONS_LIMIT", "0")  # source lines inside compiled programs
