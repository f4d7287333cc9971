"""The default interval for the mean, against its definition and on simulated pools."""

import numpy as np
import pytest
from scipy import stats

from registry.stats.pooling import synthesize
from tests.pooling.twins import share_below


def ends(pooled):
    return pooled.ci_lower, pooled.ci_upper


@pytest.mark.parametrize(
    ("y", "v"),
    [([0.0, 0.2, -0.3, 0.1, 0.0], [0.001, 0.1, 0.1, 0.1, 0.1]), ([0, 0.3], [0.001, 0.1])],
)
def test_with_a_dominant_study_it_is_the_mixture_over_tau2(y, v):
    y, v = np.array(y), np.array(v)
    shares = [share_below(y, v, end, of_the_mean=True) for end in ends(synthesize(y, v))]
    assert shares == pytest.approx([0.025, 0.975], abs=1e-5)


def test_it_contains_modified_hartung_knapp_and_covers_where_that_does_not():
    v = np.tile([1 / 100, 1, 1, 1, 1], (3000, 1))
    y = np.random.default_rng(1).normal(0, np.sqrt(v + 0.7))
    default, plain = synthesize(y, v), synthesize(y, v, ci="modified-hk")
    assert np.all((default.ci_lower <= plain.ci_lower) & (plain.ci_upper <= default.ci_upper))
    assert np.mean(plain.ci_lower * plain.ci_upper < 0) < 0.85
    assert np.mean(default.ci_lower * default.ci_upper < 0) > 0.93


V = np.repeat([0.01, 0.1], 6)
SCATTER = np.sqrt(V) * np.tile([-1, 0, 1], 4)


def test_it_reaches_the_unweighted_interval_when_small_studies_differ():
    y = SCATTER + np.repeat([0, 0.4], 6)
    assert synthesize(y, V).ci_upper == pytest.approx(
        stats.ttest_1samp(y, 0).confidence_interval()[1]
    )


def test_it_does_so_when_small_studies_are_noisier_and_not_otherwise():
    unweighted = stats.ttest_1samp(SCATTER, 0).confidence_interval()
    noisier = synthesize(SCATTER, V, own_variances=V * np.repeat([0.5, 1.5], 6))
    assert ends(noisier) == pytest.approx(unweighted)
    assert synthesize(SCATTER, V).ci_upper < 0.9 * unweighted.high


def test_a_fixed_effect_has_no_tau2_to_average_over():
    distribution, plain = (
        synthesize(SCATTER, V, method="fixed", ci=ci) for ci in ("distribution", "modified-hk")
    )
    assert ends(distribution) == ends(plain)
