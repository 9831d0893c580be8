import os
import sys
from pathlib import Path

import pytest

os.environ.setdefault("MPLBACKEND", "Agg")

ROOT = Path(__file__).resolve().parents[1]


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


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")
