import csv
import hashlib
import json
import stat

import pytest
from hypothesis import given
from hypothesis import strategies as st

from registry import Registry, RegistryError
from registry.maintenance import copies as copy
from registry.store import tables
from registry.store.schema import REVISION
from tests.builders import add_studies, paired
from tests.conftest import run_pkreg
from tests.custody.filled import MODEL_FILE, only_sqlite, rows_of, sql


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_copy_goes_to_the_other_database_and_comes_out_the_same(reg, backend, server, tmp_path):
    reg.add_record("studies", {"name": "e"}, reason="")
    reg.purge("c", reason="ended")
    exported = reg.export(tmp_path / "first", with_rows=True)
    other = tmp_path / "new.db" if backend.server else server.url(server.create_database())
    assert (
        run_pkreg("--db", other, "restore", exported.path, "--json").json["head"] == exported.head
    )

    restored = Registry.open(other)
    assert restored.verify().as_dict() == reg.verify().as_dict()
    assert restored.verify(replay=False).ok
    assert restored.audit_trail() == reg.audit_trail()
    assert sql(other, "SELECT content FROM model_file") == [(MODEL_FILE,)]
    assert sql(other, "SELECT count(*) FROM series") == [(3,)]
    restored.export(tmp_path / "second", with_rows=True)
    assert files(tmp_path / "second") == files(tmp_path / "first")
    assert restored.sync().computed == 0


@only_sqlite
def test_rows_leave_only_on_request_and_then_in_private(pkreg, tmp_path):
    assert "LEFT OUT" in pkreg("export", tmp_path / "open").out
    assert not any(b"ID-OF-" in content for content in files(tmp_path / "open").values())
    private = tmp_path / "private"
    assert "LEFT OUT" not in pkreg("export", private, "--with-rows").out
    assert {stat.S_IMODE(each.stat().st_mode) for each in (private, *private.iterdir())} == {
        0o700,
        0o600,
    }
    written = files(private)
    stated = json.loads(written.pop("manifest.json"))["files"]
    assert stated == {name: hashlib.sha256(each).hexdigest() for name, each in written.items()}
    assert "series.csv" not in written


def test_a_copy_imports_into_a_registry_that_has_seen_only_init(reg, backend, tmp_path):
    reg.export(tmp_path / "copy", with_rows=True)
    run_pkreg("--db", location := backend.fresh(), "import", tmp_path / "copy")
    assert Registry.open(location).audit_trail() == reg.audit_trail()
    assert Registry.open(location).verify(replay=False).ok


def test_a_copy_without_rows_restores_with_its_sets_purged(reg, backend, tmp_path):
    reg.add("predictions", rows_of("c", seed=3), supersede=True, reason="never evaluated")
    exported = reg.export(tmp_path / "copy")
    location = backend.nowhere()
    assert Registry.restore(location, exported.path).purged_sets == 5
    restored = Registry.open(location)
    assert restored.audit_trail()[-1]["action"] == "restore"
    assert restored.sync().failures == ()
    pooled = restored.synthesize("m", "mean-error")
    assert (pooled.k, [(each.study, each.rule) for each in pooled.left_out]) == (
        3,
        [("c", "purged")],
    )
    assert restored.evaluate("m", "a") == reg.evaluate("m", "a")
    assert restored.verify(head=exported.head).ok


@only_sqlite
def test_no_text_would_run_in_a_spreadsheet(reg, tmp_path):
    add_studies(reg, "=cmd()", "@SUM(A1)", citation="+1")
    reg.add("predictions", paired("=cmd()").assign(occasion="-x"))
    reg.export(folder := tmp_path / "copy", with_rows=True)
    for name in tables.names(with_rows=True):
        texts = [column for column, kind in tables.columns(name).items() if kind is str]
        with (folder / f"{name}.csv").open(encoding="utf-8", newline="") as file:
            cells = [row[column] for row in csv.DictReader(file) for column in texts]
        assert not [each for each in cells if each.startswith(("=", "+", "-", "@", "\t", "\r"))]


@given(
    st.lists(
        st.tuples(st.none() | st.text("'=-\"\r\n, aé\\"), st.none() | st.floats(allow_nan=False))
    )
)
def test_any_text_and_float_survives_its_cell(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "cells.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("text", "number"), *(map(copy._cell, row) for row in rows)])
    header, *read = copy._rows(path, {"text": str, "number": float})
    assert (header, list(map(tuple, read))) == (["text", "number"], rows)


@only_sqlite
def test_an_export_never_overwrites_and_leaves_nothing_when_it_fails(reg, tmp_path, monkeypatch):
    with pytest.raises(RegistryError, match="never overwrites"):
        reg.export(tmp_path)

    def full_disk(descriptor):
        raise OSError("No space left on device")

    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        reg.export(tmp_path / "copy")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "old", "new", "is_covered_up", "message"),
    [
        ("estimate_record.csv", b"0.3", b"0.4", False, "has changed since the export"),
        ("estimate_record.csv", b"0.3", b"0.4", True, "does not verify"),
        ("sample.csv", b"ID-OF-A-p1,", b"ID-OF-A-p2,", True, "does not verify"),
        ("estimate_record.csv", b"0.3", b"x", True, "is damaged"),
    ],
)
def test_a_damaged_copy_restores_nothing(
    reg, backend, tmp_path, name, old, new, is_covered_up, message
):
    reg.export(folder := tmp_path / "copy", with_rows=True)
    before, manifest = (folder / name).read_bytes(), folder / "manifest.json"
    (folder / name).write_bytes(after := before.replace(old, new))
    if is_covered_up:
        sums = (hashlib.sha256(each).hexdigest() for each in (before, after))
        manifest.write_text(manifest.read_text().replace(*sums))
    assert message in run_pkreg("--db", place := backend.nowhere(), "restore", folder, status=1).err
    assert "There is no registry" in run_pkreg("--db", place, "list", "models", status=1).err


@only_sqlite
def test_a_copy_goes_into_no_existing_registry(reg, pkreg, tmp_path):
    pkreg("export", folder := tmp_path / "copy")
    assert "never replaces a history" in pkreg("restore", folder, status=1).err
    assert "never replaces a history" in pkreg("import", folder, status=1).err
    assert f"restore {folder}" in pkreg("import", folder, "--dry-run", status=1).err
    manifest = folder / "manifest.json"
    manifest.write_text(manifest.read_text().replace(f'"{REVISION}"', '"0999"'))
    assert "has the format 0999" in pkreg("restore", folder, status=1).err
    assert "is not a copy" in pkreg("restore", tmp_path, status=1).err
