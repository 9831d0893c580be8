"""End the process at Ctrl-C, whatever it is doing.

Python runs a signal's handler only between steps of the main thread, which may be in compiled code for minutes. And a
KeyboardInterrupt that unwinds an import or a compilation can crash the interpreter as it shuts down. So another thread
waits for the signal, and ends the process without unwinding anything.
"""

import os
import signal
import socket
import threading
from contextlib import suppress

from jaxbv.views import files

EXIT_CODE = 130
MESSAGE = "\njaxbv: stopped.\n"
STANDARD_ERROR = 2


def exit_at_ctrl_c() -> None:
    """For the rest of the process's life, unless its parent or the calling program has other plans for the signal."""
    is_main_thread = threading.current_thread() is threading.main_thread()
    if not is_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        return
    receiver, sender = socket.socketpair()  # Windows can wake a socket, but no pipe
    sender.setblocking(False)
    signal.set_wakeup_fd(sender.detach())  # the interpreter writes each signal's number there, from any thread
    signal.signal(signal.SIGINT, lambda *_: _stop())
    threading.Thread(target=_watch, args=(receiver,), name="jaxbv-interrupt", daemon=True).start()


def _watch(receiver: socket.socket) -> None:
    while number := receiver.recv(1):
        if number[0] == signal.SIGINT:
            _stop()


def _stop() -> None:
    files.abandon_drafts()
    with suppress(OSError):
        os.write(STANDARD_ERROR, MESSAGE.encode())
    os._exit(EXIT_CODE)
