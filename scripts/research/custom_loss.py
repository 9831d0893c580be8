"""Learning curves under a loss of one's own, on data with outliers."""

import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np
from common import options

import jaxbv


def log_cosh(prediction, y):
    return jnp.logaddexp(prediction - y, y - prediction) - jnp.log(2)


given = options(__file__, __doc__)
rng = np.random.default_rng(0)
X = rng.uniform(-2, 2, (80 if given.small else 400, 2))
y = 2 * np.sin(1.5 * X[:, 0]) + X[:, 0] * X[:, 1] + 0.3 * rng.standard_t(2, len(X))

figure, axes = plt.subplots(1, 2, figsize=(10, 4), sharey=True, layout="constrained")
for ax, degree in zip(axes, (1, 5), strict=True):
    curve = jaxbv.learning_curve(X, y, degree=degree, lam=0.1, loss=jaxbv.Loss(log_cosh, name="log-cosh"))
    curve.plot(ax=ax)
    print(f"degree {degree}: training {curve.mean_train[0, 0, -1]:.3f}, validation {curve.mean_val[0, 0, -1]:.3f}")
figure.savefig(given.out)
