"""The bias–variance trade-off on a sine: a larger λ pulls the fits together, and their mean away from the truth."""

import matplotlib.pyplot as plt
import numpy as np
from common import options

import jaxbv

given = options(__file__, __doc__)
lams = np.logspace(-6, 2, 9 if given.small else 25)
result = jaxbv.simulate(
    lambda rng, rows: np.linspace(0, 1, rows),
    lambda x: np.sin(2 * np.pi * x),
    noise=0.5,
    sizes=[25],
    degrees=[12],
    lams=lams,
    rounds=40 if given.small else 500,
    test_rows=500,
)

figure, axes = plt.subplots(2, 2, figsize=(10, 7.5), layout="constrained")
for ax, at in zip(axes.flat, (0, np.argmin(result.error), -1), strict=False):
    result.plot_fits(ax, lam=lams[at])
    print(f"λ = {lams[at]:.2g}: bias² {result.bias2[0, at, 0]:.5f}, variance {result.variance[0, at, 0]:.5f}")
result.plot("lam", axes[1, 1])
figure.savefig(given.out)
