"""What a GPU would be given to do, seen in the traced programs and by running them on a CPU."""

import re
import threading
from functools import partial
from types import SimpleNamespace

import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from reference import classification, regression
from scipy import sparse

import jaxbv
from jaxbv.core.arithmetic import usual_arithmetic
from jaxbv.data.problem import Problem
from jaxbv.grid import folds, gathering
from jaxbv.grid.job import Grid
from jaxbv.grid.linear import planning
from jaxbv.inputs.options import Fitting, Splitting
from jaxbv.models.polynomial import POLYNOMIALS
from jaxbv.runtime import chunks, cores, devices, overlap, programs, shapes
from jaxbv.solvers import curvature, graded, rowspace, separation, tiling
from jaxbv.solvers.lbfgs import search as lbfgs


@pytest.fixture
def lowered(monkeypatch, patched_programs):
    """Run as on an accelerator. It is a list of each call's name, arguments and program for CUDA."""
    calls, program = [], programs._program

    def watched(function, settings, light, *arguments):
        def text():
            with jax.enable_x64(True):
                return (
                    jax.jit(partial(function, **settings))
                    .trace(*arguments)
                    .lower(lowering_platforms=("cuda",))
                    .as_text()
                )

        calls.append(SimpleNamespace(name=settings.get("kernel", function).__name__, arguments=arguments, text=text))
        return program(function, settings, light, *arguments)

    monkeypatch.setattr(programs, "_program", watched)
    monkeypatch.setattr(devices, "place", lambda *_: devices.Placement(tuple(jax.devices()[:1]), accelerated=True))
    return calls


def fits(calls):
    return [call for call in calls if call.name.endswith("fit_subset")]


def counted(monkeypatch, module, name):
    """A list that grows each time that a compiled program runs this function."""
    runs, function = [], getattr(module, name)

    def counting(*arguments):
        jax.debug.callback(lambda: runs.append(1))
        return function(*arguments)

    monkeypatch.setattr(module, name, counting)
    return runs


@pytest.mark.slow
def test_most_steps_take_no_hessian(lowered, monkeypatch):
    hessians, steps = counted(monkeypatch, curvature, "hessian"), counted(monkeypatch, lbfgs._Search, "_try_step")
    assert jaxbv.sweep(*classification(100, 3), degrees=[3], lams=[0.01, 1]).converged.all()
    jax.effects_barrier()
    assert 0 < len(hessians) <= len(steps) / 4
    monkeypatch.undo()  # a counter cannot be lowered for another device
    assert not re.search("gesvd|geqrf|geqp3", fits(lowered)[0].text())


@pytest.mark.slow
def test_the_separation_test_runs_only_for_a_zero_lam(lowered, monkeypatch):
    tests = counted(monkeypatch, separation, "whitened")
    X, y = classification(100, 3)
    jaxbv.sweep(X, y, degrees=[1], lams=[1e-12, 1])
    jax.effects_barrier()
    assert not tests
    with pytest.warns(jaxbv.ConvergenceWarning, match="separated"):
        jaxbv.sweep(X, X[:, 0] > 0, degrees=[1], lams=[0, 1])
    jax.effects_barrier()
    assert tests


def test_the_fall_back_factorisation_runs_only_if_some_subset_needs_it(monkeypatch):
    monkeypatch.setattr(rowspace, "SMALL_FLOPS", 0)
    svds = counted(monkeypatch, rowspace, "_svd")
    designs = np.random.default_rng(0).normal(size=(4, 3, 50))
    for spoilt in (False, True):
        designs[0, 0] = designs[0, 1] + 1e-7 * designs[0, 0] if spoilt else designs[0, 0]
        with jax.enable_x64(True):
            values = jax.block_until_ready(jax.jit(jax.vmap(lambda a: rowspace._directions(a)))(designs))[1]
        jax.effects_barrier()
        assert bool(svds) == spoilt
        assert_allclose(values, np.linalg.svd(designs, compute_uv=False), rtol=1e-6)


@pytest.mark.slow
def test_only_the_ill_conditioned_subsets_get_an_svd(lowered):
    options = {"degrees": [1, 2, 4], "lams": [0, 1], "sizes": range(8, 81, 8), "repeats": 2}
    X, y = regression(100, 5)
    found = jaxbv.sweep(X, y, **options)
    first, *again = fits(lowered)
    assert not re.search("gesvd|geqrf", first.text())
    items = [len(call.arguments[0].w) for call in again if call.arguments[1].builder is not first.arguments[1].builder]
    assert sum(items) < found.val_error[:, 0].size / 5
    assert_allclose(found.val_error, on_a_cpu(jaxbv.sweep, X, y, **options).val_error, rtol=1e-7)


@pytest.mark.slow
def test_an_ill_conditioned_subset_is_tried_again_and_no_qr_goes_to_the_host(lowered):
    x = np.linspace(1, 3, 60)
    found = jaxbv.sweep(x, np.sin(3 * x), degrees=[2, 9], lams=[0], scale=False, metrics=["mse"], cv=3)
    first, second = (call.text() for call in fits(lowered))
    assert "gesvd" not in first and "gesvd" in second and "geqp3" not in first + second
    train, val = found.splits[0]
    peer = np.polynomial.Polynomial.fit(x[train], np.sin(3 * x[train]), 9)
    assert_allclose(found.scores["mse"][1, 0, 0, 0], np.mean((peer(x[val]) - np.sin(3 * x[val])) ** 2), rtol=1e-3)


def test_reflections_give_lapacks_pivoted_qr():
    a = np.random.default_rng(0).normal(size=(9, 5)) * np.logspace(30, -30, 9)[:, None]
    with jax.enable_x64(True):
        assert_allclose(np.abs(graded.by_reflections(a)), np.abs(graded._by_lapack(a)), rtol=1e-9, atol=1e-300)


@pytest.mark.parametrize(("rows", "route"), [(100, "qr"), pytest.param(9000, "gram", marks=pytest.mark.slow)])
def test_x_is_uploaded_once_and_sums_stay_there(lowered, monkeypatch, rows, route):
    X, y = regression(rows, 7)
    uploads, put = [], programs.put

    def watched(tree, *rest, **named):
        uploads.extend(leaf.shape for leaf in jax.tree.leaves(tree) if isinstance(leaf, np.ndarray) and leaf.ndim > 1)
        return put(tree, *rest, **named)

    monkeypatch.setattr(programs, "put", watched)
    monkeypatch.setattr(gathering, "gather", lambda *_: pytest.fail("rows were gathered on the host"))
    found = jaxbv.sweep(X, y, degrees=[3], lams=[1], sizes=[0.3, 0.6, 0.9], metrics=["r2"])
    assert found.routes == (route,) and uploads.count(X.shape) == 1
    assert not any(len(shape) == 3 and shape[1] == shape[2] > 100 for shape in uploads)


def device_with(stats):
    return SimpleNamespace(client=SimpleNamespace(local_devices=lambda: [SimpleNamespace(memory_stats=lambda: stats)]))


def test_a_chunk_fits_the_host_however_large_the_device():
    X, y = regression(100_000, 10)
    X[::9, 0] = np.nan  # gaps are filled on the host
    problem = Problem.of(X, y, Fitting(missing="fill"))
    splits = folds.make(problem, Splitting(repeats=40))
    job, _ = POLYNOMIALS.job(problem, Grid(np.array([1]), np.ones(1), splits, np.arange(10, 210, 10)))
    for plan in planning.plans(job, devices.Placement((device_with({"bytes_limit": 2**40}),), accelerated=True)):
        assert plan.length * X.nbytes / 5 <= devices.HOST_BUDGET


@pytest.mark.parametrize("stats", [None, {}, {"bytes_in_use": 5}, {"bytes_limit": 0}])
def test_a_device_that_hides_its_memory_gets_a_modest_budget(stats):
    assert devices.Placement((device_with(stats),), accelerated=True).budget == devices.CPU_BUDGET


def test_a_device_without_float64_gives_way_to_the_cpu(monkeypatch):
    assert devices._has_float64(jax.devices()[0])
    metal = device_with(None)
    metal.platform, metal.process_index = "METAL", 0
    monkeypatch.setattr(jax, "devices", lambda: [metal])
    monkeypatch.setattr(devices, "_has_float64", lambda _: False)
    assert devices.place(np.ones((3, 1)), 5).devices[0].platform == "cpu"


@pytest.mark.parametrize(
    ("files", "most"),
    [
        ({"cpu.max": "150000 100000"}, 2),
        ({"cpu.max": "max 100000"}, 64),
        ({"cpu/cpu.cfs_quota_us": "400000", "cpu/cpu.cfs_period_us": "100000"}, 4),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
        ({}, 64),
    ],
)
def test_a_containers_quota_caps_the_cores(tmp_path, monkeypatch, files, most):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(cores, "CGROUP", tmp_path)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    assert cores.usable_cores() == most


H100 = devices.Placement((device_with({"bytes_limit": 60 * 2**30}),), accelerated=True)
SMALL_CARD = devices.Placement((device_with({"bytes_limit": 3 * 2**30}),), accelerated=True)
REPORTED_WORKSPACE = 1.85e6  # bytes for each matrix of a batched eigh


def on_a_cpu(function, *arguments, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(devices, "place", lambda *_: devices.Placement(tuple(jax.devices()[:1]), accelerated=False))
        return function(*arguments, **options)


@pytest.mark.parametrize("placement", [H100, SMALL_CARD])
def test_a_batch_of_small_matrices_leaves_room_for_their_workspace(placement):
    length = chunks.chunk_length(100_000, flops=20 * 35**3, size=8 * 6 * 35**2, placement=placement)
    assert 100 < length < 3000 and length * REPORTED_WORKSPACE < placement.budget


@pytest.mark.slow
def test_leave_one_out_is_sent_in_such_batches(lowered, monkeypatch):
    monkeypatch.setattr(devices.Placement, "budget", H100.budget)
    found = jaxbv.sweep(*regression(5000, 2), degrees=[1], lams=[1], cv="loo")
    assert found.routes == ("gram",) and 100 < max(len(call.arguments[0].val.w) for call in fits(lowered)) < 3000


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["a category", "gaps"])
def test_tall_subsets_that_sums_cannot_fit_take_no_qr(lowered, fault):
    X, y = regression(20_000, 3)
    X = pd.DataFrame(X)
    X["other"] = pd.Categorical(np.arange(len(y)) % 4) if fault == "a category" else X[0].where(X[1] < 1) ** 2
    options = {"degrees": [1], "lams": [0, 1], "missing": "fill"}
    found = jaxbv.sweep(X, y, **options)
    (call,) = fits(lowered)
    assert not re.search("gesvd|geqrf", call.text())
    assert_allclose(found.val_error, on_a_cpu(jaxbv.sweep, X, y, **options).val_error, rtol=1e-9)


@pytest.mark.slow
def test_a_diagnosis_shares_a_few_programs(lowered):
    X, y = regression(500, 6)
    events = []

    def listen(name, *_, **__):
        events.append(name)

    jax.monitoring.register_event_duration_secs_listener(listen)
    found = jaxbv.diagnose(X, y)
    jax.monitoring.unregister_event_duration_listener(listen)
    print(
        sum(name.endswith("backend_compile_duration") for name in events),
        [(c.name, jax.tree.leaves(c.arguments)[0].shape) for c in lowered],
    )
    assert sum(name.endswith("backend_compile_duration") for name in events) <= 10
    expected = on_a_cpu(jaxbv.diagnose, X, y)
    assert (found.verdict, found.winner.family) == (expected.verdict, expected.winner.family)
    assert_allclose(found.sweep.val_error, expected.sweep.val_error, rtol=1e-7)
    assert found.winner.val_error == pytest.approx(expected.winner.val_error, rel=1e-6)


def work_of(monkeypatch, placement, X, y):
    """The compiler's count of operations in a diagnosis, and those of its QR factorisations, which it leaves out."""
    work, program = [], programs._program

    def watched(function, settings, light, *arguments):
        run = program(function, settings, light, *arguments)
        factorised = re.findall(r"= \(f64\[([\d,]+)\].*geqrf", run.func.as_text())
        sides = [list(map(int, shape.split(","))) for shape in factorised]
        each = run.func.cost_analysis()["flops"] + sum(2 * np.prod(shape) * min(shape[-2:]) for shape in sides)
        is_loop = settings.get("vectorise") is False  # whose body is counted once
        items = len(jax.tree.leaves(arguments)[0]) if is_loop else 1
        return lambda *arguments: work.append(items * each) or run(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(programs, "_program", watched)
        patch.setattr(devices, "place", lambda *_: placement)
        patch.setattr(devices.Placement, "budget", H100.budget if placement.accelerated else devices.CPU_BUDGET)
        jaxbv.diagnose(X, y)
    return sum(work)


@pytest.mark.slow
@pytest.mark.parametrize("data", [regression(20_000, 8), classification(20_000, 6)], ids=["values", "classes"])
def test_a_large_diagnosis_takes_little_more_work_than_on_a_cpu(monkeypatch, patched_programs, data):
    monkeypatch.setattr(shapes, "TILE_ROWS", 2**20)  # since a loop over tiles would be counted as one
    monkeypatch.setattr(tiling, "count_for", lambda *_: 1)
    on_cpu, accelerated = (
        work_of(monkeypatch, devices.Placement(tuple(jax.devices()[:1]), is_accelerated), *data)
        for is_accelerated in (False, True)
    )
    assert accelerated < 1.5 * on_cpu


def test_jobs_overlap_on_the_hosts_cores(monkeypatch):
    monkeypatch.setattr(devices, "usable_cores", lambda: 3)
    all_there = threading.Barrier(3, timeout=60)
    placement = devices.Placement(tuple(jax.devices()[:1]), accelerated=True)
    assert sorted(overlap.in_parallel([all_there.wait] * 3, placement)) == [0, 1, 2]


@pytest.mark.slow
def test_sparse_products_go_to_cusparse_with_no_flag_changed(lowered):
    X = sparse.random_array((400, 3000), density=0.01, rng=0, format="csr")
    y, options = X @ np.arange(3000.0) / 3000, {"lams": [0.1, 1, 10], "scale": False, "cv": 2}
    found = jaxbv.lambda_curve(X, y, **options)
    text = next(call for call in lowered if call.name == "solve").text()
    assert "cusparse_csr_matmat" in text and not jax.config.jax_bcoo_cusparse_lowering
    assert_allclose(found.val_error, on_a_cpu(jaxbv.lambda_curve, X, y, **options).val_error, rtol=1e-6)


def with_room_for(monkeypatch, items):
    """Make larger batches fail as they do on a full device. The list gets the length of each batch that is tried."""
    tried, program = [], programs._program

    def limited(function, settings, light, batch, *others):
        tried.append(len(jax.tree.leaves(batch)[0]))
        if tried[-1] > items:
            raise jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: Out of memory while trying to allocate 9 bytes.")
        return program(function, settings, light, batch, *others)

    monkeypatch.setattr(programs, "_program", limited)
    monkeypatch.setattr(programs, "_too_large", set())
    return tried


def test_a_batch_that_runs_out_of_memory_is_halved_and_not_tried_again(monkeypatch):
    def scaled(item, factor, _):
        return item * factor

    tried, batch = with_room_for(monkeypatch, 3), np.arange(22.0).reshape(11, 2)
    placement = devices.Placement(tuple(jax.devices()[:1]), accelerated=True)
    for _ in range(2):
        assert_allclose(programs.run(scaled, None, batch, np.array(3.0), placement, np.float64), 3 * batch)
    assert tried == [11, 6] + [3] * 8


def test_the_command_says_so_if_one_subset_does_not_fit(monkeypatch, command, tmp_path):
    np.savetxt(tmp_path / "data.csv", np.column_stack(regression(50, 2)), delimiter=",")
    with_room_for(monkeypatch, 0)
    code, _, errors = command("sweep", tmp_path / "data.csv")
    assert code == 2 and "jaxbv: The device ran out of memory. Use fewer rows" in errors


@pytest.mark.parametrize("backend", ["cpu", "gpu"])
def test_only_an_accelerator_is_asked_for_the_highest_precision(monkeypatch, backend):
    monkeypatch.setattr(jax, "default_backend", lambda: backend)
    with jax.default_matmul_precision("bfloat16"), usual_arithmetic():
        text = jax.jit(lambda a: a @ a).lower(np.ones((2, 2), np.float32)).as_text()
    assert ("HIGHEST" in text) == (backend == "gpu")
