"""Agreement with R: real studies, and simulated ones from scripts/reference/study.R."""

import json
from pathlib import Path

import pandas as pd
import pytest

from registry.stats.pooling import synthesize
from registry.stats.study import calibrate, smooth
from tests.shared_data import shared
from tests.study.studies import METRICS, estimates

REFERENCE = json.loads(Path(__file__).with_name("reference.json").read_text())
PROPOFOL_COLUMNS = {
    "mean_error": "mean-error",
    "rmse": "rmse",
    "median_relative_error": "median-relative-error",
    "varvel_mdpe": "varvel-mdpe",
    "varvel_mdape": "varvel-mdape",
    "intercept": "calibration-intercept",
    "slope": "calibration-slope",
    "log_intercept": "log-calibration-intercept",
    "log_slope": "log-calibration-slope",
}


@pytest.mark.parametrize("scale", ["linear", "log"])
@pytest.mark.parametrize("name", REFERENCE)
def test_calibration_agrees_with_clubsandwich_survreg_and_loess(name, scale):
    result = calibrate(**REFERENCE[name]["data"], scale=scale, at=[3])
    is_completed = scale == "linear" and "completed" in REFERENCE[name]
    for ours, theirs in [(result, "fields"), (result.fitted[0], "at_3")]:
        expected = REFERENCE[name][scale][theirs]
        assert {field: getattr(ours, field) for field in expected} == pytest.approx(
            expected, rel=2e-3 if is_completed else 1e-7
        )


@pytest.mark.parametrize("name", [name for name in REFERENCE if "means" in REFERENCE[name]])
def test_means_agree_with_clubsandwich(name):
    results = estimates(**REFERENCE[name]["data"])
    fields = "estimate", "se", "df", "ci_lower", "ci_upper", "cr2_ci_lower", "cr2_ci_upper"
    for metric, expected in REFERENCE[name]["means"].items():
        assert [getattr(results[metric], field) for field in fields] == pytest.approx(expected)


@pytest.mark.parametrize("name", ["censored", "mostly_censored"])
def test_completed_means_agree_with_the_exact_moments_of_survregs_line(name):
    results, expected = estimates(**REFERENCE[name]["data"]), REFERENCE[name]["completed"]
    ours = {metric: results[metric].estimate for metric in expected}
    assert ours == pytest.approx(expected, rel=2e-4)


@pytest.fixture(scope="module")
def propofol():
    rows = pd.concat(map(pd.read_csv, shared("propofol").glob("predictions*.csv")))
    metrics = [METRICS[name] for name in PROPOFOL_COLUMNS.values()]
    return {
        key: estimates(
            metrics, predicted=s.predicted, observed=s.observed, participants=s.participant
        )
        for key, s in rows.groupby(["model", "study"])
    }


def test_propofol_studies_agree_in_every_column(propofol):
    table = pd.read_csv(shared("expected/propofol-studies.csv"), index_col=["model", "study"])
    assert set(table.index) == set(propofol)
    for key, expected in table.to_dict("index").items():
        error = propofol[key]["mean-error"]
        ours = {"participants": error.participants, "samples": error.samples}
        for column, metric in PROPOFOL_COLUMNS.items():
            each = propofol[key][metric]
            ours |= {column: each.estimate, f"{column}_se": each.se, f"{column}_df": each.df}
        assert {column: ours[column] for column in expected} == pytest.approx(expected, rel=1e-6), (
            key
        )


def test_propofol_mean_error_pools_to_the_known_value(propofol):
    studies = [
        results["mean-error"]
        for (model, study), results in propofol.items()
        if model == "marsh" and study != "gepts"
    ]
    variances = smooth([s.scaled_variance for s in studies], [s.participants for s in studies])
    assert synthesize([s.corrected for s in studies], variances).estimate == pytest.approx(
        -0.41, abs=0.01
    )
