"""A network's error over width × weight decay: a wide network overfits only while λ is small."""

import matplotlib.pyplot as plt
import numpy as np
from common import options

import jaxbv

given = options(__file__, __doc__)
rng = np.random.default_rng(0)
X = rng.normal(size=(160, 4))
y = np.sin(1.5 * X[:, 0]) + X[:, 1] * X[:, 2] + rng.normal(0, 0.5, len(X))

widths = [1, 32] if given.small else [1, 2, 4, 8, 16, 32, 64]
lams = [0.001, 1] if given.small else [0.001, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30]
result = jaxbv.sweep(X, y, model=jaxbv.mlp(), widths=widths, lams=lams, steps=400 if given.small else 1000)
errors = result.mean_val[:, :, 0]  # (width, lam)
print(f"narrowest at its best λ: {errors[0].min():.3f}")
print(f"widest at the least λ: {errors[-1, 0]:.3f}, and at its best λ: {errors[-1].min():.3f}")

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.2), layout="constrained")
result.plot("heatmap", left)
result.plot("step", right, width=widths[-1], lam=lams[0])
figure.savefig(given.out)
