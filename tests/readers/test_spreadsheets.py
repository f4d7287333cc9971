import datetime
import sys

import pandas as pd
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st

from registry.domain.imports import ImportOptions
from registry.readers import read, read_frame
from tests.readers.outcomes import places, said, values

CLEAN = """model,study,metric,prediction,estimate,unit,se,participants
m,São Paulo,mean-error,population,-1.25,µg/mL,0.5,48
m,007,mean-error,population,1234.5,ng/mL,2.125,20
"""
HEADER, *ROWS = [line.split(",") for line in CLEAN.splitlines()]
NAMES = {"model": "m", "metric": "mean-error", "prediction": "population"}
EXPECTED = [
    NAMES | {"endpoint": "concentration"} | dict(zip(("study", *HEADER[4:]), row, strict=True))
    for row in (("São Paulo", -1.25, "µg/mL", 0.5, 48), ("007", 1234.5, "ng/mL", 2.125, 20))
]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def records(sheet):
    assert sheet.problems == ()
    return [record for _, record in sheet.records()]


@pytest.fixture
def estimate(read_text):
    def estimate(header, *rows, **options):
        lines = [
            f"model,study,metric,prediction,{header}",
            *(f"m,s,x,population,{r}" for r in rows),
        ]
        return read_text("estimates.csv", "\n".join(lines), **options)

    return estimate


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8"),
        (CLEAN, "utf-8-sig"),
        (CLEAN.replace("\n", "\r\n"), "cp1252"),
        (CLEAN.replace("\n", "\r"), "utf-8"),
        (CLEAN.replace(",", "\t"), "utf-16"),
        (EUROPEAN, "cp1252"),
        ("sep=;\n" + EUROPEAN.replace("1234", "1.234"), "utf-8"),
        (CLEAN.replace("1234.5", '"1,234.5"'), "utf-8"),
        ("Results of the model study\n,,\n" + CLEAN.replace("\n", "\n\n,,,\n"), "utf-8"),
        (CLEAN.replace("\n", ",\n").replace("participants,", "participants"), "utf-8"),
        (CLEAN.replace(",", " , ").replace("estimate", "ESTIMATE\xa0"), "utf-8"),
        (CLEAN.replace("-1.25", "−1.25"), "utf-8"),
        (CLEAN + "\nSource: our own review\n", "utf-8"),
        (CLEAN + "Total,,,,1233.25,,,68\n", "utf-8"),
    ],
)
def test_as_people_save_them(read_text, text, encoding):
    assert records(read_text("literature.csv", text, encoding)) == EXPECTED


def test_rows_are_numbered_as_in_the_file(read_text):
    sheet = read_text("estimates.csv", "Title\n\n" + CLEAN.replace("48\n", "x\n\n"))
    assert (sheet.frame.index.tolist(), places(sheet)) == ([4, 6], {(4, "participants")})


def test_numbers_that_read_either_way_are_refused(estimate, read_text):
    assert "Write 1234 or 1,2340" in said(estimate("estimate", '"1,234"'))
    assert "thousands" in said(read_text("estimates.csv", EUROPEAN.replace("1234,5", "1.234")))
    assert "thousands" in said(read_text("models.csv", "name;analyte;molar_mass\nm;a;1.449\n"))
    assert "whole number" in said(estimate("estimate,participants", "1.5,2.000"))


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=5))
def test_numbers_as_text_come_back_exactly(numbers):
    frame = pd.DataFrame(NAMES | {"study": "s", "estimate": [f" {each!r}" for each in numbers]})
    assert values(read_frame("estimates", frame), "estimate") == numbers


def test_every_fault_is_reported_at_once(estimate):
    sheet = estimate("estimate,se,participants", "x,0,1.9", ",inf,-2")
    assert places(sheet) == {(r, c) for r in (2, 3) for c in ("estimate", "se", "participants")}
    assert sheet.frame["study"].tolist() == ["s", "s"]
    assert sheet.frame["participants"].dtype == "Int64"


def test_percentages(estimate):
    sheet = estimate("estimate,se,unit", "12.5%,2 %,", "12.5%,2,%")
    assert [values(sheet, c) for c in ("estimate", "se", "unit")] == [[12.5] * 2, [2, 2], ["%"] * 2]
    unclear = estimate("estimate,se,unit", "12.5%,,fraction", "12.5%,0.02,", "1.5,20%,mg/L")
    assert places(unclear) == {(2, "unit"), (3, "unit"), (4, "unit")}


def test_levels(estimate):
    sheet = estimate("estimate,ci_level", "1,95", "1,95%", "1,0.95")
    assert values(sheet, "ci_level") == [0.95] * 3
    assert len(estimate("estimate,ci_level", "1,0.05", "1,1", "1,100", "1,0.95%").problems) == 4


@pytest.mark.parametrize(("theirs", "ours"), [("std_error", "se"), ("varience", "variance")])
def test_a_near_miss_is_not_lost(estimate, theirs, ours):
    header = f"estimate,{theirs}"
    assert f"--column {ours}={theirs}" in said(estimate(header, "1,2"))
    assert values(estimate(header, "1,2", column=(f"{ours}={theirs}",)), ours) == [2]
    dismissed = estimate(header, "1,2", column=(f"{ours}=",))
    assert values(dismissed, ours) == [None]
    assert dismissed.account.notes == (f"Columns ignored: {theirs}.",)


def test_names_choices_lists_and_attributes(read_text):
    models = read_text("a.csv", "Name,Analyte,Developed on\nm,x, a | b \n")
    assert values(models, "developed_on") == [("a", "b")]
    links = read_text("b.csv", "study,other,kind\na,b,Overlap\na,c,overlaps\n")
    assert (links.frame.loc[2, "kind"], places(links)) == ("overlap", {(3, "kind")})
    studies = read_text("studies.csv", "name;Mean Age;Region\na;61,5;NA\nb;NA;EU\n")
    assert values(studies, "attributes") == [{"mean age": "61.5", "region": "NA"}, {"region": "EU"}]
    plans = read_text("plans.csv", "name,model,metric,accept,level\np,m,x,none|20,90\n")
    assert (values(plans, "accept"), values(plans, "level")) == ([("none", "20")], [0.9])


def test_workbook(workbook):
    first = [*ROWS[0][:4], -1.25, "µg/mL", "0.5", 48]
    rows = [["Our review"], [], ["", *HEADER], ["", *first], [], ["", *ROWS[1]]]
    found, notes = read([workbook({"Sheet1": rows, "notes": [["Ask the lab"]]})])
    assert (records(found), found.frame.index.tolist()) == (EXPECTED, [4, 6])
    assert found.name == "book.xlsx, sheet Sheet1"
    assert (notes.table, notes.problems) == (None, ())
    assert notes.account.notes[0].startswith("Passed over")


def test_excel_percent_cells_are_read_as_shown(workbook):
    start = ["m", 7.0, "x", "population"]
    rows = [
        [*HEADER[:6], "ci_level"],
        [*start, (0.125, "0.0%"), "%", (0.9, "0%")],
        [*start, (0.07, "0.00%"), None],
        [*start, (12.5, '0.0"%"'), "%"],
    ]
    (sheet,) = read([workbook({"estimates": rows})])
    assert (values(sheet, "estimate"), values(sheet, "unit")) == ([12.5, 7, 12.5], ["%"] * 3)
    assert (values(sheet, "ci_level")[0], values(sheet, "study")[0]) == (0.9, "7")


def test_excel_dates_errors_and_merged_cells(workbook):
    def change(book):
        book.calc_on_load = False
        sheet = book.get_worksheet_by_name("studies")
        sheet.merge_range(1, 2, 2, 2, "serum")
        sheet.write_formula(2, 1, "=1/0", None, "#DIV/0!")

    rows = [["name", "participants", "matrix"], ["a", (datetime.date(2020, 1, 2), "d-mmm")], ["b"]]
    (sheet,) = read([workbook({"studies": rows}, change)])
    assert places(sheet) == {(2, "participants"), (3, "participants")}
    assert sheet.frame["matrix"].tolist() == ["serum", "serum"]


def test_parquet_and_data_frames(tmp_path):
    frame = pd.DataFrame(EXPECTED)
    frame.to_parquet(tmp_path / "estimates.parquet")
    assert records(read([tmp_path / "estimates.parquet"])[0]) == EXPECTED
    for other in (
        frame.convert_dtypes(),
        frame.convert_dtypes(dtype_backend="pyarrow"),
        frame.astype("category"),
        frame.astype(object),
        frame.set_index("study"),
    ):
        sheet = read_frame("estimates", other)
        assert (records(sheet), sheet.frame.index.tolist(), sheet.sha256) == (
            EXPECTED,
            [1, 2],
            None,
        )


def test_lists_in_a_frame():
    plan = {"name": "p", "model": "m", "metric": "x", "study": ["a", "b"], "accept": (None, 2.5)}
    sheet = read_frame("plans", pd.DataFrame([plan | {"exclude": (), "by": None}]))
    assert (values(sheet, "study"), values(sheet, "accept")) == ([("a", "b")], [("none", "2.5")])


def test_text_that_cannot_be_stored():
    names = pd.Series(["a", "a\0b", "\udc80", "x" * 201], dtype=object)
    sheet = read_frame("studies", pd.DataFrame({"name": names}))
    assert places(sheet) == {(2, "name"), (3, "name"), (4, "name")}


def test_sas_transport_keeps_zero(tmp_path):
    frame = pd.DataFrame({"ID": [1.0, 2.0], "EVID": 0.0, "DV": [0.0, 1.5], "PRED": [1.0, 2.0]})
    pyreadstat.write_xport(frame, tmp_path / "fit.xpt")
    (sheet,) = read([tmp_path / "fit.xpt"], ImportOptions(model="m", study="s", unit="mg/L"))
    assert (values(sheet, "observed"), values(sheet, "participant")) == ([0, 1.5], ["1", "2"])


@pytest.mark.parametrize(
    ("name", "module", "extra"),
    [("a.parquet", "pyarrow.parquet", "parquet"), ("a.xpt", "pyreadstat", "sas")],
)
def test_a_missing_extra_gives_its_command(read_text, monkeypatch, name, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    assert f'pip install ".[{extra}]"' in said(read_text(name, "x"))


@given(st.text("µ±°é–·ßÅa1", min_size=1, max_size=8), st.sampled_from(["utf-8", "utf-16"]))
def test_symbols_survive_their_encoding(tmp_path_factory, name, encoding):
    path = tmp_path_factory.getbasetemp() / "studies.csv"
    path.write_text(f"name,matrix\nx{name},−\n", encoding=encoding)
    assert values(read([path])[0], "name") == [f"x{name}"]
