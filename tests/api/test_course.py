"""The figures of the course's exercises."""

from dataclasses import replace

import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

import jaxbv
from jaxbv.cli import demo, output
from jaxbv.views.plots.style import new_figure

# rows 1 to 12: the line's training and validation error, then those of degree 8
CURVES = np.array(
    [
        [0, 205.121096, 0, 160.721900],
        [0, 110.300366, 0, 160.121510],
        [3.286595, 45.010231, 0, 61.754825],
        [2.842678, 48.368911, 0, 61.928895],
        [13.154049, 35.865165, 0, 6.597864],
        [19.443963, 33.829962, 0, 10.645191],
        [20.098522, 31.970986, 0, 27.988477],
        [18.172859, 30.862446, 0, 22.703995],
        [22.609405, 31.135998, 0, 24.262640],
        [23.261462, 28.936207, 0.010818, 96.838424],
        [24.317250, 29.551432, 0.031219, 50.927716],
        [22.373906, 29.433818, 0.028890, 53.881426],
    ]
)
LAMS = [0.1, 0.3, 1, 3, 10, 100]
SIX_PLACES = {"rtol": 0, "atol": 6e-7}


def test_cost_and_gradient(dam):
    assert_allclose(jaxbv.cost([1, 1], *dam[0], lam=1), 303.993192, **SIX_PLACES)
    assert_allclose(jaxbv.analytic_gradient([1, 1], *dam[0], lam=1), [-15.303016, 598.250744], **SIX_PLACES)


def test_line(dam):
    assert_allclose(jaxbv.fit(*dam[0], scale=False).theta, [13.087904, 0.367779], **SIX_PLACES)
    model = jaxbv.fit(*dam[0])
    assert_allclose([model.intercept, *model.coef], [13.087904, 0.367779], **SIX_PLACES)


@pytest.mark.slow
@pytest.mark.parametrize("solver", ["auto", "lbfgs"])
@pytest.mark.parametrize("degree", [1, 8])
def test_learning_curves(dam, degree, solver):
    options = {"validation": dam[1], "convention": "course", "scale": degree > 1, "solver": solver}
    curve = jaxbv.learning_curve(*dam[0], degree=degree, **options)
    found = np.column_stack([curve.mean_train[0, 0], curve.mean_val[0, 0]])
    assert_allclose(found, CURVES[:, :2] if degree == 1 else CURVES[:, 2:], **SIX_PLACES)
    assert curve.converged.all()


@pytest.mark.slow
@pytest.mark.parametrize(
    "solver", [{}, {"solver": "lbfgs"}, {"solver": optax.sgd(0.05, momentum=0.9), "steps": 20_000}]
)
def test_three_solvers_give_the_lambda_table(dam, solver):
    curve = jaxbv.lambda_curve(*dam[0], degree=8, lams=LAMS, validation=dam[1], convention="course", **solver)
    assert_allclose(
        curve.mean_train.ravel(), [0.459318, 0.921760, 2.076188, 4.901351, 16.092213, 57.977077], **SIX_PLACES
    )
    assert_allclose(curve.mean_val.ravel(), [7.587013, 4.636833, 4.260625, 3.822907, 9.945508, 57.842191], **SIX_PLACES)
    assert curve.converged.all() and curve.best().lam == 3
    assert_allclose(curve.best().model.error(*dam[2]), 3.859888, **SIX_PLACES)


@pytest.mark.slow
def test_repeats_draw_fresh_subsets(dam):
    curve = jaxbv.learning_curve(*dam[0], degree=8, lam=0.01, validation=dam[1], convention="course", repeats=50)
    assert len({tuple(train[:5]) for train, _ in curve.splits}) > 45
    assert_allclose(curve.val_error[0, 0, -1], curve.val_error[0, 0, -1, 0])  # all 12 rows, in any order


@pytest.mark.slow
def test_logistic(data):
    first, second = (np.loadtxt(data / "course" / f"ex2data{i}.txt", delimiter=",") for i in (1, 2))
    model = jaxbv.fit(first[:, :2], first[:, 2], lam=0, scale=False)
    assert_allclose(model.theta, [-25.161334, 0.206232, 0.201472], **SIX_PLACES)
    assert_allclose(model.error(first[:, :2], first[:, 2]), 0.203498, **SIX_PLACES)

    X, y = second[:, :2], second[:, 2]
    model = jaxbv.fit(X, y, degree=6, lam=1, scale=False)
    terms = np.column_stack([X[:, 0] ** (d - j) * X[:, 1] ** j for d in range(1, 7) for j in range(d + 1)])
    assert_allclose(jaxbv.cost(model.theta, terms, y, 1, "logistic"), 0.529003, **SIX_PLACES)
    assert_allclose(jaxbv.cost(np.ones(28), terms, y, 10, "logistic"), 3.164509, **SIX_PLACES)
    assert np.sum(model.predict(X) == y) == 98


@pytest.mark.slow
@pytest.mark.parametrize("convention", ["standard", "course"])
def test_verdicts(dam, convention):
    found = [
        jaxbv.diagnose(*dam[0], degree=degree, lam=lam, validation=dam[1], convention=convention).verdict
        for degree, lam in ((1, 0), (8, 0), (8, 100))
    ]
    assert found == ["high_bias", "high_variance", "high_bias"]


@pytest.fixture
def figures(monkeypatch):
    """The axes of each figure that the command writes, by the file's stem."""
    drawn, write = {}, output.write_png

    def keep(path, figure):
        drawn[path.stem] = figure.axes
        write(path, figure)

    monkeypatch.setattr(output, "write_png", keep)
    return drawn


def line(ax, label):
    return next(line for line in ax.lines if line.get_label().startswith(label))


def assert_figures_can_be_compared(figures, out):
    curves = [figures[name][0] for name in figures if name.endswith("learning-curve")]
    assert len(curves) == 3
    for panels in (
        curves,
        figures["07-regularisation"][1::2],
        figures["08-lambda-and-degree"],
        figures["12-forecasts"],
    ):
        heights = [ax.transScale.transform([[1, 0.5], [1, 50]])[:, 1].tolist() for ax in panels]
        assert len({ax.get_ylim() for ax in panels}) == 1 and heights == heights[:1] * len(panels)
        for ax in panels:
            edges = np.concatenate([path.vertices[:, 1] for band in ax.collections for path in band.get_paths()])
            assert ax.get_ylim()[0] <= edges.min() and edges.max() <= ax.get_ylim()[1]
    alone, with_forecast = (line(ax, "validation").get_xydata() for ax in (curves[0], figures["12-forecasts"][0]))
    assert_allclose(alone, with_forecast)
    star = line(figures["08-heat-map"][0], "best").get_label().removeprefix("best: ")
    assert f"star is the best of every degree and λ: {star}:" in out


@pytest.mark.slow
def test_demo_prints_the_figures(data, command, tmp_path, figures):
    code, out, _ = command("demo", data / "course" / "ex5data1.mat", "--out", tmp_path)
    assert code == 0 and len(list(tmp_path.glob("*.png"))) >= 9
    for value in [*CURVES.ravel(), 303.993192, 598.250744, 13.087904, 3.822907, 3.859888, 0.529003]:
        assert f"{value:.6f}" in out
    assert_figures_can_be_compared(figures, out)


@pytest.mark.slow
def test_demo_on_generated_data_tells_the_same_story(command, tmp_path, figures):
    code, out, err = command("demo", "--out", tmp_path)
    assert code == 0 and not err and len(list(tmp_path.glob("*.png"))) >= 9
    assert [line.split(":")[0] for line in out.splitlines() if line.startswith("High ")] == [
        "High bias",
        "High variance",
        "High bias",
    ]
    assert_figures_can_be_compared(figures, out)


@pytest.mark.slow
def test_generated_data_overfits_plainly_and_has_a_u_against_lambda():
    train, validation, _ = demo.dam(None)
    powers = [x[:, None] ** np.arange(1, 9) for x, _ in (train, validation)]
    scaled = [(part - powers[0].mean(0)) / powers[0].std(0, ddof=1) for part in powers]
    fits = [Ridge(lam, solver="svd").fit(scaled[0], train[1]) for lam in (0, 0.001, 0.01, *LAMS)]
    errors = np.array([np.mean((fit.predict(scaled[1]) - validation[1]) ** 2) / 2 for fit in fits])
    best = errors.argmin()
    assert np.mean((fits[0].predict(scaled[0]) - train[1]) ** 2) / 2 < errors[0] / 1000
    assert (np.diff(errors[: best + 1]) < 0).all() and (np.diff(errors[best:]) > 0).all()
    assert min(errors[0], errors[-1]) > 10 * errors[best]


@pytest.mark.slow
def test_the_star_is_the_best_cell_even_among_ties():
    x = np.linspace(-1, 1, 12)
    swept = jaxbv.sweep(x, x, degrees=[3, 1, 2], lams=[10, 0, 1], sizes=[6, 8], cv=3)
    errors = np.ones_like(swept.val_error)
    errors[0, 1, 0] = 0.5  # degree 3 at λ = 0 is lowest on 6 rows, and every cell ties on 8
    tied = replace(swept, val_error=errors)
    assert (tied.best().degree, tied.best().lam) == (1, 10)
    star = line(tied.plot("heatmap", new_figure().axes[0]), "best: degree 1, λ = 10")
    assert star.get_xydata().tolist() == [[2, 0]]
    star = line(tied.plot("heatmap", new_figure().axes[0], size=6), "lowest at this size: degree 3, λ = 0")
    assert star.get_xydata().tolist() == [[0, 2]]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("degree", "words"), [(None, "which is the recommended polynomial"), (2, "recommendation is degree 2")]
)
def test_the_report_says_whether_the_star_is_its_recommendation(dam, degree, words):
    found = jaxbv.diagnose(*dam[0], degree=8, validation=dam[1], convention="course")
    best = found.sweep.best()
    chosen = best if degree is None else replace(best, models=best.models._replace(values=np.array([degree])))
    found = replace(found, recommended=replace(found.recommended, models=chosen.models, lam=chosen.lam))
    told = found._repr_html_().split("<p")
    assert any(f"at degree {best.degree} with λ = {best.lam:g}" in part and words in part for part in told)
