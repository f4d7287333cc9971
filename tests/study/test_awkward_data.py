"""Degenerate studies have a defined, explained outcome; bad input has a clear error."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from registry.domain.errors import InvalidValue
from registry.stats.study import Samples, bootstrap, calibrate, difference, evaluate
from tests.study.studies import METRICS, estimates, leaves, line_columns, simulated

NAN = math.nan


def said(result):
    return " ".join(result.notes)


def test_one_participant_has_estimates_but_no_uncertainty():
    columns = simulated(1)
    columns["participants"] *= 0
    for result in estimates(**columns).values():
        assert result.estimate is not None
        assert (result.se, result.df, result.ci_lower, result.scaled_variance) == (None,) * 4
        assert "one participant" in said(result)
    line = calibrate(**line_columns(columns))
    assert (line.slope_se, line.joint_p, line.curve[0].ci_lower) == (None,) * 3
    assert "one participant" in said(line)


def test_two_samples_give_a_line_but_no_interval_for_it():
    data = {"predicted": [1, 3], "observed": [2, 3]}
    line, error = calibrate(**data), estimates(**data)["mean-error"]
    assert (line.intercept, line.slope) == pytest.approx((1.5, 0.5))
    assert (line.slope_se, line.classical_slope_se, line.residual_sd) == (None,) * 3
    assert "No interval" in said(line)
    assert (error.estimate, error.se, error.df) == pytest.approx((-0.5, 0.5, 1))


@pytest.mark.parametrize("scale", ["linear", "log"])
def test_identical_predictions_give_ranges_but_no_line(scale):
    line = calibrate(predicted=[0.3, 0.1 * 3, 0.3], observed=[1, 2, 3], scale=scale, at=[1])
    assert (line.intercept, line.slope, line.fitted) == (None, None, ())
    assert sum(each.samples for each in line.ranges) == 3
    assert "no line" in said(line)
    assert "undefined" in repr(line)


def test_a_line_that_rests_on_one_participant_has_no_interval():
    line = calibrate(predicted=[2, 2, 2, 2, 9], observed=[1, 2, 3, 2, 8])
    assert (line.slope, line.slope_se) == (pytest.approx(6 / 7), None)
    assert "without one of the participants" in said(line)


@pytest.mark.parametrize("lloq", [None, 1.5])
def test_a_perfect_fit_claims_no_certainty(lloq):
    columns = line_columns(simulated(1, lloq=lloq))
    columns["predicted"] = columns["observed"] * 0.1 * 10
    for name, result in estimates(**columns).items():
        assert result.estimate == pytest.approx(METRICS[name].ideal, abs=1e-12)
        assert result.se is None
        assert result.notes
        assert result.ci_lower is None or result.ci_lower < 85
    line = calibrate(**columns)
    assert (line.intercept, line.slope, line.slope_se, line.joint_p) == (
        0,
        pytest.approx(1),
        None,
        None,
    )


def test_a_constant_ratio_shows_no_variation_whatever_the_rounding():
    columns = simulated(1)
    results = estimates(**columns | {"observed": columns["predicted"] / 1.1})
    for name in ("mean-relative-error", "median-relative-error", "relative-rmse"):
        assert (results[name].estimate, results[name].se) == (pytest.approx(10), None)
    assert results["varvel-wobble"].estimate == results["varvel-divergence"].estimate == 0


def test_a_share_of_all_or_none_follows_the_stated_rule():
    ids = np.arange(10).repeat(3)
    results = estimates(predicted=np.full(30, 1.5), observed=np.ones(30), participants=ids)
    none, every = results["within-20"], results["within-2-fold"]
    assert (every.ci_lower, every.ci_upper) == pytest.approx(
        100 * np.array(stats.binomtest(10, 10).proportion_ci())
    )
    assert (none.ci_lower, none.ci_upper) == pytest.approx((0, 100 - every.ci_lower))
    assert (every.scaled, every.corrected, -none.scaled) == pytest.approx([np.log(30.5 / 0.5)] * 3)
    assert every.scaled_variance == pytest.approx(1 / 30.5 + 1 / 0.5)
    assert "half a sample" in said(every)


def test_zeros_and_negatives_are_set_aside_only_where_they_must_be():
    results = estimates(predicted=[0, 1, 1, 2, 3, 5], observed=[1, 0, -0.1, 2, 4, 4])
    expected = {
        "mean-error": 0,
        "calibration-slope": 0,
        "mean-symmetric-error": 0,
        "normalised-rmse": 0,
        "varvel-mdpe": 1,
        "mean-relative-error": 2,
        "average-fold-error": 3,
        "log-calibration-slope": 3,
    }
    assert {name: results[name].set_aside for name in expected} == expected
    assert "3 samples with a zero or negative value" in said(results["average-fold-error"])


def test_unquantified_samples_are_counted_censored_and_substituted():
    data = {
        "predicted": [0.2, 0.9, 0.4, 1, 2, 3, 4],
        "observed": [NAN, 99, 0, 1.5, 1.5, 3.5, 3],
        "blq": [True, True, True, False, False, False, False],
        "lloq": [0.5, 0.5, NAN, NAN, NAN, NAN, NAN],
    }
    (error,), notes = evaluate(Samples.of(**data), [METRICS["mean-error"]])
    assert (error.samples, error.set_aside, error.caution) == (6, 1, "censoring")
    assert (0.5 + 1.1 - 2 * 0.5) / 6 < error.estimate < (0.5 + 1.1) / 6, "each is from 0 to 0.5"
    assert error.sensitivity == pytest.approx((0.5 - 0.05 + 0.65) / 6)
    assert "below the limit for 1 of the 2" in notes[1]
    assert "unknown for 1" in notes[2]
    line = calibrate(**data)
    assert (line.samples, line.set_aside, line.blq, line.censored) == (6, 1, 3, 2)
    assert (line.blq_predicted_below, line.classical_df) == (1, None)
    assert sum(each.blq for each in line.ranges) == 2


def test_a_study_with_nothing_quantified_is_undefined_and_says_so():
    data = {"predicted": [1, 2], "observed": [NAN, NAN], "blq": [1, 1], "lloq": 0.5}
    assert all(each.estimate is None and each.notes for each in estimates(**data).values())
    assert calibrate(**data).slope is None


def test_a_censored_line_is_not_drawn_from_predictions_that_barely_differ():
    data = {"predicted": [1, 1 + 1e-9, 1, 50], "observed": [1, 2, 3, NAN], "blq": [0, 0, 0, 1]}
    assert calibrate(**data, lloq=0.5, scale="log").slope is None
    assert calibrate(**data, lloq=0.5).caution == "censoring"


values = st.sampled_from([-1, 0, 1e-300, 0.1, 0.3, 0.1 * 3, 1, 1, 2, 2, 5, 1e9])
rows = st.tuples(values, values, values, st.integers(0, 3), st.sampled_from([0, 0, 0, 1]))


@settings(max_examples=150)
@given(st.lists(rows, min_size=1, max_size=9), st.sampled_from([NAN, 0.2, 3]))
def test_any_small_study_gives_plain_finite_values_and_explains_each_gap(table, lloq):
    predicted, observed, other, ids, blq = np.transpose(table)
    data = {
        "predicted": predicted,
        "observed": observed,
        "participants": ids,
        "blq": blq,
        "lloq": lloq,
    }
    first, second = (
        Samples.of(**data | {"predicted": p}, hours=other, npde=other) for p in (predicted, other)
    )
    results = [*evaluate(first, METRICS.values())[0]]
    results += [
        difference(first, second, METRICS[name])
        for name in ("rmse", "varvel-wobble", "calibration-slope")
    ]
    lines = [calibrate(**data, scale=scale, at=[1]) for scale in ("linear", "log")]
    for leaf in leaves((*results, *lines)):
        assert type(leaf) in (str, int, float, bool, type(None))
        assert not isinstance(leaf, float) or math.isfinite(leaf)
    for each in results:
        assert (
            each.notes if each.ci_lower is None else each.ci_lower <= each.estimate <= each.ci_upper
        )
        assert each.scaled_variance is None or None not in (each.scaled, each.corrected)
    assert all(np.isfinite(row).all() for row in bootstrap(first, [*METRICS.values()], 5))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"predicted": [], "observed": []}, "no samples"),
        ({"observed": [1, 2]}, "observed has 2 values and predicted has 3"),
        ({"participants": ["a"]}, "participants has 1 values"),
        ({"participants": ["a", None, "b"]}, "Value 2 of participants is missing"),
        ({"participants": pd.Series(["a", "b", pd.NA], dtype="string")}, "Value 3 of participants"),
        ({"predicted": [1, NAN, 3]}, "Value 2 of predicted is missing"),
        ({"observed": [1, 2, NAN]}, "Value 3 of observed is missing"),
        ({"observed": [math.inf, 2, 3]}, "Value 1 of observed is infinite"),
        ({"observed": [1, "<0.5", 3]}, "only numbers"),
        ({"predicted": [[1, 2, 3]]}, "flat list"),
        ({"blq": [0, -1, 0]}, "neither true nor false"),
        ({"lloq": 0}, "not positive"),
        ({"scale": "ln"}, "linear or log"),
        ({"scale": "log", "at": [0]}, "positive predictions"),
        ({"ranges": [NAN]}, "ranges has a missing value"),
    ],
)
def test_bad_input_is_refused_with_its_cause(change, message):
    with pytest.raises(InvalidValue, match=message):
        calibrate(**{"predicted": [1, 2, 3], "observed": [1, 3, 2]} | change)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"interval_level": 90}, "fraction"), ({"lower": [3], "upper": [2]}, "above upper")],
)
def test_a_bad_prediction_interval_is_refused(change, message):
    with pytest.raises(InvalidValue, match=message):
        Samples.of(predicted=[1], observed=[1], **change)
