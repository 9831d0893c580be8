"""Ctrl-C ends the command at once, and leaves nothing behind."""

import signal
import sys
import time

import pytest
from reference import start_python

from jaxbv.cli.main import main

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send Ctrl-C to one process")

PATIENCE = 2  # seconds
COMMAND = """
    import pathlib, signal, sys, time
    from jaxbv.cli.main import main

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a job in the background starts with it ignored
    moment = sys.argv.pop(1)

    def ready():
        print("ready", flush=True)

    def long_call(*_, **__):
        import numpy as np
        matrix = np.random.default_rng(0).random((4000, 4000))
        ready()
        np.linalg.svd(matrix)

    def slow_write(path, content):
        path.write_text("half")
        ready()
        time.sleep(60)

    def at_import(event, arguments):
        if event == "import" and arguments[0] == "jaxlib":
            ready()

    if moment == "import":
        sys.addaudithook(at_import)
    elif moment == "write":
        pathlib.Path.write_bytes = slow_write
    elif moment == "lapack":
        import jaxbv.cli.sweep
        jaxbv.cli.sweep.sweep = long_call
    else:
        import jax.monitoring
        jax.monitoring.register_event_duration_secs_listener(lambda event, *_, **__: "mlir" in event and ready())
    raise SystemExit(main())
"""


@pytest.mark.slow
@pytest.mark.parametrize("moment", ["import", "compilation", "lapack", "write"])
def test_ctrl_c_exits_with_130_at_once(tmp_path, moment):
    file = tmp_path / "data.csv"
    file.write_text("x,y\n" + "".join(f"{i}.5,{i * i % 17}\n" for i in range(30)))
    with start_python(COMMAND, moment, "sweep", file, "--degrees", "1", "--lams", "1", "--out", tmp_path) as process:
        try:
            assert process.stdout.readline() == "ready\n", process.stderr.read()
            if moment == "lapack":
                time.sleep(0.3)  # until the call is under way
            process.send_signal(signal.SIGINT)
            _, err = process.communicate(timeout=PATIENCE)
        finally:
            process.kill()
    assert process.returncode == 130 and "stopped" in err and "Traceback" not in err
    assert list(tmp_path.iterdir()) == [file]


def test_a_call_from_python_leaves_the_signal_to_its_program(monkeypatch):
    def interrupted(given):
        raise KeyboardInterrupt

    before = signal.getsignal(signal.SIGINT)
    monkeypatch.setattr("jaxbv.cli.sweep.run", interrupted)
    assert main(["sweep", "data.csv"]) == 130 and signal.getsignal(signal.SIGINT) is before
