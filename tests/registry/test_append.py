"""Patients who arrive month by month."""

import pandas as pd
import pytest

from registry import InvalidInput, InvalidValue
from tests.builders import add_model, add_studies, paired
from tests.overlap.test_links import rows as long_series

ALL = paired("a", 20)
JANUARY, FEBRUARY = ALL[:40], ALL[40:]


@pytest.fixture
def reg(reg):
    add_studies(reg, "a")
    add_model(reg)
    return reg


def stored(reg):
    (row,) = reg.rows("predictions").rows
    return row


@pytest.mark.parametrize("month", [FEBRUARY, ALL[30:], ALL[::-1]], ids=["new", "some old", "all"])
def test_an_append_gives_what_one_import_of_all_the_rows_gives(reg, pkreg, tmp_path, month):
    JANUARY.to_csv(january := tmp_path / "january.csv", index=False)
    month.to_csv(february := tmp_path / "february.csv", index=False)
    pkreg("import", january, "--append")
    reg.sync()
    advice = pkreg("import", february, status=1).err
    assert ("--append" in advice, "--supersede" in advice) == (True, True)

    assert f"Appended {len(FEBRUARY)} samples" in pkreg("import", february, "--append").out
    assert (stored(reg)["version"], stored(reg)["samples"]) == (2, len(ALL))
    assert reg.table("evaluations")["stale"].all()
    files = {source.file for source in reg.evaluate("m", "a").provenance.inputs}
    assert {"january.csv", "february.csv"} <= files
    assert "Nothing was stored" in pkreg("import", february, "--append").out
    ALL.to_csv(whole := tmp_path / "whole.csv", index=False)
    assert reg.import_files(whole).unchanged == {"predictions": 1}
    assert reg.verify().ok


def test_later_samples_and_replicates_join_with_or_without_times(reg):
    timeless = ALL.drop(columns=["time", "time_unit"])
    is_last = ~ALL.duplicated("participant", keep="last")
    for prediction, rows in (("population", ALL), ("individual", timeless)):
        rows = rows.assign(prediction=prediction)
        reg.add("predictions", rows[~is_last])
        reg.add("predictions", rows[is_last], append=True)
        reg.add("predictions", pd.concat([rows, rows[:1]]), append=True)
    assert reg.table("predictions")["samples"].tolist() == [len(ALL) + 1] * 2


@pytest.mark.parametrize("dropped", [[], ["time", "time_unit"]], ids=["times", "no times"])
@pytest.mark.parametrize("column", ["observed", "predicted"])
def test_other_values_for_a_stored_sample_are_a_correction_and_no_addition(reg, dropped, column):
    reg.add("predictions", JANUARY.drop(columns=dropped))
    changed = ALL.drop(columns=dropped)
    changed.loc[2, column] += 1
    with pytest.raises(InvalidInput, match=r"row 3, column participant.*--supersede"):
        reg.add("predictions", changed, append=True)
    assert stored(reg)["samples"] == len(JANUARY)


def test_the_same_people_under_new_ids_are_not_added_again(reg):
    reg.add("predictions", long_series("a", range(10)))
    renumbered = long_series("a", range(8, 14)).assign(participant=lambda f: "new" + f.participant)
    with pytest.raises(InvalidInput, match="observations of 2 participants"):
        reg.add("predictions", renumbered, append=True)


def test_another_unit_or_purged_rows_stop_an_append(reg):
    reg.add("predictions", JANUARY)
    with pytest.raises(InvalidInput, match=r"ng/mL, but the stored rows .* have mg/L"):
        reg.add("predictions", FEBRUARY.assign(unit="ng/mL"), append=True)
    with pytest.raises(InvalidValue, match="Choose one"):
        reg.add("predictions", FEBRUARY, append=True, supersede=True, reason="both")
    reg.add("predictions", FEBRUARY[:5].assign(unit="µg/mL"), append=True)
    assert reg.purge("a", reason="ended").sets == 2
    with pytest.raises(InvalidInput, match="were purged"):
        reg.add("predictions", FEBRUARY, append=True)


@pytest.mark.parametrize(
    "changed",
    [{"occasion": "1"}, {"time": ALL["time"] + 0.01}, {"time": ALL["time"].replace(1, 1.01)}],
)
def test_stored_observations_do_not_return_under_other_times(reg, changed):
    reg.add("predictions", JANUARY)
    with pytest.raises(InvalidInput, match="under another time or occasion"):
        reg.add("predictions", ALL.assign(**changed), append=True)


def test_a_changed_value_in_a_file_of_all_rows_so_far_is_a_correction(reg):
    troughs = ALL.drop_duplicates("participant").drop(columns=["time", "time_unit"])
    reg.add("predictions", troughs[:15])
    troughs.loc[0, "observed"] += 1
    with pytest.raises(InvalidInput, match="other values for this participant"):
        reg.add("predictions", troughs, append=True)


def test_ids_must_mean_what_they_meant(reg):
    reg.add("predictions", JANUARY.assign(site=1))
    second = paired("a", 5, seed=1).assign(site=2, time=lambda rows: rows["time"] + 24)
    with pytest.raises(InvalidInput, match="at another site"):
        reg.add("predictions", second, append=True)
    with pytest.raises(InvalidInput, match="Only one of this file and the stored rows"):
        reg.add("predictions", second, append=True, ids="per-site")
    reg.add("predictions", second, append=True, ids="across-sites")
    assert stored(reg)["participants"] == JANUARY["participant"].nunique()
