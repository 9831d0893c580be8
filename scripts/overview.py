"""Draw the README's picture from the README's example: python scripts/overview.py"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import jaxbv

rng = np.random.default_rng(0)
X = rng.uniform(-2, 2, (200, 2))
found = jaxbv.diagnose(X, X[:, 0] ** 2 + X[:, 1] + rng.normal(0, 0.5, 200))

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 3.8), layout="constrained")
found.plot(left)
found.sweep.plot("heatmap", right)
figure.savefig(Path(__file__).parents[1] / "docs" / "overview.png", dpi=90)
