"""The spline and kernel families' terms, against plain NumPy."""

from functools import cache

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from jaxbv.features import kernel, spline
from jaxbv.features.kernel import Kernel, kernel_for
from jaxbv.features.sample import even_sample
from jaxbv.features.spline import Spline

# Most tests share these shapes, and so their compiled programs.
LAYOUT = (0, 3, 0, 0)
NUMBERS = [0, 4, 5]
ROWS = 120
UNOPTIMISED = {"xla_backend_optimization_level": 0}  # compiling is nearly all of the time here
SPLINE, FULL, LEADING = Spline(LAYOUT), Kernel(LAYOUT, ROWS), Kernel(LAYOUT, 50, 20)
each_family = pytest.mark.parametrize("family", [SPLINE, FULL, LEADING], ids=["spline", "kernel", "leading"])


def table(rows=ROWS, seed=0):
    """A normal column, a category, a count with five values and a long tail."""
    rng = np.random.default_rng(seed)
    category = np.eye(3)[rng.integers(3, size=rows)]
    x = np.c_[rng.normal(size=rows), category, rng.integers(5, size=rows), rng.lognormal(size=rows)]
    return x, np.sin(2 * x[:, 0]) + x[:, 0] * x[:, 1] + 0.1 * rng.normal(size=rows)


FRESH = table(30, seed=1)[0]


@cache
def compiled(family):
    return jax.jit(family.learn, compiler_options=UNOPTIMISED)


def learn(family, x, y, w=None):
    """The basis as NumPy arrays, from rows padded to at least ROWS."""
    w = np.ones(len(x), x.dtype) if w is None else w
    padding = max(ROWS - len(x), 0)
    x, y, w = (np.concatenate([a, np.zeros((padding, *a.shape[1:]), a.dtype)]) for a in (x, y, w))
    with jax.enable_x64():
        return jax.tree.map(np.asarray, compiled(family)(x, y, w))


def products(family, basis, x=FRESH):
    """(row, row): the centred terms' inner products, which are all that a ridge fit depends on."""
    terms = family.expand(x, basis)
    terms = terms - terms.mean(axis=1, keepdims=True)
    return terms.T @ terms


def assert_same(first, second):
    assert_allclose(first, second, rtol=0, atol=1e-8 * np.abs(second).max())


def laplace(centres, points, softening):
    squared = ((centres[:, :, None] - points[:, None]) ** 2).sum(axis=0)
    return np.exp(-np.sqrt(squared + softening) / kernel.BANDWIDTH)


def test_knots_lines_and_ramps_match_numpy():
    x, y = table()
    basis = learn(SPLINE, x, y)
    terms = SPLINE.expand(FRESH, basis)
    assert terms.shape == (SPLINE.count, len(FRESH))
    assert_allclose(terms[3:6], spline.INDICATOR_SIZE * FRESH[:, 1:4].T)

    for i, column in enumerate(NUMBERS):
        low, high = np.sort(x[:, column])[[1, -2]]  # 1% of the rows is 1.2 rows
        clipped = np.clip(x[:, column], low, high)
        values = np.unique(clipped)
        knots = np.unique(values[np.floor(np.arange(13) * (len(values) - 1) / 12 + 0.5).astype(int)])
        assert_array_equal(np.unique(basis.knots[i]), knots)

        pieces = len(knots) - 1
        ramps = terms[6:].reshape(3, 12, -1)[i]
        expected = [np.interp(FRESH[:, column], knots[k : k + 2], [0, 1]) for k in range(pieces)]
        assert_allclose(ramps[:pieces], np.sqrt(spline.RAMP_ENERGY / pieces) * np.array(expected), atol=1e-12)
        assert not ramps[pieces:].any()
        line = np.minimum(FRESH[:, column], high + spline.REACH * (high - low)) - low
        assert_allclose(terms[i], spline.LINE_SIZE * line / clipped.std())


def test_kernel_terms_give_back_the_kernel():
    x, y = table()
    basis = learn(FULL, x, y)
    spline_terms = FULL.spline.expand(x, spline.SplineBasis(*basis[:7])) - basis.term_mean[:, None]
    expected = laplace(basis.points, basis.points, kernel.SOFTENING) + basis.loadings.T @ spline_terms
    terms = FULL.expand(x, basis) / kernel.TERM_SIZE
    assert_allclose(terms.T @ terms, expected, atol=1e-6)
    assert_allclose(2 * basis.points.var(axis=1).sum(), 1)
    assert basis.weight[0] > 5 * basis.weight[1:3].max()  # the other two numbers do not matter

    values, vectors = np.linalg.eigh(expected)
    leading = Kernel(LAYOUT, ROWS, 10)
    terms = leading.expand(x, learn(leading, x, y)) / kernel.TERM_SIZE
    assert_allclose(terms.T @ terms, vectors[:, -10:] * values[-10:] @ vectors[:, -10:].T, atol=1e-6)


def test_gradients_match_finite_differences():
    rng = np.random.default_rng(0)
    coordinates, targets, weight = rng.normal(size=(3, 25)), rng.normal(size=(2, 25)), np.array([0.2, 0.5, 0.4])
    share = rng.dirichlet(np.full(25, 5))

    def similarity(at):
        return laplace(coordinates * weight[:, None], at * weight[:, None], kernel.PILOT_SOFTENING)

    coefficients = np.linalg.solve(similarity(coordinates) + np.diag(kernel.PILOT_RIDGE / share), targets.T).T
    steps = 1e-5 * np.eye(3)[:, :, None]
    gradients = [coefficients @ (similarity(coordinates + h) - similarity(coordinates - h)) / 2e-5 for h in steps]
    with jax.enable_x64():
        energy = np.asarray(jax.jit(kernel.gradient_energy)(coordinates, weight, targets, share))
    assert_allclose(energy, np.square(gradients).sum(axis=1) @ share, rtol=1e-6)


def test_a_sample_is_even_and_follows_no_period():
    w = np.tile([1.0, 0.0], 700)
    rows, _ = jax.jit(even_sample, static_argnums=1)(w, 100)
    days = np.asarray(rows) // 2
    assert w[rows].all()
    assert_array_equal(days // 7, np.arange(100))
    assert np.bincount(days % 7).min() >= 12


@each_family
def test_padding_has_no_say(family):
    x, y = table(100)  # exactly 1% of the rows lie at each end
    w = np.full(100, 0.7)
    real = np.sort(np.random.default_rng(2).permutation(150)[:100])
    padded_x, padded_y, padded_w = np.full((150, 6), np.nan), np.full(150, np.nan), np.zeros(150)
    padded_x[real], padded_y[real], padded_w[real] = x, y, w
    larger = kernel_for(LAYOUT, 150, squared=True) if family is FULL else family
    assert_same(products(larger, learn(larger, padded_x, padded_y, padded_w)), products(family, learn(family, x, y, w)))


@each_family
def test_a_weight_counts_as_repeated_rows(family):
    x, y = table(30)
    counts = np.arange(30) % 3
    repeated = learn(family, np.repeat(x, counts, axis=0), np.repeat(y, counts))
    assert_same(products(family, learn(family, x, y, counts.astype(float))), products(family, repeated))


@each_family
def test_origins_and_units_have_no_say(family):
    x, y = table()
    x[:, 4] = x[:, 4] / 10 + np.where(np.arange(ROWS) % 2, 0.1 + 0.2, 0.3)  # equal but for rounding
    shift, unit = np.array([1e3, -0.3, 0.7, 0.1, 77.7, -5]), np.array([1e-200, 1, 1, 1, 3.7, 1e200])
    moved = learn(family, (x + shift) * unit, (y + 1e3) * 1e100)
    assert_same(products(family, moved, (FRESH + shift) * unit), products(family, learn(family, x, y)))


@each_family
def test_wild_values_do_bounded_harm(family):
    x, y = table()
    typical = np.abs(family.expand(x, learn(family, x, y))).max()
    x[7, 0] = 1e12
    basis = learn(family, x, y)
    assert np.abs(family.expand(x, basis)).max() < 10 * typical
    assert basis.upper[0] < 20


@each_family
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_degenerate_rows_give_finite_terms(family, dtype):
    x, y = (a.astype(dtype) for a in table())
    twins = np.arange(ROWS) % 4
    cases = [(x, y), (x[:0], y[:0]), (x[:1], y[:1]), (x[:2], y[:2]), (x[twins], y), (x * 0 + 0.1, y), (x, y * 0 + 0.1)]
    for inputs, target in cases:
        basis = learn(family, inputs, target)
        terms = family.expand(FRESH.astype(dtype), basis)
        assert terms.dtype == dtype and terms.shape == (family.count, len(FRESH))
        assert np.isfinite(terms).all()


def test_terms_that_do_not_apply_are_zero():
    x, y = table()
    assert not SPLINE.expand(FRESH, learn(SPLINE, x * 0 + 0.1, y)).any()
    for family in (FULL, LEADING):
        assert not family.expand(FRESH, learn(family, x[:10], y[:10]))[10:].any()


def test_folds_and_classes_batch_and_numpy_agrees_with_jax():
    x, y = table()
    one_hot = np.eye(2)[(y > 0).astype(int)].T
    folds = (np.arange(ROWS) % 2 == np.arange(2)[:, None]).astype(float)

    def fold_terms(x, y, w, fresh):
        return FULL.expand(fresh, FULL.learn(x, y, w))

    with jax.enable_x64():
        terms = np.asarray(
            jax.jit(jax.vmap(fold_terms, (None, None, 0, None)), compiler_options=UNOPTIMISED)(x, one_hot, folds, FRESH)
        )
    for fold, w in enumerate(folds):
        assert_same(terms[fold], FULL.expand(FRESH, learn(FULL, x, one_hot[1], w)))


@pytest.mark.parametrize("layout", [(2, 1), (0,) * 2000], ids=["no numbers", "no ramps"])
def test_layouts_at_the_extremes(layout):
    family = Kernel(layout, 10)
    x = np.random.default_rng(0).integers(2, size=(10, family.spline.inputs)).astype(float)
    assert Spline(layout).count == x.shape[1]
    assert np.isfinite(family.expand(x, learn(family, x, x[:, 0]))).all()
