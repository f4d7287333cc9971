"""What headers state, and what stands under a table."""

import logging
import random
import uuid

import pytest

from tests.readers.outcomes import places, problems, said, values

SAMPLES = "participant,time,observed,predicted\na,1,8,7\na,2,9,8\n\nb,1,10,11\nb,2,10,10\n"
ESTIMATE = "model,study,metric,prediction,estimate,{}\nm,s,x,population,1,{}\n"


@pytest.fixture
def samples(read_samples):
    return lambda text, **options: read_samples(
        text, "predictions.csv", prediction="population", **options
    )


@pytest.mark.parametrize(
    ("footer", "rows"),
    [
        ("\nMean,,9.25,9\nSD,,2.5,2.3\n", {8}),
        ("Mean,,9.25,9\nSD,,2.5,2.3\n", {7}),
        ("\nGeometric mean,1.5,9,9\n", {8}),
        ("Mittelwert,,9,9\nStabw,,1,1\n", {7}),
        ("Mean (n=4),,9.3,9\n", {7}),
        ("Cohort average,1.5,20,20\n", {7}),
        ("a Average,1.5,8.5,7.5\nc,1,3,4\nc,2,3,4\n", {7}),
        ("Mean,1.5,9,9\nMedian,1.5,9,9\n", {7, 8}),
    ],
)
def test_summaries_are_not_participants(samples, footer, rows):
    assert places(samples(SAMPLES + footer)) == {(row, "participant") for row in rows}


NUMBERED = "participant,day,observed,predicted\nP1,1,10,11\nP1,2,12,11.5\nP2,1,8,9\nP3,1,7,7.5\n"


@pytest.mark.parametrize("row", ["P4,1,9.25,9.75", "\nMax,,9.25,9.75", "SD,1,2,3", "Mean 4,1,3,4"])
def test_a_participant_may_be_average_and_called_max(samples, row):
    sheet = samples(f"{NUMBERED}{row}\n")
    assert values(sheet, "participant")[4:] == [row.split(",")[0].strip()]


def test_a_subtotal_under_its_own_id(samples):
    assert places(samples(NUMBERED.replace("P2", "P1,Mean,11,11.25\nP2"))) == {(4, "day")}
    text = "drug is,participant,observed,predicted\ntotal,1,2,3\nfree,2,3,4\ntotal,3,4,6\n"
    assert values(samples(text), "participant") == [*"123"]


@pytest.mark.parametrize("label", ["Gesamt", "All studies", "Overall:"])
def test_a_last_row_that_says_it_is_a_total(read_text, label):
    sheet = read_text("studies.csv", f"name,participants\na,10\nb,20\n{label},30\n")
    assert values(sheet, "name") == ["a", "b"]


def test_a_title_is_quoted_and_is_not_the_header(samples, read_text):
    assert "'All in ng/mL'" in samples("All in ng/mL\n" + SAMPLES).account.notes[0]
    assert "(Patient, Time, Conc)" in said(read_text("a.csv", "Made,by\nPatient,Time,Conc\n1,2,3"))
    assert "only Patient, Date and Conc" in said(
        read_text("a.csv", "TDM\nPatient,Date,Conc\n1,2,3")
    )


def test_foreign_columns_are_named_despite_decimal_commas(read_text):
    text = "Pat;Datum;Spiegel;Modell\n1;2.3.;1,5;2,5\n2;3.3.;1,5;2,5\n"
    assert "only Pat, Datum, Spiegel and Modell" in said(read_text("a.csv", text))


def test_gaps_between_participants_are_fine(samples):
    sheet = samples(SAMPLES + "\nSD-01,1,3,4\nSD-01,,3,4\n")
    assert values(sheet, "participant") == [*"aabb", "SD-01", "SD-01"]


def test_a_name_alone_is_a_study(read_text):
    text = "name,population\nx,icu\ny,ward\n\nz,\nw,\n\nSource: our review\n# checked\n"
    sheet = read_text("studies.csv", text)
    assert values(sheet, "name") == [*"xyzw"]
    assert "'Source: our review'" in sheet.account.notes[0]


@pytest.mark.parametrize(
    ("lower", "upper"),
    [("ci_lower (90%)", "ci_upper (90%)"), ("Lower 90% CI", "Upper 90% CI"), ("5 %", "95 %")],
)
def test_a_level_in_a_header(read_text, lower, upper):
    def read(level):
        text = ESTIMATE.format(f"{lower},{upper},ci_level", f"0,2,{level}")
        return read_text("estimates.csv", text, column=(f"ci_lower={lower}", f"ci_upper={upper}"))

    assert values(read(""), "ci_level") == values(read("90"), "ci_level") == [0.9]
    assert lower in said(read("95"))


def test_a_level_in_the_header_of_a_prediction_interval(samples):
    text = "participant,observed,predicted,Lo 80%,Hi 80%\na,2,2,1,3\n"
    column = ("lower=Lo 80%", "upper=Hi 80%")
    assert values(samples(text, column=column), "interval_level") == [0.8]
    assert "--interval-level says" in said(samples(text, column=column, interval_level=0.9))


@pytest.mark.parametrize(
    ("header", "unit"),
    [
        ("Obs µg/L", "µg/L"),
        ("Conc_ng_mL", "ng/mL"),
        ("Observed, ng/mL", "ng/mL"),
        ("observed (ng/ml plasma)", "ng/ml"),
        ("Conc nM", "nM"),
        ("ConcNgMl", "Ng/Ml"),
        ("Drug level", None),
    ],
)
def test_a_unit_anywhere_in_a_header(samples, header, unit):
    text, column = f'participant,"{header}",predicted\na,1,2\n', (f"observed={header}",)
    assert bool(problems(samples(text, column=column))) == bool(unit)
    if unit:
        assert values(samples(text, column=column, unit=None), "unit") == [unit]


def test_headers_that_disagree_are_named(samples):
    message = said(samples("participant,observed (ng/mL),predicted (mg/L)\na,1,2\n", unit=None))
    assert "'observed (ng/mL)'" in message
    assert "'predicted (mg/L)'" in message


def test_numbers_within_text_follow_the_decimal_mark(read_text):
    units = "name;dimension;factor\n"
    exact = read_text("units.csv", units + "a;mass;0,01\nb;time;1/60\n")
    assert values(exact, "factor") == ["0.01", "1/60"]
    assert "thousands" in said(read_text("units.csv", units + "a;mass;1.000\n"))
    header = "name;model;metric;accept;unit\n"
    plans = read_text("plans.csv", header + "p;m;x;-2,5|2,5;\nq;m;x;-20%|20%;\n")
    assert values(plans, "accept") == [("-2.5", "2.5"), ("-20", "20")]
    assert values(plans, "unit") == [None, "%"]
    assert places(read_text("plans.csv", header + "p;m;x;-20%|20%;mg/L\n")) == {(2, "unit")}


def test_remedies(read_text, samples):
    def estimate(header, cell):
        return said(read_text("estimates.csv", ESTIMATE.format(header, cell)))

    assert "--column ci_lower='Lower 90% CI'" in estimate("Lower 90% CI", "0.3")
    assert "--column ci_lower='95% CI'" in estimate("95% CI", "0.3 to 2.1")
    assert "ci_lower and ci_upper" in estimate("ci_lower", "0.3 to 2.1")
    plans = read_text("plans.csv", "name,model,metric,accept_low,accept_high\np,m,x,-2,2\n")
    assert "both limits" in said(plans)
    assert "--column time=" in said(samples(f"{SAMPLES}b,08:30,1,1\n"))
    assert "--column name=Study" in said(read_text("studies.csv", "Study,N\na,3\n"))
    for cell in ("ND", ">50"):
        assert "BLQ or <0.5" in said(samples(f"{SAMPLES}b,3,{cell},1\n"))


def test_the_count_of_further_problems_sorts_last(samples):
    found = samples(SAMPLES + "c,1,x,1\n" * 25).problems
    assert sorted(found, key=lambda each: each.row or 0)[-1].message.startswith("Likewise 5")


def test_progress_is_logged(samples, caplog):
    with caplog.at_level(logging.INFO, "registry.readers"):
        samples(SAMPLES)
    assert caplog.messages == ["Reading predictions.csv", "Parsed 4 rows of predictions.csv"]


@pytest.mark.parametrize(
    "ids",
    [
        [str(uuid.UUID(bytes=random.Random(seed).randbytes(16))) for seed in range(30)],
        [f"TOTAL-01-{n:03}-A" for n in range(30)],
        [*(f"P{n:02}" for n in range(29)), "P29b"],
        [*(f"A{letter}" for letter in "BCDEFG"), "SD"],
    ],
)
def test_unusual_ids_beside_a_missing_covariate_are_samples(samples, ids):
    rows = (f"{name},{n + 1},{n + 2},{'' if name == ids[-1] else 70}" for n, name in enumerate(ids))
    sheet = samples("\n".join(["participant,observed,predicted,weight", *rows]))
    assert values(sheet, "participant") == ids
