"""One participant with very many samples, as from a continuous monitor."""

import tracemalloc

import numpy as np
import pytest

from tests.overlap.simulated import shared

SAMPLES = 100_000
RANDOM = np.random.default_rng(0)
NOISY, OTHER = RANDOM.lognormal(2, 0.5, (2, SAMPLES))
SLOW = 10 + 5 * np.sin(np.arange(SAMPLES) / 500) + RANDOM.normal(0, 0.02, SAMPLES)


@pytest.mark.parametrize(
    ("one", "other", "scale", "expected"),
    [
        pytest.param(NOISY.round(2), NOISY.round(1), 1, 1, id="rounded"),
        pytest.param(NOISY.round(), NOISY.round(), 1, 1, id="whole numbers"),
        pytest.param(NOISY.round(2), (NOISY / 0.37).round(1), 0.37, 1, id="molar"),
        pytest.param(SLOW.round(2), SLOW.round(1), 1, 1, id="slow"),
        pytest.param(NOISY.round(1)[:60_000], NOISY.round(1)[59_000:], 1, 1, id="ends meet"),
        pytest.param(NOISY.round(1), OTHER.round(1), 1, 0, id="unrelated"),
    ],
)
def test_a_long_series_is_compared_in_little_memory(one, other, scale, expected):
    tracemalloc.start()
    found = shared([one], [other], scale)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert found == expected
    assert peak < 2_000 * (len(one) + len(other))
