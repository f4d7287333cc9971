"""Where no interval is honest, the result says so; elsewhere it does not."""

import numpy as np
import pytest

from registry.stats.study import calibrate, cautions
from tests.study.studies import estimates, line_columns, simulated


def cautioned(columns):
    return {name: each.caution for name, each in estimates(**columns).items() if each.caution}


def test_an_ordinary_study_has_none():
    assert cautioned(simulated(1, 40)) == {}


@pytest.mark.parametrize(
    ("factor", "carried"), [(30, "rmse"), (30, "mean-error"), (1 / 100, "mean-relative-error")]
)
def test_an_outlier_cautions_what_it_carries_and_names_what_it_does_not(factor, carried):
    columns = simulated(1, 40)
    columns["observed"][columns["predicted"].argmax()] *= factor
    results = estimates(**columns)
    assert results[carried].caution == "outliers"
    named = [name for name in results if f" {name}" in results[carried].notes[0]]
    assert named
    assert not any(results[name].caution for name in named)


def test_a_participant_with_far_higher_concentrations_carries_the_absolute_errors_only():
    columns = simulated(1, 40)
    factor = np.where(columns["participants"] == 0, 1000, 1)
    columns |= {name: factor * columns[name] for name in ("predicted", "observed")}
    assert set(cautioned(columns)) == {
        "mean-error",
        "mean-error-obs-minus-pred",
        "mean-absolute-error",
        "rmse",
        "normalised-rmse",
    }


@pytest.mark.parametrize(("unquantified", "caution"), [(5, None), (6, "censoring")])
def test_over_five_percent_with_no_limit_is_too_many(unquantified, caution):
    predicted = np.linspace(1, 9, 100)
    columns = {
        "predicted": predicted,
        "observed": predicted * np.exp(np.sin(np.arange(100)) / 3),
        "blq": np.arange(100) < unquantified,
    }
    assert {each.caution for each in estimates(**columns).values() if each.samples} == {caution}
    assert calibrate(**columns).caution == caution


def test_samples_before_the_first_dose_are_no_loss():
    columns = line_columns(simulated(1, 40))
    is_early = np.arange(len(columns["predicted"])) % 4 == 0
    columns |= {"predicted": np.where(is_early, 0, columns["predicted"]), "blq": is_early}
    assert cautioned(columns | {"lloq": 0.1}) == {}


def test_with_a_limit_only_what_the_line_cannot_supply_is_cautioned():
    found = cautioned(simulated(1, 40, lloq=1.5))
    assert {name for name, caution in found.items() if caution == "censoring"} == {
        "mean-relative-error",
        "mean-relative-error-obs-minus-pred",
        "mean-absolute-relative-error",
        "relative-rmse",
        "varvel-wobble",
        "varvel-divergence",
        "npde-mean",
        "npde-variance",
    }


@pytest.mark.parametrize(("participants", "lloq"), [(20, 0.8), (40, 1.5), (400, 1.5), (400, 0.5)])
def test_a_figure_that_hangs_on_the_completed_values_is_cautioned_but_not_its_pool(
    participants, lloq
):
    columns = simulated(1, participants, lloq=lloq)
    fold = estimates(**columns)["average-fold-error"]
    # Halving a share of the observations multiplies the fold error by two to the power of it.
    hangs = 2 ** np.mean(columns["blq"]) > fold.ci_upper / fold.estimate
    assert fold.caution == ("completion" if hangs else None)
    assert cautions.of_pool([fold.caution, None], [50, 50], [1, 1]) is None


def test_a_study_that_is_mostly_unquantified_is_cautioned_throughout():
    assert {each.caution for each in estimates(**simulated(1, 40, lloq=5)).values()} == {
        "censoring"
    }


@pytest.mark.parametrize(
    ("first", "variance", "expected"),
    [("censoring", 1e-9, "censoring"), ("outliers", 0.9, None), ("outliers", 1.1, "outliers")],
)
def test_a_pool_takes_censoring_from_any_study_and_outliers_from_a_quarter_of_its_variance(
    first, variance, expected
):
    assert cautions.of_pool([first, None, None, None], [25] * 4, [variance, 1, 1, 1]) == expected
