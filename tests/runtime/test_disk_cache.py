"""Programs are kept between runs where that is safe, and a faulty cache costs only time."""

import errno
import functools
import json
import os
import shutil
import signal
import subprocess
import sys

import jax
import numpy as np
import optax
import pytest
from conftest import ROOT
from numpy.testing import assert_array_equal

import jaxbv
from jaxbv.core import losses
from jaxbv.inputs.target import _row_losses
from jaxbv.runtime import programs
from jaxbv.runtime.disk import executables, folder, keys
from jaxbv.solvers.descent import Optimiser

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")

# It prints how far a fit is from NumPy's, and how many programs it compiled.
SCRIPT = """
import sys, jax, numpy as np, jaxbv
events = []
jax.monitoring.register_event_duration_secs_listener(lambda name, *_, **__: events.append(name))
rng = np.random.default_rng(int(sys.argv[1]))
X, y = rng.normal(size=(int(sys.argv[1]), 2)), rng.normal(size=int(sys.argv[1]))
design = np.c_[np.ones(len(X)), X]
print(abs(jaxbv.fit(X, y).predict(X) - design @ np.linalg.lstsq(design, y)[0]).max())
print(sum(name.endswith("backend_compile_duration") for name in events))
"""
KILLED_AS_IT_WRITES = """
import json
import os
def cut_short(source, target):
    os.truncate(source, 100)
    os.kill(os.getpid(), 9)
os.replace = cut_short
"""


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.setattr(programs, "_compiled", programs._compiled.__wrapped__)  # each call is like a new process's
    return tmp_path


def kept(home):
    return {path: path.read_bytes() for path in sorted(home.glob("jaxbv/*/*.program"))}


def compiles(rows=3, loss=losses.SQUARED):
    """Whether a small program had to be compiled. Its answer must be right either way."""
    events, values = [], np.arange(rows, dtype=np.float32)

    def listen(name, *_, **__):
        events.append(name)

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        found = programs.call(_row_losses, values[None], 3 * values[None], loss=loss)
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)
    assert_array_equal(np.ravel(found), 2 * values**2)
    return any(name.endswith("backend_compile_duration") for name in events)


def started(home, rows, before="", **variables):
    command = [sys.executable, "-B", "-c", before + SCRIPT, str(rows)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, text=True, cwd=home, env=os.environ | variables, **pipes)


def compiled_by(process):
    output, errors = process.communicate(timeout=200)
    assert (process.returncode, errors) == (0, "")
    distance, count = output.split()
    assert float(distance) < 1e-12
    return int(count)


@posix
@pytest.mark.slow
def test_a_killed_writer_and_two_at_once_leave_programs_that_serve_other_data(home):
    killed = started(home, 100, KILLED_AS_IT_WRITES)
    killed.communicate(timeout=200)
    assert killed.returncode == -signal.SIGKILL and list(home.glob("jaxbv/*/*.part")) and not kept(home)
    assert sum(map(compiled_by, [started(home, 100), started(home, 101)])) > 0
    before = kept(home)
    assert all(path.stat().st_mode & 0o077 == 0 for file in before for path in (file, *file.parents[:2]))
    assert compiled_by(started(home, 120)) == 0  # its QR calls LAPACK, which nothing else has started
    assert kept(home) == before


@pytest.mark.slow
def test_a_second_process_compiles_nothing_for_any_kind_of_job(home):
    def run():
        command = [sys.executable, ROOT / "tests" / "runtime" / "cached_jobs.py"]
        return json.loads(subprocess.run(command, capture_output=True, check=True, cwd=home).stdout)

    first = run()
    written = {path: path.stat().st_ino for path in kept(home)}
    assert first["sparse"][0] > 0 and run() == {job: [0, answer] for job, (_, answer) in first.items()}
    assert {path: path.stat().st_ino for path in kept(home)} == written


@pytest.mark.slow
def test_a_change_of_source_is_compiled_afresh(home):
    shutil.copytree(ROOT / "jaxbv", home / "copy" / "jaxbv")
    first = compiled_by(started(home, 100, PYTHONPATH=str(home / "copy")))
    with open(home / "copy" / "jaxbv" / "core" / "cost.py", "a") as file:
        file.write("# changed\n")
    assert compiled_by(started(home, 100, PYTHONPATH=str(home / "copy"))) == first > 0


@pytest.mark.slow
def test_the_command_uses_it_and_prints_the_same(home):
    np.savetxt(home / "data.csv", np.random.default_rng(0).normal(size=(100, 3)), delimiter=",")
    command = [sys.executable, "-m", "jaxbv", "sweep", home / "data.csv", "--degrees", "1", "--lams", "1"]
    first, before = subprocess.run(command, capture_output=True, check=True), kept(home)
    later = subprocess.run(command, capture_output=True, check=True)
    assert before and kept(home) == before and (later.stdout, later.stderr) == (first.stdout, first.stderr)


def test_a_program_is_compiled_once_for_each_shape_and_no_setting_changes(home):
    settings = dict(jax.config.values), dict(os.environ)
    assert [compiles(3), compiles(3), compiles(4), compiles(3)] == [True, False, True, False]
    assert (jax.config.values, os.environ) == settings


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("jax.__version__", "0.1"),
        ("jaxlib.__version__", "0.1"),
        ("numpy.__version__", "0.1"),
        ("sys.version", "3.0"),
        ("importlib.metadata.version", lambda _: "0.1"),
        ("jaxbv.runtime.disk.keys.kind_of_cpu", lambda: "another"),
        ("os.environ", {"XLA_FLAGS": "--xla_cpu_enable_fast_math=true"}),
    ],
)
def test_another_version_or_cpu_has_another_key(monkeypatch, name, value):
    before = keys.key_of(())
    monkeypatch.setattr(keys, "_versions", keys._versions.__wrapped__)
    assert keys.key_of(()) == before
    monkeypatch.setattr(name, value)
    assert keys.key_of(()) != before


def test_jaxs_flags_are_in_the_key(home):
    compiles()
    with jax.default_matmul_precision("bfloat16"):
        assert compiles()


def test_each_kind_of_cpu_has_its_own_folder(home, monkeypatch):
    compiles()
    monkeypatch.setattr(folder, "kind_of_cpu", folder.kind_of_cpu.__wrapped__)
    monkeypatch.setattr("platform.machine", lambda: "another")
    assert compiles() and len({path.parent for path in kept(home)}) == 2


def test_nothing_is_kept_once_the_source_has_changed_under_the_process(home, monkeypatch):
    monkeypatch.setattr(keys, "source_digest", lambda: "edited")
    assert compiles() and not kept(home)


@pytest.mark.parametrize("damage", ["empty", "cut short", "one bit", "another program", "unloadable", "a pipe"])
def test_a_damaged_program_is_replaced(home, damage):
    compiles(3)
    ((path, stored),) = kept(home).items()
    if damage == "another program":
        compiles(4)
        path.write_bytes(next(content for other, content in kept(home).items() if other != path))
    elif damage == "unloadable":
        folder.write(path, b"not a program")
    elif damage == "a pipe" and os.name == "posix":
        path.unlink()
        os.mkfifo(path)
    else:
        flipped = stored[:-50] + bytes([stored[-50] ^ 1]) + stored[-49:]
        path.write_bytes({"cut short": stored[:-1], "one bit": flipped}.get(damage, b""))
    assert [compiles(3), compiles(3)] == [True, False]


@pytest.mark.parametrize(
    ("names", "error"),
    [
        (["os.replace"], OSError(errno.ENOSPC, "full")),
        (["tempfile.mkstemp", "os.utime"], OSError(errno.EROFS, "read-only")),
        (["jax.experimental.serialize_executable.serialize"], NotImplementedError()),
    ],
)
def test_a_cache_that_cannot_be_written_is_still_read(home, monkeypatch, names, error):
    def fail(*_, **__):
        raise error

    compiles(3)
    for name in names:
        monkeypatch.setattr(name, fail)
    assert [compiles(3), compiles(4), compiles(4)] == [False, True, True]
    assert len(list(home.glob("jaxbv/*/*"))) == 1


def test_the_programs_used_longest_ago_make_room(home, monkeypatch):
    compiles(3), compiles(4)
    for age, path in enumerate(kept(home)):
        os.utime(path, (age, age))
    monkeypatch.setattr(folder, "MOST_BYTES", 1.25 * sum(map(len, kept(home).values())))
    assert [compiles(3), compiles(5), compiles(3), compiles(4)] == [False, True, False, True]


def test_the_bound_holds_over_every_hosts_folder(home, monkeypatch):
    compiles()
    monkeypatch.setattr(folder, "MOST_BYTES", 2.5 * sum(map(len, kept(home).values())))
    monkeypatch.setattr(folder, "CPU_FIELDS", ())  # as without /proc/cpuinfo
    monkeypatch.setattr(folder, "kind_of_cpu", folder.kind_of_cpu.__wrapped__)
    for host in "abcde":
        monkeypatch.setattr("platform.node", lambda host=host: host)
        assert [compiles(), compiles()] == [True, False]
    assert len(kept(home)) == len(list(home.glob("jaxbv/*"))) == 2


@posix
def test_only_its_own_files_are_deleted(home, monkeypatch):
    compiles(3)
    (program,) = kept(home)
    root, elsewhere = program.parents[1], home / "elsewhere"
    others = [root / "notes.txt", program.with_name("mine.program"), root / "backup" / program.name]
    others.append(elsewhere / program.name)
    for path in others:
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
    (root / f"link-{'0' * 12}").symlink_to(elsewhere)
    monkeypatch.setattr(folder, "MOST_BYTES", 0)
    compiles(4)
    assert not program.exists() and [path.read_text() for path in others] == ["mine"] * 4


def test_a_users_function_and_a_number_from_the_data_stay_out(home):
    @functools.wraps(losses.squared_loss)
    def disguised(prediction, y):
        return losses.squared_loss(prediction, y)

    for loss in (jaxbv.Loss(disguised), jaxbv.Loss(lambda p, y: (p - y) ** 2 / 2)):
        assert compiles(loss=loss)
    assert not kept(home)
    assert executables.path_for(Optimiser(optax.sgd(0.1), 10, "key")) is None
    assert len({executables.path_for(loss) for loss in losses.BUILT_IN} - {None}) == len(losses.BUILT_IN)
    assert executables.path_for(jaxbv.huber(1234.5)) is None


def test_one_program_serves_hubers_loss_at_any_delta(home):
    assert compiles(loss=jaxbv.huber(1234.5)) and not compiles(loss=jaxbv.huber(77.0))
    found = programs.call(_row_losses, np.zeros((1, 3), "f4"), np.array([[0, 2, 4]], "f4"), loss=jaxbv.huber(3.0))
    assert_array_equal(found, [[0, 2, 7.5]])
    assert len(kept(home)) == 1


@pytest.mark.slow
def test_a_perceptron_with_the_default_optimiser_is_kept(home):
    X = np.random.default_rng(0).normal(size=(40, 2))

    def fitted(*learner, **options):
        return jaxbv.fit(X, X[:, 0] ** 2, model=jaxbv.mlp(*learner), width=3, steps=5, **options).theta, kept(home)

    theta, first = fitted(1, "tanh", 0.25)
    again, second = fitted(1, "tanh", 0.25)
    assert len(first) == 1 and second == first
    assert_array_equal(again, theta)
    other, third = fitted(1, "tanh", 0.5)
    assert len(third) == 2 and (other != theta).any()
    assert fitted(1, "tanh", 0.5, solver=optax.sgd(0.1))[1] == third


@posix
@pytest.mark.parametrize("fault", ["open to all", "a file", "a link", "a parent open to all"])
def test_an_unsafe_folder_is_not_used(home, fault):
    place = home / "jaxbv"
    if fault == "a file":
        place.touch()
    elif fault == "a link":
        place.symlink_to(home)
    else:
        place.mkdir()
        (place if fault == "open to all" else home).chmod(0o777)
    assert compiles() and not list(home.rglob("*.program"))


@pytest.mark.slow
def test_one_variable_turns_it_off_and_another_puts_jaxs_own_in_its_place(home):
    compiled_by(started(home, 100, JAX_ENABLE_COMPILATION_CACHE="false"))
    assert not list(home.iterdir())
    own = {"JAX_COMPILATION_CACHE_DIR": str(home / "own"), "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
    compiled_by(started(home, 100, **own))
    assert [path.name for path in home.iterdir()] == ["own"] and list((home / "own").iterdir())
