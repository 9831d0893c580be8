"""What a sweep's plots draw, and how its results print."""

import io
import sys

import matplotlib.pyplot as plt
import numpy as np
import pytest
from reference import classification, regression
from sklearn.linear_model import Lasso

import jaxbv


@pytest.fixture(scope="module")
def lasso():
    X, y = regression(60, 5)
    y = y + 2 * X[:, 0] - X[:, 1]
    return X, y, jaxbv.lambda_curve(X, y, l1_ratio=1, lams=[0.1, 1, 3, 10, 30, 100], cv=3)


def test_paths_are_those_of_the_fit_to_all_the_rows(lasso):
    X, y, result = lasso
    terms = (X - X.mean(0)) / X.std(0)
    expected = np.array([Lasso(lam / len(y), tol=1e-12).fit(terms, y).coef_ for lam in result.lams])
    drawn = {line.get_label(): line.get_ydata() for line in result.plot_paths().lines}
    theta = np.column_stack([drawn[f"x{j}"] for j in range(5)])
    np.testing.assert_allclose(theta, expected, atol=1e-8)
    assert np.array_equal(theta == 0, expected == 0) and 0 < (theta == 0).mean() < 1


def test_results_print_on_a_console_without_greek(lasso, monkeypatch):
    result = lasso[-1]
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), encoding="cp1252"))
    print(result, result.best())
    assert "lambda = " in repr(result.best()) and "λ = " in result._repr_html_()


@pytest.fixture(scope="module")
def grid():
    X, y = regression(60, 5)
    return jaxbv.sweep(X, y, widths=[4, 1, 2], lams=[10, 0, 1], sizes=[20, 30, 40], cv=3, metrics=["r2"])


def by_label(ax):
    return {line.get_label(): line for line in ax.lines}


def test_a_list_draws_a_line_for_each_value(grid):
    ax = grid.plot("size", lam=[0, 1, 10], width=2, metric="r2")
    for column, lam in enumerate(grid.lams):
        assert np.array_equal(by_label(ax)[f"λ = {lam:g}"].get_ydata(), grid.mean_scores["r2"][2, column])
    assert ax.get_ylabel() == "validation r2" and "λ" not in ax.get_title()
    assert len({line.get_color() for line in ax.lines}) == 3


def test_labelled_sweeps_share_axes(grid, lasso):
    ax = lasso[-1].plot(label="lasso")
    grid.plot("lam", ax, width=4, label="$ridge")
    assert np.array_equal(by_label(ax)["lasso"].get_ydata(), lasso[-1].mean_val[0, :, 0])
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["training", "lasso", r"\$ridge"]
    assert not ax.get_title() and not ax.child_axes and ax.get_xlim()[1] >= 100  # those were of the first alone


def test_widths_that_double_lie_on_a_log_axis(grid):
    assert [grid.plot(x).get_xscale() for x in ("width", "size")] == ["log", "linear"]


def test_a_lambda_curve_shows_its_minimum_and_marks_both_choices(lasso):
    result = lasso[-1]
    ax = result.plot()
    assert by_label(ax)["lowest validation error"].get_xdata()[0] == result.best().lam
    assert by_label(ax)["largest λ within 1 s.e."].get_xdata()[0] == result.best("1se").lam
    assert 0 < ax.get_ylim()[0] < result.mean_val.min() < ax.get_ylim()[1]
    counts = [float(tick.get_text()) for tick in ax.child_axes[0].get_xticklabels()]
    assert np.array_equal(counts, result.terms_in_use[0, :, 0].mean(-1).round())


@pytest.mark.slow
def test_a_heat_map_of_a_score_stars_the_best_by_that_score():
    result = jaxbv.sweep(*classification(), degrees=[1, 2], lams=[1, 1000], cv=3, metrics=["auc"])
    ax, best = result.plot(metric="auc"), result.best(metric="auc")
    assert np.array_equal(ax.images[0].get_array(), result.mean_scores["auc"][..., 0])
    assert ax.lines[0].get_label() == f"best: degree {best.degree}, λ = {best.lam:g}"


@pytest.mark.parametrize("layout", [None, pytest.param("constrained", marks=pytest.mark.slow)])
def test_a_legend_lies_outside_the_axes_and_inside_the_figure(lasso, layout):
    figure, ax = plt.subplots(layout=layout)
    lasso[-1].plot(ax=ax)
    figure.draw_without_rendering()
    legend = ax.get_legend().get_window_extent()
    assert 0 <= legend.y0 < legend.y1 <= ax.xaxis.label.get_window_extent().y0
    assert ax.title.get_window_extent().y1 <= figure.bbox.y1


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"x": "size", "lam": [0, 7]}, "no lam = 7"),
        ({"x": "size", "lam": []}, "empty"),
        ({"x": "lam", "lam": [0, 1]}, "one number"),
        ({"x": "heatmap", "size": [20, 30]}, "one number"),
        ({"metric": "auc"}, "no metric 'auc'"),
    ],
)
def test_what_cannot_be_drawn_is_refused(grid, options, words):
    with pytest.raises(ValueError, match=words):
        grid.plot(**options)
