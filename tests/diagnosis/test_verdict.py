"""The verdict and the parts, from remedies that are built by hand."""

from types import SimpleNamespace

import numpy as np
import pytest

from jaxbv.diagnosis import verdict
from jaxbv.diagnosis.parts import Parts
from jaxbv.diagnosis.remedies import CURE_BIAS, SIMPLIFYING, Effect, cured_by

CURE_VARIANCE = (*SIMPLIFYING, "more_rows")


def effects_of(gains):
    effects = [
        Effect(action, "measured", gain=gain, se=0.01, helps=gain > 0.02, cures=cured_by(action, False))
        for action, gain in gains.items()
    ]
    return sorted(effects, key=lambda effect: -effect.gain)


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
    effects = effects_of({"flexible_model": by_kernel, "higher_lam": by_larger_lam})
    parts = Parts(1 - by_kernel, by_kernel - 0.01, 0.01).with_gains(effects)
    signal = SimpleNamespace(explained=explained, is_unseen=False)
    assert verdict._with_little_to_remove(verdict.Status.CONVERGED, signal, effects, parts, 1000).name == expected


def test_it_never_names_the_smaller_part_nor_contradicts_the_best_remedy():
    rng = np.random.default_rng(0)
    for _ in range(500):
        measured = Parts(*rng.dirichlet([2, 1, 1]))
        actions = rng.choice([*CURE_BIAS, *CURE_VARIANCE, "flexible_model"], 3, replace=False)
        effects = effects_of(dict(zip(actions, rng.uniform(-0.2, 1 - measured.noise, 3), strict=True)))
        parts, best = measured.with_gains(effects), effects[0]
        assert sum(parts) == pytest.approx(1) and min(parts) >= 0 and parts.noise == pytest.approx(measured.noise)
        if best.helps and best.action not in ("more_rows", "flexible_model"):
            assert best.gain <= 1e-12 + (parts.bias if best.action in CURE_BIAS else parts.variance)
        name = verdict._larger_part(verdict.Status.CONVERGED, parts, best).name
        if name == "high_bias":
            assert parts.bias > parts.variance and not (best.helps and best.action in CURE_VARIANCE)
        elif name == "high_variance":
            assert parts.variance >= parts.bias and not (best.helps and best.action in CURE_BIAS)
