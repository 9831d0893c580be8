"""The scripts run, and the manual's examples run."""

import os
import re
import shlex
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def script(*arguments, folder=None, path=ROOT):
    environment = os.environ | {"PYTHONPATH": str(path)}
    done = subprocess.run(
        [sys.executable, *map(str, arguments)], capture_output=True, text=True, env=environment, cwd=folder
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "holds"),
    [
        ("double_descent", lambda n: n[1] > 5 * max(n[2], n[7])),  # the peak, over the far side and over λ = 30
        ("early_stopping", lambda n: n[0] < n[-1]),
        ("gradient_precision", lambda n: max(n[0:2]) < n[2] / 5 and max(n[3:5]) < n[5] / 1000),
        ("bias_variance", lambda n: n[7] > 10 * n[1] and n[2] > 5 * n[8] and n[4] + n[5] < n[1] + n[2]),
        ("zero_one_loss", lambda n: n[0] < n[1] and n[2] == 10 and 10 <= n[3] <= 12),  # as in the book
        ("weight_decay", lambda n: n[2] < 0.8 * min(n[0], n[1])),
        ("learning_rates", lambda n: n[0] < 0.5 and n[-1] > 0.9),
        ("custom_loss", lambda n: n[5] < n[2]),
    ],
)
def test_a_research_script_shows_its_effect(tmp_path, name, holds):
    out = script(ROOT / "scripts" / "research" / f"{name}.py", "--small", folder=tmp_path)
    assert holds([float(number) for number in re.findall(r"(?<= )\d[\d.]*(?:e[-+]\d+)?", out)]), out
    assert (tmp_path / f"{name}.png").stat().st_size > 10_000


@pytest.mark.slow
def test_the_benchmark_checks_its_peers():
    rows = script(ROOT / "scripts" / "benchmark", "`fit`, ridge, 20 ", "`jaxbv sweep`", "--scale", "0.1").splitlines()
    assert "| scaled `Ridge` |" in rows[-2] and "`jaxbv sweep`" in rows[-1]


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_every_fitter_agrees_on_the_default_device_with_only_the_array_libraries(tmp_path):
    for name in ("pandas", "matplotlib", "rich", "pyarrow", "bs4", "python_calamine"):
        (tmp_path / f"{name}.py").write_text("raise ModuleNotFoundError")
    table = script(ROOT / "scripts" / "check-device", "--scale", "0.02", path=tmp_path)
    routes = {route for row in table.splitlines()[5:-2] for route in row.split(" | ")[1].split(", ")}
    assert routes >= {"gram", "qr", "blocks", "leverage", "lbfgs", "optax", "sparse", "training", "host"}
    assert table.endswith("25 of 25 agree with the CPU.\n")


@pytest.mark.slow
def test_a_failure_does_not_stop_the_device_check(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import os, sys\nif 'lasso' in sys.orig_argv[-1:]: os._exit(9)")
    command = [sys.executable, ROOT / "scripts" / "check-device", "lasso", "trees"]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"PYTHONPATH": str(tmp_path)})
    assert done.returncode == 1 and "FAILED: exit code 9" in done.stdout and "| trees | host | ok |" in done.stdout


@pytest.mark.slow
def test_the_accuracy_script_reports():
    assert "right verdicts: 100.0%" in script(
        ROOT / "scripts" / "accuracy", "regression", "--first", "11", "--problems", "1"
    )


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_a_pages_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists() and (not anchor or anchor in anchors(target)), (file, anchor)


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_examples_run(page, tmp_path, monkeypatch, command):
    text, rng = page.read_text(), np.random.default_rng(0)
    monkeypatch.chdir(tmp_path)
    houses = pd.DataFrame(
        {"area": rng.uniform(40, 200, 120), "age": rng.uniform(0, 80, 120), "town": ["Ayr", "Bath", "Cork"] * 40}
    )
    houses["price"] = houses["area"] ** 1.5 - 5 * houses["age"] + rng.normal(0, 60, 120)
    houses.to_csv("houses.csv", index=False)
    houses.to_excel("houses.xlsx", index=False)
    houses[:5].drop(columns="price").to_csv("new.csv", index=False)
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), {"__name__": "example"})
    for line in re.findall(r"^(?:jaxbv|scripts/run) (\S+ houses\..*)$", text, re.MULTILINE):
        assert command(*shlex.split(line, comments=True))[0] == 0, line
