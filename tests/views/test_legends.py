"""A legend stays whole, whoever made the axes and however the figure is laid out."""

import matplotlib.pyplot as plt
import pytest
from reference import regression

import jaxbv


@pytest.fixture(scope="module")
def result():
    return jaxbv.sweep(*regression(60), degrees=[1, 2, 3], lams=[0.1, 1, 10], l1_ratio=1, cv=2)


def assert_whole(figure):
    """Each legend lies in the figure, and covers no other axes nor its own x axis's label."""
    figure.draw_without_rendering()
    panels = [ax for ax in figure.axes if ax.get_legend()]
    for ax in panels:
        legend = ax.get_legend().get_window_extent()
        assert figure.bbox.contains(legend.x0, legend.y0) and figure.bbox.contains(legend.x1, legend.y1)
        assert not legend.overlaps(ax.xaxis.label.get_window_extent())
        assert not any(legend.overlaps(other.bbox) for other in panels if other is not ax)
    assert panels


@pytest.mark.parametrize("layout", ["plain", "tight_layout", "constrained"])
@pytest.mark.parametrize(
    ("rows", "size"), [(1, (6.4, 4.8)), (2, (6, 7)), pytest.param(3, (6.4, 4.8), marks=pytest.mark.slow)]
)
def test_in_the_users_own_subplots(result, layout, rows, size):
    figure, axes = plt.subplots(rows, figsize=size, squeeze=False, layout=layout if layout == "constrained" else None)
    for ax, x in zip(axes.flat, ["lam", "heatmap", "degree"], strict=False):
        result.plot(x, ax)
    if layout == "tight_layout":
        figure.tight_layout()
    assert_whole(figure)


@pytest.mark.filterwarnings("ignore:The figure layout has changed")
def test_in_its_own_figure_after_tight_layout(result):
    figure = result.plot("lam").figure
    figure.tight_layout()
    assert_whole(figure)


@pytest.mark.parametrize(
    "make",
    [
        lambda figure: figure.add_axes((0.1, 0.12, 0.8, 0.7)),
        lambda figure: figure.add_subplot(figure.add_gridspec(bottom=0.12)[0]),
        lambda figure: figure.subfigures(1, 2)[1].subplots(),
        lambda figure: (figure.subplots(), figure.tight_layout())[0],
    ],
    ids=["placed by hand", "a grid with its own margins", "a subfigure", "laid out before"],
)
def test_in_other_axes(result, make):
    figure = plt.figure()
    result.plot("degree", make(figure))
    assert_whole(figure)


def test_with_large_text(result):
    with plt.rc_context({"font.size": 16}):
        figure, ax = plt.subplots()
        result.plot("degree", ax)
        assert_whole(figure)
