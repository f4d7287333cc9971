"""The main job on fourteen real studies, against metafor and clubSandwich."""

import pandas as pd
import pytest
from pytest import approx

from registry import Registry
from tests.conftest import run_pkreg
from tests.shared_data import shared


@pytest.fixture(scope="module")
def synced(backend):
    location = backend.nowhere()
    for arguments in (["init"], ["import", shared("propofol")], ["sync"]):
        run_pkreg("--db", location, *arguments)
    return location


@pytest.fixture
def location(backend, synced):
    return backend.copy(synced)


def test_marsh_pools_thirteen_studies_and_leaves_out_its_development_data(pkreg):
    result = pkreg("synthesize", "marsh", "mean-error", "--json").json
    assert (result["k"], result["unit"], round(result["estimate"], 2)) == (13, "mg/L", -0.41)
    assert [(each["study"], each["rule"]) for each in result["left_out"]] == [("gepts", "external")]


def test_the_text_shows_each_study_beside_the_pooled_result(pkreg):
    textbook = "--variances", "own", "--ci", "modified-hk"
    text = pkreg("synthesize", "marsh", "mean-error", *textbook).out
    assert "13 of 14 studies" in text
    assert "-0.408 mg/L (95% CI -1.099 to 0.284)" in text
    assert text.count("■") == 13
    assert text.count("◆") == 1


def test_own_variances_agree_with_metafor(reg):
    for row in pd.read_csv(shared("expected/propofol-pooled.csv")).to_dict("records"):
        result = reg.synthesize(
            row.pop("model"), row.pop("metric"), variances="own", ci="modified-hk"
        )
        assert {name: getattr(result, name) for name in row} == approx(row, rel=1e-6)


def test_stored_evaluations_and_calibrations_agree_with_clubsandwich(synced):
    reg = Registry.open(synced)
    expected = pd.read_csv(shared("expected/propofol-studies.csv")).set_index(["model", "study"])
    lines = reg.table("calibrations").set_index(["model", "study"]).loc[expected.index]
    for name in (
        "participants",
        "samples",
        "intercept",
        "intercept_se",
        "slope",
        "slope_se",
        "slope_df",
    ):
        assert lines[name].tolist() == approx(expected[name].tolist(), rel=1e-6)
    errors = reg.table("evaluations", {"metric": "mean-error"}).set_index(["model", "study"])
    for ours, theirs in {
        "estimate": "mean_error",
        "se": "mean_error_se",
        "df": "mean_error_df",
    }.items():
        assert errors.loc[expected.index, ours].tolist() == approx(
            expected[theirs].tolist(), rel=1e-6
        )


def test_a_second_import_and_sync_change_nothing(pkreg):
    assert pkreg("import", shared("propofol"), "--json").json["added"] == {}
    outcome = pkreg("sync", "--json").json
    assert (outcome["computed"], outcome["failed"], outcome["changes"]) == (0, 0, [])
    assert outcome["unchanged"] == len(pkreg("list", "syntheses", "--json").json)


def test_models_are_compared_where_both_are_external(reg):
    (result,) = reg.compare("marsh", "schnider", metric="mean-error")
    errors = pd.read_csv(shared("expected/propofol-studies.csv"))
    errors = errors.pivot(index="study", columns="model", values="mean_error")
    expected = (errors["marsh"] - errors["schnider"]).drop(["gepts", "schnider"])
    assert {row.study: row.estimate for row in result.studies} == approx(
        expected.to_dict(), abs=1e-6
    )
