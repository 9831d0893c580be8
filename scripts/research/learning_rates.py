"""A network's error on handwritten digits over learning rate × weight decay, with dropout and minibatches."""

import matplotlib.pyplot as plt
import optax
from common import options
from sklearn.datasets import load_digits

import jaxbv

given = options(__file__, __doc__)
digits = load_digits()

result = jaxbv.sweep(
    digits.images,  # (row, 8, 8)
    digits.target,
    loss="logistic",
    model=jaxbv.mlp(dropout=0.1),
    widths=[32],
    rates=[1e-4, 1e-2] if given.small else [1e-4, 1e-3, 1e-2, 1e-1],
    lams=[0.1, 100] if given.small else [0.01, 0.1, 1, 10, 100],
    solver=optax.adam,
    batch_size=64,
    steps=200 if given.small else 2000,
    cv=2 if given.small else 5,
    metrics=["accuracy"],
)
best, accuracy = result.best(metric="accuracy"), result.mean_scores["accuracy"][:, :, 0]  # (rate, lam)
print(f"accuracy at the least rate: {accuracy[0].max():.3f}")
print(f"at the best, rate {best.rate:g} and λ = {best.lam:g}: {accuracy.max():.3f}")

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.6), layout="constrained")
result.plot("heatmap", left, metric="accuracy")
result.plot("step", right, rate=result.rates, lam=best.lam)
figure.savefig(given.out)
