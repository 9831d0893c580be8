"""Autodiff and the analytic gradient are exact to rounding. Finite differences lose a third of the digits at best."""

import jax
import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np
from common import options

import jaxbv

given = options(__file__, __doc__)
rng = np.random.default_rng(0)
X, theta = rng.normal(size=(30 if given.small else 500, 5)), rng.normal(size=6)
y, steps = (rng.random(len(X)) < 0.5).astype(float), np.logspace(-12, 0, 49)

wide = np.column_stack([np.ones(len(X)), X]).astype(np.longdouble)
exact = wide.T @ (1 / (1 + np.exp(-wide @ theta)) - y) / len(y)


def cost(at):
    return jaxbv.cost(at, X, y, loss="logistic")


def error(gradient):
    return np.maximum(
        np.linalg.norm((np.asarray(gradient) - exact).astype(float), axis=-1) / np.linalg.norm(exact.astype(float)),
        1e-17,
    )


figure, ax = plt.subplots(layout="constrained")
for name, colour in (("float32", "#D55E00"), ("float64", "#0072B2")):
    with jax.enable_x64(name == "float64"):
        at, moves = jnp.asarray(theta), jnp.asarray(steps[:, None, None] * np.eye(6))
        change = jax.vmap(jax.vmap(cost))(at + moves) - jax.vmap(jax.vmap(cost))(at - moves)
        numeric = error(np.asarray(change) / (2 * steps[:, None]))
        autodiff, analytic = error(jax.grad(cost)(at)), error(jaxbv.analytic_gradient(at, X, y, loss="logistic"))
    ax.loglog(steps, numeric, color=colour, label=f"central differences, {name}")
    ax.axhline(autodiff, color=colour, linestyle="--", label=f"autodiff, {name}")
    ax.axhline(analytic, color=colour, linestyle=":", label=f"analytic, {name}")
    print(f"{name}: autodiff {autodiff:.0e}, analytic {analytic:.0e}, finite differences {numeric.min():.0e} at best")
ax.set(xlabel="step size", ylabel="relative error of the gradient", title="Three gradients of the log loss")
figure.legend(loc="outside lower center", ncols=2, fontsize="small")
figure.savefig(given.out)
