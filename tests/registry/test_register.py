"""Importing, adding, correcting and retracting."""

import hashlib

import pandas as pd
import pytest
import sqlalchemy as sa

from registry import InvalidInput, InvalidValue
from registry.cli import output
from tests.builders import add, add_model, add_studies, estimate, link, paired, three_studies
from tests.shared_data import shared


def problems(action, *arguments, **options):
    with pytest.raises(InvalidInput) as caught:
        action(*arguments, **options)
    return caught.value.problems


def write(folder, **tables):
    for name, text in tables.items():
        (folder / f"{name}.csv").write_text(text, encoding="utf-8")
    return folder


def test_a_first_use(pkreg, tmp_path):
    files = [tmp_path / "run12.mod", tmp_path / "run12.ext"]
    for file in files:
        file.write_text(file.name)
    pkreg(
        "add",
        "model",
        "pheno",
        "--analyte",
        "phenobarbital",
        "--file",
        files[0],
        "--file",
        files[1],
    )
    pkreg("add", "study", "north-icu", "--set", "population=icu", "--set", "matrix=serum")
    table = shared("tool-outputs/nonmem-no-evid.tab")
    summary = pkreg(
        "import", table, "--model", "pheno", "--study", "north-icu", "--unit", "mg/L"
    ).out
    assert "744 rows read, 155 used" in summary
    line = pkreg("calibrate", "pheno", "north-icu", "--json").json
    assert (line["participants"], line["samples"]) == (59, 155)
    (study,) = pkreg("list", "studies", "--where", "Population=ICU", "--json").json
    assert (study["matrix"], study["population"]) == ("serum", "icu")
    sets = pkreg("list", "predictions", "--json").json
    assert [each["prediction"] for each in sets] == ["individual", "population"]


def test_every_error_is_reported_at_once_and_nothing_is_stored(reg, pkreg, tmp_path):
    write(
        tmp_path,
        studies="name,participants\nnorth,12\nsouth,1.9\n",
        models="name,analyte,specification,developed_on\nm,drug,CL=1,nowhere\n",
        estimates="model,study,metric,prediction,estimate,unit,se\n"
        "m,north,mean-error,population,1,mg/L,0\n"
        "m,nroth,mean-error,population,one,mg/L,1\n"
        "m,south,MPE,population,1,furlong,1\n",
        predictions="model,study,prediction,participant,observed,predicted,unit\n"
        "m,north,a posteriori,1,1,2,mg/L\nm,north,a posteriori,2,1,1,%\n",
    )
    before = reg.audit_trail()
    assert {
        (each.file, each.row, each.column) for each in problems(reg.import_files, tmp_path)
    } == {
        ("studies.csv", 3, "participants"),
        ("models.csv", 2, "developed_on"),
        ("estimates.csv", 2, "se"),
        ("estimates.csv", 3, "study"),
        ("estimates.csv", 3, "estimate"),
        ("estimates.csv", 4, "metric"),
        ("estimates.csv", 4, "unit"),
        ("predictions.csv", 2, "prediction"),
        ("predictions.csv", 3, "unit"),
    }
    message = pkreg("import", tmp_path, status=1).err
    assert (
        "estimates.csv, row 3, column study: There is no study 'nroth'. Did you mean 'north'?"
        in message
    )
    assert "mean-relative-error: mean of 100 (P − O) / O" in message
    assert reg.audit_trail() == before
    assert reg.table("studies").empty


@pytest.mark.parametrize(
    ("columns", "column"),
    [
        ({"unit": "%"}, "unit"),
        ({"unit": None}, "unit"),
        ({"metric": "calibration-slope"}, "unit"),
        ({"metric": "rmse", "estimate": -1}, "estimate"),
        ({"metric": "within-20", "estimate": 62, "unit": "fraction"}, "estimate"),
        ({"metric": "absolute-average-fold-error", "estimate": 0.8, "unit": None}, "estimate"),
        ({"se": float("inf")}, "se"),
        ({"se": -1}, "se"),
        ({"variance": 0.025}, "se"),
        ({"se": None, "ci_lower": 2, "ci_upper": 3}, "ci_lower"),
        ({"se": None, "ci_lower": 0}, "ci_upper"),
        ({"se": None, "sd": 2}, "participants"),
        ({"se": None, "sd": 2, "participants": 9, "metric": "rmse"}, "sd"),
        ({"participants": 90, "samples": 30}, "samples"),
        ({"prediction": "forecast-0"}, "prediction"),
        ({"scaled": 0.001, "scaled_variance": 0.25}, "scaled"),
        ({"scaled": 1.0, "scaled_variance": 0.0025}, "scaled"),
        ({"scaled": 1.0, "scaled_variance": 0.25, "corrected": 9}, "scaled"),
        ({"model_sha256": "0" * 64}, "model_sha256"),
    ],
)
def test_a_figure_that_cannot_be_right(reg, columns, column):
    add_studies(reg, "a")
    add_model(reg)
    (problem,) = problems(add, reg, "estimates", estimate("a", 1.0) | columns)
    assert (problem.row, problem.column) == (1, column)


def test_a_model_is_its_content(reg, pkreg, tmp_path):
    (file := tmp_path / "run.mod").write_bytes(b"$PROBLEM one\r\n")
    adding = "add", "model", "--analyte", "drug", "--file", file
    pkreg(*adding, "m")
    assert reg.table("models")["sha256"][0] == hashlib.sha256(b"$PROBLEM one\r\n").hexdigest()
    assert pkreg(*adding, "M", "--json").json["unchanged"] == {"model": 1}
    assert "already registered for drug as 'm'" in pkreg(*adding, "alias", status=1).err
    file.write_text("$PROBLEM two")
    assert "locked" in pkreg(*adding, "m", "--supersede", "--reason", "refit", status=1).err
    reg.retract("model", "m", reason="wrong file")
    assert "locked" in pkreg(*adding, "m", status=1).err
    pkreg(*adding, "m2")


def test_models_may_come_in_any_order_but_not_in_a_circle(reg):
    rows = [
        {"name": name, "analyte": "x", "specification": name, "parent": parent}
        for name, parent in ("ab", "ba")
    ]
    assert [each.column for each in problems(add, reg, "models", *rows)] == ["parent", "parent"]
    assert add(reg, "models", rows[0], rows[1] | {"parent": None}).added == {"model": 2}


def test_a_metric_is_immutable(reg):
    definition = {
        "name": "within-15",
        "denominator": "observed",
        "aggregate": "within",
        "threshold": 15,
    }
    add(reg, "metrics", definition)
    (problem,) = problems(
        add, reg, "metrics", definition | {"threshold": 10}, supersede=True, reason="x"
    )
    assert "locked with a different threshold" in problem.message
    with pytest.raises(InvalidValue, match="built in"):
        reg.retract("metric", "rmse", reason="unwanted")


def test_a_second_estimate_must_supersede_with_a_reason(reg):
    three_studies(reg)
    (problem,) = problems(add, reg, "estimates", estimate("a", 9))
    assert "--supersede --reason" in problem.message
    with pytest.raises(InvalidValue, match="needs a reason"):
        add(reg, "estimates", estimate("a", 9), supersede=True)
    then = reg.audit_trail()[-1]["at"]
    assert add(reg, "estimates", estimate("a", 9), supersede=True, reason="erratum").superseded == {
        "estimate": 1
    }
    assert reg.table("estimates", {"study": "a"})[["estimate", "version"]].values.tolist() == [
        [9, 2]
    ]
    assert reg.table("estimates", {"study": "a"}, as_of=then)["estimate"].tolist() == [0.2]
    assert reg.table("estimates", as_of="2001-01-01").empty
    assert reg.audit_trail()[-1]["reason"] == "erratum"


def test_one_import_may_not_disagree_with_itself(reg):
    three_studies(reg)
    rows = estimate("dev", 1), estimate("DEV", 1), estimate("dev", 2)
    assert [each.row for each in problems(add, reg, "estimates", *rows)] == [3]


def test_a_pair_has_one_declared_link(reg):
    add_studies(reg, "a", "b", participants=10)
    link(reg, "a", "b", shared=4)
    assert (
        add(reg, "links", {"study": "b", "other": "a", "kind": "overlap", "shared": 4}).added == {}
    )
    for columns in (
        {"kind": "independent", "reason": "hope"},
        {"kind": "independent"},
        {"kind": "detected"},
        {"shared": 11},
    ):
        assert problems(link, reg, "a", "b", **columns)


def test_the_same_samples_in_any_order_or_split_are_a_no_op(reg, tmp_path):
    three_studies(reg)
    rows = paired("a").round(4)
    reg.add("predictions", rows)
    shuffled = rows.sample(frac=1, random_state=0)
    shuffled[:9].to_csv(tmp_path / "predictions-1.csv", index=False)
    shuffled[9:].to_csv(tmp_path / "predictions-2.csv", index=False)
    shuffled[9:].to_csv(tmp_path / "predictions-2 copy.csv", index=False)
    before = reg.audit_trail()
    assert reg.import_files(tmp_path).unchanged == {"predictions": 1}
    assert reg.audit_trail() == before
    shuffled[5:12].to_csv(tmp_path / "predictions-3.csv", index=False)
    assert "also in predictions-1.csv" in problems(reg.import_files, tmp_path)[0].message


def test_a_set_has_one_unit(reg):
    three_studies(reg)
    rows = paired("a")
    rows.loc[4, "unit"] = "ng/mL"
    assert [(each.row, each.column) for each in problems(reg.add, "predictions", rows)] == [
        (5, "unit")
    ]


def test_ids_are_text_and_count_within_their_study(reg, tmp_path):
    three_studies(reg)
    lines = "".join(
        f"m,{study},population,{id},1,2,mg/L\n" for study in "ab" for id in ("007", "7")
    )
    write(
        tmp_path, predictions=f"model,study,prediction,participant,observed,predicted,unit\n{lines}"
    )
    reg.import_files(tmp_path)
    assert reg.table("predictions")["participants"].tolist() == [2, 2]
    assert reg.evaluate("m", "a").metrics[0].participants == 2


def test_a_dry_run_reports_the_same_and_stores_nothing(reg, pkreg, tmp_path):
    write(tmp_path, studies="name\na\n")
    dry = pkreg("import", tmp_path, "--dry-run", "--json").json
    assert reg.table("studies").empty
    assert pkreg("import", tmp_path, "--json").json == dry | {"dry_run": False}


def test_warnings_of_a_likely_slip(reg):
    three_studies(reg)
    (warning,) = add(reg, "estimates", estimate("dev", 900, se=400), dry_run=True).warnings
    assert "ng/mL" in warning
    (warning,) = add(reg, "estimates", estimate("dev", 1.1), dry_run=True).warnings
    assert "b and dev report identical figures" in warning
    assert add(reg, "estimates", estimate("dev", 0.001)).warnings == ()
    rows = paired("a")
    (warning,) = reg.add(
        "predictions", rows.assign(observed=rows.observed * 1000), dry_run=True
    ).warnings
    assert "times larger than the predictions" in warning
    assert reg.add("predictions", rows).warnings == ()
    rows = paired("b")
    (warning,) = reg.add(
        "predictions", rows.assign(observed=rows.observed * 1000, predicted=rows.predicted * 1000)
    ).warnings
    assert "ng/mL" in warning


def test_retracting_a_study_takes_its_evidence_and_history_keeps_it(reg, pkreg):
    three_studies(reg)
    reg.add("predictions", paired("a"))
    then, first = reg.audit_trail()[-1]["at"], reg.table("estimates")["id"][0]
    pkreg("retract", "study", "A", "--reason", "consent withdrawn")
    assert reg.table("estimates")["study"].tolist() == ["b", "c"]
    assert reg.table("predictions").empty
    assert len(reg.table("predictions", as_of=then)) == 1
    assert pkreg("show", first, "--json").json["ended"]["reason"] == "consent withdrawn"
    assert "It was retracted on" in pkreg("show", first).out
    assert "retracted, and is now back" in add(reg, "studies", {"name": "A"}).warnings[0]
    assert "a" in reg.table("studies")["name"].tolist()


def test_retracting_by_id_and_what_is_in_use(reg, pkreg):
    three_studies(reg)
    add_model(reg, "child", parent="m")
    pkreg("retract", "estimate", reg.table("estimates")["id"][0], "--reason", "duplicate")
    assert len(reg.table("estimates")) == 2
    assert "in use by child" in pkreg("retract", "model", "m", "--reason", "x", status=1).err
    assert (
        "Did you mean 'child'" in pkreg("retract", "model", "chld", "--reason", "x", status=1).err
    )


def test_add_takes_each_column_as_an_option(pkreg):
    for study in "ab":
        pkreg("add", "study", study)
    pkreg("add", "model", "m", "--analyte", "drug", "--specification", "CL = 1")
    pkreg("add", "link", "a", "b", "--kind", "overlap", "--shared", 12, "--reason", "one ward")
    pkreg("add", "unit", "kg/m3", "--dimension", "mass", "--factor", 1)
    pkreg(
        "add",
        "metric",
        "p15",
        "--denominator",
        "observed",
        "--aggregate",
        "within",
        "--threshold",
        15,
    )
    figure = "--estimate", -0.5, "--unit", "kg/m3", "--se"
    pkreg("add", "estimate", "--model", "m", "--study", "a", "--metric", "mean-error", *figure, 0.1)
    assert "--se: " in pkreg("add", "estimate", "m", "b", "mean-error", *figure, 0, status=1).err
    assert "--analyte" in pkreg("add", "model", "n", status=2).err
    (stored,) = pkreg("list", "links", "--json").json
    assert (stored["shared"], stored["reason"]) == (12, "one ward")
    assert pkreg("list", "estimates", "--json").json[0]["estimate"] == -0.5


def test_users_text_stays_text(reg, pkreg):
    name = "=1+1'; DROP TABLE record; -- %s :x [bold]"
    add(reg, "studies", {"name": name, "note": "\x1b[2J@home"})
    assert reg.table("studies", {"name": name})["name"].tolist() == [name]
    assert name in (shown := pkreg("list", "studies").out)
    assert "\x1b" not in shown
    assert f",'{name}," in pkreg("list", "studies", "--csv").out


def test_a_filled_template_imports(reg, pkreg, tmp_path):
    pkreg("template", tmp_path / "tables")
    pkreg("template", tmp_path / "tables.xlsx")
    assert reg.import_files(tmp_path / "tables", tmp_path / "tables.xlsx").added == {}
    columns = pd.read_csv(tmp_path / "tables" / "studies.csv").columns
    pd.DataFrame([{"name": "a"}], columns=columns).to_csv(
        tmp_path / "tables" / "studies.csv", index=False
    )
    assert reg.import_files(tmp_path / "tables").added == {"study": 1}


def test_forecasts_stand_side_by_side(reg, pkreg):
    three_studies(reg)
    reg.import_files(shared("tool-outputs/proseval.csv"), model="m", study="a", unit="mg/L")
    results = pkreg("forecasts", "m", "a", "--json").json[:3]
    assert [each["prediction"] for each in results] == ["population", "forecast-1", "forecast-2"]
    errors = [each["metrics"][0]["estimate"] for each in results]
    assert errors == pytest.approx([-1.37532, -0.30143, -0.31649], abs=1e-5)
    assert "forecast-2" in pkreg("forecasts", "m", "a").out
    assert "no paired" in pkreg("forecasts", "m", "b", status=1).err


def test_a_correction_keeps_the_columns_that_its_file_lacks(reg):
    three_studies(reg, matrix="serum", ward="icu", country="nl")
    fixing = {"supersede": True, "reason": "typo"}
    add(reg, "models", {"name": "m", "analyte": "drug", "citation": "new"}, **fixing)
    assert reg.table("models")[["developed_on", "citation"]].values.tolist() == [[["dev"], "new"]]
    (warning,) = add(reg, "studies", {"name": "a", "matrix": None, "Ward": None}, **fixing).warnings
    assert "no longer has its matrix" in warning
    assert reg.rows("studies", {"name": "a"}).rows[0]["attributes"] == {"country": "nl"}
    assert add(reg, "studies", {"name": "b"}).unchanged == {"study": 1}


@pytest.mark.parametrize(
    ("slip", "words"),
    [
        (lambda rows: rows.replace({"p1": "P0"}), "letter case"),
        (lambda rows: rows.replace({"p1": '"'}), "write the ID"),
        (lambda rows: pd.concat([rows, rows]), "pasted twice"),
        (lambda rows: rows.assign(participant=range(len(rows))), "the study has 12"),
    ],
)
def test_a_slip_in_who_is_who_gets_a_warning(reg, slip, words):
    three_studies(reg, participants=12)
    (warning,) = reg.add("predictions", slip(paired("a"))).warnings
    assert words in warning


def test_a_near_miss_of_a_dimension_or_a_second_name_is_stopped(reg, pkreg):
    unit = {"name": "kg/L", "dimension": "masss", "factor": 1000}
    assert "Did you mean 'mass'" in problems(add, reg, "units", unit)[0].message
    pkreg("add", "study", "q", "--set", "Name=zz", status=2)


def test_a_slow_import_shows_progress(pkreg, reg, tmp_path, monkeypatch):
    three_studies(reg)
    paired("a").to_csv(file := tmp_path / "predictions.csv", index=False)
    monkeypatch.setattr(output, "_QUIET_SECONDS", 0)
    assert "Looking for shared participants" in pkreg("import", file, "--json").err


def test_an_evaluation_on_development_data_says_so(reg):
    three_studies(reg)
    reg.add("predictions", paired("a"))
    before = reg.evaluate("m", "a")
    assert not any("not external" in note for note in before.notes)
    link(reg, "a", "dev", "subset")
    assert reg.show(before.id).stale
    for result in (reg.evaluate("m", "a"), reg.calibrate("m", "a")):
        assert "not external" in result.notes[0]


def test_slips_that_would_count_someone_twice_are_warned_of(reg):
    sizes = {"a": 10, "b": 20, "meta-analysis": 30}
    studies = add(reg, "studies", *({"name": name, "participants": n} for name, n in sizes.items()))
    assert "meta-analysis has as many participants" in studies.warnings[0]
    add_model(reg)
    rows = paired("b")
    rows.loc[[0, 3], "participant"] = "p 0", "#p1"
    spaces, hashed = reg.add("predictions", rows).warnings
    assert "or spaces" in spaces
    assert "#p1" in hashed


def test_many_corrections_take_no_more_queries_than_two(reg):
    add_studies(reg, *(studies := [f"site{n}" for n in range(40)]))
    add_model(reg, "many")
    add(reg, "estimates", *(estimate(each, 1, model="many") for each in studies))

    def queries(corrected, value):
        seen = []
        listener = sa.Engine, "before_cursor_execute", lambda *_: seen.append(1)
        sa.event.listen(*listener)
        try:
            rows = (estimate(each, value, model="many") for each in corrected)
            add(reg, "estimates", *rows, supersede=True, reason="an erratum")
        finally:
            sa.event.remove(*listener)
        return len(seen)

    assert queries(studies[:2], 2) == queries(studies, 3) > 0
    assert set(reg.table("estimates", {"model": "many"})["estimate"]) == {3}


def test_a_standard_error_and_a_variance_must_agree_to_their_digits(reg, pkreg):
    add_studies(reg, "a")
    add_model(reg)
    file = shared("misread/estimates-se-and-variance.csv")
    refused = pkreg("import", file, "--model", "m", "--study", "a", "--unit", "mg/L", status=1)
    assert "row 2, column se: The se and the variance disagree" in refused.err
    with pytest.raises(InvalidInput, match="disagree"):
        add(reg, "estimates", estimate("a", 1, se=0.52, variance=0.31))
    assert add(reg, "estimates", estimate("a", 1, se=0.52, variance=0.275)).added == {"estimate": 1}
