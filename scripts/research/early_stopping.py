"""Stopping gradient descent early acts like λ, which is why the course's 200-step degree-8 errors look so good."""

import warnings

import matplotlib.pyplot as plt
import numpy as np
import optax
from common import options

import jaxbv
from jaxbv.cli.demo import dam

given = options(__file__, __doc__)
train, validation, _ = dam(given.course)
setting = {"degree": 8, "validation": validation, "convention": "course"}
rate, steps = 0.2, 10 ** np.arange(1, 8) if not given.small else np.array([10, 1000])
steps = np.unique(np.concatenate([steps, 3 * steps[:-1]]))

with warnings.catch_warnings(action="ignore", category=jaxbv.ConvergenceWarning):  # stopping short is the point
    stopped = [jaxbv.lambda_curve(*train, lams=[0], solver=optax.sgd(rate), steps=n, **setting) for n in steps]
# After t steps, descent has fitted about the directions that ridge keeps at λ = m / (rate · t).
times = np.geomspace(steps[0], steps[-1], 100)
ridge = jaxbv.lambda_curve(*train, lams=np.append(len(train[1]) / (rate * times), 0), **setting).mean_val.ravel()
errors = [result.mean_val.item() for result in stopped]
print(f"validation error: {min(errors):.3f} at {steps[np.argmin(errors)]:,} steps, {ridge[-1]:.3f} at the minimum")

figure, ax = plt.subplots(layout="constrained")
ax.semilogx(steps, errors, "o", color="#D55E00", label="gradient descent at λ = 0, stopped early")
ax.semilogx(times, ridge[:-1], color="#0072B2", label="the exact minimum at λ = m / (rate × steps)")
ax.axhline(ridge[-1], color="grey", linestyle=":", label="the exact minimum at λ = 0")
ax.set(xlabel="steps", ylabel="validation error (half the MSE)", title="Early stopping, degree 8")
ax.legend()
figure.savefig(given.out)
