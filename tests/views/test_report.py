"""The report, in a browser and in a notebook."""

import html
import json
import os
import re
import shutil
import subprocess

import pandas as pd
import pytest
from reference import regression

import jaxbv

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


def test_it_opens_with_the_file_the_verdict_and_the_notes_whole(result, tmp_path):
    long = "Dropped rows " + ", ".join(map(str, range(300))) + " <b>"
    result.to_html(tmp_path / "report.html", title="a<b>.csv", notes=["Left out: 'id'.", long])
    page = (tmp_path / "report.html").read_text().split("<body>")[1]
    marks = ("a&lt;b&gt;.csv", "High bias", 'class="next"', "Left out", html.escape(long), 'class="bar"', "Remedies")
    order = [page.index(mark) for mark in marks]
    assert order == sorted(order) and "<b>" not in page and "<details>" in page


@pytest.mark.slow
def test_a_networks_report_speaks_of_its_width(tmp_path):
    found = jaxbv.diagnose(*regression(60), model=jaxbv.mlp(), width=4, lam=0.1, steps=30, cv=2, flexible=False)
    found.to_html(tmp_path / "report.html")
    text = re.sub(r'src="[^"]*"', "", (tmp_path / "report.html").read_text())
    assert "Error against width" in text and "width=4" in text and not re.search("degree|polynomial", text)
