"""The report, in a browser and in a notebook."""

import html
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from reference import regression
from sklearn.metrics import confusion_matrix, precision_score, recall_score
from sklearn.model_selection import cross_val_predict
from sklearn.neighbors import KNeighborsClassifier

import jaxbv
from jaxbv.core.losses import LOGISTIC
from jaxbv.inputs.target import Target
from jaxbv.models.fitting import Outcome
from jaxbv.views.plots import fits

NAME = "<script>document.title='ran'</script> $\\bad{ $" + "long" * 40
# Loads the report in a frame, since a headless window cannot be as narrow as a phone.
PROBE = """<iframe src="report.html" style="width: {width}px; height: 800px; border: 0" onload="
  const page = this.contentDocument;
  page.querySelectorAll('details').forEach(folded => folded.open = true);
  document.body.textContent = JSON.stringify({{
    title: page.title, scripts: page.scripts.length, text: page.body.innerText,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    images: [...page.images].map(image => image.naturalWidth && image.width),
    loaded: this.contentWindow.performance.getEntriesByType('resource').length,
  }})"></iframe>"""


@pytest.fixture(scope="module")
def result():
    X, y = regression(100)
    return jaxbv.diagnose(pd.DataFrame({NAME: X[:, 0], "b": X[:, 1]}), pd.Series(y, name=NAME))


@pytest.mark.slow
@pytest.mark.parametrize("width", [375, 1280])
def test_the_page_in_chromium(result, tmp_path, width):
    browser = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not browser:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH")
    result.to_html(tmp_path / "report.html")
    (tmp_path / "probe.html").write_text(PROBE.format(width=width))
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync"
    flags += " --disable-component-update --allow-file-access-from-files --dump-dom"
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [browser, *flags.split(), f"--user-data-dir={tmp_path / 'profile'}", (tmp_path / "probe.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    page = json.loads(html.unescape(re.search(r"<body>(.*)</body>", dom, re.DOTALL)[1]))
    assert (
        page["title"].startswith("jaxbv: High bias") and page["text"].startswith("High bias") and NAME in page["text"]
    )
    assert (page["scripts"], page["loaded"], page["overflow"]) == (0, 0, 0)
    assert len(page["images"]) == 10 and min(page["images"]) > 280
    titles = ("Its learning curve", "Which columns", "Remedies, best", "Heat map", "Decomposition", "Settings")
    order = [page["text"].index(title) for title in titles]
    assert order == sorted(order)


def test_a_notebook_shows_the_same(result, tmp_path):
    result.to_html(tmp_path / "report.html")
    assert result._repr_html_() in (tmp_path / "report.html").read_text()
    assert "<img" in result.sweep._repr_html_()


def test_plots_take_an_axes_and_label_it(result):
    from matplotlib import pyplot

    for draw in (result.plot, *(lambda ax, x=x: result.sweep.plot(x, ax) for x in ("lam", "degree", "size"))):
        ax = pyplot.subplots()[1]
        assert draw(ax) is ax and "half the MSE" in ax.get_ylabel() and ax.get_xlabel() and ax.collections


@pytest.mark.slow
def test_two_groups_are_enough_for_every_section(tmp_path):
    jaxbv.diagnose(*regression(100), groups=[0, 1] * 50, cv=2).to_html(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "Decomposition" in page and page.count("<img") == 10


def test_it_opens_with_the_verdict_and_its_picture_and_folds_the_notes_away_whole(result, tmp_path):
    long = "Dropped rows " + ", ".join(map(str, range(300))) + " <b>"
    result.to_html(tmp_path / "report.html", title="a<b>.csv", notes=["Left out: 'id'.", long])
    page = (tmp_path / "report.html").read_text().split("<body>")[1]
    marks = ("a&lt;b&gt;.csv", "High bias", 'class="next"', 'class="bar"', 'class="whisker"', "<h2>", "Remedies")
    marks += ("<summary>Notes", "Left out", html.escape(long))
    order = [page.index(mark) for mark in marks]
    assert order == sorted(order) and "<b>" not in page and "<details>" in page


def test_the_picture_has_the_share_of_the_error_that_each_remedy_removes(result):
    page = result._repr_html_()
    shown = dict(re.findall(r'<span>([^<]*)</span><span class="track">.*?</span></span><span>([^<]*)</span>', page))
    best = result.remedies[0]
    assert shown[best.title] == f"{best.gain / result.val_error:.0%}" and "More features" not in shown


@pytest.mark.slow
def test_a_networks_report_speaks_of_its_width(tmp_path):
    found = jaxbv.diagnose(*regression(60), model=jaxbv.mlp(), width=4, lam=0.1, steps=30, cv=2, flexible=False)
    found.to_html(tmp_path / "report.html")
    text = re.sub(r'src="[^"]*"', "", (tmp_path / "report.html").read_text())
    assert "Error against width" in text and "width=4" in text and not re.search("degree|polynomial", text)


def table_rows(page, corner):
    """The cells of the tables whose heading starts so."""
    tables = re.findall(f"<th>{corner}.*?<tbody>(.*?)</tbody>", page)
    return [re.findall("<td>(.*?)</td>", row) for table in tables for row in table.split("</tr>")[:-1]]


def blobs(classes, rows):
    rng = np.random.default_rng(0)
    y = np.arange(rows) % classes
    return rng.normal(0, 1.5, (classes, 3))[y] + rng.normal(size=(rows, 3)), y


@pytest.mark.slow
@pytest.mark.parametrize("classes", [2, 3])
def test_without_test_rows_the_confusion_table_is_out_of_fold(classes):
    X, y = blobs(classes, 90)
    X = np.c_[X, y[:, None] / 3 + np.random.default_rng(1).normal(size=(90, 20))]
    found = jaxbv.diagnose(X, y, loss="logistic", flexible=False)
    best, predicted = found.winner, np.empty(90, int)
    for train, val in best.splits:
        options = {"degree": best.degree, "lam": best.lam, "l1_ratio": best.model.l1_ratio}
        predicted[val] = jaxbv.fit(X[train], y[train], loss="logistic", **options).predict(X[val])
    page = found._repr_html_()
    shown = [list(map(int, row[1:])) for row in table_rows(page, "Actual, on 90 validation rows")]
    assert shown == confusion_matrix(y, predicted).tolist() != confusion_matrix(y, best.model.predict(X)).tolist()
    assert "Calibration on 90 validation rows" in page


@pytest.mark.slow
def test_many_classes_get_a_line_each_with_the_most_mistakes_first():
    (X, y), model = blobs(32, 640), KNeighborsClassifier(weights="distance")  # which makes no mistake in training
    found = jaxbv.diagnose(X, y, model=model, params={}, flexible=False)
    predicted = cross_val_predict(model, X, y, cv=found.winner.splits[:])
    rows = table_rows(found._repr_html_(), "Actual")
    recall, precision = (score(y, predicted, average=None) for score in (recall_score, precision_score))
    order = np.argsort(recall, kind="stable")
    assert [row[:4] for row in rows] == [[str(k), "20", f"{recall[k]:.0%}", f"{precision[k]:.0%}"] for k in order]
    mistakes = np.bincount(predicted[(y == order[0]) & (predicted != y)])
    assert rows[0][4].startswith(f"{mistakes.argmax()} ({mistakes.max()})")


@pytest.mark.slow
@pytest.mark.filterwarnings("error:constrained_layout")
def test_the_effects_on_many_classes_leave_room_for_their_axes():
    X, y = blobs(32, 320)
    assert "mean prediction along" in jaxbv.diagnose(X, y, loss="logistic", flexible=False)._repr_html_()


def test_calibration_counts_the_weights():
    x, successes = np.repeat(np.linspace(-3, 3, 50), 2), np.tile([0, 1], 50)
    chance = 1 / (1 + np.exp(-x))
    w = 100 * np.where(successes, chance, 1 - chance)
    outcome = Outcome(Target("success", LOGISTIC, np.arange(2)), x, np.zeros(len(x)), successes, w)
    drawn = fits.calibration(outcome, None).lines[-1]
    np.testing.assert_allclose(*drawn.get_data())


@pytest.mark.slow
def test_no_control_character_reaches_a_page_or_a_terminal(tmp_path):
    X, y = blobs(3, 90)
    name = "\x1b[31mred\x07\u202e"
    frame = pd.DataFrame({name: X[:, 0], "kind": [f"{name}{value > 0}" for value in X[:, 1]]})
    found = jaxbv.diagnose(frame, pd.Series([f"{name}{code}" for code in y], name=name), flexible=False)
    found.to_html(tmp_path / "report.html", title=name, notes=[name])
    results = found, found.winner, found.winner.model, found.sweep, *found.remedies
    texts = [*map(repr, results), found.winner.model._repr_html_(), (tmp_path / "report.html").read_text("utf-8")]
    assert not set("".join(texts)) & set("\x1b\x07\u202e") and r"\x1b[31mred" in texts[-1]
