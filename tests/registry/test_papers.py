"""Figures as papers print them. All are made up, and the variances are worked out by hand."""

from math import log, pi

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from registry import InvalidInput, check
from registry.domain.imports import ImportOptions
from registry.readers import read_frame
from tests.builders import add, add_model, add_studies, estimate, paired

MEDIAN = {"metric": "median-relative-error", "unit": "%"}
Z, Z_QUARTILE = 1.959963984540054, 0.6744897501960817


def bare(study, value, **columns):
    return estimate(study, value, se=None, **columns)


def read(cell, **columns):
    sheet = read_frame("estimates", pd.DataFrame([bare("a", cell, **columns)], dtype=object))
    return dict(sheet.records())[next(iter(sheet.frame.index))], list(map(str, sheet.problems))


def rows_of(result):
    return {row.study: row for row in result.studies}


@pytest.fixture
def papers(reg):
    add_studies(reg, *"abcdef", participants=25)
    add_studies(reg, "unsized")
    add_model(reg, unit="mg/L")
    return reg


@pytest.mark.parametrize(
    ("cell", "spread", "expected"),
    [
        ("7.07 [– 2.92, 17.1]", "ci", {"estimate": 7.07, "ci_lower": -2.92, "ci_upper": 17.1}),
        ("7,07 [−2,92; 17,1]", "iqr", {"estimate": 7.07, "q1": -2.92, "q3": 17.1}),
        ("−5 (−8 to −2)", "loa", {"estimate": -5, "loa_lower": -8, "loa_upper": -2}),
        ("-5 (-8–-2)", "ci", {"ci_lower": -8, "ci_upper": -2}),
        ("-5 (-8–2)", "ci", {"ci_lower": -8, "ci_upper": 2}),
        ("-5 (-8 – 2)", "ci", {"ci_lower": -8, "ci_upper": 2}),
        ("5(2,9)", "ci", {"ci_lower": 2, "ci_upper": 9}),
        ("5 (2,9)", "sd", {"sd": 2.9}),
        ("5.0 (2.1,9.3)", "ci", {"ci_lower": 2.1, "ci_upper": 9.3}),
        ("1.2 ± 6.1", "sd", {"estimate": 1.2, "sd": 6.1}),
        ("1.2+/-0.6", "SE", {"se": 0.6}),
        ("1.2 (± 0.7)", "ci", {"ci_lower": 0.5, "ci_upper": 1.9}),
        ("1.2 (SD 6.1)", None, {"sd": 6.1, "spread": "sd"}),
        ("3 (90% CI: 1–5)", None, {"ci_lower": 1, "ci_upper": 5, "ci_level": 0.9}),
        ("3 (1–50)", "range", {"estimate": 3, "ci_lower": None, "q1": None}),
        ("3·2 (1·1–5·3)*", "ci", {"estimate": 3.2, "ci_lower": 1.1, "ci_upper": 5.3}),
        ("3 (CI 97.5% 1-5)", None, {"ci_lower": 1, "ci_level": 0.975}),
        ("3 (CI90: 1-5)", None, {"ci_lower": 1, "ci_level": 0.9}),
        ("90% (CI 85% - 95%)", None, {"ci_lower": 85, "ci_upper": 95, "ci_level": None}),
        ("90 (CI 85%, 95%)", None, {"ci_lower": 85, "ci_upper": 95, "ci_level": None}),
        ("3 (SEM 0.4)", None, {"se": 0.4}),
        ("3 (NR)", None, {"estimate": 3, "se": None}),
        ("– 2.92", None, {"estimate": -2.92}),
    ],
)
def test_a_printed_cell_fills_the_columns_that_its_spread_names(cell, spread, expected):
    values, problems = read(cell, spread=spread, unit="%")
    assert not problems
    assert {name: values.get(name) for name in expected} == expected


@given(
    st.lists(st.integers(-9999, 9999), min_size=3, max_size=3, unique=True),
    st.sampled_from([", ", "; ", " to ", "–", " – "]),
    st.sampled_from(["-", "−", "– "]),
    st.sampled_from(".,"),
)
def test_any_interval_reads_back(hundredths, separator, minus, mark):
    lower, value, upper = (number / 100 for number in sorted(hundredths))
    a, b, c = (f"{n:.2f}".replace("-", minus).replace(".", mark) for n in (value, lower, upper))
    values, problems = read(f"{a} ({b}{separator}{c})", spread="ci")
    assert not problems
    assert (values["estimate"], values["ci_lower"], values["ci_upper"]) == (value, lower, upper)


@pytest.mark.parametrize(
    ("header", "cell", "spread", "expected"),
    [
        ("MPE (CI 90%)", "3 (1-5)", None, {"ci_level": 0.9}),
        ("MPE, 90% confidence interval", "3 (1-5)", "ci", {"ci_level": 0.9}),
        ("MPE [CI90]", "3 (1-5)", None, {"ci_level": 0.9}),
        ("MDPE (interquartile range)", "3 (1-5)", None, {"q1": 1}),
        ("Bias (mean ± SD)", "3 ± 12", None, {"sd": 12}),
        ("Bias (± 1.96 SD)", "3 ± 12", "loa", {"loa_lower": -9}),
        ("Bias (± 1.96 SD)", "3 ± 12", None, "What is '12'"),
        ("Bias (mean ± 2 SE)", "3 ± 12", "se", "a multiple"),
        ("MDPE [IQR]", "3 (1-5)", "ci", "both ci and iqr"),
    ],
)
def test_what_a_header_says_of_its_cells(header, cell, spread, expected):
    frame = pd.DataFrame([bare("a", cell, spread=spread)]).rename(columns={"estimate": header})
    sheet = read_frame("estimates", frame, ImportOptions(column=(f"estimate={header}",)))
    if isinstance(expected, str):
        assert expected in str(*sheet.problems)
    else:
        ((_, values),) = sheet.records()
        assert (sheet.problems, values.items() >= expected.items()) == ((), True)


def test_a_percent_sign_gives_the_unit_and_a_header_the_level(papers):
    row = bare("a", None, **MEDIAN | {"unit": None, "MDPE (90% CI)": "7% (3%, 12%)"})
    del row["estimate"]
    add(papers, "estimates", row, column=("estimate=MDPE (90% CI)",))
    stored = papers.table("estimates").iloc[0]
    assert list(stored[["estimate", "unit", "ci_upper", "ci_level"]]) == [7, "%", 12, 0.9]


@pytest.mark.parametrize(
    ("cell", "columns", "words"),
    [
        ("7.07 [– 2.92, 17.1]", {}, "ci (a confidence interval), iqr (quartiles)"),
        ("1.2 ± 6.1", {}, "sd (the standard deviation of the errors) or se"),
        ("1.2 ± 6.1", {"spread": "iqr"}, "does not fit"),
        ("1.2 (1, 2)", {"spread": "sd"}, "does not fit"),
        ("-5 (-8 -2)", {"spread": "ci"}, "just one way"),
        ("5 (2,9,17)", {"spread": "ci"}, "just one way"),
        ("3 (IQR 1–5)", {"spread": "ci"}, "both ci and iqr"),
        ("45 (56%)", {"spread": "se", "unit": "%"}, "write the percentage alone"),
        ("3 (IQR 14)", {}, "Write both, or else the figure alone"),
        ("3 ± 0", {"spread": "sd"}, "above zero"),
        ("3 (1–5)", {"spread": "ci", "ci_lower": 2}, "Keep one"),
        (3, {"spread": "iqr", "ci_lower": 1, "ci_upper": 5}, "Move it to q1 and q3"),
        (3, {"spread": "range", "ci_lower": 1, "ci_upper": 5}, "gives no variance"),
    ],
)
def test_what_is_unclear_is_asked(cell, columns, words):
    (problem,) = read(cell, **columns)[1]
    assert words in problem


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        ({"q1": 0, "q3": 2}, "of a median only"),
        (MEDIAN | {"loa_lower": 0, "loa_upper": 2}, "go with a signed mean"),
        (MEDIAN | {"q1": 2, "q3": 3}, "must lie inside its quartiles"),
        (MEDIAN | {"q1": 0}, "both ends"),
        (MEDIAN | {"metric": "varvel-mdape", "q1": -3, "q3": 9}, "No quartile"),
        ({"metric": "within-30", "unit": "%", "estimate": 45, "se": 56}, "No share has"),
        ({"endpoint": "AUC0-24"}, "mg/L is no unit of auc0-24"),
        (MEDIAN | {"q1": 0, "q3": 2, "study": "unsized"}, "needs the number of participants"),
    ],
)
def test_a_spread_must_suit_its_figure(papers, columns, words):
    with pytest.raises(InvalidInput, match=words):
        add(papers, "estimates", bare("a", 1) | columns)


def test_printed_and_split_forms_are_the_same_record(papers):
    add(papers, "estimates", bare("a", "1 (-2 to 4)", spread="loa"))
    add(papers, "estimates", bare("a", 1, loa_lower=-2, loa_upper=4))
    assert len(papers.table("estimates")) == 1


def test_the_variances_that_papers_imply(papers):
    add(
        papers,
        "estimates",
        bare("a", 1, loa_lower=-9, loa_upper=11),
        bare("b", 3),
        bare("b", 5000, metric="rmse", unit="ng/mL"),
        bare("c", "2 ± 6", spread="sd", participants=36),
        bare("a", 4, q1=-6, q3=20, **MEDIAN),
        bare("a", 20, q1=10, q3=45, metric="median-absolute-relative-error", unit="%"),
        bare("a", 60, metric="within-30", unit="%"),
    )

    def implied(metric):
        rows = papers.check("m", metric).studies
        return {row.study: (row.variance_from, pytest.approx(row.variance)) for row in rows}

    assert implied("mean-error") == {
        "a": ("loa", (10 / Z) ** 2 / 25),
        "b": ("rmse", (25 - 9) / 25),
        "c": ("sd", 1),
    }
    of_median = pi / 2 / (2 * Z_QUARTILE) ** 2 / 25
    assert implied("median-relative-error") == {"a": ("quartiles", 26**2 * of_median)}
    assert implied("median-absolute-relative-error")["a"][1] == log(4.5) ** 2 * of_median
    assert implied("within-30") == {"a": ("binomial", 1 / 15 + 1 / 10)}


def test_the_variance_from_quartiles_is_that_of_the_median():
    errors = np.random.default_rng(1).normal(0, 30, (4000, 101))
    q1, median, q3 = np.quantile(errors, [0.25, 0.5, 0.75], axis=1)
    rows = [
        bare(f"s{i}", median[i], q1=q1[i], q3=q3[i], participants=101, **MEDIAN) for i in range(200)
    ]
    implied = [row.variance for row in check(pd.DataFrame(rows)).studies]
    assert np.mean(implied) == pytest.approx(median.var(), rel=0.08)


def test_the_rmse_s_participants_are_those_of_its_mean(papers):
    add(papers, "estimates", bare("a", 1), bare("a", 5, metric="rmse", participants=10))
    assert papers.check("m", "mean-error").studies[0].variance == pytest.approx(24 / 10)


def test_a_pool_follows_the_rmse_that_gave_a_variance(papers):
    add(papers, "estimates", bare("a", 3), bare("a", 5, metric="rmse"), estimate("b", 1))
    assert rows_of(papers.synthesize("m", "mean-error"))["a"].variance == pytest.approx(16 / 25)
    add(papers, "estimates", bare("a", 4, metric="rmse"), supersede=True, reason="misread")
    assert rows_of(papers.synthesize("m", "mean-error"))["a"].variance == pytest.approx(7 / 25)


@pytest.mark.parametrize(
    "rmse", [{"estimate": 3.01}, {"samples": 90}, {"metric": "relative-rmse", "unit": "%"}]
)
def test_an_rmse_that_cannot_be_of_the_same_errors_gives_nothing(papers, rmse):
    add(papers, "estimates", bare("a", 3, samples=50), bare("a", 5, metric="rmse") | rmse)
    assert [left.rule for left in papers.check("m", "mean-error").left_out] == ["usable-variance"]


def test_a_bare_figure_borrows_while_half_the_pool_has_a_variance(papers):
    add(papers, "estimates", estimate("a", 1, 0.2), estimate("b", 2, 0.4, participants=100))
    alone = papers.synthesize("m", "mean-error")
    add(papers, "estimates", bare("c", 3), bare("d", 0, participants=50), bare("unsized", 1))
    result = papers.synthesize("m", "mean-error")
    rows, per_participant = rows_of(result), (25 * 0.04 + 100 * 0.16) / 2
    assert [rows[name].variance_from for name in "abcd"] == ["se", "se", "borrowed", "borrowed"]
    expected = [per_participant / n for n in (25, 100, 25, 50)]
    assert [rows[name].pooled_variance for name in "abcd"] == pytest.approx(expected)
    assert [left.study for left in result.left_out] == ["unsized"]
    assert (result.conventional, result.fixed) == (alone.conventional, alone.fixed)
    assert papers.synthesize("m", "mean-error", variances="own").k == 2

    add(papers, "estimates", bare("e", 2))
    assert papers.synthesize("m", "mean-error").k == 2


def test_neither_development_data_nor_another_stratum_lends(reg):
    add_studies(reg, "dev", "a", "b", participants=25, ward="icu")
    add_studies(reg, "c", "d", participants=25, ward="general")
    add_model(reg, developed_on="dev")
    figures = estimate("dev", 0, 9), estimate("a", 1, 1), estimate("b", 2, 1), estimate("c", 2, 2)
    add(reg, "estimates", *figures, bare("d", 3))
    result = reg.synthesize("m", "mean-error", by="ward")
    assert rows_of(result)["d"].variance == pytest.approx(2)
    assert rows_of(result.strata[0])["d"].variance == pytest.approx(4)


def test_a_pass_must_hold_without_the_borrowers(papers):
    add(papers, "estimates", estimate("a", 0.1, 0.1), estimate("b", -0.1, 0.1))
    add(papers, "estimates", bare("c", 0.05), bare("d", -0.05))
    result = papers.synthesize("m", "mean-error", accept=(-2, 2), unit="mg/L")
    assert result.pi_lower > -2
    assert result.pi_upper < 2
    assert result.verdict == "inconclusive"
    assert "borrow" in result.verdict_reason
    add(papers, "estimates", estimate("e", 0.02, 0.1), estimate("f", 0.01, 0.1))
    assert papers.synthesize("m", "mean-error", accept=(-2, 2), unit="mg/L").verdict == "pass"


def test_a_priori_is_population_and_forecast_is_a_type_of_its_own(papers):
    kinds = {
        "a": "A priori",
        "b": "population",
        "c": "forecast",
        "d": "Forecast",
        "e": "forecast-1",
    }
    rows = (estimate(s, n, prediction=kind) for n, (s, kind) in enumerate(kinds.items()))
    add(papers, "estimates", *rows)
    for kind, studies in {"a priori": "ab", "forecast": "cd"}.items():
        assert list(rows_of(papers.synthesize("m", "mean-error", prediction=kind))) == list(studies)
    with pytest.raises(InvalidInput, match="fitted to the very samples"):
        add(papers, "estimates", estimate("f", 1, prediction="a posteriori"))


@pytest.mark.parametrize(
    ("endpoint", "unit", "other", "factor"),
    [
        ("AUC", "mg×h/L", "mg·min/mL", 1000 / 60),
        ("AUC", "mg·hr·L⁻¹", "µM*min", 246.3 / 1000 / 60),
        ("clearance", "L·h−1", "mL/min", 0.06),
    ],
)
def test_auc_and_clearance_pool_in_their_own_units(reg, endpoint, unit, other, factor):
    add_studies(reg, "a", "b", "c")
    add_model(reg, unit="mg/L", molar_mass=246.3)
    units = {"a": unit, "b": unit, "c": other}
    rows = (estimate(s, n + 1, unit=u, endpoint=endpoint) for n, (s, u) in enumerate(units.items()))
    add(reg, "estimates", *rows)
    result = reg.synthesize("m", "mean-error", endpoint=endpoint)
    assert [row.estimate for row in result.studies] == pytest.approx([1, 2, 3 * factor])


def test_paired_aucs_do_not_pass_for_concentrations(papers):
    with pytest.raises(InvalidInput, match="--endpoint auc"):
        papers.add("predictions", paired("a", unit="mg·h/L"))
    papers.add("predictions", paired("a", unit="mg·h/L"), endpoint="auc")
    assert papers.evaluate("m", "a", endpoint="auc").metrics[0].unit == "mg·h/L"


@pytest.mark.parametrize(("name", "percent"), [("F30", 30), ("IF20 (%)", 20), ("P15", 15)])
def test_a_share_by_its_short_name_gets_its_candidates(papers, pkreg, name, percent):
    with pytest.raises(InvalidInput) as error:
        add(papers, "estimates", bare("a", 60, metric=name, unit="%"))
    observed, predicted = str(error.value).splitlines()[-2:]
    assert f"within-{percent}: % with |100 (P − O) / O| ≤ {percent}" in observed
    pkreg(*predicted.split("`")[1].split()[1:])
    add(papers, "estimates", bare("a", 60, metric=predicted.split(":")[0].strip(), unit="%"))
    assert list(papers.table("estimates")["metric"]) == [f"within-{percent}-of-predicted"]
