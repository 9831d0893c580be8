"""The spline and kernel families' terms, against plain NumPy."""

from functools import cache

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from jaxbv.features import kernel, spline
from jaxbv.features.kernel import Kernel, kernel_for
from jaxbv.features.sample import covering_sample, even_sample
from jaxbv.features.spline import Spline

# Most tests share these shapes, and so their compiled programs.
LAYOUT = (0, 3, 0, 0)
NUMBERS = [0, 4, 5]
ROWS = 120
UNOPTIMISED = {"xla_backend_optimization_level": 0}  # compiling is nearly all of the time here
SPLINE, FULL, LEADING = Spline(LAYOUT), Kernel(LAYOUT, ROWS), Kernel(LAYOUT, 50, 20)
slow = pytest.mark.slow
each_family = pytest.mark.parametrize(
    "family", [SPLINE, FULL, pytest.param(LEADING, marks=slow)], ids=["spline", "kernel", "leading"]
)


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


def spline_terms(basis, x):
    return FULL.spline.expand(x, spline.SplineBasis(*basis[:7])) - basis.term_mean[:, None]


def coordinates(basis, x):
    terms = spline_terms(basis, x)
    ranks = terms[6:].reshape(3, kernel.SPLINE_PIECES, -1).sum(axis=1) * basis.rank_gain[:, None]
    numbers = (1 - kernel.RANK_SHARE) * terms[:3] / spline.LINE_SIZE + kernel.RANK_SHARE * ranks
    return np.r_[numbers, terms[3:6] * kernel.INDICATOR_STEP / spline.INDICATOR_SIZE]


def recovered_centres(family, basis):
    """(centre, input) in the user's units, from the basis alone: a line's loading is its term times a known share."""
    inputs = family.spline.inputs
    lines = basis.loadings[:inputs]
    # The last input is an indicator, whose point is a known multiple of its term. That gives the common factor.
    last_term = basis.points[-1] / basis.weight[-1] * spline.INDICATOR_SIZE / kernel.INDICATOR_STEP
    share = (
        (lines[-1] @ last_term)
        / (last_term @ last_term)
        * (basis.weight / basis.weight[-1]) ** (2 * kernel.SPLINE_WEIGHT_POWER)
    )
    columns = (lines / share[:, None] + basis.term_mean[:inputs, None]) / basis.gain[:, None] + basis.origin[:, None]
    return columns[np.argsort(family.spline.order)].T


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


@pytest.mark.parametrize("directions", [None, pytest.param(10, marks=slow)])
def test_kernel_terms_give_nystroms_approximation(directions):
    x, y = table()
    basis = learn(FULL, x, y)
    assert basis.weight[0] > 5 * basis.weight[1:3].max()  # the other two numbers do not matter
    assert 2 * basis.points.var(axis=1).sum() == pytest.approx(1, rel=0.1)

    spread = np.sqrt(2 * coordinates(basis, x).var(axis=1).sum())
    owner = np.r_[np.arange(6), np.repeat(np.arange(3), kernel.SPLINE_PIECES)]
    share = kernel.SPLINE_SHARE * (basis.weight * spread)[owner, None] ** (2 * kernel.SPLINE_WEIGHT_POWER)
    among_centres = laplace(basis.points, basis.points, kernel.SOFTENING) + basis.loadings.T @ (basis.loadings / share)
    to_rows = laplace(basis.points, coordinates(basis, FRESH) * basis.weight[:, None], kernel.SOFTENING)
    to_rows += basis.loadings.T @ spline_terms(basis, FRESH)
    values, vectors = (part[..., -(directions or ROWS) :] for part in np.linalg.eigh(among_centres))
    projected = vectors.T @ to_rows

    family = Kernel(LAYOUT, ROWS, directions)
    terms = family.expand(FRESH, learn(family, x, y)) / kernel.TERM_SIZE
    assert_allclose(terms.T @ terms, projected.T / values @ projected, atol=1e-5)


@slow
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


def test_a_covering_sample_holds_every_category_wherever_its_rows_are():
    rng = np.random.default_rng(0)
    codes = rng.permutation(np.r_[np.arange(30), np.zeros(970, int)])
    x, w = np.eye(31)[np.r_[codes, 30]], np.r_[np.ones(1000), 0]
    rows, share = jax.jit(covering_sample, static_argnums=2)(x, w, 50)
    assert_array_equal(x[rows].any(axis=0), np.arange(31) < 30)
    assert len(set(rows.tolist())) == 50
    assert_allclose(share, 1 / 50)


@slow
@pytest.mark.parametrize("column", [3, 4], ids=["category", "value"])
def test_one_row_is_enough_to_count_among_more_rows_than_centres(column):
    for row in range(40, 46):
        x, y = table()
        x[:, column] = np.arange(ROWS) == row
        y[row] += 20
        with_and_without = np.array([x[row], x[row] * (np.arange(6) != column)])
        terms = LEADING.expand(with_and_without, learn(LEADING, x, y))
        assert np.linalg.norm(terms[:, 0] - terms[:, 1]) > 0.2 * kernel.TERM_SIZE


def private_rows(case):
    x, y = table()
    x[:, 4] = np.random.default_rng(3).normal(size=ROWS)
    if case == "few":
        return x[:10], y[:10]
    if case == "repeated":
        return np.repeat(x[:12], 10, axis=0), np.repeat(y[:12], 10)
    if case == "repeated but for one column":
        x[:, :5], y = np.repeat(x[:12, :5], 10, axis=0), np.repeat(y[:12], 10)
    if case == "outlier":
        x[0, NUMBERS] = 100
        return x[:60], y[:60]
    return x, y


@pytest.mark.parametrize("case", ["plain", "few", "repeated", "repeated but for one column", "outlier"])
def test_a_kernel_gives_away_no_row(case):
    x, y = private_rows(case)
    basis = learn(FULL, x, y)
    centres = recovered_centres(FULL, basis)[: len(x)]
    assert_allclose(centres.mean(axis=0)[NUMBERS], x.mean(axis=0)[NUMBERS], atol=0.5 * x.std(axis=0).max())
    spread = np.subtract(*np.percentile(x[:, NUMBERS], [75, 25], axis=0))
    apart = np.abs(centres[:, None, NUMBERS] - x[:, NUMBERS]) / spread  # (centre, row, number)
    assert apart.max(axis=2).min() > 0.01
    assert apart.min() > 1e-7  # not even one value
    stored = np.c_[basis.knots, basis.origin[:3], basis.lower[:3], basis.upper[:3]]
    assert np.abs(stored - x[:, NUMBERS, None]).min() > 1e-7


@slow
def test_rounding_the_centres_gives_away_few_rows_of_categories():
    rng = np.random.default_rng(0)
    codes = rng.integers(4, size=(ROWS, 16))
    x, family = np.eye(4)[codes].reshape(ROWS, -1), Kernel((4,) * 16, ROWS)
    centres = recovered_centres(family, learn(family, x, rng.normal(size=ROWS)))
    guesses = centres.reshape(ROWS, 16, 4).argmax(axis=2)
    is_right = (guesses[:, None] == codes).all(axis=2).any(axis=1)
    assert is_right.mean() < 0.02


@pytest.mark.parametrize("family", [SPLINE, FULL], ids=["spline", "kernel"])
def test_the_order_of_the_rows_has_no_say(family):
    x, y = table()
    x[:, [0, 5]] = x[:, [0, 5]].round()  # many rows are then equally near
    order = np.random.default_rng(0).permutation(ROWS)
    assert_same(products(family, learn(family, x[order], y[order])), products(family, learn(family, x, y)))


@slow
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
@pytest.mark.parametrize("dtype", [np.float64, pytest.param(np.float32, marks=slow)])
def test_degenerate_rows_give_finite_terms(family, dtype):
    x, y = (a.astype(dtype) for a in table())
    twins = np.arange(ROWS) % 4
    cases = [(x, y), (x[:0], y[:0]), (x[:1], y[:1]), (x[:2], y[:2]), (x[twins], y), (x * 0 + 0.1, y), (x, y * 0 + 0.1)]
    for inputs, target in cases:
        basis = learn(family, inputs, target)
        terms = family.expand(FRESH.astype(dtype), basis)
        assert terms.dtype == dtype and terms.shape == (family.count, len(FRESH))
        assert np.isfinite(terms).all()


@slow
def test_terms_that_do_not_apply_are_zero():
    x, y = table()
    assert not SPLINE.expand(FRESH, learn(SPLINE, x * 0 + 0.1, y)).any()
    for family in (FULL, LEADING):
        assert not family.expand(FRESH, learn(family, x[:10], y[:10]))[10:].any()


@slow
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


@slow
@pytest.mark.parametrize("layout", [(2, 1), (0,) * 2000], ids=["no numbers", "no ramps"])
def test_layouts_at_the_extremes(layout):
    family = Kernel(layout, 10)
    x = np.random.default_rng(0).integers(2, size=(10, family.spline.inputs)).astype(float)
    assert Spline(layout).count == x.shape[1]
    assert np.isfinite(family.expand(x, learn(family, x, x[:, 0]))).all()
