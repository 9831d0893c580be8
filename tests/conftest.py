import functools
import gc
import os
import sys
from pathlib import Path

import pytest

os.environ.setdefault("MPLBACKEND", "Agg")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # each core has a worker, and idle threads would spin against it
os.environ.setdefault("JAX_TRACEBACK_IN_LOCATIONS_LIMIT", "0")
gc.set_threshold(100_000)  # tracing makes many objects that last

ROOT = Path(__file__).resolve().parents[1]

# The workers, and the processes that tests start, share what they compile.
os.environ["XDG_CACHE_HOME"] = str(ROOT / ".programs_cache")
os.environ.pop("JAX_COMPILATION_CACHE_DIR", None)


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="run the slow tests too")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--all"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("slow")])
        items[:] = [item for item in items if not item.get_closest_marker("slow")]


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets, which lies outside the project."""
    folder = Path(os.environ.get("JAXBV_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no public data at {folder}; set JAXBV_DATA")
    return folder


@pytest.fixture(scope="session")
def dam(data):
    """The course's training, validation and test pairs."""
    from scipy.io import loadmat

    stored = loadmat(data / "course" / "ex5data1.mat")
    return [(stored[f"X{part}"], stored[f"y{part}"]) for part in ("", "val", "test")]


@pytest.fixture
def read(tmp_path):
    """`read_table` of a file with this content."""
    import jaxbv

    def read(content, name="data.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return jaxbv.read_table(tmp_path / name, **options)

    return read


@pytest.fixture
def command(capsys):
    """Run `jaxbv` in this process: its exit code, standard output and standard error."""
    from jaxbv.cli.main import main

    def run(*arguments):
        try:
            code = main(list(map(str, arguments)))
        except SystemExit as stop:
            code = stop.code
        return code, *capsys.readouterr()

    return run


@pytest.fixture
def patched_programs(monkeypatch):
    """For a test that patches what programs are traced from. It uses none from other tests, and leaves them none."""
    from jaxbv.runtime import programs

    monkeypatch.setattr(programs.executables, "path_for", lambda *_: None)
    monkeypatch.setattr(programs, "_compiled", functools.cache(programs._compiled.__wrapped__))


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")
