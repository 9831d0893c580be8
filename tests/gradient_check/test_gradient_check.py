"""A pass means that the formula is right, and a failure names the slip."""

import pickle

import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import classification, regression
from scipy.special import expit, softmax

import jaxbv

X, Y = regression(30, 3)
LABELS = classification(30, 3)[1]
THETA = np.array([0.3, -1.2, 0.7, 2.0])


def tail(theta):
    return np.concatenate([0 * theta[:1], theta[1:]])


def formula(slope=lambda linear, y: linear - y, penalty=lambda theta, lam, m: lam / m * tail(theta), factor=1):
    def gradient(theta, X1, y, lam):
        return factor * (X1.T @ slope(X1 @ theta, y) / len(y) + penalty(theta, lam, len(y)))

    return gradient


# Points where mistakes hide: θ, X, y and λ.
POINTS = {
    "λ = 0": (THETA, X, Y, 0),
    "θ = 0": (np.zeros(4), X, Y, 3),
    "θ = 1 and λ = 1": (np.ones(4), X, Y, 1),
    "a huge data term": (THETA, X * 1e6, Y * 1e9, 1),
    "a huge penalty": (THETA, X, Y, 1e14),
    "mixed units": (THETA, X * [1e8, 1, 1e-8], Y, 1),
    "an exact fit": (THETA, X, THETA[0] + X @ THETA[1:], 0),
    "a column of zeros": (THETA, X * [1, 0, 1], Y, 0),
}
SLIPS = {
    "leaves out the penalty": formula(penalty=lambda theta, lam, m: 0),
    "penalises the intercept": formula(penalty=lambda theta, lam, m: lam / m * theta),
    "penalty's term is not divided by m": formula(penalty=lambda theta, lam, m: lam * tail(theta)),
    "off by a factor of 2": formula(penalty=lambda theta, lam, m: 2 * lam / m * tail(theta)),
    "penalty's term is halved": formula(penalty=lambda theta, lam, m: lam / (2 * m) * tail(theta)),
    "subtracted": formula(penalty=lambda theta, lam, m: -lam / m * tail(theta)),
    "penalty's term is wrong": formula(penalty=lambda theta, lam, m: lam / m * tail(theta) ** 2),
    "should be (λ/m) θ": formula(penalty=lambda theta, lam, m: lam**2 / m * tail(theta)),
    "not y − h": formula(slope=lambda linear, y: y - linear),
    "sign is reversed": formula(factor=-1),
    "data's term is halved: it has 1/(2m)": formula(slope=lambda linear, y: (linear - y) / 2),
    "half the gradient: it has 1/(2m)": formula(factor=0.5),
    "twice the gradient": formula(factor=2),
    "formula is not divided by m": formula(factor=30),
    "data's term is wrong": formula(slope=lambda linear, y: -y),
}


@pytest.mark.parametrize("point", POINTS)
def test_every_slip_is_found_and_named_at_every_point(point):
    *arguments, lam = POINTS[point]
    for words, gradient in SLIPS.items():
        check = jaxbv.check_gradient(*arguments, lam=lam, gradient=gradient)
        assert not check.ok and check.wrong and "The gradients agree" not in repr(check), words
        assert words in check.hint


@pytest.mark.parametrize("point", POINTS)
def test_right_formulas_pass_at_every_point(point):
    def takes_the_intercept_back(theta, X1, y, lam):
        residual, m = X1 @ theta - y, len(y)
        gradient = (X1.T @ residual + lam * theta) / m
        gradient[0] -= lam * theta[0] / m
        return (residual @ residual + lam * (theta @ theta - theta[0] ** 2)) / (2 * m), gradient

    *arguments, lam = POINTS[point]
    for gradient in (None, formula(), takes_the_intercept_back):
        check = jaxbv.check_gradient(*arguments, lam=lam, gradient=gradient)
        assert check.ok, check


def test_a_hidden_mistake_comes_with_its_counterexample():
    check = jaxbv.check_gradient(THETA, X, Y, gradient=SLIPS["leaves out the penalty"])
    other, X1 = check.counterexample, np.c_[np.ones(30), X]
    assert check.wrong == [1, 2, 3] and repr(check).count("<- wrong") == 3
    assert_allclose([check.analytic, check.autodiff], [formula()(THETA, X1, Y, 0)] * 2)
    assert_allclose(other.autodiff, formula()(other.theta, X1, Y, other.lam))
    assert_allclose(other.analytic, formula()(other.theta, X1, Y, 0))
    assert repr(pickle.loads(pickle.dumps(check))) == repr(check)


def test_two_slips_get_two_hints():
    both = formula(lambda linear, y: y - linear, lambda theta, lam, m: lam / m * theta)
    hint = jaxbv.check_gradient(THETA, X, Y, gradient=both).hint
    assert "y − h" in hint and "penalises the intercept" in hint


@pytest.mark.parametrize(
    ("theta", "y", "loss", "link", "name"),
    [
        (np.zeros(4), LABELS, "logistic", expit, "sigmoid"),
        pytest.param(
            np.zeros((4, 3)),
            np.eye(3)[np.arange(30) % 3],
            "logistic",
            lambda linear: softmax(linear, 1),
            "softmax",
            marks=pytest.mark.slow,
        ),
        pytest.param(np.zeros(4), LABELS * 1e12, "poisson", np.exp, "exponential", marks=pytest.mark.slow),
    ],
)
def test_a_missing_link_is_named(theta, y, loss, link, name):
    assert jaxbv.check_gradient(theta, X, y, loss=loss, gradient=formula(lambda linear, y: link(linear) - y)).ok
    assert f"leaves out the {name}" in jaxbv.check_gradient(theta, X, y, loss=loss, gradient=formula()).hint


def test_a_logistic_formula_under_squared_loss_is_named():
    check = jaxbv.check_gradient(THETA, X, LABELS, gradient=formula(lambda linear, y: expit(linear) - y))
    assert 'loss="logistic"' in check.hint


@pytest.mark.parametrize("unit", [1e-4, 1e5])
@pytest.mark.slow
def test_both_branches_of_huber_are_tried(unit):
    slopes = (lambda p, y: np.clip(p - y, -1, 1), lambda p, y: p - y, lambda p, y: np.sign(p - y))
    checks = [jaxbv.check_gradient(0 * THETA, X, Y * unit, loss=jaxbv.huber(1), gradient=formula(s)) for s in slopes]
    assert [check.ok for check in checks] == [True, False, False]


def test_a_cost_without_its_penalty_fails_at_lambda_zero():
    def gradient(theta, X1, y, lam):
        return np.mean((X1 @ theta - y) ** 2) / 2, formula()(theta, X1, y, lam)

    check = jaxbv.check_gradient(THETA, X * 1e3, Y * 1e9, gradient=gradient)
    assert not check.ok and not check.wrong and "Its penalty should be" in check.hint


def test_one_lambda_a_column_is_told_from_their_mean():
    right = formula(penalty=lambda theta, lam, m: np.r_[0, lam] * theta / m)
    averaged = formula(penalty=lambda theta, lam, m: lam.mean() * tail(theta) / m)
    assert [jaxbv.check_gradient(THETA, X, Y, lam=[2, 2, 2], gradient=g).ok for g in (right, averaged)] == [True, False]


@pytest.mark.slow
def test_a_loss_for_positive_predictions_is_tried_only_there():
    def loss(mean, y):
        return mean - y * jnp.log(mean)

    gradients = [formula(lambda mean, y: 1 - y / mean), formula(lambda mean, y: 1 - y / mean, lambda *_: 0)]
    checks = [jaxbv.check_gradient([5, 0, 0, 0], X, LABELS, loss=loss, gradient=gradient) for gradient in gradients]
    assert [check.ok for check in checks] == [True, False]


def test_a_loss_fails_at_its_kink_and_passes_beside_it():
    def absolute(prediction, y):
        return jnp.abs(prediction - y)

    check = jaxbv.check_gradient(0 * THETA, X, LABELS, loss=absolute)
    assert check.wrong == [0, 1, 2, 3] and "not smooth here" in check.hint
    assert jaxbv.check_gradient(THETA, X, LABELS, loss=absolute)


def test_a_formula_gets_labels_of_plus_and_minus_one_as_they_are():
    gradient = formula(lambda linear, y: -y * expit(-y * linear))
    assert jaxbv.check_gradient(THETA, X, 2 * LABELS - 1, loss="logistic", gradient=gradient)


def test_a_slip_in_the_entry_of_a_tiny_column_is_not_lost_beside_a_huge_one():
    def slipped(*given):
        return formula()(*given) * [1, 1, 1, 1 + 1e-6]

    assert jaxbv.check_gradient(THETA, X * [1e8, 1, 1e-8], Y, gradient=slipped).wrong == [3]


def test_the_command_fails_a_missing_penalty_at_lambda_zero(command, tmp_path):
    np.savetxt(tmp_path / "rows.csv", np.c_[X, Y], delimiter=",", header="a,b,c,y", comments="")
    (tmp_path / "mine.py").write_text("def gradient(t, X, y, lam): return X.T @ (X @ t - y) / len(y)")
    code, out, _ = command(
        "check-gradient",
        tmp_path / "rows.csv",
        "--target",
        "y",
        "--lam",
        0,
        "--gradient",
        f"{tmp_path}/mine.py:gradient",
    )
    assert code == 1 and "hides a mistake" in out and "leaves out the penalty" in out


def own_cost(data=1, penalty=lambda theta: tail(theta) @ theta):
    return lambda theta, X1, y, lam: (data * np.sum((X1 @ theta - y) ** 2) + lam * penalty(theta)) / (2 * len(y))


@pytest.mark.parametrize("point", POINTS)
def test_a_cost_alone_is_checked_and_its_slip_named(point):
    *arguments, lam = POINTS[point]
    right = jaxbv.check_gradient(*arguments, lam=lam, cost=own_cost())
    assert right and right.analytic is None and "Your cost is right" in repr(right)
    for words, cost in {
        "lacks a factor of 1/2": own_cost(data=2),
        "not divided by m": own_cost(data=30),
        "leaves out the penalty": own_cost(penalty=lambda theta: 0),
        "penalises the intercept": own_cost(penalty=lambda theta: theta @ theta),
    }.items():
        check = jaxbv.check_gradient(*arguments, lam=lam, cost=cost)
        assert not check and words in repr(check), words


def test_a_cost_and_a_gradient_are_each_checked_and_drawn():
    wrong = SLIPS["penalises the intercept"]
    beside = jaxbv.check_gradient(THETA, X, Y, lam=1, cost=own_cost(), gradient=wrong)
    paired = jaxbv.check_gradient(THETA, X, Y, lam=1, cost=lambda *given: (own_cost()(*given), wrong(*given)))
    assert beside.wrong == paired.wrong == [0] and "cost is" not in beside.hint and "<img" in beside._repr_html_()
    assert [len(line.get_xdata()) for line in beside.plot().lines] == [7, 1]
    assert not jaxbv.check_gradient(THETA, X, Y, cost=own_cost(data=2), gradient=formula())
    with pytest.raises(ValueError, match="one real number"):
        jaxbv.check_gradient(THETA, X, Y, cost=formula())


def test_the_command_checks_a_cost_alone(command, tmp_path):
    np.savetxt(tmp_path / "rows.csv", np.c_[X, Y], delimiter=",", header="a,b,c,y", comments="")
    (tmp_path / "mine.py").write_text(
        "def right(t, X, y, lam): return (sum((X @ t - y) ** 2) + lam * t[1:] @ t[1:]) / (2 * len(y))\n"
        "def wrong(t, X, y, lam): return right(t, X, y, 2 * lam)\n"
    )
    right, wrong = (
        command("check-gradient", tmp_path / "rows.csv", "--cost", f"{tmp_path}/mine.py:{name}")
        for name in ("right", "wrong")
    )
    assert (right[0], wrong[0]) == (0, 1) and "penalty is doubled" in wrong[1]
