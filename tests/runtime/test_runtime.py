"""Compilation, JAX's settings, devices, processes, threads and the terminal."""

import io
import json
import re
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from conftest import ROOT
from numpy.testing import assert_allclose, assert_array_equal
from reference import classification, finish, in_new_process, regression, start_python
from threadpoolctl import threadpool_info

import jaxbv
from jaxbv.runtime import devices, programs, progress

# Runs three routes, and records the largest part of a batch that any one device held.
SPREAD = """
import json, sys
import jax, jaxbv
from jaxbv.runtime import programs
from reference import classification, regression

if sys.argv[1:]:
    address = "127.0.0.1:8476"
    jax.distributed.initialize(
        address, 2, int(sys.argv[1]), coordinator_bind_address=address, cluster_detection_method="deactivate"
    )
shares, put = [], programs.put

def watched(tree, placement, dtype, spread):
    placed = put(tree, placement, dtype, spread)
    for array in jax.tree.leaves(placed) if spread and jax.device_count() > 1 else ():
        shards = [shard.data for shard in array.addressable_shards] if isinstance(array, jax.Array) else [array]
        shares.extend(shard.size / array.size for shard in shards)
    return placed

programs.put = watched
results = [
    jaxbv.sweep(*regression(), degrees=[1, 3], lams=[0, 1], metrics=["r2"]),
    jaxbv.sweep(*classification(), degrees=[2], lams=[0.1, 1], sizes=[20, 40]),
    jaxbv.sweep(*regression(9000, 7), degrees=[3], lams=[1], sizes=[2000, 4000, 6000]),
]
share = max(shares, default=1)
errors = [result.val_error.ravel().tolist() for result in results] + [results[0].best().model.theta.tolist()]
print(json.dumps([errors, share, len(results[2].devices), results[2].routes]))
"""


@pytest.fixture(scope="module")
def on_one_device():
    return json.loads(in_new_process(SPREAD, JAX_PLATFORMS="cpu"))


def check_spread(output, on_one_device, devices):
    errors, share, used, routes = json.loads(output.splitlines()[-1])
    assert (used, share, routes) == (devices, 1 / devices, ["gram"])
    for found, expected in zip(errors, on_one_device[0], strict=True):
        assert_allclose(found, expected, rtol=1e-9)


@pytest.mark.slow
def test_several_devices_each_hold_their_share(on_one_device):
    check_spread(in_new_process(SPREAD, JAX_PLATFORMS="cpu", JAX_NUM_CPU_DEVICES="4"), on_one_device, 4)


def in_two_processes(code):
    """Each gets its number as an argument, and a free port in place of 8476."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        code = code.replace("8476", str(free.getsockname()[1]))
    processes = [start_python(code, i, JAX_PLATFORMS="cpu", no_proxy="127.0.0.1") for i in range(2)]
    try:
        return [finish(process) for process in processes]
    finally:
        for process in processes:
            process.kill()


@pytest.mark.slow
def test_two_processes_over_loopback(on_one_device):
    for output in in_two_processes(SPREAD):
        check_spread(output, on_one_device, 2)


@pytest.mark.slow
def test_the_manuals_launch_script():
    code = re.search(r"```py\n(.*?)```", (ROOT / "docs" / "devices.md").read_text(), re.DOTALL)[1]
    first, second = (output[output.index("Sweep") :] for output in in_two_processes(code))
    assert first == second and first.count("cpu:") == 2 and "best: degree 3" in first


@pytest.mark.slow
@pytest.mark.parametrize(
    ("make", "rows", "inputs", "options"),
    [
        (regression, 60, 2, {"lams": [0, 1], "sizes": [6, 40]}),
        (regression, 9000, 7, {"lams": [0, 1], "sizes": [2000, 4000, 6000]}),
        (classification, 60, 2, {"lams": [0.1, 1], "sizes": [20, 40]}),
    ],
)
def test_the_accelerator_programs_give_the_same_answers(monkeypatch, make, rows, inputs, options):
    """They batch by `vmap` and `eigh`, which any device can run."""
    expected = jaxbv.sweep(*make(rows, inputs), degrees=[1, 3], cv=3, **options)
    monkeypatch.setattr(devices, "place", lambda *_: devices.Placement(tuple(jax.devices()[:1]), accelerated=True))
    found = jaxbv.sweep(*make(rows, inputs), degrees=[1, 3], cv=3, **options)
    assert found.converged.all() and found.routes == expected.routes
    assert_allclose(found.val_error, expected.val_error, rtol=1e-7)


@pytest.mark.slow
def test_an_array_stays_on_its_device():
    code = """
        import jax, jaxbv
        from reference import regression
        X, y = regression(9000, 7)
        X = jax.device_put(X, jax.devices()[1])
        for options in ({"degrees": [3], "sizes": [2000, 4000, 6000]}, {"widths": [1, 5]}):
            result = jaxbv.sweep(X, y, lams=[1], **options)
            print(result.device, *result.problem.data.source.whole().devices(), result.converged.all())
    """
    lines = in_new_process(code, JAX_PLATFORMS="cpu", JAX_NUM_CPU_DEVICES="2").lower().replace("tfrt_cpu_", "cpu:")
    assert lines.split() == ["cpu:1", "cpu:1", "true"] * 2


@pytest.fixture
def compilations(patched_programs):
    seen = []

    def listen(name, *_, **__):
        seen.extend([name] * name.endswith("backend_compile_duration"))

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield seen
    jax.monitoring.unregister_event_duration_listener(listen)


@pytest.mark.filterwarnings("ignore::jaxbv.ConvergenceWarning")
@pytest.mark.parametrize(
    ("make", "rows", "inputs", "options"),
    [
        (regression, 71, 3, dict),
        pytest.param(regression, 9100, 7, lambda: {"sizes": [3000, 5000, 7000]}, marks=pytest.mark.slow),
        pytest.param(regression, 71, 3, lambda: {"solver": "lbfgs", "metrics": ["r2"]}, marks=pytest.mark.slow),
        pytest.param(regression, 71, 3, lambda: {"solver": optax.adam(0.1), "steps": 5}, marks=pytest.mark.slow),
        pytest.param(
            regression, 71, 3, lambda: {"loss": lambda p, y: jnp.log(jnp.cosh(p - y))}, marks=pytest.mark.slow
        ),
        pytest.param(regression, 71, 3, lambda: {"cv": "loo", "scale": False}, marks=pytest.mark.slow),
        pytest.param(classification, 71, 3, lambda: {"sizes": [20, 50]}, marks=pytest.mark.slow),
    ],
)
def test_a_second_sweep_of_the_same_shapes_compiles_nothing(compilations, make, rows, inputs, options):
    jaxbv.sweep(*make(rows, inputs, 0), degrees=[1, 3], lams=[0.1, 1, 5], **options())
    first = len(compilations)
    jaxbv.sweep(*make(rows, inputs, 1), degrees=[1, 3], lams=[30, 0.2, 2], seed=1, **options())
    assert 0 < first == len(compilations)


@pytest.mark.slow
def test_widths_share_their_programs(compilations):
    jaxbv.sweep(*regression(50, 80), widths=range(1, 81), lams=[0, 1])
    assert 0 < len(compilations) <= 4


@pytest.mark.slow
def test_a_diagnosis_with_its_report_compiles_few_programs(compilations, data, command, tmp_path):
    assert command("diagnose", data / "real" / "insurance.csv", "--report", tmp_path / "report.html")[0] == 0
    assert 0 < len(compilations) <= 8


@pytest.mark.slow
def test_one_display_serves_a_diagnosis_and_names_its_stages(monkeypatch):
    stream, bars, started = io.StringIO(), [], progress._started_bar
    stream.isatty = lambda: True
    monkeypatch.setattr("sys.stderr", stream)
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setattr(progress, "_started_bar", lambda: bars.append(started()) or bars[-1])
    jaxbv.diagnose(*regression())
    assert len(bars) == 1 and all(stage in stream.getvalue() for stage in ("Cross-validating", "Trying the remedies"))


@pytest.mark.slow
def test_importing_and_calling_change_no_setting_and_need_no_other_library():
    code = """
        import sys, jax, numpy as np
        for name in ("pandas", "matplotlib", "sklearn", "rich", "threadpoolctl"):
            sys.modules[name] = None
        before = dict(jax.config.values)
        import jaxbv
        from jaxbv import sweep
        assert not jax.live_arrays()
        x = np.linspace(0, 1, 40)
        result = jaxbv.diagnose(x, x**2 + np.sin(99 * x) / 99)
        assert result.recommended.model.theta.dtype == np.float64 and jax.numpy.ones(1).dtype == np.float32
        print(dict(jax.config.values) == before, result.verdict)
    """
    assert in_new_process(code).split() == ["True", "high_bias"]


def test_blas_gets_its_threads_back():
    jaxbv.fit([1, 2], [1, 2])
    before = threadpool_info()
    jaxbv.sweep(*regression(), degrees=[1], lams=[1])
    assert threadpool_info() == before


def test_sweeps_from_several_threads():
    def errors(seed):
        dtype = np.float32 if seed % 2 else None
        return jaxbv.sweep(*regression(seed=seed), degrees=[1, 3], lams=[0, 1], dtype=dtype).val_error

    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(errors, range(12))), [errors(seed) for seed in range(12)])


@pytest.mark.slow
def test_changing_shapes_leave_a_bounded_number_of_programs():
    def live():
        return len(jax.devices()[0].client.live_executables())

    counts = []
    for start in (2, 2 + programs.PROGRAMS_KEPT):
        for rows in range(start, start + programs.PROGRAMS_KEPT):
            jaxbv.cost([1, 1], np.ones(rows), np.ones(rows))
        counts.append(live())
    assert counts[1] <= counts[0]


@pytest.mark.slow
@pytest.mark.parametrize("terminal", [True, False])
def test_progress_shows_only_where_someone_watches(monkeypatch, terminal):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr("sys.stderr", stream)
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setattr(devices, "CPU_BUDGET", 1)  # one cell a chunk
    chunked = jaxbv.sweep(*regression(), degrees=[2], lams=[0, 1])
    assert "5 of 10 fits" in stream.getvalue() if terminal else not stream.getvalue()
    monkeypatch.undo()
    assert_allclose(chunked.val_error, jaxbv.sweep(*regression(), degrees=[2], lams=[0, 1]).val_error)


@pytest.mark.slow
def test_ctrl_c_stops_a_sweep_that_would_take_hours():
    code = """
        import signal, jaxbv
        from jaxbv.runtime.progress import Display
        from reference import classification
        signal.signal(signal.SIGINT, signal.default_int_handler)
        Display.advance = lambda _, fits: fits and print("under way", flush=True)
        jaxbv.sweep(*classification(20_000, 8), degrees=[2], cv="loo")
    """
    process = start_python(code)
    try:
        assert process.stdout.readline() == "under way\n"
        time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        assert "KeyboardInterrupt" in process.communicate(timeout=60)[1]
    finally:
        process.kill()
