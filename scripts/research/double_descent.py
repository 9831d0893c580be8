"""The error peaks as the terms pass the rows and then falls again, unless λ removes the peak."""

import matplotlib.pyplot as plt
import numpy as np
from common import options

import jaxbv

given = options(__file__, __doc__)
rows = 20 if given.small else 100
rng = np.random.default_rng(0)
inputs = rng.normal(size=(20 * rows, 8))
y = inputs[:, 0] + np.tanh(inputs[:, 1] - inputs[:, 2]) + 0.4 * rng.normal(size=len(inputs))
features = np.maximum(inputs @ rng.normal(size=(8, 5 * rows)), 0)  # random ReLU features

widths = np.unique(np.append(np.geomspace(2, 5 * rows, 30).astype(int), rows - 1))
result = jaxbv.sweep(features, y, widths=widths, lams=[0, 0.3, 30], sizes=[rows], cv=10)

figure, ax = plt.subplots(layout="constrained")
for lam, errors, colour in zip(result.lams, result.mean_val[..., 0].T, ("#D55E00", "#0072B2", "#009E73"), strict=True):
    ax.loglog(widths, errors, color=colour, label=f"λ = {lam:g}")
    peak = errors[widths == rows - 1].item()
    print(f"λ = {lam:g}: error {peak:.3g} where terms equal rows, {errors[-1]:.3g} at the widest")
ax.axvline(rows, color="grey", linestyle=":", label="terms = training rows")
ax.set(xlabel="random features", ylabel="validation error (half the MSE)", title="Double descent")
ax.legend()
figure.savefig(given.out)
