"""Worked examples and published analyses."""

import json

import numpy as np
import pandas as pd
import pytest

from registry.stats.pooling import synthesize, textbook
from tests.shared_data import shared

EQUALLY_PRECISE = [0.198127, 1.100, 2.001873], [0.25] * 3


def test_worked_random_effects_synthesis():
    pooled = synthesize(*EQUALLY_PRECISE, method="dl", ci="z")
    assert (pooled.fixed.estimate, pooled.estimate) == pytest.approx((1.1, 1.1))
    assert (pooled.q, pooled.tau2) == pytest.approx((6.507, 0.563375), abs=1e-5)
    assert (pooled.se, pooled.ci_lower) == pytest.approx((0.5207, 0.0794), abs=1e-4)
    assert pooled.ci_upper == pytest.approx(2.121, abs=5e-4)
    assert pooled.i2 == pytest.approx(69.3, abs=0.05)
    assert synthesize(*EQUALLY_PRECISE).conventional.se == pooled.se


def test_worked_fixed_effect_weighting():
    y, v = [-0.2, 0.4, 1.0], [0.04, 0.25, 0.64]
    pooled = synthesize(y, v, method="fixed")
    assert pooled.weights == pytest.approx(100 * np.array([25, 4, 1.5625]) / 30.5625)
    assert pooled.estimate == pytest.approx(-1.8375 / 30.5625)
    assert pooled.se == pytest.approx(0.1809, abs=5e-5)
    assert (pooled.ci_lower, pooled.ci_upper, pooled.q) == pytest.approx(
        (-0.415, 0.294, 3.092), abs=5e-4
    )
    assert textbook(y, v, 0.95) == (pooled.fixed, pooled.conventional)
    assert pooled.fixed.ci_lower == pooled.ci_lower


def test_worked_leave_one_out():
    omitted = synthesize(*EQUALLY_PRECISE).leave_one_out
    assert omitted.estimate == pytest.approx([1.551, 1.100, 0.6491], abs=1e-4)


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("pm", (0.3681, -0.3811, 0.2060)),
        ("hedges", (0.4410, -0.4035, 0.2327)),
        ("dl", (0.2323, -0.3240, 0.1540)),
        ("reml", (0.1843, -0.2980, 0.1343)),
    ],
)
def test_dersimonian_and_kacker(method, expected):
    """Contemp Clin Trials 2007;28:105."""
    y = [-1.297629, -1.264877, 0.1207924, -0.3293774, -0.2006707, -0.1285341]
    v = [0.346774, 0.2656757, 0.1983895, 0.02647708, 0.2232968, 0.00649856]
    pooled = synthesize(y, v, method=method, ci="z")
    assert (pooled.tau2**0.5, pooled.estimate, pooled.se) == pytest.approx(expected, abs=5e-5)


def test_euroscore():
    """Debray et al., BMJ 2017;356:i6460."""
    studies = pd.read_csv(shared("pools/euroscore-logit-c.csv"))
    pooled = synthesize(studies.logit_c, studies.se**2, ci="hk", pi="t-k-2", scale="logit")
    ours = pooled.estimate, pooled.ci_lower, pooled.ci_upper, pooled.pi_lower, pooled.pi_upper
    assert ours == pytest.approx((0.7888603, 0.7648784, 0.8110005, 0.6792568, 0.8682736), rel=1e-6)


def test_pools_whose_maximum_is_known_exactly():
    for pool in json.loads(shared("pools/hard-reml.json").read_text()):
        pooled, exact = synthesize(pool["y"], pool["v"]), (pool["tau2"], pool["mean"])
        assert (pooled.tau2, pooled.estimate) == pytest.approx(exact, rel=1e-9, abs=0), pool["name"]


def test_propofol():
    studies = pd.read_csv(shared("expected/propofol-studies.csv"))
    development = {"marsh": "gepts", "schnider": "schnider"}
    columns = {"mean-error": "mean_error", "calibration-slope": "slope"}
    for expected in pd.read_csv(shared("expected/propofol-pooled.csv")).to_dict("records"):
        model, column = expected.pop("model"), columns[expected.pop("metric")]
        external = studies[(studies.model == model) & (studies.study != development[model])]
        pooled = synthesize(external[column], external[f"{column}_se"] ** 2, ci="modified-hk")
        assert {name: getattr(pooled, name) for name in expected} == pytest.approx(
            expected, rel=1e-6
        )
