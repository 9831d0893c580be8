"""The verdict on a model with little to remove, from remedies that are built by hand."""

from types import SimpleNamespace

import pytest

from jaxbv.diagnosis import verdict


@pytest.mark.parametrize(
    ("explained", "by_kernel", "by_larger_lam", "expected"),
    [
        (0.10, 0.07, 0.00, "high_bias"),
        (0.10, 0.07, 0.05, "high_variance"),
        (0.10, 0.04, 0.00, "good_fit"),
        (2.00, 0.07, 0.00, "good_fit"),
        (2.00, 0.11, 0.00, "high_bias"),
    ],
)
def test_a_sure_gain_counts_beside_what_the_model_explains(explained, by_kernel, by_larger_lam, expected):
    gains = {"flexible_model": by_kernel, "higher_lam": by_larger_lam}
    effects = [
        SimpleNamespace(action=action, gain=gain, se=0.01, helps=gain > 0.02, state="measured")
        for action, gain in gains.items()
    ]
    signal = SimpleNamespace(explained=explained, is_unseen=False)
    assert verdict._with_little_to_remove(verdict.Status.CONVERGED, signal, effects, 1.0, 1000).name == expected
