"""`jaxbv demo`: the bias and variance exercise of Andrew Ng's Machine Learning course, step by step."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

import jaxbv
from jaxbv.cli import output
from jaxbv.cli.output import say, table
from jaxbv.text.messages import quoted
from jaxbv.views.plots import fits
from jaxbv.views.plots.style import new_figure, one_legend, same_error_axes

NAMES = ("change in water level", "water flowing out of the dam")
LAMS = (0, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 100)
SHOWN_LAMS = (0.1, 1, 3, 10, 100)
# Twelve rows tell a different story at each draw. This one tells the course's: degree 8 plainly overfits, and its
# validation error falls and rises again as λ grows.
SEED = 5782
NOISE = 2.0  # in the flow's units
Pair = tuple[np.ndarray, np.ndarray]


class Dam(NamedTuple):
    """The water that flows out of a dam, against the change in its level."""

    train: Pair
    validation: Pair
    test: Pair


def dam(path: str | None) -> Dam:
    if path is None:
        rng = np.random.default_rng(SEED)
        x = np.concatenate(
            [rng.permutation(np.linspace(-46, 38, rows) + rng.uniform(-3.5, 3.5, rows)) for rows in (12, 21, 21)]
        )
        y = 7.5 * np.exp(x / 24) + 1 + rng.normal(0, NOISE, len(x))
        return Dam(*zip(np.split(x, [12, 33]), np.split(np.abs(y), [12, 33]), strict=True))
    frame = jaxbv.read_table(path)
    if list(frame) != ["X", "y"] or set(frame.index) != set(Dam._fields):
        raise ValueError(
            f"{quoted([path])} is not like ex5data1.mat, with one input in X, y, Xval, yval, Xtest and ytest. For your "
            "own data, use jaxbv diagnose."
        )
    return Dam(*((frame.loc[part, "X"].to_numpy(), frame.loc[part, "y"].to_numpy()) for part in Dam._fields))


def chips(beside: str | None) -> Pair:
    """Two test results of microchips, and whether each was accepted: ex2data2.txt, if it lies beside that file."""
    if beside and Path(beside).with_name("ex2data2.txt").exists():
        values = jaxbv.read_table(Path(beside).with_name("ex2data2.txt")).to_numpy(float)
        return values[:, :2], values[:, -1].astype(int)
    rng = np.random.default_rng(0)
    angle, radius = rng.uniform(0, 2 * np.pi, 118), np.sqrt(rng.random(118))
    X = np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])
    return X, (rng.logistic(size=118) < 9 * (0.5 - radius**2 - 0.5 * X.prod(1))).astype(int)


def _as_in_the_course(degree: int) -> dict[str, Any]:
    """The course scales its powers, but not its line. That changes the line through one row, which is not unique."""
    return {"convention": "course", "scale": degree > 1}


@dataclass(frozen=True)
class Walk:
    data: Dam
    folder: Path

    @contextmanager
    def figure(self, name: str, rows: int = 1, columns: int = 1) -> Iterator[list[Any]]:
        figure = new_figure(rows, columns)
        yield figure.axes
        self.write(name, figure)

    def write(self, name: str, figure: Figure) -> None:
        output.write_png(self.folder / f"{name}.png", figure)
        say(f"Figure: {self.folder / name}.png")

    def fit(self, degree: int, lam: float) -> "jaxbv.Model":
        return jaxbv.fit(*self.data.train, degree=degree, lam=lam, **_as_in_the_course(degree))

    def diagnose(self, degree: int, lam: float) -> "jaxbv.Diagnosis":
        options = _as_in_the_course(degree)
        return jaxbv.diagnose(*self.data.train, degree=degree, lam=lam, validation=self.data.validation, **options)

    def draw(self, model: "jaxbv.Model", ax: Any, remark: str = "") -> None:
        fits.line(*self.data.train, model.predict, NAMES, ax).set_title(model.title + remark)

    def sweep(self, **grid: Any) -> "jaxbv.Sweep":
        sizes = range(1, len(self.data.train[1]) + 1)
        return jaxbv.sweep(*self.data.train, validation=self.data.validation, convention="course", sizes=sizes, **grid)

    @cached_property
    def learning_curves(self) -> dict[str, tuple["jaxbv.Sweep", Figure]]:
        """Those that have a figure each. They are drawn together, so that one y axis holds them all."""
        sweeps = {
            "04-line-learning-curve": self.sweep(degrees=[1], lams=[0], scale=False),
            "06-degree-8-learning-curve": self.sweep(degrees=[8], lams=[0]),
            "10-averaged-learning-curve": self.sweep(degrees=[8], lams=[0.01], repeats=50),
        }
        curves = {name: (sweep, new_figure()) for name, sweep in sweeps.items()}
        same_error_axes([sweep.plot("size", figure.axes[0]) for sweep, figure in curves.values()])
        return curves

    def show_learning_curve(self, name: str) -> None:
        sweep, figure = self.learning_curves[name]
        _errors("rows", sweep.sizes, sweep, (0, 0))
        self.write(name, figure)


def _step(number: int, title: str) -> None:
    say(f"\n{number}. {title}", bold=True)


def _errors(name: str, values: Any, result: "jaxbv.Sweep", at: Any) -> None:
    rows = zip(values, result.mean_train[at], result.mean_val[at], strict=True)
    table(
        [name, "training", "validation"], [(f"{value:g}", f"{train:.6f}", f"{val:.6f}") for value, train, val in rows]
    )


def _line(walk: Walk) -> None:
    _step(1, "The data. Every error below is half the mean squared error.")
    say("{} training rows, {} validation rows, {} test rows".format(*(len(y) for _, y in walk.data)))
    with walk.figure("01-data") as (ax,):
        fits.line(*walk.data.train, None, NAMES, ax).set_title("the training rows")

    _step(2, "The cost and its gradient at θ = [1, 1], λ = 1")
    check = jaxbv.check_gradient([1, 1], *walk.data.train, lam=1)
    say(f"Cost {check.cost:.6f}. The three gradients {'agree' if check.ok else 'DISAGREE'}:")
    gradients = np.transpose([check.autodiff, np.asarray(check.analytic), check.numeric])
    table(
        ["", "autodiff", "analytic", "numeric"],
        [[f"θ[{j}]", *(f"{g:.6f}" for g in row)] for j, row in enumerate(gradients)],
    )

    _step(3, "A straight line")
    model = walk.fit(1, 0)
    say("θ = [{:.6f}, {:.6f}]".format(*model.theta))
    with walk.figure("03-line") as (ax,):
        walk.draw(model, ax)

    _step(4, "Its learning curve: both errors end high and close together, which is high bias")
    walk.show_learning_curve("04-line-learning-curve")


def _polynomial(walk: Walk) -> None:
    grid = walk.sweep(degrees=range(1, 9), lams=LAMS)
    _step(5, "Degree 8 with λ = 0")
    with walk.figure("05-degree-8") as (ax,):
        walk.draw(walk.fit(8, 0), ax)

    _step(
        6,
        "Its learning curve: training error near zero and validation error far above, which is high variance",
    )
    walk.show_learning_curve("06-degree-8-learning-curve")
    say("These are errors at the minimum. The course's fmincg stops short of it, which hides some of the overfit.")

    _step(7, "Degree 8 as λ grows")
    with walk.figure("07-regularisation", len(SHOWN_LAMS), 2) as axes:
        for lam, left, right in zip(SHOWN_LAMS, axes[::2], axes[1::2], strict=True):
            walk.draw(walk.fit(8, lam), left)
            grid.plot("size", right, degree=8, lam=lam)
        same_error_axes(axes[1::2])

    _step(8, "The errors against λ at degree 8, and against degree at λ = 0")
    _errors("λ", grid.lams, grid, (-1, slice(None), -1))
    say()
    _errors("degree", grid.degrees, grid, (slice(None), 0, -1))
    with walk.figure("08-lambda-and-degree", 1, 2) as (left, right):
        grid.plot("lam", left, degree=8)
        grid.plot("degree", right, lam=0)
        same_error_axes([left, right])
    with walk.figure("08-heat-map") as (ax,):
        grid.plot("heatmap", ax)
    say(f"The heat map's star is the best of every degree and λ: {grid.best()!r}.")

    _step(9, "Choose λ on the validation set, and take the test error once")
    say("The course keeps degree 8, so this is the best of the heat map's top row, wherever the star is.")
    best = walk.sweep(degrees=[8], lams=LAMS).best()
    say(f"Best at {best!r}\nTest error: {best.model.error(*walk.data.test):.6f}")

    _step(10, "Degree 8 at λ = 0.01, averaged over 50 random subsets of each size")
    walk.show_learning_curve("10-averaged-learning-curve")


def _side_by_side(walk: Walk, tested_chips: Pair) -> None:
    _step(11, "Too low, right and too high a degree, and regularisation curing the last")
    remarks = (": too low", ": about right", ": too high", ": cured")
    with walk.figure("11-regression", 2, 2) as axes:
        for ax, remark, cell in zip(axes, remarks, ((1, 0), (3, 0), (8, 0), (8, 1)), strict=True):
            walk.draw(walk.fit(*cell), ax, remark)
    X, y = tested_chips
    models = [jaxbv.fit(X, y, degree=d, lam=lam, scale=False) for d, lam in ((1, 0), (2, 0), (6, 1e-6), (6, 1))]
    rows = [(m.title, f"{m.history.cost[-1]:.6f}", f"{np.sum(m.predict(X) == y)} of {len(y)}") for m in models]
    table(["logistic model", "cost", "training rows right"], rows)
    with walk.figure("11-classification", 2, 2) as axes:
        for ax, remark, model in zip(axes, remarks, models, strict=True):
            model.plot(X, y, ax).set(title=model.title + remark, xlabel="chip test 1", ylabel="chip test 2")


def _verdicts(walk: Walk) -> None:
    _step(12, "What jaxbv.diagnose reads from those curves")
    with walk.figure("12-forecasts", 1, 3) as axes:
        for ax, (degree, lam) in zip(axes, ((1, 0), (8, 0), (8, 100)), strict=True):
            result = walk.diagnose(degree, lam)
            say(f"{result._headline}. {result.remedies[0].text}")
            result.plot(ax)
        same_error_axes(axes)
        one_legend(axes)


def run(given: Namespace) -> int:
    output.check_outputs([Path(given.out, "01-data.png")], [given.file])
    walk, tested_chips = Walk(dam(given.file), Path(given.out)), chips(given.file)
    if given.file is None:
        say("This is generated data. Pass the course's ex5data1.mat to get the course's figures.")
    _line(walk)
    _polynomial(walk)
    _side_by_side(walk, tested_chips)
    _verdicts(walk)
    return 0
