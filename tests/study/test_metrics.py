"""The engine against naive twins, and the properties that every metric must have."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from registry.stats.scales import to_scale
from registry.stats.study import Samples, bootstrap, calibrate, evaluate, replicates, smooth
from tests.study.studies import (
    METRICS,
    estimates,
    every_definition,
    leaves,
    line_columns,
    simulated,
)
from tests.study.twins import naive, rows_of, split

DEFINITIONS = every_definition()
APPLICABLE = [metric for metric in METRICS.values() if metric.name != "interval-coverage-95"]
studies = st.builds(
    simulated, st.integers(0, 10**6), st.integers(2, 25), lloq=st.sampled_from([None, 1.5])
)


def test_every_definition_equals_its_naive_twin():
    columns = simulated(1)
    results, rows = estimates(DEFINITIONS, **columns), rows_of(columns)
    assert len(DEFINITIONS) > 300
    for metric in DEFINITIONS:
        result = results[metric.name]
        assert result.estimate == pytest.approx(naive(metric, rows), rel=1e-9), metric
        assert result.ci_lower <= result.estimate <= result.ci_upper, metric
        assert result.samples + result.set_aside == len(rows)


@pytest.mark.parametrize(
    "metric",
    [
        *APPLICABLE,
        replace(METRICS["median-relative-error"], denominator="mean-observed"),
        replace(METRICS["normalised-rmse"], per="participant"),
    ],
    ids=lambda metric: metric.name,
)
def test_a_replicate_is_the_metric_of_resampled_participants(metric):
    columns = simulated(2, participants=30)
    samples, people = Samples.of(**columns), split(rows_of(columns), "participants")
    expected = []
    for weights in next(samples.participants.resamples(20)):
        drawn = np.repeat(np.arange(30), weights.astype(int))
        rows = [row | {"participants": at} for at, who in enumerate(drawn) for row in people[who]]
        value = naive(metric, rows)
        is_extreme = metric.scale == "logit" and value == 100
        expected.append(100 - 50 / (len(samples) + 1) if is_extreme else value)
    slack = 0.005 if metric.aggregate == "variance" else 1e-9  # n / (n − 1) keeps the study's n.
    assert replicates(samples, metric, 20) == pytest.approx(
        to_scale(expected, metric.scale), abs=slack
    )


@given(st.lists(st.integers(1, 12), min_size=1, max_size=12))
def test_weighted_medians_are_exact_when_participants_lie_far_apart(sizes):
    ids = np.repeat(np.arange(len(sizes)), sizes)
    errors = ids + np.arange(len(ids)) / 1000
    samples = Samples.of(predicted=100 + errors, observed=np.full(len(ids), 100), participants=ids)
    weights = next(samples.participants.resamples(100)).astype(int)
    expected = [np.median(errors.repeat(row[ids])) for row in weights]
    assert replicates(samples, METRICS["median-relative-error"], 100) == pytest.approx(expected)


@pytest.mark.parametrize("lloq", [None, 1.5])
def test_standard_errors_match_the_spread_of_the_bootstrap(lloq):
    columns = simulated(3, participants=1500, lloq=lloq)
    results, draws = estimates(**columns), bootstrap(Samples.of(**columns), APPLICABLE, 1000)
    for metric, row in zip(APPLICABLE, draws, strict=True):
        result = results[metric.name]
        assert np.sqrt(result.scaled_variance) == pytest.approx(row.std(), rel=0.15), metric.name
        assert row.mean() == pytest.approx(result.scaled, abs=row.std() / 2), metric.name


@settings(max_examples=20)
@given(studies, st.integers(0, 99))
def test_the_order_of_the_rows_changes_nothing(columns, seed):
    order = np.random.default_rng(seed).permutation(len(columns["predicted"]))
    shuffled = {name: each[order] if np.ndim(each) else each for name, each in columns.items()}
    for analyse in (
        lambda data: evaluate(Samples.of(**data), APPLICABLE),
        lambda data: calibrate(**line_columns(data)),
    ):
        assert leaves(analyse(shuffled)) == pytest.approx(leaves(analyse(columns)))


@settings(max_examples=20)
@given(studies, st.sampled_from([1e-9, 1e-3, 0.1, 5.61, 1e3, 1e9]))
def test_a_change_of_unit_only_rescales(columns, factor):
    concentrations = {"predicted", "observed", "lloq", "lower", "upper"} & set(columns)
    converted = columns | {name: factor * columns[name] for name in concentrations}
    before, after = estimates(**columns), estimates(**converted)
    for metric in APPLICABLE:
        if metric.dimension == "log-concentration":
            continue
        old, new = before[metric.name], after[metric.name]
        scale = factor if metric.dimension == "concentration" else 1
        for field in ("estimate", "se", "ci_lower", "ci_upper", "sensitivity"):
            value = getattr(old, field)
            assert getattr(new, field) == (
                value and pytest.approx(scale * value, rel=1e-6, abs=0)
            ), old
        assert (new.df, new.samples, new.notes) == (pytest.approx(old.df), old.samples, old.notes)
    old, new = (calibrate(**line_columns(data)) for data in (columns, converted))
    for field in ("slope", "joint_p", "curvature_p", "spread_p", "influential_participants"):
        assert getattr(new, field) == pytest.approx(getattr(old, field))
    assert [each.samples for each in new.ranges] == [each.samples for each in old.ranges]


def test_a_metric_does_not_depend_on_the_others():
    columns = simulated(4, lloq=1.5)
    together = estimates(**columns)
    assert together == {m.name: estimates([m], **columns)[m.name] for m in APPLICABLE}


@pytest.mark.parametrize(
    "name", ["mean-error", "median-relative-error", "varvel-mdpe", "average-fold-error"]
)
def test_sign_twins_mirror_exactly(name):
    signs = ("predicted-minus-observed", "observed-minus-predicted")
    twins = [replace(METRICS[name], name=sign, sign=sign) for sign in signs]
    one, other = estimates(twins, **simulated(5)).values()
    assert (one.scaled, one.corrected) == (-other.scaled, -other.corrected)
    assert one.scaled_variance == other.scaled_variance
    lower, upper = to_scale([one.ci_lower, other.ci_upper], METRICS[name].scale)
    assert lower == pytest.approx(-upper, rel=1e-12)


@pytest.mark.parametrize("factor", [1, 0.1, 0.7, 1e-3, 3.3, 1e6])
def test_bounds_are_included_in_every_unit(factor):
    predicted = factor * np.array([13, 7, 12, 8, 20, 5, 13.001])
    observed = np.full(7, 10 * factor)
    bounds = {"lower": predicted / 1.3, "upper": predicted / 0.7, "interval_level": 0.9}
    results = estimates(predicted=predicted, observed=observed, **bounds)
    names = ("within-20", "within-30", "within-2-fold", "interval-coverage-90")
    assert [results[name].estimate for name in names] == pytest.approx(
        [200 / 7, 400 / 7, 100, 400 / 7]
    )


@pytest.mark.parametrize("lloq", [None, 1.5])
@pytest.mark.parametrize(("scale", "prefix"), [("linear", ""), ("log", "log-")])
def test_calibration_metrics_equal_calibrate(scale, prefix, lloq):
    columns = simulated(6, lloq=lloq)
    line, results = calibrate(**line_columns(columns), scale=scale), estimates(**columns)
    for term in ("intercept", "slope"):
        result = results[f"{prefix}calibration-{term}"]
        assert result.estimate == getattr(line, term)
        for field in ("se", "df", "ci_lower", "ci_upper"):
            assert getattr(result, field) == getattr(line, f"{term}_{field}")


def test_metrics_without_their_columns_are_left_out():
    missing = set(METRICS) - set(estimates(predicted=[1, 2], observed=[2, 1], npde=[np.nan] * 2))
    assert missing == {
        name for name in METRICS if name.startswith(("npde", "interval", "varvel-div"))
    }


@pytest.mark.parametrize(("name", "upwards"), [("mean-absolute-error", 1.5), ("rmse", 2)])
def test_a_size_has_a_jackknife_error_and_a_lopsided_interval(name, upwards):
    columns = line_columns(simulated(7)) | {"participants": None}
    result, rows = estimates(**columns)[name], rows_of(columns)
    n, whole = len(rows), naive(METRICS[name], rows)
    without = np.array([naive(METRICS[name], rows[:at] + rows[at + 1 :]) for at in range(n)])
    se = np.sqrt((n - 1) / n * np.sum((without - whole) ** 2))
    margin = stats.t.ppf(0.975, n - 1) * se / whole
    carriers = np.sum((without - whole) ** 2) ** 2 / np.sum((without - whole) ** 4)
    tail_aware = stats.t.ppf(0.975, carriers) * se / whole
    bias = (n - 1) * np.mean(np.log(without / whole)) * (1.5 if name == "rmse" else 1)
    assert (result.se, result.scaled_variance) == pytest.approx((se, (se / whole) ** 2))
    assert (result.ci_lower, result.ci_upper) == pytest.approx(
        whole * np.exp([-tail_aware, max(tail_aware, upwards * margin)])
    )
    assert result.corrected == pytest.approx(np.log(whole) - bias)


def test_a_share_of_independent_samples_is_close_to_clopper_pearson():
    result = estimates(predicted=[1] * 90 + [2] * 10, observed=[1] * 100)["within-20"]
    exact = stats.binomtest(90, 100).proportion_ci()
    assert (result.ci_lower, result.ci_upper) == pytest.approx(100 * np.array(exact), abs=0.1)
    assert result.corrected == pytest.approx(np.log(90.5 / 10.5), abs=1e-3)


def test_one_dominant_sample_is_kept_named_and_not_amplified():
    predicted, observed = np.linspace(1, 2, 30), np.linspace(1.1, 1.9, 30)
    assert not any(
        "One sample" in note
        for note in estimates(predicted=predicted, observed=observed)["rmse"].notes
    )
    observed[0] = 0.001
    result = estimates(predicted=predicted, observed=observed)["relative-rmse"]
    assert result.samples == 30
    assert "One sample supplies 100% of the total squared error" in result.notes[1]
    assert 0 < result.corrected - result.scaled < 1


def test_smoothing_shares_the_variance_per_participant_within_each_pool():
    assert smooth([1, 4], [10, 20]) == pytest.approx([4.5, 2.25])
    padded = smooth(
        [[1, np.nan, 4], [np.nan] * 3, [1, 2, 3]], [[10, 7, 20], [np.nan] * 3, [5, 5, 5]]
    )
    np.testing.assert_allclose(padded, [[4.5, np.nan, 2.25], [np.nan] * 3, [2, 2, 2]])
