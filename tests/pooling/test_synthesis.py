"""What `synthesize` promises whatever the method."""

import tracemalloc
from dataclasses import asdict
from typing import get_args

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from registry.domain.errors import InvalidValue
from registry.domain.options import ConfidenceMethod, Method, PredictionMethod
from registry.stats.pooling import synthesize, textbook

Y, V = np.array([0.1, 0.5, -0.3, 0.9, 0.2]), np.array([0.1, 0.02, 0.05, 0.2, 0.03])
NAN = np.nan

study = st.tuples(st.integers(-50, 50).map(lambda n: n / 7), st.floats(1e-3, 1e3))
rows = st.lists(st.just((NAN, NAN)) | study, min_size=6, max_size=6)
options = st.fixed_dictionaries(
    {
        "method": st.sampled_from(get_args(Method)),
        "ci": st.sampled_from(get_args(ConfidenceMethod)),
        "pi": st.sampled_from(get_args(PredictionMethod)),
        "accept": st.just((-1.05, 2.05)),
    }
)


def figures(result, prefix=""):
    for name, value in result.items():
        if isinstance(value, dict):
            yield from figures(value, f"{name}.")
        elif name != "withheld":
            yield prefix + name, value


@given(st.lists(rows, min_size=1, max_size=5), options)
def test_a_pool_is_untouched_by_its_batch_padding_and_order(batch, options):
    y, v = np.array(batch).transpose(2, 0, 1)
    together = dict(figures(asdict(synthesize(y, v, **options))))
    kept = np.flatnonzero(v[0] > 0)[::-1]
    for name, alone in figures(asdict(synthesize(y[0, kept], v[0, kept], **options))):
        first = together[name][0, kept] if np.ndim(alone) else together[name][0]
        assert_allclose(first, alone, rtol=1e-8, atol=1e-9, err_msg=name)


@given(st.lists(study, min_size=2, max_size=8), options)
def test_leave_one_out_is_the_pool_without_the_study(studies, options):
    y, v = np.array(studies).T
    omitted = synthesize(y, v, **options).leave_one_out
    ci = options["ci"].replace("distribution", "modified-hk")
    rest = synthesize(y[1:], v[1:], **options | {"ci": ci})
    for name in ("estimate", "ci_lower", "ci_upper", "tau2"):
        assert_allclose(getattr(omitted, name)[0], getattr(rest, name), rtol=1e-8, atol=1e-9)


@pytest.mark.parametrize("method", get_args(Method))
def test_no_study_gives_no_figure(method):
    pooled = dict(figures(asdict(synthesize([NAN], [NAN], method=method))))
    assert pooled.pop("k") == 0
    assert not pooled.pop("leave_one_out.influential").any()
    assert all(np.isnan(value).all() for value in pooled.values())
    assert synthesize([], [], method=method).k == 0


def test_one_study_gives_its_own_interval():
    pooled = synthesize([2.0], [0.25], accept=(0, 3))
    assert (pooled.k, pooled.estimate, pooled.se, *pooled.weights) == (1, 2.0, 0.5, 100)
    assert pooled.ci_upper == pytest.approx(2 + 1.959964 * 0.5)
    assert np.isnan([pooled.tau2, pooled.q, pooled.i2, pooled.pi_lower, pooled.probability]).all()


def test_two_studies_give_no_prediction_and_no_influence():
    pooled = synthesize([0.0, 3.0], [1.0, 2.0], accept=(0, 3))
    assert pooled.tau2 == pytest.approx((3**2 - 1 - 2) / 2)
    assert np.isnan([pooled.pi_lower, pooled.pi_upper, pooled.probability]).all()
    assert pooled.leave_one_out.estimate == pytest.approx([3, 0])
    assert not pooled.leave_one_out.influential.any()


def test_a_fixed_effect_predicts_no_new_setting():
    pooled = synthesize(Y, V, method="fixed", accept=(0, 1))
    assert np.isnan([pooled.pi_lower, pooled.probability, pooled.tau2_upper]).all()


@pytest.mark.parametrize("method", ["reml", "ml", "dl", "pm", "hedges"])
@pytest.mark.parametrize("scatter", [0, 1e-9])
def test_near_identical_studies_are_no_surer_than_a_fixed_effect(method, scatter):
    pooled = synthesize(1 + scatter * Y, V, method=method)
    assert (pooled.tau2, pooled.i2) == (0, 0)
    assert pooled.pi_lower <= pooled.ci_lower < pooled.fixed.ci_lower


@pytest.mark.parametrize("pi", get_args(PredictionMethod))
def test_the_probability_agrees_with_the_prediction_interval(pi):
    pooled = synthesize(Y, V, pi=pi, level=0.9)
    lower, upper = pooled.pi_lower, pooled.pi_upper
    expected = {(lower, upper): 0.9, (None, upper): 0.95, (upper, np.inf): 0.05}
    for accept, probability in expected.items():
        assert synthesize(Y, V, pi=pi, accept=accept).probability == pytest.approx(probability)
    assert np.isnan(pooled.probability)


def test_a_scale_takes_back_only_estimates_and_interval_ends():
    logged = dict(figures(asdict(synthesize(Y, V, accept=(0, 1)))))
    for name, value in figures(asdict(synthesize(Y, V, accept=(0, 1), scale="log"))):
        located = name.split(".")[-1].startswith(("estimate", "ci_", "pi_"))
        assert_allclose(value, np.exp(logged[name]) if located else logged[name], err_msg=name)


def test_an_outlier_is_influential():
    pooled = synthesize([0.1, 0.2, 0.0, 3.0, 0.15], V)
    assert pooled.leave_one_out.influential.tolist() == [False, False, False, True, False]


def test_textbook_takes_a_batch():
    fixed, conventional = textbook([[1, 3, NAN], [NAN] * 3], [[1, 1, NAN], [NAN] * 3])
    assert_allclose([fixed.se, conventional.se], [[0.5**0.5, NAN], [1, NAN]])


def test_one_pool_gives_python_numbers_and_prints_briefly():
    pooled = synthesize([1, 3], [1, 1], method="fixed")
    assert (type(pooled.k), type(pooled.estimate), type(pooled.fixed.se)) == (int, float, float)
    assert repr(pooled).startswith("Pooled(k=2, estimate=2, ci=(0.6141, 3.386)")
    assert repr(synthesize([Y, Y], [V, V])) == "Pooled(2 pools)"


def test_memory_does_not_grow_with_the_square_of_the_studies():
    y, v = np.random.default_rng(1).uniform(0.1, 2, (2, 2000))
    tracemalloc.start()
    synthesize(y, v, method="dl")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2000 * 2000 * 8 / 4


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"variances": [1, 0]}, r"index \[1\].*positive and finite"),
        ({"variances": [1, -1]}, "positive and finite"),
        ({"variances": [1, np.inf]}, "positive and finite"),
        ({"variances": [1, 1e-200]}, "change the unit"),
        ({"variances": [1, NAN]}, "NaN for both"),
        ({"estimates": [None, 1]}, "NaN for both"),
        ({"estimates": [np.inf, 1]}, "estimate must be finite"),
        ({"estimates": [1, 2, 3]}, "shape"),
        ({"estimates": 1, "variances": 1}, "shape"),
        ({"estimates": ["a", "b"]}, "must be numbers"),
        ({"estimates": [[1, 2], [1]]}, "equal length"),
        ({"method": "bayes"}, "use reml, dl"),
        ({"ci": "t"}, "use distribution"),
        ({"pi": "t"}, "use distribution"),
        ({"scale": "sqrt"}, "use identity"),
        ({"level": 95}, "such as 0.95"),
        ({"level": "high"}, "such as 0.95"),
        ({"accept": (1, 0)}, "the lower first"),
        ({"accept": (NAN, 0)}, "the lower first"),
        ({"accept": 1}, "the lower first"),
    ],
)
def test_bad_input_is_explained(change, message):
    with pytest.raises(InvalidValue, match=message):
        synthesize(**{"estimates": [1, 2], "variances": [1, 1]} | change)
