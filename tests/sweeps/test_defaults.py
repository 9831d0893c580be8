"""Default settings give the right number on data that invites a wrong one."""

import sys

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from numpy.polynomial import polynomial
from numpy.testing import assert_allclose
from reference import classification, every_cell, in_new_process, regression
from scipy.optimize import minimize
from sklearn.model_selection import KFold, RepeatedKFold, ShuffleSplit

import jaxbv
from jaxbv.api.options import prepare
from jaxbv.features.monomials import terms_of
from jaxbv.inputs.target import Target
from jaxbv.models.polynomial import POLYNOMIALS
from jaxbv.sweeps import axes

X, Y = regression()
LABELS = classification()[1]
GRID = {"degrees": [1], "lams": [1]}


def redundant(kind, rows=60):
    """Columns as they are stored, and the same columns near zero, where their dependence is exact."""
    rng = np.random.default_rng(0)
    first, second = rng.normal(size=(2, rows))
    if kind == "trip":  # in days, as a spreadsheet holds times
        start, minutes = first, 20 + 5 * second
        near = np.c_[start, start + minutes / 1440, minutes]
        return near + [45_000, 45_000, 0], near
    near = np.c_[0.1 * first, 0.1 * first, second]
    return (near + [20, 293.15, 0]).astype(np.float32 if kind == "float32" else float), near


@pytest.mark.slow
@pytest.mark.parametrize("degree", [1, 2])
@pytest.mark.parametrize(("y", "options"), [(Y, {}), (Y, {"solver": "lbfgs"}), (LABELS, {})])
@pytest.mark.parametrize("kind", ["trip", "temperature", "float32"])
def test_redundant_columns_far_from_zero_get_the_least_norm(kind, y, options, degree):
    stored, near = redundant(kind)
    model, expected = (jaxbv.fit(x, y, degree=degree, lam=0, **options) for x in (stored, near))
    assert model.converged
    assert_allclose(model.theta, expected.theta, atol=2e-3 if kind == "float32" else 1e-6)
    if degree == 1 and y is Y:
        assert_allclose(expected.theta[1:], np.linalg.pinv((near - near.mean(0)) / near.std(0), 1e-10) @ y, atol=1e-8)


@pytest.mark.slow
def test_redundant_columns_on_every_route():
    stored, near = redundant("trip")
    assert_allclose(jaxbv.solve(stored, Y)[1:], np.linalg.pinv(near - near.mean(0), 1e-10) @ Y, atol=1e-6)
    for rows, options in ((60, {"cv": "loo", "degrees": [1]}), (60_000, {"degrees": [1, 3]})):
        y = regression(rows)[1]
        found, expected = (
            jaxbv.sweep(x, y, lams=[0], keep_theta=rows > 60, **options) for x in redundant("float32", rows)
        )
        assert_allclose(found.mean_val, expected.mean_val, rtol=1e-4)
    assert_allclose(found.theta, expected.theta, atol=1e-4)


@pytest.mark.slow
def test_rounded_inputs_cost_a_high_degree_no_direction():
    x = np.linspace(-1, 1, 60, dtype=np.float32)
    y = np.cos(18 * np.arccos(x.astype(float)))
    assert jaxbv.fit(x, y, degree=18).error(x, y) < 1e-12


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::jaxbv.ConvergenceWarning")
@pytest.mark.parametrize(
    ("factorisation", "y", "lam"),
    [("svd", Y, 1), ("qr", Y, 1), ("svd", LABELS, 0), ("qr", LABELS, 0), ("eigh", LABELS, 1)],
)
def test_a_failed_factorisation_has_not_converged(monkeypatch, patched_programs, factorisation, y, lam):
    real = getattr(jnp.linalg, factorisation)
    monkeypatch.setattr(jnp.linalg, factorisation, lambda *a, **k: jax.tree.map(lambda r: r * np.nan, real(*a, **k)))
    result = jaxbv.sweep(X, y, **GRID | {"lams": [lam]})
    assert not result.converged.any() and np.isnan(result.val_error).all()


@pytest.mark.slow
@pytest.mark.parametrize("options", [{"sizes": [4, 48]}, {"cv": "loo", "scale": False}])
@pytest.mark.filterwarnings("ignore:.*categor")
def test_a_cell_that_lacks_a_rare_category_equals_fit(options):
    frame = pd.DataFrame({"x": X[:, 0], "kind": ["rare"] + ["a", "b"] * 29 + ["a"]})
    result = jaxbv.sweep(frame, Y, degrees=[2], lams=[5], **options)
    lacking = [cell for cell in every_cell(result) if set(frame["kind"][cell[3]]) == {"a", "b"}]
    assert lacking
    for at, degree, lam, train, val in lacking:
        model = jaxbv.fit(frame.iloc[train], Y[train], degree=degree, lam=lam, scale=options.get("scale", True))
        assert_allclose(result.train_error[at], model.error(frame.iloc[train], Y[train]))
        assert_allclose(result.val_error[at], model.error(frame.iloc[val], Y[val]))


@pytest.mark.slow
def test_hubers_default_follows_the_targets_units():
    y = 2 * X[:, 0] + 0.1 * Y + 50 * (np.arange(60) < 3)
    small, large = (jaxbv.fit(X[:, 0], unit * y, loss="huber") for unit in (1, 1e5))
    assert_allclose(large.coef, 1e5 * small.coef, rtol=1e-6)
    assert small.coef[0] == pytest.approx(2, rel=0.1)


def pseudo_huber(prediction, y):
    return jnp.sqrt(1e6 + (prediction - y) ** 2)


@pytest.mark.parametrize("loss", [jaxbv.huber(1000.0), pytest.param(pseudo_huber, marks=pytest.mark.slow)])
def test_no_default_flattens_a_regression_in_large_units(loss):
    y = 1e5 * (2 * X[:, 0] + 0.1 * Y)

    def cost(theta):
        with jax.enable_x64(True):
            return float(getattr(loss, "fn", loss)(1e5 * (theta[0] + theta[1] * X[:, 0]), y).mean())

    slope = 1e5 * minimize(cost, [0, 2], method="Nelder-Mead", options={"xatol": 1e-7}).x[1]
    model = jaxbv.fit(X[:, 0], y, loss=loss)
    assert model.lam == 0 and model.coef[0] == pytest.approx(slope, rel=1e-5)


@pytest.mark.slow
def test_no_default_grid_or_family_flattens_a_regression_in_large_units():
    x, y, loss = X[:, 0], 1e5 * (2 * X[:, 0] + 0.1 * Y), jaxbv.huber(1000.0)
    assert jaxbv.lambda_curve(x, y, loss=loss).best().model.coef[0] == pytest.approx(np.polyfit(x, y, 1)[0], rel=0.05)
    assert jaxbv.learning_curve(x, y, loss=loss, sizes=[1.0]).lams == [0]
    for options in ({"family": "spline"}, {"model": jaxbv.mlp(), "width": 4}):
        assert np.std(jaxbv.fit(x, y, loss=loss, **options).predict(x) - y) < 0.2 * np.std(y)


@pytest.mark.parametrize(
    ("y", "options", "lam"),
    [
        (LABELS, {}, 1),
        (LABELS, {"loss": lambda p, y: jnp.logaddexp(0, p) - y * p}, 1),
        (np.round(Y**2), {"loss": "poisson"}, 1),
        (Y, {"loss": "huber"}, 0),
        (Y, {"loss": "huber", "family": "spline"}, 3),
        (1000 + Y, {"loss": lambda p, y: y * jnp.exp(-p) + p, "family": "spline"}, 3),
    ],
)
def test_which_losses_keep_a_default_penalty(y, options, lam):
    assert axes.lam(prepare("sweep", X, y, options, with_sizes=False)[0], None).item() == lam


@pytest.mark.parametrize("penalty", [{"l1_ratio": 1}, {"l1_ratio": 0.5}, {"penalty_factor": [0, 1]}])
@pytest.mark.parametrize("function", [jaxbv.fit, jaxbv.learning_curve, jaxbv.degree_curve, jaxbv.diagnose])
def test_a_penalty_without_a_lam_is_refused(function, penalty):
    with pytest.raises(ValueError, match="needs a λ.*lambda_curve"):
        function(X, Y, **penalty)


@pytest.mark.parametrize("classes", [30, 100, 1000])
def test_class_numbers_are_warned_of_up_to_the_limit_on_classes(classes):
    with pytest.warns(UserWarning, match=f"whole numbers from 0 to {classes - 1}"):
        Target.learn(np.arange(10 * classes) % classes, "auto")


def test_a_grid_for_classes_does_not_widen_once_the_terms_outnumber_the_rows():
    few, many = (prepare("sweep", X[:rows], LABELS[:rows], {}, with_sizes=False)[0] for rows in (16, 60))
    assert POLYNOMIALS.affords(few, 6) and not POLYNOMIALS.affords(few, 7) and POLYNOMIALS.affords(many, 7)


@pytest.mark.slow
def test_small_weights_do_not_flatten_a_classifier():
    weights = np.full(60, 1 / 60)
    assert_allclose(jaxbv.fit(X, LABELS, sample_weight=weights).theta, jaxbv.fit(X, LABELS).theta, rtol=1e-6)
    assert jaxbv.degree_curve(X, LABELS, degrees=[1], sample_weight=weights).lams == pytest.approx(1 / 60)
    assert jaxbv.fit(X, LABELS, sample_weight=np.full(60, 3)).lam == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    "cv", [RepeatedKFold(n_repeats=10, random_state=0), ShuffleSplit(50, test_size=0.2, random_state=0)]
)
def test_splits_that_overlap_do_not_shrink_the_standard_error(cv):
    assert jaxbv.sweep(X, Y, cv=cv, **GRID).se == pytest.approx(jaxbv.sweep(X, Y, repeats=10, **GRID).se, rel=0.25)


@pytest.mark.slow
def test_its_own_grid_widens_and_a_users_grid_names_its_edge():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 300)
    y = np.sin(11 * x) + rng.normal(0, 0.1, 300)
    own = jaxbv.sweep(x, y)
    assert own.best().val_error < 0.007 and own.best().degree < own.degrees.max()
    given = jaxbv.sweep(x, y, degrees=[1, 5, 9], lams=[0])
    assert list(given.degrees) == [1, 5, 9] and "edge of the grid: a higher degree" in repr(given)
    assert "edge" not in repr(jaxbv.sweep(x, y, degrees=[1, 15, 40], lams=[0]))


def test_scikit_learns_ways_to_ask_for_folds():
    assert len(jaxbv.sweep(X, Y, cv=None, seed=np.random.RandomState(0), **GRID).splits) == 5
    frame, groups, seen = pd.DataFrame(X, columns=["a", "b"]), np.repeat(list("vwxyz"), 12), []

    class Watching:
        def split(self, X, y, groups):
            seen.extend([X, groups])
            return KFold(5).split(X)

    jaxbv.sweep(frame, Y, cv=Watching(), groups=groups, **GRID)
    assert seen[0] is frame and seen[1] is groups


@pytest.mark.slow
def test_the_users_jax_settings_change_nothing():
    code = """
        import jax, jax.numpy as jnp, jaxbv, numpy as np
        from reference import classification
        X, y = classification()
        def answers():
            slope = jax.jit(jax.grad(lambda lam: jaxbv.solve(X, y, lam, "logistic")[1]))(1.0)
            model = jaxbv.sweep(X, y, degrees=[2], lams=[1]).best().model
            return [model.error(X, y), jaxbv.cost([1, 1, 1], X, y), slope]
        jax.config.update("jax_numpy_dtype_promotion", "strict")
        jax.config.update("jax_numpy_rank_promotion", "raise")
        with jax.set_mesh(jax.make_mesh((2,), ("x",))):
            strict = answers()
        jax.config.update("jax_numpy_dtype_promotion", "standard")
        jax.config.update("jax_numpy_rank_promotion", "allow")
        print(np.allclose(strict, answers(), rtol=1e-5))
    """
    assert in_new_process(code, JAX_PLATFORMS="cpu", JAX_NUM_CPU_DEVICES="2").split() == ["True"]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="it reads the peak memory from /proc")
def test_a_line_needs_one_copy_of_a_large_x():
    code = """
        import numpy as np, jaxbv
        def peak_bytes():  # getrusage would count the peak of the process that runs the tests too
            return 1024 * next(int(line.split()[1]) for line in open("/proc/self/status") if line.startswith("VmHWM"))
        rng = np.random.default_rng(0)
        jaxbv.fit(rng.random((1000, 100)), rng.random(1000))
        before = peak_bytes()  # of Python, JAX and its compiler, which differs between their versions
        X = rng.random((1_000_000, 100))
        slope = jaxbv.fit(X, 3 * X[:, 0]).coef[0]
        print(slope, (peak_bytes() - before) / X.nbytes)
    """
    slope, peak = map(float, in_new_process(code, JAX_PLATFORMS="cpu").split())
    assert slope == pytest.approx(3)
    assert peak < 2.25  # X, one copy of it, and a few values for each row


@pytest.mark.slow
def test_coefficients_in_the_users_units_need_no_table_of_all_products():
    model = jaxbv.fit(X + [3, -2], Y, degree=5, lam=1)
    powers = [[term.count(0), term.count(1)] for term in terms_of((0, 0), 5).products]
    table = np.zeros((6, 6))
    table[*np.transpose(powers)] = [model.intercept, *model.coef]
    assert_allclose(polynomial.polyval2d(*(X + [3, -2]).T, table), model.predict(X + [3, -2]), atol=1e-9)
    large = jaxbv.fit(X[:10], Y[:10], degree=200, lam=1)
    assert "20288 more terms" in repr(large) and "shift" not in vars(terms_of((0, 0), 200))
