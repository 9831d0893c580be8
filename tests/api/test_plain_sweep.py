"""The research script that writes a sweep out in plain JAX."""

import runpy

import pytest
from conftest import ROOT
from numpy.testing import assert_allclose


@pytest.mark.slow
def test_the_plain_sweep_equals_sweep():
    script = runpy.run_path(str(ROOT / "scripts" / "research" / "plain_sweep.py"), run_name="__main__")
    assert_allclose(script["train_error"], script["result"].train_error, rtol=1e-5, strict=True)
    assert_allclose(script["val_error"], script["result"].val_error, rtol=1e-5, strict=True)
