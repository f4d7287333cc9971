"""Files that invite a wrong number, and their relatives. All the data are simulated."""

import math
import zipfile

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest

from registry.domain.imports import ImportOptions
from registry.readers import read, read_frame
from tests.readers.outcomes import advised_where, places, said, values
from tests.shared_data import shared

NAMES = {"model": "m", "study": "s", "unit": "mg/L"}
SAMPLES = [["ID", "DV", "PRED"], [1, 5, 6], [2, 70, 8], [3, 9, 10]]


def read_file(path, **options):
    (sheet,) = read([path], ImportOptions(**NAMES | options))
    return sheet


def misread(name, **options):
    return read_file(shared("misread") / name, **options)


def test_monolix_writes_the_limit_as_the_value():
    sheet = misread("monolix-at-limit.txt", lloq=2, prediction="population")
    assert values(sheet, "blq") == [False, True] * 3
    assert values(sheet, "observed") == [10, None, 8, None, 9, None]
    assert "give --lloq" not in str(sheet.account.notes)
    assert "give --lloq" in str(misread("monolix-at-limit.txt").account.notes)


def test_monolix_writes_the_logarithm_of_the_limit_rounded(read_samples):
    text = f"id,time,y,popPred\n1,1,2.3,2.4\n1,24,{math.log(5):.6g},0.1\n"
    assert values(read_samples(text, log_scale=True, lloq=5), "blq") == [False, True]


def test_a_monolix_chart_has_no_observations(read_samples):
    assert "predictions.txt" in said(misread("monolix-grid.txt"))
    assert "predictions.txt" in said(read_samples("ID,time,pop,popPred\n1,1,9,8\n1,2,6,5\n"))


def test_observations_that_equal_their_predictions(read_samples):
    assert "equals its prediction" in said(read_samples("ID,DV,PRED\n1,2.5,2.5\n2,3,3\n3,1,1"))
    copied = "".join(f"a,{n},{n},{n + 1},{n}\nb,{n},{n},{n + 1},{n + 2}\n" for n in range(1, 6))
    text = f"study,ID,DV,PRED,IPRED\n{copied}"
    assert "equals its prediction" in said(read_samples(text, study=None))
    assert values(read_samples("ID,DV,PRED\n1,2,2\n2,3,4\n"), "observed") == [2, 3]


def test_a_likelihood_when_every_subject_has_one(read_samples):
    assert places(misread("m3-everywhere.tab")) == {(4, "RES"), (6, "RES"), (8, "RES")}
    assert "likelihood" in said(misread("m3-everywhere.tab"))
    assert values(misread("m3-everywhere.tab", where=("TYPE=0",)), "predicted") == [9, 9, 9]
    without_mdv = "ID DV BQL PRED PREDV WRES\n1 10 0 9 9 0\n1 0.1 1 0.93 0.02 0\n"
    assert "likelihood" in said(read_samples(without_mdv))
    sheet = read_samples(without_mdv, column=("predicted=PREDV",), prediction="population")
    assert (values(sheet, "predicted"), values(sheet, "blq")) == ([9, 0.02], [False, True])


def test_proseval_without_evid(read_samples):
    assert "Add EVID" in said(misread("proseval-no-evid.csv"))
    assert "Add EVID" in said(read_samples("ID,DV,PRED,OBS\n1,5,6,1\n1,7,8,1\n1,5,6,2\n1,7,8,2\n"))


def test_a_count_of_observations_is_no_proseval(read_samples):
    sheet = read_samples("ID,TIME,DV,PRED,MDV,OBS\n1,1,5,6,0,1\n1,2,7,8,0,2\n1,3,1,2,1,3\n")
    assert (sheet.account.format, values(sheet, "observed")) == ("NONMEM", [5, 7])


@pytest.mark.parametrize(
    ("prediction", "observed"),
    [("forecast-1", [14, 9]), ("forecast-2", [20, 15]), ("population", [12, 14, 20, 8, 9, 15])],
)
def test_proseval_takes_a_run_for_a_record_with_mdv(prediction, observed):
    assert values(misread("proseval-mdv.csv", prediction=prediction), "observed") == observed


def test_the_error_of_the_first_forecasts():
    frame = misread("proseval-mdv.csv", prediction="forecast-1").frame
    assert (frame["predicted"] - frame["observed"]).mean() == -0.5


def test_a_record_that_no_run_fitted_is_no_sample(read_samples):
    text = "ID,DV,PRED,IPRED,EVID,MDV,OBS\n1,5,6,7,0,0,1\n1,99,8,9,2,1,1\n"
    assert values(read_samples(text), "observed") == [5, 5]


def test_urine_and_copies():
    column = ("participant=USUBJID", "observed=AVAL")
    where = advised_where(misread("adpc.csv", column=column))
    assert where == ("PCSPEC=plasma", "DTYPE=")
    assert values(misread("adpc.csv", column=column, where=where), "observed") == [5, 7]
    assert places(misread("adpc.csv", column=column, where=where[:1])) == {(None, "DTYPE")}


def test_simulation_replicates():
    where = advised_where(misread("replicates.csv"))
    assert values(misread("replicates.csv", where=where), "observed") == [5, 7]


def test_nlmixr2_limits():
    sheet = misread("nlmixr2-limits.csv", prediction="population")
    assert (values(sheet, "lloq"), values(sheet, "observed")) == ([None, 0.5, 0.5], [5, None, None])
    assert sheet.account.format == "nlmixr2"


def test_nlmixr2_may_omit_the_prediction_of_a_censored_sample(read_samples):
    sheet = misread("nlmixr2-omitted.csv")
    assert values(sheet, "predicted") == [6, 6, 5.2, 6.8]
    assert sheet.account.set_aside == {"below the limit, with no prediction": 1}
    assert "Fill it in" in said(read_samples("ID,DV,PRED,CENS,eta.cl\n1,5,NA,0,1\n"))


def test_mdv_100_is_an_observation_and_101_is_none(read_samples):
    assert values(misread("mdv-100.tab"), "observed") == [10, 8, 7]
    assert values(read_samples("ID DV MDV PRED\n1 2 100 3\n1 4 101 5\n"), "observed") == [2]


def test_npde_is_the_populations(read_samples):
    table, mapping = "ID DV PRED IPRED NPDE\n1 2 3 4 0.5\n", ("predicted=IPRED",)
    forecast = read_samples(table, prediction="forecast-1", column=mapping)
    assert values(forecast, "npde") == [None]
    assert "NPDE was left out" in str(forecast.account.notes)
    ours = "participant,prediction,observed,predicted,npde\n1,Population,2,3,1\n1,forecast-1,2,4,1"
    assert values(read_samples(ours), "npde") == [1, None]


def test_a_formula_that_was_never_calculated():
    assert "row 3, column 3 holds a formula" in said(misread("uncalculated.xlsx"))


@pytest.mark.parametrize(("stored", "predicted"), [(0, [6, 0, 10]), (7.7, [6, 7.7, 10])])
def test_a_formula_that_was_calculated(workbook, stored, predicted):
    def calculate(book):
        book.calc_on_load = False
        book.worksheets()[0].write_formula("C3", "=B3*B9", None, stored)
        book.worksheets()[0].write_formula("B5", '=IF(1,"")', None, "")

    path = workbook({"a": SAMPLES}, calculate)
    rewrite(path, '<c r="B5"', '<c r="B5" t="str"')
    assert values(read_file(path), "predicted") == predicted


def test_a_formula_with_no_stored_value_is_no_empty_cell(workbook):
    def change(book):
        book.calc_on_load = False
        book.worksheets()[0].write_formula("B4", "=C4/2", None, "")

    assert "row 4, column 2 holds a formula" in said(read_file(workbook({"a": SAMPLES}, change)))


def rewrite(path, old, new):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, xml in parts.items():
            archive.writestr(name, xml.replace(old, new))


def test_hidden_rows_need_a_choice(workbook):
    def hide(book):
        for row in (2, 7):
            book.worksheets()[0].set_row(row, options={"hidden": True})

    path = workbook({"a": SAMPLES}, hide)
    assert "filtered out: 3. Say whether they count, with --hidden-rows" in said(read_file(path))
    assert values(read_file(path, hidden_rows="include"), "observed") == [5, 70, 9]
    without = read_file(path, hidden_rows="exclude")
    assert values(without, "observed") == [5, 9]
    assert without.account.set_aside == {"hidden in the worksheet": 1}
    assert values(read_file(path, where=("ID!=2",)), "observed") == [5, 9]
    assert "--hidden-rows include" in said(read_file(path, hidden_rows="yes"))


def test_hidden_rows_of_any_table(workbook):
    rows = [["name", "matrix"], ["a", "serum"], ["b", "serum"]]
    path = workbook({"studies": rows}, lambda book: book.worksheets()[0].set_row(1, 0))
    assert "--hidden-rows" in said(read_file(path))
    assert values(read_file(path, hidden_rows="exclude"), "name") == ["b"]


def test_sas_text_in_latin_1():
    expected = pd.read_sas(shared("misread") / "latin1.xpt", encoding="latin1")
    assert values(misread("latin1.xpt"), "observed") == expected["DV"].tolist()


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_sas_text_keeps_its_letters(tmp_path, encoding):
    path = tmp_path / "studies.xpt"
    pyreadstat.write_xport(pd.DataFrame({"name": ["x" * 12, "north"]}), path)
    path.write_bytes(path.read_bytes().replace(b"x" * 12, "São–µ".encode(encoding).ljust(12)))
    assert values(read_file(path), "name") == ["São–µ", "north"]


@pytest.mark.parametrize("nesting", ["none", "list", "struct"])
def test_a_small_parquet_file_that_unpacks_to_gigabytes(tmp_path, nesting):
    text = pa.DictionaryArray.from_arrays([0] * 27_000, ["x" * 100_000])
    column = {
        "none": text,
        "list": pa.ListArray.from_arrays([0, len(text)], text),
        "struct": pa.StructArray.from_arrays([text], ["note"]),
    }[nesting]
    path = tmp_path / "studies.parquet"
    pq.write_table(pa.table({"name": column}), path, compression="zstd", store_schema=False)
    assert path.stat().st_size < 5_000
    assert "2,700,000,000 bytes; the limit" in said(read_file(path))


@pytest.mark.parametrize(
    "settings", [{}, {"use_dictionary": False, "column_encoding": {"name": "DELTA_BYTE_ARRAY"}}]
)
def test_parquet_text_in_any_encoding(tmp_path, settings):
    frame = pd.DataFrame({"name": ["a", "b"], "analyte": "x", "developed_on": [["s", "t"], None]})
    frame = frame.astype({"analyte": "string"})
    frame.to_parquet(tmp_path / "models.parquet", row_group_size=1, **settings)
    sheet = read_file(tmp_path / "models.parquet")
    assert values(sheet, "name") == ["a", "b"]
    assert values(sheet, "developed_on") == [("s", "t"), None]


def test_a_frame_is_held_to_one_kind_too():
    frame = pd.DataFrame({"sim": [1, 2] * 2, "ID": [1, 1, 2, 2], "DV": [5, 4, 7, 9], "PRED": 6})
    assert advised_where(read_frame("predictions", frame, ImportOptions(**NAMES))) == ("sim=1",)
