"""The descent behind `tune`, on functions whose minimum is known."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import rosen, rosen_der

from jaxbv.sweeps import tuning


@pytest.mark.parametrize(("upper", "expected"), [(3, [1, 1]), (0.5, [0.5, 0.25])])
def test_a_curved_valley_is_followed_to_its_end_or_to_a_bound(upper, expected):
    found, value = tuning._descend(
        lambda x: (rosen(x), rosen_der(x)), np.array([-1.2, 0.4]), np.array([-3, upper]), 1, 0
    )
    assert_allclose(found, expected, atol=1e-5)
    assert value == rosen(found)


def test_a_flat_start_is_left_and_a_failed_fit_is_backed_away_from():
    def at(x):
        height = np.where(x < 1.5, np.exp(-((x - 1) ** 2) / 8), np.nan)
        return -height.sum(), height * (x - 1) / 4

    found, _ = tuning._descend(at, np.array([-9.0]), np.array([-20, 20]), 1, 0)
    assert_allclose(found, [1], atol=1e-4)
