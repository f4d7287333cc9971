"""A URL in the wrong place, or a mistyped one, shows no password and makes no file."""

import traceback

import pytest

from registry import Registry, RegistryError
from registry.report import forest, save, write_report
from tests.conftest import run_pkreg
from tests.custody.filled import only_sqlite

URLS = [
    "postgresql://u:s3cr3t@/db",
    "postgres//u:s3cr3t@host",
    "postgresql:/u:s3cr3t@host/db",
    "postgresql:u:s3cr3t@host/db",
    "postgersql//u:s3cr3t@host/db",
    "postgresql:///db?password=s3cr3t",
]


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "url",
    [*URLS[1:5], "postgres//u:s3cr3t/db", "postgresql:///u:s3cr3t@/db", "sqlite:///u:s3cr3t@h/db"],
)
def test_a_mistyped_url_is_no_file(url):
    said = run_pkreg("--db", url, "init", status=1).err
    assert ("s3cr3t" in said, "postgresql://user@host/name" in said) == (False, True)


@only_sqlite
@pytest.mark.parametrize("url", URLS)
def test_no_command_takes_a_url_as_an_argument(pkreg, url):
    for line in (
        *("{}", "import {}", "export {}", "restore {}", "template {}", "demo {}", "list {}"),
        *("show {}", "add study {}", "report --out={}.html", "sync --scheduler {}"),
    ):
        said = pkreg(*line.format(url).split(), status=2).err
        assert ("s3cr3t" in said, "--db" in said) == (False, True)


@only_sqlite
@pytest.mark.parametrize("url", URLS)
def test_no_method_quotes_a_url_or_names_a_file_after_it(reg, backend, url):
    pooled = reg.synthesize("m", "rmse")
    for call in (
        *(reg.import_files, reg.export, reg.export_summaries, reg.write_template, reg.show),
        lambda path: reg.export_synthesis(path, pooled.id),
        lambda path: Registry.restore(backend.nowhere(), path),
        lambda path: write_report(reg, f"{path}.html"),
        lambda path: save(forest(pooled), f"{path}.svg"),
        lambda path: reg.add_record("models", {"name": "x", "analyte": "drug", "file": path}),
        lambda name: reg.evaluate("m", name),
    ):
        with pytest.raises(RegistryError) as refusal:
            call(url)
        assert "s3cr3t" not in "".join(traceback.format_exception(refusal.value))


@only_sqlite
def test_ordinary_text_is_not_taken_for_a_password(pkreg, reg):
    url, text = "https://example.test:8443/@ann/File:a@2x.csv", "asked at 12:30 by ann@example.test"
    pkreg("add", "study", "new", "--data-url", url, "--citation", text)
    (study,) = reg.rows("studies", {"name": "new"}).rows
    assert (study["data_url"], study["citation"]) == (url, text)
