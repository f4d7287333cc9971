"""Nobody is pooled twice or counted as external, whatever became of the records about them."""

from itertools import pairwise

import pandas as pd
import pytest

from registry import InvalidInput, PoolingRefused, Registry, check
from registry.web import application
from tests.builders import add, add_model, add_studies, estimate, link, paired
from tests.custody.filled import only_sqlite, sql
from tests.overlap.test_links import detected, rows
from tests.report.reading import fetch

FIXING = {"supersede": True, "reason": "corrected"}


@pytest.fixture
def reg(reg):
    add_studies(reg, "dev", "rows", "copy", "paper", "x", "y")
    add_model(reg, developed_on="dev")
    add(reg, "estimates", estimate("x", 0.3), estimate("y", 0.9))
    return reg


def refusal(reg, **options):
    (found,) = reg.check("m", "mean-error", **options).refusals
    return found.rule, found.studies


def pooled(reg, model="m", **options):
    return [row.study for row in reg.synthesize(model, "mean-error", **options).studies]


def left_out(reg, model="m"):
    return {left.study: left.rule for left in reg.check(model, "mean-error").left_out}


@pytest.mark.parametrize("declared", [("paper", "rows", "same"), ("rows", "paper", "subset")])
def test_a_detected_match_carries_over_same_and_up_to_a_whole(reg, declared):
    link(reg, *declared)
    add(reg, "estimates", estimate("paper", 2, participants=50))
    reg.add("predictions", pd.concat([rows("rows", range(10)), rows("copy", range(7, 17))]))
    assert refusal(reg, exclude="rows") == ("independent", ("copy", "paper"))
    assert pooled(reg, overlap="keep-largest") == ["paper", "x", "y"]
    link(reg, "copy", "paper", "independent", reason="the sites compared their logs")
    assert pooled(reg, exclude="rows") == ["copy", "paper", "x", "y"]


def test_a_review_from_before_a_carried_match_does_not_clear_it(reg):
    link(reg, "paper", "rows", "same")
    link(reg, "copy", "paper", "independent", reason="they are in different countries")
    add(reg, "estimates", estimate("paper", 2))
    reg.add("predictions", pd.concat([rows("rows", range(10)), rows("copy", range(10))]))
    assert refusal(reg, exclude="rows") == ("independent", ("copy", "paper"))
    with pytest.raises(PoolingRefused):
        pooled(reg, exclude="rows")
    review = {"study": "copy", "other": "paper", "kind": "independent", "reason": "looked again"}
    add(reg, "links", review, **FIXING)
    assert pooled(reg, exclude="rows") == ["copy", "paper", "x", "y"]


def test_a_renamed_study_keeps_the_links_of_its_old_name(reg):
    reg.add("predictions", rows("rows", range(10)))
    link(reg, "rows", "x", "overlap")
    reg.retract("study", "rows", reason="to rename it")
    reg.add("predictions", rows("copy", range(10)))
    assert refusal(reg) == ("independent", ("copy", "x"))


def test_development_rows_outlast_the_model_that_they_came_under(reg):
    add_model(reg, "draft")
    reg.add("predictions", rows("dev", range(10), model="draft"))
    reg.retract("model", "draft", reason="never locked")
    reg.add("predictions", rows("copy", range(4, 12)))
    assert left_out(reg) == {"copy": "external"}


@pytest.mark.parametrize("way_out", ["purge", "a copy without rows"])
def test_the_very_rows_of_a_purged_study_are_known_again(reg, backend, tmp_path, way_out):
    single_samples = paired("rows").assign(participant=lambda frame: frame.index)
    reg.add("predictions", single_samples)
    if way_out == "purge":
        reg.purge("rows", reason="ended")
    else:
        reg.sync()
        reg.export(tmp_path / "copy")
        Registry.restore(location := backend.nowhere(), tmp_path / "copy")
        reg = Registry.open(location)
    again = single_samples.assign(study="copy", participant=lambda f: f.index + 500, predicted=7.0)
    reg.add("predictions", again[::-1])
    assert refusal(reg) == ("independent", ("copy", "rows"))


def test_a_purge_keeps_one_hash_and_none_of_under_twenty_observations(reg, location):
    reg.add("predictions", pd.concat([paired("rows")[:20], paired("copy")[:19]]))
    for study in ("rows", "copy"):
        reg.purge(study, reason="ended")
    kept = "SELECT study, kind FROM set_mark JOIN prediction_set ON id = set_id"
    assert sorted(sql(location, kept)) == [
        ("copy", "site"),
        ("rows", "observations"),
        ("rows", "site"),
    ]
    assert sql(location, "SELECT count(*) FROM series") == [(0,)]


def test_a_link_with_a_purged_study_survives_the_growth_of_the_other(reg):
    reg.add("predictions", pd.concat([rows("rows", range(5)), rows("copy", range(5))]))
    reg.purge("rows", reason="ended")
    reg.add("predictions", rows("copy", range(5, 20)), append=True)
    assert detected(reg) == {("copy", "rows"): 5}


def test_a_corrected_unit_makes_and_ends_a_match(reg):
    def define(factor):
        add(reg, "units", {"name": "own", "dimension": "mass", "factor": factor}, **FIXING)

    define("0.1")
    tenths = rows("copy", range(7, 17), unit="own")
    tenths[["observed", "predicted"]] /= 10
    reg.add("predictions", pd.concat([rows("rows", range(10)), tenths]))
    assert detected(reg) == {}
    define("0.01")
    assert detected(reg) == {("copy", "rows"): 3}
    define("0.1")
    assert detected(reg) == {}


def test_studies_with_identical_figures_throughout_are_dependent_until_reviewed(reg):
    add(reg, "estimates", estimate("x", 4, metric="rmse"), estimate("y", 5, metric="rmse"))
    in_other_terms = {"metric": "mean-error-obs-minus-pred", "unit": "ng/mL"}
    add(reg, "estimates", estimate("paper", -300, se=500, **in_other_terms))
    assert refusal(reg) == ("independent", ("paper", "x"))
    add(reg, "estimates", estimate("paper", 6, metric="rmse"))
    assert pooled(reg) == ["paper", "x", "y"]
    add(reg, "estimates", estimate("paper", 4, metric="rmse"), **FIXING)
    assert refusal(reg) == ("independent", ("paper", "x"))
    link(reg, "paper", "x", "independent", reason="a coincidence, the authors say")
    assert pooled(reg) == ["paper", "x", "y"]


def test_equal_figures_from_studies_of_different_sizes_are_chance(reg):
    add(
        reg,
        "estimates",
        estimate("paper", 2, participants=30),
        estimate("copy", 2, participants=31),
    )
    assert detected(reg) == {}


@pytest.mark.parametrize(
    ("centre_holds", "participants"), [("summaries", 4), ("summaries", 12), ("rows", 12)]
)
def test_one_cohort_from_two_sites_is_dependent(reg, tmp_path, centre_holds, participants):
    for study in ("rows", "copy"):
        frame = paired("rows", participants).assign(study=study)
        if (study, centre_holds) == ("copy", "rows"):
            reg.add("predictions", frame)
            continue
        site = Registry.create(tmp_path / f"{study}.db")
        add_studies(site, study)
        add_model(site)
        site.add("predictions", frame)
        site.export_summaries(tmp_path / study)
        reg.import_files(tmp_path / study)
    assert refusal(reg) == ("independent", ("copy", "rows"))


@pytest.fixture
def split(pkreg, tmp_path):
    """Imports the rows with 0 in a column as one study, and those with 1 as another."""

    def import_both(frame, column):
        frame.drop(columns=["model", "study"]).to_csv(file := tmp_path / "cohort.csv", index=False)
        for value, study in enumerate(("rows", "copy")):
            where = "--where", f"{column}={value}"
            pkreg(
                "import",
                file,
                "--model",
                "m",
                "--study",
                study,
                *where,
                "--supersede",
                "--reason",
                "x",
            )

    return import_both


def late_in_some(frame):
    """Seven of the twelve have a later sample."""
    is_late = frame["participant"].isin([f"p{n}" for n in range(7)]) & ~frame.duplicated(
        "participant", keep="last"
    )
    return frame.assign(LATE=is_late.astype(int))


def test_one_file_split_by_a_covariate_shares_the_ids_that_are_in_both(reg, split):
    split(frame := late_in_some(paired("rows")), "LATE")
    assert detected(reg) == {("copy", "rows"): 7}
    frame.loc[0, "observed"] += 1  # so only one of the two studies is read from the new file
    split(frame, "LATE")
    assert detected(reg) == {("copy", "rows"): 7}


@pytest.mark.parametrize("column", ["SITE", "TRIAL", "Centre"])
def test_ids_that_restart_with_each_site_are_different_people(reg, split, column):
    split(
        pd.concat([paired("rows").assign(**{column: 0}), paired("copy").assign(**{column: 1})]),
        column,
    )
    assert pooled(reg) == ["copy", "rows", "x", "y"]


def test_ids_that_restart_with_each_study_or_sheet_are_different_people(reg, tmp_path):
    pd.concat([paired("rows"), paired("copy")]).to_csv(tmp_path / "predictions.csv", index=False)
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        for study in ("paper", "dev"):
            paired(study).to_excel(book, sheet_name=f"predictions-{study}", index=False)
    reg.import_files(tmp_path / "predictions.csv", tmp_path / "book.xlsx")
    assert detected(reg) == {}


def test_dropping_a_cohort_must_be_explicit(reg, pkreg):
    add(reg, "estimates", estimate("dev", 0), estimate("paper", 2))
    correct = "add", "model", "m", "--supersede", "--reason", "corrected"
    assert "keeps dev as development data" in pkreg(*correct, "--developed-on", "paper").out
    assert left_out(reg) == {"dev": "external", "paper": "external"}
    assert "no study 'deb'" in pkreg(*correct, "--not-developed-on", "deb", status=1).err
    pkreg(*correct, "--not-developed-on", "DEV")
    assert left_out(reg) == {"paper": "external"}


@pytest.mark.parametrize("name", ["m", "renamed"])
def test_a_model_that_comes_back_has_its_cohorts(reg, name):
    reg.retract("model", "m", reason="to rename it")
    add_model(reg, name, specification="model m")
    add(reg, "estimates", estimate("dev", 0, model=name))
    assert left_out(reg, name) == {"dev": "external"}


def test_a_model_that_loses_its_parent_keeps_the_parents_cohorts(reg):
    add_model(reg, "child", parent="m")
    add(reg, "estimates", estimate("dev", 0, model="child"))
    reg.add_record("models", {"name": "child", "parent": None}, **FIXING)
    assert left_out(reg, "child") == {"dev": "external"}


@pytest.mark.parametrize("is_purged", [False, True])
def test_every_face_of_a_result_says_first_that_it_is_not_external(reg, pkreg, is_purged):
    reg.add("predictions", pd.concat([paired("rows"), paired("rows", prediction="forecast-1")]))
    reg.sync()
    if is_purged:
        reg.purge("rows", reason="ended")
    reg.add_record("models", {"name": "m", "developed_on": "dev|rows"}, **FIXING)
    said = "This is not external validation: rows is development data of m."
    for command in ("evaluate", "forecasts", "calibrate"):
        assert pkreg(command, "m", "rows").out.startswith(said)
    for result in (*reg.forecasts("m", "rows"), reg.calibrate("m", "rows")):
        assert result.notes[0] == said
        assert pkreg("show", result.id).out.startswith(said)
    reg.sync()
    for kind in ("evaluations", "calibrations"):
        assert reg.table(kind)["not_external"].notna().all()
        assert "not_external" in pkreg("list", kind).out
    assert reg.verify().ok


@only_sqlite
def test_a_long_chain_of_overlaps_is_refused_in_a_paragraph_for_each_group(reg):
    add_studies(reg, *(names := [f"s{number:03}" for number in range(500)]))
    add(reg, "estimates", *(estimate(name, number) for number, name in enumerate(names)))
    chain = [*pairwise(names), ("x", "y")]
    add(reg, "links", *({"study": a, "other": b, "kind": "overlap"} for a, b in chain))
    (found,) = reg.check("m", "mean-error").refusals
    assert found.reason.endswith(
        "and 489 more are linked, directly or through one another. x and y share participants."
    )
    assert len(found.reason) < 200
    excluded = found.remedy.splitlines()[0].split(" --exclude ")[1:]
    assert pooled(reg, exclude=excluded) == ["s000", "x"]


@only_sqlite
def test_the_website_says_first_that_a_result_is_not_external(reg):
    reg.add("predictions", paired("dev"))
    for result in (reg.evaluate("m", "dev"), reg.calibrate("m", "dev")):
        page = fetch(application(reg), f"/show/{result.id}").text
        assert page.index("This is not external validation") < page.index(f"Result {result.id}")


def test_the_gate_alone_sees_identical_figures():
    figures = pd.DataFrame([estimate("x", 0.3), estimate("y", 0.3)])
    review = pd.DataFrame([{"study": "x", "other": "y", "kind": "independent", "reason": "asked"}])
    assert (check(figures).ok, check(figures, links=review).ok) == (False, True)


def test_a_study_that_is_already_there_is_still_known_by_its_ids_in_a_later_file(reg, split):
    frame = late_in_some(paired("rows"))
    reg.add("predictions", frame[frame["LATE"] == 0].drop(columns="LATE").round(6))
    split(frame.round(6), "LATE")
    assert reg.table("predictions")["version"].tolist() == [1, 1]
    assert detected(reg) == {("copy", "rows"): 7}
    assert reg.verify().ok


def saved(tmp_path, name, frame):
    frame.drop(columns="study").to_csv(path := tmp_path / f"{name}.csv", index=False)
    return path


@pytest.mark.parametrize("again", ["second", "first"])
def test_any_file_of_a_purged_study_is_known_again(reg, tmp_path, again):
    files = {"first": rows("p", range(5)), "second": rows("p", range(5, 10))}
    paths = {name: saved(tmp_path, name, frame) for name, frame in files.items()}
    reg.import_files(*paths.values(), study="rows")
    reg.purge("rows", reason="the agreement ended")
    reg.import_files(paths[again], study="copy")
    assert refusal(reg) == ("independent", ("copy", "rows"))
    reg.purge("copy", reason="the agreement ended")
    add(reg, "estimates", estimate("copy", 2, metric="rmse", prediction="individual"))
    assert refusal(reg) == ("independent", ("copy", "rows"))


def test_a_purge_does_not_link_parts_of_a_file_that_were_seen_to_be_apart(reg, tmp_path):
    whole = rows("p", range(10)).assign(sex=lambda r: r["participant"] < "p5")
    path = saved(tmp_path, "whole", whole)
    for study, sex in (("rows", True), ("copy", False)):
        reg.import_files(path, study=study, where=(f"sex={sex}",))
    reg.purge("rows", reason="the agreement ended")
    reg.add("predictions", rows("copy", range(10, 12)), append=True)
    assert pooled(reg) == ["copy", "rows", "x", "y"]


def test_a_purged_study_is_known_in_another_unit_and_a_wrong_file_can_be_replaced(reg):
    reg.add("predictions", original := rows("rows", range(10)))
    reg.purge("rows", reason="the agreement ended")
    converted = original.assign(study="copy", unit="ng/mL")
    converted[["observed", "predicted"]] *= 1000
    reg.add("predictions", converted)
    assert refusal(reg) == ("independent", ("copy", "rows"))
    reg.add("predictions", rows("copy", range(10, 20)), **FIXING)
    assert pooled(reg) == ["copy", "rows", "x", "y"]


@pytest.mark.parametrize("ids", ["per-site", "across-sites"])
def test_one_file_s_ids_are_compared_whatever_was_said_of_its_sites(reg, tmp_path, ids):
    both = [paired("p", 6, seed=site).assign(site=site) for site in (1, 2)]
    whole = pd.concat(both).assign(late=lambda r: r.groupby(["site", "participant"]).cumcount() > 0)
    path = saved(tmp_path, "whole", whole.assign(time=range(len(whole))))
    reg.import_files(path, study="rows", where=("late=False",), ids=ids)
    reg.import_files(path, study="copy", where=("late=True", "site=1"))
    assert detected(reg) == {("copy", "rows"): 6}


def test_ids_that_restart_in_a_second_file_or_cohort_are_other_people(reg, tmp_path):
    sites = [
        paired("p", 6, seed=n).assign(site=n, time=lambda r, n=n: r["time"] + 9 * n) for n in (1, 2)
    ]
    paths = [saved(tmp_path, f"site{n}", frame) for n, frame in enumerate(sites)]
    with pytest.raises(InvalidInput, match="--ids per-site"):
        reg.import_files(*paths, study="paper")
    reg.import_files(*paths, study="paper", ids="per-site")
    assert reg.evaluate("m", "paper").participants == 12
    cohorts = pd.concat(paired(name).assign(Cohort=name) for name in ("rows", "copy"))
    reg.import_files(saved(tmp_path, "cohorts", cohorts), column=("study=Cohort",))
    assert not detected(reg)


def test_equal_figures_of_studies_of_different_sizes_are_no_twins(reg):
    add(reg, "estimates", estimate("rows", 0.5), estimate("paper", 0.5))
    assert refusal(reg) == ("independent", ("paper", "rows"))
    sizes = {"rows": 80, "paper": 45}
    add(reg, "studies", *({"name": s, "participants": n} for s, n in sizes.items()), **FIXING)
    assert pooled(reg) == ["paper", "rows", "x", "y"]


def test_the_same_review_can_be_given_again_for_a_new_count(reg, pkreg):
    review = "add", "link", "rows", "copy", "--kind=independent", "--supersede", "--reason=checked"
    reg.add("predictions", pd.concat([rows("rows", range(10)), rows("copy", range(8, 17))]))
    pkreg(*review)
    assert "Nothing was stored" in pkreg(*review).out
    reg.add("predictions", rows("copy", [7]), append=True)
    assert refusal(reg) == ("independent", ("copy", "rows"))
    pkreg(*review)
    assert pooled(reg) == ["copy", "rows", "x", "y"]


def test_a_model_keeps_the_cohorts_that_it_gained_under_another_name(reg):
    reg.retract("model", "m", reason="to rename it")
    add_model(reg, "renamed", specification="model m", developed_on="x")
    reg.retract("model", "renamed", reason="the old name was better")
    add_model(reg)
    assert list(reg.table("models")["developed_on"].iloc[0]) == ["dev", "x"]
