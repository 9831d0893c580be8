"""Figure 7.3 of The Elements of Statistical Learning, in kind: bias and variance under squared loss and under 0-1 loss.

There are 80 rows of 20 uniform inputs. On the left, y is 1 where the first input passes a half, and the model is
nearest neighbours. On the right, y is 1 where the first ten sum to over 5, and the model is a line on p inputs.
"""

import matplotlib.pyplot as plt
import numpy as np
from common import options
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

import jaxbv

ROWS, INPUTS = 80, 20

given = options(__file__, __doc__)
neighbours = [1, 3, 5, 7, 11, 15, 21, 31, 41, 51][:: 2 if given.small else 1]  # odd, so that no vote is tied
shared = {"sizes": [ROWS], "rounds": 20 if given.small else 100, "test_rows": 2000}


def inputs(rng, rows):
    return rng.uniform(size=(rows, INPUTS))


def first_is_large(X):
    return 1.0 * (X[:, 0] > 0.5)


def sum_is_large(X):
    return 1.0 * (X[:, :10].sum(1) > 5)


near = shared | {"params": {"n_neighbors": neighbours}}
line = shared | {"widths": range(1, INPUTS + 1)}
panels = {
    "nearest neighbours": (
        jaxbv.simulate(inputs, first_is_large, noise=0, model=KNeighborsRegressor(), **near),
        jaxbv.simulate(inputs, first_is_large, model=KNeighborsClassifier(), **near),
        neighbours,
    ),
    "linear model": (
        jaxbv.simulate(inputs, sum_is_large, noise=0, lams=[0], **line),
        jaxbv.simulate(inputs, sum_is_large, loss="logistic", lams=[1], **line),
        line["widths"],
    ),
}

figure, axes = plt.subplots(2, 2, figsize=(10, 8), sharex="col", layout="constrained")
for (name, (regression, classes, along)), (top, bottom) in zip(panels.items(), axes.T, strict=True):
    regression.plot(ax=top).set_title(f"{name}: squared loss")
    bottom.plot(along, classes.misclassified.ravel(), "-o", color="black", markersize=4, label="misclassified")
    top.tick_params(labelbottom=True)
    # As in the book, beside the parts of the MSE, which do not add up to the 0-1 error.
    bottom.plot(along, 2 * regression.bias2.ravel(), "-s", color="#0072B2", markersize=4, label="bias² of the MSE")
    bottom.plot(
        along, 2 * regression.variance.ravel(), "-^", color="#E69F00", markersize=4, label="variance of the MSE"
    )
    bottom.set(title=f"{name}: 0-1 loss", xlabel=top.get_xlabel(), ylabel="error", ylim=(0, 0.5))
    bottom.spines[["top", "right"]].set_visible(False)
    bottom.legend(frameon=False)
    squared, zero_one = (along[np.argmin(errors)] for errors in (regression.error, classes.misclassified))
    print(f"{name}: the best is {squared} under squared loss, and {zero_one} under zero-one loss")
axes[0, 0].invert_xaxis()  # so that both models grow richer to the right
figure.savefig(given.out)
