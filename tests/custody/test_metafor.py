"""An exported synthesis, run in R, gives the registry's figures."""

import shutil
import subprocess

import pandas as pd
import pytest
from pytest import approx

from registry import Registry
from registry.bundled import SEEDS
from tests.builders import add, add_model, add_studies, estimate, link, paired, three_studies
from tests.conftest import run_pkreg

CASES = [
    ("mean-error", {}),
    ("mean-relative-error", {"level": 0.9}),
    ("rmse", {"variances": "own"}),
    ("mean-error", {"variances": "own", "ci": "modified-hk"}),
    ("mean-error", {"unit": "ng/mL", "pi": "t-k-1", "moderator": "participants"}),
    ("mean-error", {"unit": "g/L", "method": "pm", "ci": "z", "pi": "z", "level": 0.9}),
    ("rmse", {"method": "dl", "ci": "z", "pi": "t-k-1", "by": "sampling"}),
    ("within-30", {"method": "sj", "ci": "hk", "pi": "t-k-2", "variances": "own"}),
    ("calibration-slope", {"method": "ml", "ci": "z", "pi": "z", "moderator": "population"}),
    ("average-fold-error", {"method": "hedges", "ci": "z", "pi": "t-k-2"}),
    ("mean-error", {"method": "fixed"}),
    ("mean-error", {"method": "fixed", "ci": "hk"}),
    ("mean-error", {"study": ["bailey", "dyck"]}),
]
DEPENDENT = [
    ("mean-error", {"overlap": "keep-largest"}),
    ("mean-error", {"overlap": "covariance", "moderator": "participants"}),
    ("rmse", {"overlap": "covariance", "method": "ml", "ci": "hk", "pi": "t-k-2"}),
    ("rmse", {"overlap": "covariance", "ci": "z", "pi": "z"}),
    ("rmse", {"overlap": "covariance", "method": "fixed"}),
    ("mean-error", {"overlap": "robust", "moderator": "participants"}),
    ("within-30", {"overlap": "robust", "method": "dl", "by": "sampling"}),
]
RUN_EACH = """for (script in commandArgs(TRUE)) local({
  source(script, local = TRUE, chdir = TRUE)
  write.csv(stored, file.path(dirname(script), "compared.csv"))
})"""


@pytest.fixture(scope="module")
def propofol(tmp_path_factory):
    reg = Registry.create(tmp_path_factory.mktemp("metafor") / "registry.db")
    reg.import_files(SEEDS / "propofol")
    return reg


def test_the_input_table_holds_what_was_pooled(propofol, tmp_path):
    result, database = (
        propofol.synthesize("schnider", "rmse", study=["bailey", "dyck"]),
        propofol.database.name,
    )
    run_pkreg("--db", database, "export", tmp_path / "out", "--synthesis", result.id)
    table = pd.read_csv(tmp_path / "out" / "studies.csv", converters={"pooled_variance": float})
    assert table["pooled_variance"].tolist() == [row.pooled_variance for row in result.studies]
    failed = run_pkreg("--db", database, "export", tmp_path / "no", "--synthesis", 1, status=1)
    assert "not a pooled synthesis" in failed.err


def test_r_reproduces_every_option(propofol, tmp_path):
    results = [propofol.synthesize("marsh", metric, **options) for metric, options in CASES]
    link(propofol, "bailey", "billard", shared=10)  # invented, to exercise the options
    results += [propofol.synthesize("marsh", metric, **options) for metric, options in DEPENDENT]
    assert_reproduced(propofol, results, tmp_path)


def test_r_reproduces_ratios_and_pools_in_which_study_size_matters(tmp_path):
    reg, sizes = Registry.create(tmp_path / "registry.db"), [8, 10, 12, 60, 70, 80]
    names = [f"sim-{size}" for size in sizes]
    add_studies(reg, *names)
    for model, bias in (("m", 0.0), ("rival", 0.15)):
        add_model(reg, model)
        for name, size in zip(names, sizes, strict=True):
            reg.add("predictions", paired(name, size, bias=bias * size**0.25, model=model))
    add_model(reg, "noisy")
    figures = zip(names, [-1, 1, 0.5, 0.1, -0.1, 0], [1, 1, 1, 0.1, 0.1, 0.1], sizes, strict=True)
    stated = (
        estimate(name, value, se, model="noisy", participants=size, samples=3 * size)
        for name, value, se, size in figures
    )
    add(reg, "estimates", *stated)
    results = [reg.synthesize("noisy", "mean-error"), *reg.compare("m", "rival", metric="rmse")]
    results += reg.compare("m", "rival", metric="absolute-average-fold-error", variances="own")
    link(reg, "sim-70", "sim-80", shared=10)
    results += reg.compare("m", "rival", metric="relative-rmse", overlap="covariance")
    assert_reproduced(reg, results, tmp_path / "exported")


def assert_reproduced(reg, results, tmp_path):
    needs = ["Rscript", "-e", "find.package(c('metafor', 'clubSandwich'))"]
    if not shutil.which("Rscript") or subprocess.run(needs, capture_output=True).returncode:
        pytest.skip("needs R with metafor and clubSandwich")
    tmp_path.mkdir(exist_ok=True)
    for result in results:
        reg.export_synthesis(tmp_path / str(result.id), result.id)
    scripts = sorted(tmp_path.rglob("reproduce.R"))
    ran = subprocess.run(["Rscript", "-e", RUN_EACH, *scripts], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    for result in (part for whole in results for part in (whole, *whole.strata) if part.estimate):
        (folder,) = (
            s.parent for s in scripts if s.parent.name.rpartition("-")[2] == str(result.id)
        )
        compared = pd.read_csv(folder / "compared.csv", index_col="figure").dropna()
        assert compared.loc["estimate", "registry"] == approx(result.estimate, rel=1e-12)
        expected = {"estimate", "se", "tau2", *["ci_lower", "ci_upper"] * bool(result.ci_lower)}
        expected |= {"pi_lower", "pi_upper"} if result.pi_lower else set()
        expected |= {"ratio", "ratio_ci_lower", "ratio_ci_upper"} if result.versus else set()
        expected |= {"term2", "moderator_p"} if result.moderator_test else set()
        assert expected <= set(compared.index)
        # rma.mv uses a general optimiser, which finds a flat maximum to a few digits only.
        tolerance = 1e-4 if result.options["overlap"] == "covariance" else 1e-6
        assert compared["metafor"].to_dict() == approx(
            compared["registry"].to_dict(), rel=tolerance, abs=0
        ), result.options


def test_the_folder_of_a_stale_result_says_so(backend, tmp_path):
    reg = three_studies(Registry.open(backend.fresh()))
    result = reg.synthesize("m", "mean-error")
    link(reg, "a", "b")
    reg.export_synthesis(tmp_path / "review", result.id)
    assert all(
        "stale" in (tmp_path / "review" / f).read_text() for f in ("STALE.txt", "reproduce.R")
    )
