"""Each layer imports only from those below it, and no module imports itself by way of others."""

import ast
import graphlib

import pytest
from conftest import ROOT

# From the top. The names in one place share a layer.
LAYERS = """__main__ cli,sklearn,analysis api results gradient_check views diagnosis sweeps models grid data inputs
runtime solvers features core tables text"""
HEIGHT = {name: -place for place, names in enumerate(LAYERS.split()) for name in names.split(",")}
FILES = {".".join(file.relative_to(ROOT).with_suffix("").parts): file for file in (ROOT / "jaxbv").rglob("*.py")}


def imported(file):
    """jaxbv's modules that a file imports, in functions and for type checkers too."""
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.name.startswith("jaxbv"))
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{file} has a relative import"
            for alias in node.names if node.module.startswith("jaxbv") else ():
                whole = f"{node.module}.{alias.name}"
                if whole != "jaxbv.__version__":
                    yield whole if whole in FILES else node.module


IMPORTS = {module: set(imported(file)) for module, file in FILES.items() if module != "jaxbv.__init__"}


def layer(module):
    return module.split(".")[1] if "." in module else "api"  # the package itself hands out the public names


def test_each_layer_imports_only_from_below():
    for module, others in IMPORTS.items():
        for other in others:
            assert layer(other) == layer(module) or HEIGHT[layer(other)] < HEIGHT[layer(module)], (module, other)


def test_no_cycle():
    assert len(list(graphlib.TopologicalSorter(IMPORTS).static_order())) >= len(IMPORTS)


@pytest.mark.parametrize(("used", "users"), [("tables", {"tables", "results", "cli"}), ("analysis", set())])
def test_who_may_use_a_layer(used, users):
    assert {layer(module) for module, others in IMPORTS.items() if used in map(layer, others)} == users


def test_views_reach_for_nothing_that_fits():
    for module, file in FILES.items():
        if layer(module) == "views":
            assert not IMPORTS[module] & {"jaxbv.sweeps.running", "jaxbv.grid.engine", "jaxbv.runtime.programs"}
            assert "fit_problem" not in file.read_text(encoding="utf-8")
