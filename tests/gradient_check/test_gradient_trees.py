"""`check_gradient` for any function of any pytree."""

import io
import pickle
import sys
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxbv

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(30, 4)), RNG.normal(size=(30, 2))
LAM = 0.01
BACKENDS = pytest.mark.parametrize("xp", [np, jnp], ids=["numpy", "jax"])


def network(width=4, scale=1.0):
    rng = np.random.default_rng(1)
    shapes = {"W1": (4, width), "b1": (width,), "W2": (width, 2), "b2": (2,)}
    return {name: scale * rng.normal(size=shape) / np.sqrt(shape[0]) for name, shape in shapes.items()}


def cost_in(xp, relu=False):
    def cost(p):
        z = X @ p["W1"] + p["b1"]
        out = (xp.maximum(z, 0) if relu else xp.tanh(z)) @ p["W2"] + p["b2"]
        return xp.sum((out - Y) ** 2) / 60 + LAM / 2 * xp.sum(p["W1"] ** 2)

    return cost


def backpropagation(relu=False, **slips):
    def gradient(p):
        z = X @ p["W1"] + p["b1"]
        hidden = np.maximum(z, 0) if relu else np.tanh(z)
        miss = (hidden @ p["W2"] + p["b2"] - Y) / 30
        back = miss @ p["W2"].T * (z > 0 if relu else 1 - hidden**2)
        right = {"W1": X.T @ back + LAM * p["W1"], "b1": back.sum(0), "W2": hidden.T @ miss, "b2": miss.sum(0)}
        return right | {name: slip(right[name], p) for name, slip in slips.items()}

    return gradient


def nudged(at, by=0.01):
    def slip(right, _):
        right[at] += by
        return right

    return slip


@BACKENDS
def test_right_backpropagation_passes_and_says_how_it_was_checked(xp):
    check = jaxbv.check_gradient(network(), cost=cost_in(xp), gradient=backpropagation())
    assert check and check.wrong == [] and isinstance(check, jaxbv.GradientCheck)
    assert (check.autodiff is None) == ("finite differences alone" in repr(check)) == (xp is np)
    assert_allclose(check.numeric["W2"], backpropagation()(network())["W2"], rtol=1e-6)


@BACKENDS
@pytest.mark.parametrize(
    ("slips", "words"),
    [
        ({"W2": nudged((3, 1), 1e-4)}, "\nparams['W2'][3, 1] "),
        ({"b1": lambda right, _: 30 * right}, "30 times"),
        ({"b2": lambda right, _: -right}, "wrong sign"),
        ({"W1": lambda right, _: right.T}, "transposed"),
        ({"W1": lambda right, p: right - LAM * p["W1"]}, "wrong throughout"),
        ({"b2": lambda right, _: right * np.nan}, "NaN"),
    ],
)
def test_the_wrong_leaf_and_no_other_is_named(xp, slips, words):
    check = jaxbv.check_gradient(network(), cost=cost_in(xp), gradient=backpropagation(**slips))
    assert not check and check.wrong_leaves == [f"params[{name!r}]" for name in slips] and words in repr(check)


@BACKENDS
@pytest.mark.parametrize("width", [4, pytest.param(400, marks=pytest.mark.slow)])
@pytest.mark.parametrize("zeros", [("W1", "b1"), ("W1", "b1", "W2", "b2")])
def test_a_kink_is_no_wrong_gradient_and_hides_none(xp, width, zeros):
    params = {name: array * (name not in zeros) for name, array in network(width).items()}
    check = jaxbv.check_gradient(params, cost=cost_in(xp, relu=True), gradient=backpropagation(relu=True))
    assert check, check
    assert ("kink" in repr(check)) == ("W2" not in zeros)
    doubled = backpropagation(relu=True, b1=lambda right, _: 2 * right)
    check = jaxbv.check_gradient(params, cost=cost_in(xp, relu=True), gradient=doubled)
    assert check.wrong_leaves == ["params['b1']"] and check.counterexample.theta["b1"].all()


@BACKENDS
def test_one_wrong_entry_among_very_many_is_found_in_few_calls(xp):
    params, calls = network(3000), []

    def cost(p):
        calls.append(1)
        return cost_in(xp)(p)

    check = jaxbv.check_gradient(params, cost=cost, gradient=backpropagation(W1=nudged((2, 1111))))
    assert check.wrong == ["params['W1'][2, 1111]"] and "random directions" in repr(check)
    assert len(calls) < 2000 and np.isnan(check.numeric["W1"]).mean() > 0.99


def test_a_cost_in_float32_passes_when_right_and_fails_when_wrong():
    def cost(p):
        return cost_in(np)({name: array.astype(np.float32) for name, array in p.items()})

    assert jaxbv.check_gradient(network(), cost=cost, gradient=backpropagation())
    check = jaxbv.check_gradient(network(), cost=cost, gradient=backpropagation(b1=lambda right, _: 1.1 * right))
    assert check.wrong_leaves == ["params['b1']"]


@pytest.mark.parametrize(
    ("at", "cost", "gradient"),
    [
        ([0, 1], lambda p: np.abs(p).sum(), np.sign),
        ([1, 1], lambda p: np.asarray(p - 1) @ (p - 1), lambda p: 2 * (p - 1)),  # the minimum, of cost 0
        ([0, 0], lambda p: np.power(p, 3).sum(), lambda p: 3 * p**2),
        ([1e-7, 1e7], lambda p: np.log(p).sum(), lambda p: 1 / p),
        ([1e-6, 1], lambda p: np.sin(p * [1e6, 1]).sum(), lambda p: np.cos(p * [1e6, 1]) * [1e6, 1]),
        (2.0, lambda p: 1e6 + np.exp(p), np.exp),
    ],
)
def test_awkward_points_tell_right_from_wrong(at, cost, gradient):
    assert jaxbv.check_gradient(at, cost=cost, gradient=gradient)
    assert not jaxbv.check_gradient(at, cost=cost, gradient=lambda p: 1.01 * gradient(p))


def test_a_special_case_at_a_smooth_point_is_wrong_and_a_bare_array_gives_indices():
    check = jaxbv.check_gradient([1, 0], cost=lambda p: np.exp(p).sum(), gradient=lambda p: np.exp(p) * (p != 0))
    assert check.wrong == [1] and "special case" in check.hint


def test_a_cost_too_rough_to_measure_passes_nothing():
    check = jaxbv.check_gradient([1, 2], cost=lambda p: 1e17 + np.sin(p).sum(), gradient=np.sin)
    assert not check and "too rough" in check.hint


def test_without_a_gradient_autodiff_is_on_trial():
    def cost(p):
        return jnp.sum(jax.lax.stop_gradient(p[0]) * p[0] + jnp.sin(p[1]))

    params = (jnp.arange(1.0, 4), jnp.ones(3))
    assert jaxbv.check_gradient(params, cost=cost).wrong_leaves == ["params[0]"]
    check = jaxbv.check_gradient(params, cost=cost, gradient=lambda p: [2 * p[0], jnp.cos(p[1])])
    assert check and "Autodiff itself differs" in repr(check)


class Layer(NamedTuple):
    w: object
    activation: object


def test_any_container_comes_back_pickles_and_draws_itself():
    def cost(layers):
        return layers[0].activation(layers[0].w.at[0].multiply(2)).sum()

    params = [Layer(jnp.ones(3), jnp.tanh)]
    check = jaxbv.check_gradient(params, cost=cost, gradient=lambda layers: (cost(layers), [Layer(np.ones(3), None)]))
    again = pickle.loads(pickle.dumps(check))
    assert_allclose(again.autodiff[0].w, np.array([2, 1, 1]) / np.cosh([2, 1, 1]) ** 2)
    assert repr(again) == repr(check) and again.wrong[0] == "params[0].w[0]" and "<img" in again._repr_html_()
    assert params[0].w.dtype == jnp.zeros(1).dtype == np.float32


def test_a_function_that_changes_its_arguments_harms_nothing():
    def cost(p):
        p *= 2
        return np.sum(np.square(p))

    at = np.array([1.0, 2])
    assert jaxbv.check_gradient(at, cost=cost, gradient=lambda p: 8 * p) and at.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"cost": None}, "Pass X and y"),
        ({"gradient": None}, "no gradient to check"),
        ({"gradient": network()}, "must be a function"),
        ({"lam": 1}, "inside your cost"),
        ({"cost": lambda p: p["b1"]}, "one real number"),
        ({"cost": lambda p: np.nan}, "no gradient there"),
        ({"cost": lambda p: RNG.random()}, "two values"),
        ({"gradient": lambda p: {"W1": p["W1"]}}, r"lacks params\['W2'\]"),
        ({"gradient": backpropagation(W2=lambda right, _: right.T)}, r"params\['W2'\] must have shape \(4, 2\)"),
        ({"theta": network(scale=np.inf)}, "NaN or infinity"),
        ({"theta": {"z": 1j}}, "real numbers"),
        ({"theta": {}}, "no numbers"),
    ],
)
def test_bad_input_names_its_cause(change, cause):
    with pytest.raises(ValueError, match=cause):
        jaxbv.check_gradient(**{"theta": network(), "cost": cost_in(np), "gradient": backpropagation()} | change)


IDS = np.array([0, 3, 3, 4, 1])


@pytest.mark.parametrize(
    "look_up",
    [
        lambda table, ids: table[ids],
        lambda table, ids: jnp.take(table, ids, axis=0),
        lambda table, ids: table[ids.astype(int)],
        lambda table, ids: (ids[:, None] == np.arange(5)) @ table,
    ],
)
def test_integers_that_index_are_left_alone_and_others_are_checked(look_up):
    def cost(p):
        return (p["scale"] * look_up(p["table"], p["ids"]) ** 2).reshape(p["rows"], -1).sum()

    def gradient(p, slip=1):
        counts = np.bincount(IDS, minlength=5)[:, None]
        return {"table": 2 * p["scale"] * counts * p["table"], "scale": slip * (counts * p["table"] ** 2).sum(0)}

    params = {"table": X[:5, :2], "ids": IDS, "rows": 5, "scale": np.array([1, 2])}
    check = jaxbv.check_gradient(params, cost=cost, gradient=gradient)
    assert check and check.analytic["ids"] is IDS
    assert jaxbv.check_gradient(params, cost=cost, gradient=lambda p: gradient(p, 2)).wrong_leaves == [
        "params['scale']"
    ]


def test_integer_zeros_that_hide_each_other_are_still_checked():
    params = {"u": np.zeros(2, int), "v": np.zeros(2, int), "w": 1.0}
    slipped = {"cost": lambda p: p["u"] @ p["v"] + p["w"], "gradient": lambda p: {"u": p["v"], "v": p["v"], "w": 1.0}}
    assert jaxbv.check_gradient(params, **slipped).wrong_leaves == ["params['v']"]


@pytest.mark.parametrize("factor", [1.004, 1.0004, 0.99996])
def test_a_small_factor_is_shown_with_enough_digits(factor):
    check = jaxbv.check_gradient([1, 2], cost=lambda p: np.exp(p).sum(), gradient=lambda p: factor * np.exp(p))
    assert f"is {factor} times" in check.hint


def test_small_slips_that_share_no_factor_are_not_called_one():
    slips = np.array([1.0004, 0.9996, 1.0001])
    check = jaxbv.check_gradient([1, 1, 1], cost=lambda p: np.exp(p).sum(), gradient=lambda p: slips * np.exp(p))
    assert "wrong throughout" in check.hint


@BACKENDS
@pytest.mark.parametrize("size", [20, pytest.param(90_000, marks=pytest.mark.slow)])
def test_a_pass_states_the_slip_that_it_could_have_missed(xp, size):
    at = np.random.default_rng(2).normal(size=size)

    def checked(entry=0, slip=0.0):
        slipped = slip * (np.arange(size) == entry)
        return jaxbv.check_gradient(at, cost=lambda p: xp.sum(p**2) / 2, gradient=lambda p: p + slipped)

    passed = checked()
    assert passed and f"off by less than {passed.resolution:.2g}" in repr(passed) and passed.resolution < 0.1
    for entry in (7, int(np.abs(at).argmax())):
        for slip in passed.resolution * np.array([0.01, 0.5, 1.1]):
            check = checked(entry, slip)
            assert not check or check.resolution > slip
        assert checked(entry, 10 * passed.resolution).wrong == [entry]


def test_it_prints_on_a_console_without_greek(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), encoding="cp1252"))
    assert b"theta[1]" in repr(jaxbv.check_gradient(np.ones(5), X, Y[:, 0])).encode("cp1252")


@BACKENDS
def test_a_formula_for_symmetric_matrices_passes_where_it_is_given(xp):
    def check(gradient, **options):
        return jaxbv.check_gradient(X.T @ X, cost=lambda S: xp.linalg.slogdet(S)[1], gradient=gradient, **options)

    by_default = check(np.linalg.inv)
    assert not by_default and "The given point passed" in repr(by_default) and "random_points=False" in repr(by_default)
    assert check(np.linalg.inv, random_points=False) and check(lambda S: np.linalg.inv(S).T)
    for random_points in (True, False):
        doubled = check(lambda S: 2 * np.linalg.inv(S), random_points=random_points)
        assert not doubled and "2 times" in doubled.hint and "passed" not in repr(doubled)


def test_the_given_point_alone_judges_a_linear_model_too():
    def unpenalised(theta, X1, y, lam):
        return np.mean((X1 @ theta - y) ** 2) / 2, X1.T @ (X1 @ theta - y) / len(y)

    def check(lam, **options):
        return jaxbv.check_gradient(np.ones(5), X, Y[:, 0], lam=lam, gradient=unpenalised, **options)

    assert not check(0) and "The given point passed" in repr(check(0))
    assert check(0, random_points=False)
    assert "leaves out the penalty" in check(1, random_points=False).hint
