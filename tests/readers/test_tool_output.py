import math

import pytest

from registry.domain.imports import ImportOptions
from registry.readers import read
from tests.readers.outcomes import places, said, values
from tests.shared_data import shared

LOGGED = {"log_scale": True, "column": ("predicted=PREDV",), "prediction": "population"}


def read_real(name, **options):
    options = ImportOptions(model="m", study="s", unit="mg/L", **options)
    return read([shared("tool-outputs") / name], options)[0]


def nonmem(header, *rows, form="{:12.4E}", separator="", title="TABLE NO.  1\n"):
    names = separator.join(f" {name:<11}" for name in header.split())
    lines = [separator.join(form.format(value) for value in row) for row in rows]
    return title + "\n".join([names, *lines]) + "\n"


@pytest.mark.parametrize(
    ("name", "options", "prediction", "participants", "samples", "mean_error"),
    [
        ("nonmem-oneheader.tab", {}, "population", 74, 476, -0.00402925),
        ("nonmem-no-evid.tab", {}, "population", 59, 155, -0.128897),
        ("nonmem-repeated-header.tab", {}, "population", 131, 755, -0.0188163),
        ("nonmem-log-m3.tab", LOGGED | {"where": ("TYPE=1",)}, "population", 100, 396, -0.309265),
        ("nonmem-plasma-urine.tab", {"where": ("CMT=1",)}, "individual", 50, 450, -0.0399739),
        ("proseval.csv", {}, "population", 10, 50, -1.37532),
        ("proseval.csv", {}, "forecast-1", 10, 10, -0.30143),
        ("proseval.csv", {}, "forecast-2", 10, 10, -0.31649),
        ("monolix.txt", {}, "population", 59, 155, 1.08415),
        ("monolix-old.txt", {}, "population", 60, 593, -591.849),
        ("nlmixr2.csv", {}, "population", 12, 132, 0.0462863),
    ],
)
def test_real_output(name, options, prediction, participants, samples, mean_error):
    sheet = read_real(name, **options)
    frame = sheet.frame[sheet.frame["prediction"] == prediction]
    assert sheet.problems == ()
    assert (frame["participant"].nunique(), len(frame)) == (participants, samples)
    assert (frame["predicted"] - frame["observed"]).mean() == pytest.approx(mean_error, rel=1e-5)


@pytest.mark.parametrize(
    ("name", "options", "remedy"),
    [
        ("nonmem-log-m3.tab", {}, "--log-scale"),
        ("nonmem-log-m3.tab", {"log_scale": True}, "--where"),
        ("nonmem-log-m3.tab", LOGGED, "--where"),
        ("nonmem-plasma-urine.tab", {}, "--where CMT=1"),
    ],
)
def test_real_output_that_must_stop(name, options, remedy):
    assert remedy in said(read_real(name, **options))


@pytest.mark.parametrize(
    "style",
    [
        {},
        {"form": "{:18.10E}"},
        {"form": "{:9.3f}"},
        {"separator": ","},
        {"separator": "\t"},
        {"title": ""},
        {"title": "", "separator": ","},
    ],
)
def test_any_format_gives_both_prediction_types(read_samples, style):
    rows = (7, 0, 0, 1, 0, 0, 0), (7, 1, 2.5, 0, 2, 2.25, 0.5), (12, 1, 4, 0, 5, 4.5, -1)
    sheet = read_samples(nonmem("ID TIME DV EVID PRED IPRED NPDE", *rows, **style))
    assert values(sheet, "participant") == ["7", "12", "7", "12"]
    assert values(sheet, "prediction") == ["population"] * 2 + ["individual"] * 2
    assert values(sheet, "predicted") == [2, 5, 2.25, 4.5]
    assert values(sheet, "npde") == [0.5, -1, None, None]
    assert (sheet.account.rows_used, sheet.account.set_aside) == (2, {"a dose": 1})
    assert any("not re-estimated" in note for note in sheet.account.notes)


def test_an_interval_beside_several_types_is_the_populations(read_samples):
    table = nonmem("ID DV PRED IPRED LO HI", (1, 2, 3, 4, 1, 9))
    interval = {"column": ("lower=LO", "upper=HI"), "interval_level": 0.9}
    assert values(read_samples(table, **interval), "upper") == [9, None]
    assert values(read_samples(table, prediction="individual", **interval), "upper") == [9]


def test_a_fault_in_a_dose_is_no_problem_unless_the_row_has_shifted(read_samples):
    text = "ID,EVID,DV,PRED,TIME\n1,1,dose,0,0\n1,0,2,3,1\n"
    assert values(read_samples(text), "observed") == [2]
    assert places(read_samples(text + "1,1,3,4\n")) == {(4, None)}
    assert places(read_samples("ID,DV,PRED,BLQ\n1,2,3,0\n1,,3,maybe\n")) == {(3, "BLQ")}


def test_prediction_picks_one_of_the_types(read_samples):
    table = nonmem("ID DV PRED IPRED", (1, 2, 3, 4))
    assert values(read_samples(table, prediction="Individual"), "predicted") == [4]
    assert "only population, individual" in said(read_samples(table, prediction="forecast-1"))
    mapped = read_samples(table, prediction="forecast-1", column=("predicted=IPRED",))
    assert (values(mapped, "prediction"), values(mapped, "predicted")) == (["forecast-1"], [4])


def test_a_mapped_column_does_not_tell_its_type(read_samples):
    table = nonmem("ID DV PRED CPRED", (1, 2, 3, 4))
    assert "--prediction" in said(read_samples(table, column=("predicted=CPRED",)))


def test_repeated_header_and_second_dv_are_read_through(read_samples):
    header = "ID DV DV PRED"
    sheet = read_samples(nonmem(header, (1, 2, 2, 3)) + nonmem(header, (2, 4, 4, 5), title=""))
    assert values(sheet, "observed") == [2, 4]
    assert sheet.frame.index.tolist() == [3, 5]
    assert "differ" in said(read_samples(nonmem(header, (1, 2, 9, 3))))


def test_a_second_block_needs_a_choice(read_samples):
    text = nonmem("ID DV PRED", (1, 2, 3)) + nonmem("ID TIME DV PRED", (1, 0, 4, 5))
    assert "--block" in said(read_samples(text))
    assert "from 1 to 2" in said(read_samples(text, block=3))
    assert values(read_samples(text, block=1), "observed") == [2]
    assert read_samples(text, block=2).frame["observed"].to_dict() == {6: 4}


@pytest.mark.parametrize("title", ["", "TABLE NO.  1\n"])
def test_a_table_without_names_gets_advice(read_samples, title):
    assert "NOHEADER" in said(read_samples(title + " 1.0E+00 2.0E+00\n 1.0E+00 3.0E+00\n"))


def test_doses_and_mdv_rows_are_counted(read_samples):
    rows = (1, 0, 1, 1, 5), (1, 9, 0, 1, 4), (1, 0, 2, 1, 4), (1, 0, 0, 0, 3)
    sheet = read_samples(nonmem("ID DV EVID MDV PRED", *rows))
    assert values(sheet, "observed") == [0]
    assert sheet.account.set_aside == {"a dose": 1, "another event (EVID)": 1, "MDV = 1": 1}


def test_without_evid_a_zero_residual_marks_the_doses(read_samples):
    sheet = read_samples(nonmem("ID DV PRED RES", (1, 0, 18, 0), (1, 17, 16, 1), (1, 0, 2, -2)))
    assert values(sheet, "observed") == [17, 0]
    assert sheet.account.set_aside == {"DV and RES = 0: a dose or no sample": 1}


def test_fortran_exponents_and_overflow(read_samples):
    assert values(read_samples("ID DV PRED\n1 2.0D+00 1.5000-100\n"), "predicted") == [1.5e-100]
    assert places(read_samples("ID DV PRED\n1 2 3\n1 ****** 3\n")) == {(3, "DV")}
    assert "fewer cells" in said(read_samples("ID DV PRED WT\n1 2 3 70\n1 3 70\n"))


def test_logged_values_stop_until_declared(read_samples):
    table = nonmem("ID DV PRED", (1, 1, 2), (1, -1, -2))
    assert "--log-scale" in said(read_samples(table))
    sheet = read_samples(table, log_scale=True)
    assert values(sheet, "observed") == pytest.approx([math.e, 1 / math.e])
    assert values(sheet, "predicted") == pytest.approx([math.e**2, math.e**-2])


def test_a_likelihood_is_not_taken_for_a_prediction(read_samples):
    table = nonmem("ID DV BLQ PRED PREDV RES", (1, 5, 0, 4, 4, 1), (1, 0.1, 1, 0.93, 0.02, 0))
    assert "likelihood" in said(read_samples(table))
    mapped = read_samples(table, column=("predicted=PREDV",), prediction="population")
    assert values(mapped, "predicted") == [4, 0.02]


@pytest.mark.parametrize("item", ["CMT", "DVID"])
def test_two_kinds_of_sample_need_where(read_samples, item):
    table = nonmem(f"ID DV PRED {item}", (1, 2, 3, 1), (1, 200, 300, 2))
    assert f"--where {item}=1" in said(read_samples(table))
    assert values(read_samples(table, where=(f"{item}=2.0",)), "observed") == [200]
    assert values(read_samples(table, where=(f"{item}!=2",)), "observed") == [2]
    assert values(read_samples(table, where=(f"{item}=1|2",)), "observed") == [2, 200]
    assert "Every row was set aside" in said(read_samples(table, where=(f"{item}=3",)))


def test_the_compartment_of_a_dose_is_no_second_kind(read_samples):
    table = nonmem("ID DV PRED EVID CMT", (1, 0, 0, 1, 1), (1, 2, 3, 0, 2))
    assert values(read_samples(table), "observed") == [2]


def test_ids_rounded_together_stop(read_samples):
    rows = (99_999, 2, 3), (100_001, 2, 3), (100_002, 4, 5)
    assert places(read_samples(nonmem("ID DV PRED", *rows))) == {(4, "ID"), (5, "ID")}
    wide = read_samples(nonmem("ID DV PRED", *rows, form="{:18.10E}"))
    assert values(wide, "participant") == ["99999", "100001", "100002"]


def test_an_id_that_comes_back_stops(read_samples):
    table = nonmem("ID DV PRED", (1, 2, 3), (2, 2, 3), (1, 4, 5), (1, 6, 7))
    assert places(read_samples(table)) == {(5, "ID")}
    confirmed = read_samples(table, column=("participant=ID",))
    assert values(confirmed, "participant") == ["1", "2", "1", "1"]


def test_restarted_and_shared_times_are_kept_in_order(read_samples):
    rows = (1, 1, 8, 2, 3), (1, 1, 8, 2, 3), (1, 2, 1, 9, 8)
    sheet = read_samples(nonmem("ID OCC TIME DV PRED", *rows))
    assert (values(sheet, "time"), values(sheet, "occasion")) == ([8, 8, 1], ["1", "1", "2"])


def test_a_study_number_does_not_contradict_the_study_name(read_samples):
    assert values(read_samples(nonmem("STUDY ID DV PRED", (3, 1, 2, 3))), "study") == ["s"]


PROSEVAL = """
    ID,TIME,DV,PRED,IPRED,EVID,MDV,OBS
    1,0,0,0,0,1,1,1
    1,1,10,11,10.1,0,0,1
    1,2,0,15,15.1,2,1,1
    1,3,20,21,20.1,2,1,1
    1,4,30,31,30.1,2,1,1
    2,1,40,41,40.1,0,0,1
    1,0,0,0,0,1,1,2
    1,1,10,11,10.2,0,0,2
    1,2,0,15,15.2,2,1,2
    1,3,20,21,20.2,0,0,2
    1,4,30,31,30.2,2,1,2
    1,0,0,0,0,1,1,3
    1,1,10,11,10.3,0,0,3
    1,2,0,15,15.3,2,1,3
    1,3,20,21,20.3,0,0,3
    1,4,30,31,30.3,0,0,3
"""


def test_proseval_forecasts_are_the_held_back_rows(read_samples):
    sheet = read_samples(PROSEVAL, "results.csv")
    assert sheet.account.format == "PsN proseval"
    assert list(zip(values(sheet, "prediction"), values(sheet, "predicted"), strict=True)) == [
        *(("population", value) for value in (11, 21, 31, 41)),
        *(("individual", value) for value in (40.1, 10.3, 20.3, 30.3)),
        ("forecast-1", 20.1),
        ("forecast-2", 30.2),
    ]


def test_proseval_with_a_damaged_run_number_stops(read_samples):
    assert (3, "OBS") in places(read_samples(PROSEVAL.replace("10.1,0,0,1", "10.1,0,0,"), "r.csv"))


def test_monolix_occasions_belong_to_one_participant(read_samples):
    old = read_samples("ID\ttime\ty1\tpopPred\n1053#1\t1\t2\t3\n1053#2\t1\t4\t5\n", "p.txt")
    new = read_samples("id,VISIT,time,CONC,popPred\n1053,1,1,2,3\n1053,2,1,4,5\n", "p.txt")
    for sheet in (old, new):
        assert values(sheet, "participant") == ["1053", "1053"]
        assert (values(sheet, "occasion"), values(sheet, "observed")) == (["1", "2"], [2, 4])


def test_monolix_observation_is_not_guessed_among_two(read_samples):
    assert "--column observed=" in said(read_samples("id,time,y,WT,popPred\n1,1,2,70,3\n", "p.txt"))


def test_nlmixr2_keeps_zeros_and_its_own_limit(read_samples):
    text = "ID,DV,PRED,RES,CENS,upperLim,eta.cl\n1,0,0,0,0,NA,1\n1,0.137,0.3,-0.2,1,0.5,1\n"
    sheet = read_samples(text, "fit.csv")
    assert (values(sheet, "observed"), values(sheet, "lloq")) == ([0, None], [None, 0.5])


def test_any_other_table_by_mapping(read_samples):
    text = "Subject;Conc (mg/L);Model fit\nA;1,5;2,5\n"
    column = ("participant=subject", "observed=CONC", "predicted=Model fit")
    sheet = read_samples(text, "export.csv", column=column, prediction="population")
    assert (values(sheet, "observed"), values(sheet, "predicted")) == ([1.5], [2.5])
    assert sheet.account.columns["observed"] == "Conc (mg/L)"


def test_spaced_names_over_commas_and_a_limit_left_empty(read_samples):
    sheet = read_samples("TABLE NO.  1\n ID DV PRED LLOQ\n 1,2,3,0\n 1,0.25,3,0.5\n")
    assert (values(sheet, "lloq"), values(sheet, "blq")) == ([None, 0.5], [False, True])


def test_two_numbered_studies_are_not_merged_under_one_name(read_samples):
    assert "--where STUDY=3" in said(read_samples("STUDY,ID,DV,PRED\n3,1,2,3\n4,1,2,3\n"))
