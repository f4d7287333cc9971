"""Papers' figures, cautions, the two verdicts and ratios, from import to what is printed."""

from math import log, sqrt

import numpy as np
import pytest
from pytest import approx

from registry import Registry, synthesize
from registry.report import write_report
from tests.builders import add, add_model, add_studies, estimate, link, paired

NAMES = ["a", "b", "c", "d", "e"]
FOLD = {"metric": "average-fold-error", "accept": (0.8, 1.25)}


@pytest.fixture
def reg(reg):
    add_studies(reg, *NAMES, participants=20)
    add_model(reg)
    return reg


def add_censored(reg, *, bias=0.0, is_limit_known=True):
    """Five simulated studies, each with its lowest 30% unquantified."""
    for name in NAMES:
        rows = paired(name, 150, bias=bias)
        limit = rows["observed"].quantile(0.3)
        below = rows["observed"] < limit
        rows = rows.assign(observed=rows["observed"].mask(below), blq=below)
        reg.add("predictions", rows.assign(lloq=limit) if is_limit_known else rows)


def test_papers_are_smoothed_on_their_studys_participants_and_allow_for_repeated_samples(reg):
    rmse = {"metric": "rmse", "samples": 100}
    add(
        reg,
        "estimates",
        estimate("a", 2, 0.2, **rmse, clustered="yes"),
        estimate("b", 3, 0.3, **rmse, clustered="no"),
        estimate("c", 4, 0.4, **rmse),
        estimate("d", 2, 2.0, **rmse, clustered="yes", participants=10),
    )
    result = reg.synthesize("m", "rmse")
    assert [row.design_effect for row in result.studies] == [None, 3, 3, None]
    assert [row.variance for row in result.studies] == approx([0.01, 0.01, 0.01, 1])
    per_participant = (20 * (0.01 + 0.03 + 0.03) + 10 * 1) / 4
    assert [row.pooled_variance for row in result.studies] == approx(
        per_participant / np.array([20, 20, 20, 10])
    )
    assert [row.pooled_value - log(row.estimate) for row in result.studies] == approx(
        [0.02, 0.06, 0.04, 1]
    )
    assert any(note.startswith("b and c: The variance is enlarged") for note in result.notes)

    own = reg.synthesize("m", "rmse", variances="own")
    assert [row.pooled_variance for row in own.studies] == approx([0.01, 0.01, 0.01, 1])
    assert result.conventional == own.conventional
    assert result.fixed.estimate == approx(np.exp((100 * log(24) + log(2)) / 301))


@pytest.mark.parametrize(
    ("flag", "stored"), [([], None), (["--clustered"], True), (["--clustered", "no"], False)]
)
def test_the_command_line_can_leave_clustering_unknown(reg, pkreg, flag, stored):
    pkreg("add", "estimate", "m", "a", "rmse", "--estimate", 2, "--unit", "mg/L", *flag)
    assert [row["clustered"] for row in reg.rows("estimates").rows] == [stored]


def test_an_interval_that_nears_zero_has_the_variance_of_one_that_reaches_it(reg):
    rows = (
        estimate(name, 5, None, metric="rmse", ci_lower=lower, ci_upper=10)
        for name, lower in zip(NAMES, [0, 0.01, 2.5], strict=False)
    )
    add(reg, "estimates", *rows)
    arms = [1.959964 * sqrt(row.variance) for row in reg.synthesize("m", "rmse").studies]
    assert arms == approx([1.5 * log(2), 1.5 * log(2), log(2)])


def test_the_mean_can_meet_limits_that_a_new_setting_may_miss(reg):
    values = [-0.4, -0.2, 0, 0.2, 0.4]
    add(reg, "estimates", *(estimate(n, v, 0.1) for n, v in zip(NAMES, values, strict=True)))
    expected = {
        (-2, 2): ("pass", "pass"),
        (-0.5, 0.5): ("inconclusive", "pass"),
        (0, 2): ("inconclusive", "inconclusive"),
        (1, 2): ("fail", "fail"),
    }
    for limits, verdicts in expected.items():
        result = reg.synthesize("m", "mean-error", accept=limits, unit="mg/L")
        assert (result.verdict, result.mean_verdict) == verdicts
        assert ("The mean meets the limits" in repr(result).replace("\n", " ")) == (
            verdicts[1] == "pass"
        )


@pytest.mark.parametrize(("fold", "passes"), [(1, True), (1.3, False)])
def test_censoring_neither_fails_a_correct_model_nor_passes_a_high_one(reg, fold, passes):
    add_censored(reg, bias=log(fold))
    result = reg.synthesize("m", **FOLD)
    assert result.ci_lower < fold < result.ci_upper
    assert (result.verdict == "pass", result.caution) == (passes, None)


def test_without_the_limit_the_figure_is_unreliable_wherever_it_stands(reg, pkreg, tmp_path):
    add_censored(reg, is_limit_known=False)
    result = reg.synthesize("m", **FOLD)
    assert 0.8 < result.pi_lower < result.pi_upper < 1.25
    assert (result.verdict, result.mean_verdict) == ("inconclusive", "inconclusive")
    assert (result.caution, result.probability) == ("censoring", None)
    assert any("Give the limit" in note for note in result.notes)
    for text, start in [
        (repr(result), "pooled "),
        (repr(result), "a "),
        (pkreg("evaluate", "m", "a").out, "average-fold-error "),
        (pkreg("calibrate", "m", "a").out, "slope "),
    ]:
        line = next(line for line in text.splitlines() if line.strip().startswith(start))
        assert "unreliable" in line
    assert "unreliable" in repr(reg.sync())
    write_report(reg, tmp_path / "report.html")
    assert ") unreliable" in (tmp_path / "report.html").read_text()


def test_a_caution_outlasts_a_sites_export_and_a_purge(reg, tmp_path):
    add_censored(reg, is_limit_known=False)
    reg.export_summaries(tmp_path / "summaries")
    centre = Registry.create(tmp_path / "centre.db")
    centre.import_files(tmp_path / "summaries")
    for name in NAMES:
        reg.purge(name, reason="the agreement ended")
    for result in (centre.synthesize("m", **FOLD), reg.synthesize("m", **FOLD)):
        assert (result.caution, result.verdict) == ("censoring", "inconclusive")
        assert not any("older methods" in note for note in result.notes)


@pytest.mark.parametrize(("set_aside", "caution"), [(2, None), (1200, "censoring")])
def test_an_older_sites_figure_that_left_out_many_samples_cannot_pass(reg, set_aside, caution):
    note = f"Set aside: {set_aside:,} samples below the limit of quantification."
    summary = {"scaled_variance": 0.01, "samples": 3000, "notes": note}
    rows = (
        estimate(name, at / 10, 0.1, scaled=at / 10, **summary) for at, name in enumerate(NAMES)
    )
    add(reg, "estimates", *rows)
    result = reg.synthesize("m", "mean-error", accept=(-9, 9), unit="mg/L")
    assert (result.k, result.caution, result.verdict == "pass") == (5, caution, not caution)
    assert any("older methods" in note for note in result.notes)


def test_a_pool_that_one_participant_carries_cannot_pass_and_names_one_that_can(reg):
    for name in NAMES:
        rows = paired(name, 40)
        rows.loc[0, "observed"] *= 50 if name == "a" else 1
        reg.add("predictions", rows)
    result = reg.synthesize("m", "rmse", accept=(None, 1e6), unit="mg/L")
    assert (result.caution, result.verdict) == ("outliers", "inconclusive")
    assert any("absolute-average-fold-error" in note for note in result.notes)
    assert reg.synthesize("m", "absolute-average-fold-error", accept=(None, 2)).verdict == "pass"


def test_too_few_groups_make_a_robust_interval_unreliable(reg):
    add(reg, "estimates", *(estimate(name, at / 10) for at, name in enumerate(NAMES)))
    link(reg, "a", "b")
    result = reg.synthesize("m", "mean-error", overlap="robust", accept=(-9, 9), unit="mg/L")
    assert (result.caution, result.mean_verdict) == ("few-groups", "inconclusive")


def test_sizes_are_compared_by_their_pooled_ratio(reg):
    add_model(reg, "high")
    expected = []
    for name in NAMES:
        sets = paired(name, 30), paired(name, 30, bias=0.4, model="high")
        for rows in sets:
            reg.add("predictions", rows)
        ours, theirs = (np.mean((rows["predicted"] - rows["observed"]) ** 2) for rows in sets)
        expected.append(sqrt(ours / theirs))
    (result,) = reg.compare("m", "high", metric="rmse", variances="own")
    assert [row.ratio for row in result.studies] == approx(expected)
    variances = [row.log_ratio_variance for row in result.studies]
    pooled = synthesize(np.log(expected), variances, scale="log")
    assert (result.ratio, result.ratio_ci_lower, result.ratio_ci_upper) == approx(
        (pooled.estimate, pooled.ci_lower, pooled.ci_upper)
    )
    assert "so m did better" in result.reading[0]
    assert reg.compare("m", "high", metric="mean-error")[0].ratio is None
