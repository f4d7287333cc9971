"""Two models on the same samples."""

import numpy as np
import pytest
from scipy import stats

from registry.domain.errors import InvalidValue
from registry.stats.scales import from_scale
from registry.stats.study import Samples, difference, replicates
from tests.study.studies import METRICS, estimates, simulated
from tests.study.twins import naive, rows_of

NAMES = [name for name in METRICS if not name.startswith(("npde", "interval"))]


def two_models(participants):
    first = simulated(1, participants)
    noise = np.random.default_rng(2).lognormal(0.2, 0.2, len(first["predicted"]))
    return first, first | {"predicted": first["predicted"] * noise}


@pytest.mark.parametrize("name", NAMES)
def test_the_difference_and_its_error_match_a_paired_bootstrap(name):
    metric, pair = METRICS[name], two_models(300)
    samples = [Samples.of(**columns) for columns in pair]
    result = difference(*samples, metric)
    one, other = (from_scale(replicates(each, metric, 1000), metric.scale) for each in samples)
    assert result.estimate == pytest.approx(
        naive(metric, rows_of(pair[0])) - naive(metric, rows_of(pair[1]))
    )
    assert result.se == pytest.approx(np.std(one - other), rel=0.15)
    assert (result.scaled, result.corrected) == (result.estimate, result.estimate)
    assert result.scaled_variance == pytest.approx(result.se**2)
    assert any("can run short" in note for note in result.notes) == (metric.aggregate == "rms")


def test_with_one_sample_each_it_is_the_paired_t_test():
    pair = [columns | {"participants": None} for columns in two_models(10)]
    result = difference(*(Samples.of(**each) for each in pair), METRICS["mean-symmetric-error"])
    errors = [200 * (each["predicted"] - each["observed"]) for each in pair]
    sums = [each["predicted"] + each["observed"] for each in pair]
    test = stats.ttest_rel(*np.divide(errors, sums))
    assert (result.ci_lower, result.ci_upper) == pytest.approx(test.confidence_interval())


@pytest.mark.parametrize("name", ["rmse", "mean-absolute-relative-error"])
def test_sizes_have_a_ratio_whose_interval_comes_from_leaving_each_participant_out(name):
    metric, pair = METRICS[name], two_models(12)

    def log_ratio(left_out=None):
        kept = ([r for r in rows_of(each) if r["participants"] != left_out] for each in pair)
        return np.log(np.divide(*(naive(metric, rows) for rows in kept)))

    shifts = np.array([log_ratio(participant) - log_ratio() for participant in range(12)])
    variance = shifts @ shifts
    arm = stats.t.ppf(0.975, variance**2 / np.sum(shifts**4)) * np.sqrt(variance)
    result = difference(*(Samples.of(**each) for each in pair), metric)
    assert result.log_ratio_variance == pytest.approx(variance)
    assert [result.ratio_ci_lower, result.ratio, result.ratio_ci_upper] == pytest.approx(
        np.exp(log_ratio() + np.array([-arm, 0, arm]))
    )


def test_only_sizes_have_a_ratio():
    pair = two_models(12)
    samples = [Samples.of(**each) for each in pair]
    ratios = {name: difference(*samples, METRICS[name]).ratio for name in NAMES}
    sizes = [n for n in NAMES if any(w in n for w in ("absolute", "rmse", "mdape", "wobble"))]
    assert {name: ratio for name, ratio in ratios.items() if ratio} == pytest.approx(
        {name: np.divide(*(naive(METRICS[name], rows_of(each)) for each in pair)) for name in sizes}
    )


def test_only_samples_that_both_models_can_use_count():
    observed = [1, 2, 3, 4]
    first, second = (
        Samples.of(predicted=p, observed=observed) for p in ([0, 4, 6, 8], [1, 2, 3, 0])
    )
    result = difference(first, second, METRICS["average-fold-error"])
    assert (result.estimate, result.samples, result.set_aside) == pytest.approx((1, 2, 2))


@pytest.mark.parametrize("name", NAMES)
def test_a_model_against_itself_differs_by_zero_with_no_interval(name):
    samples = Samples.of(**simulated(1))
    result = difference(samples, samples, METRICS[name])
    assert (result.estimate, result.se, result.ci_lower) == (0, None, None)
    assert result.scaled_variance > 0, "or a tie would drop out of the pool"
    assert result.ratio is None or (result.ratio == 1 and result.log_ratio_variance > 0)
    assert result.samples == estimates([METRICS[name]], **simulated(1))[name].samples


def test_other_samples_are_refused():
    with pytest.raises(InvalidValue, match="same samples"):
        difference(Samples.of(**simulated(1)), Samples.of(**simulated(2)), METRICS["rmse"])
