"""A central registry pools a site's summaries exactly as the site pools its rows."""

import pandas as pd
import pytest
from pytest import approx

from registry import InvalidInput, PoolingRefused, Registry
from registry.bundled import SEEDS
from tests.builders import add, add_model, add_studies, estimate, link, paired
from tests.custody.filled import MODEL_FILE, only_sqlite
from tests.shared_data import shared

FIGURES = "k estimate se ci_lower ci_upper pi_lower pi_upper tau2 q"


@pytest.fixture
def central(tmp_path):
    return Registry.create(tmp_path / "central.db")


def pooled(reg, metric, model="m", **options):
    try:
        result = reg.synthesize(model, metric, **options)
    except PoolingRefused as refusal:
        result = refusal.result
    figures = {name: getattr(result, name) for name in FIGURES.split()}
    figures |= {row.study: row.pooled_variance for row in result.studies}
    return {name: value for name, value in figures.items() if value is not None}


@only_sqlite
def test_every_metric_pools_alike_from_rows_and_from_summaries(reg, pkreg, central, tmp_path):
    add(reg, "units", {"name": "cg/L", "dimension": "mass", "factor": "0.01"})
    add(reg, "metrics", {"name": "-own", "aggregate": "median", "transform": "absolute"})
    add_studies(reg, "=other unit", "one person", "perfect", "twin", "censored")
    add(reg, "estimates", estimate("twin", 0.03, unit="cg/L", metric="mean-error-obs-minus-pred"))
    rows = paired("=other unit", unit="ng/mL")
    rows[["observed", "predicted"]] *= 1000
    censored = paired("censored", lloq=5.0).assign(
        blq=lambda f: f.observed < 5, npde=lambda f: f.observed % 2 - 1
    )
    perfect = paired("perfect").assign(observed=lambda frame: frame.predicted + 1)
    for frame in (rows, paired("one person", participants=1), perfect, censored):
        reg.add("predictions", frame)
    reg.purge("a", reason="ended")

    exported = pkreg("export", folder := tmp_path / "site", "--summaries", "--json").json
    assert "one person rests on a single participant" in exported["notes"][1]
    assert not any(b"ID-OF-" in each.read_bytes() for each in folder.glob("*.*"))
    assert "\n=" not in (folder / "studies.csv").read_text()
    central.import_files(folder)
    for metric in reg.table("metrics")["name"]:
        assert pooled(central, metric) == approx(pooled(reg, metric), rel=1e-13), metric
    assert pooled(central, "rmse", variances="own") == pooled(reg, "rmse", variances="own")
    assert central.import_files(folder).added == {}
    assert reg.verify(replay=False).ok


@only_sqlite
def test_the_centre_keeps_its_own_description_of_the_model(reg, central, tmp_path):
    (tmp_path / "renamed.mod").write_bytes(MODEL_FILE)
    add_studies(central, "dev", "earlier", citation="known only at the centre")
    file = str(tmp_path / "renamed.mod")
    add_model(central, specification=None, file=file, developed_on="dev|earlier", citation="ours")
    for study in "ab":
        reg.export_summaries(tmp_path / study, model="M", study=study)
    central.import_files(tmp_path / "a", tmp_path / "b")
    assert central.rows("models").rows[0]["developed_on"] == ["dev", "earlier"]
    assert pooled(central, "rmse") == pooled(reg, "rmse", study=["a", "b"])
    assert "Zürich" not in (tmp_path / "a" / "studies.csv").read_text()


@pytest.mark.parametrize(
    ("held", "message"),
    [({"developed_on": "dev"}, "differs in content"), ({"specification": None}, "developed_on")],
)
@only_sqlite
def test_another_model_or_unknown_development_data_stops_the_import(
    reg, central, tmp_path, held, message
):
    (tmp_path / "m.mod").write_bytes(MODEL_FILE)
    add_studies(central, "dev")
    add_model(central, **held, file=str(tmp_path / "m.mod"))
    reg.export_summaries(tmp_path / "site")
    with pytest.raises(InvalidInput, match=message):
        central.import_files(tmp_path / "site")


@only_sqlite
def test_links_travel_and_a_detected_one_becomes_an_overlap(reg, central, tmp_path):
    add_studies(reg, "x", "y", "between")
    long = paired("x", participants=30).assign(participant=lambda frame: frame.index // 10)
    long["time"] = long.index % 10
    reg.add("predictions", long)
    reg.add("predictions", pd.concat([long[:20], paired("y")]).assign(study="y"))
    link(reg, "b", "between", "subset")
    link(reg, "between", "dev", "subset")
    reg.export_summaries(tmp_path / "site")
    central.import_files(tmp_path / "site")
    links = {
        frozenset((r["study"], r["other"])): (r["kind"], r["shared"])
        for r in central.rows("links").rows
    }
    assert links[frozenset("xy")] == ("overlap", 2)
    for overlap in ("refuse", "covariance"):
        assert pooled(central, "rmse", overlap=overlap) == pooled(reg, "rmse", overlap=overlap)
    assert "b" not in pooled(central, "rmse", overlap="covariance")


@only_sqlite
def test_an_unknown_name_or_nothing_to_export_is_an_error(pkreg, tmp_path):
    export = "export", tmp_path / "site", "--summaries"
    assert "Did you mean 'm'" in pkreg(*export, "--model", "mm", status=1).err
    assert "no figures" in pkreg(*export, "--study", "dev", status=1).err
    pkreg(*export, "--with-rows", status=2)
    assert not list(tmp_path.iterdir())


def test_the_propofol_figures_import_and_pool(central):
    assert central.import_files(SEEDS / "propofol").added["study"] == 14
    result = central.synthesize("marsh", "mean-error", variances="own", ci="modified-hk")
    assert (result.k, result.left_out[0].study) == (13, "gepts")
    assert (result.estimate, result.ci_lower, result.ci_upper) == approx(
        (-0.408, -1.099, 0.284), abs=5e-4
    )
    for row in pd.read_csv(shared("expected/propofol-pooled.csv")).to_dict("records"):
        result = central.synthesize(
            row.pop("model"), row.pop("metric"), variances="own", ci="modified-hk"
        )
        assert {name: getattr(result, name) for name in row} == approx(row, rel=1e-6)


def test_the_propofol_figures_are_those_of_the_rows(central, tmp_path):
    site = Registry.create(tmp_path / "site.db")
    site.import_files(shared("propofol"))
    central.import_files(SEEDS / "propofol")
    ours, theirs = (
        {(e.model, e.metric): e.estimate for e in r.sync().changes} for r in (central, site)
    )
    assert len(ours) > 40
    assert ours == approx(theirs, rel=1e-9)
