"""Alembic as its users know it, and what `upgrade` adds."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import sqlalchemy as sa

from registry import Registry
from registry.bundled import BUILT_IN
from registry.domain.words import plural
from registry.maintenance import upgrade
from registry.store import schema, versions
from registry.store.database import Database
from tests.builders import add
from tests.custody.filled import sql

ROOT = Path(__file__).parents[2]


def alembic(location, *arguments):
    command = [sys.executable, "-m", "alembic", *arguments]
    env = os.environ | {"PKREG_DB": str(location)}
    ran = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr


def test_the_alembic_command_goes_step_by_step_to_the_declared_schema(backend):
    versions.prepare_file(Database(location := backend.nowhere()))
    alembic(location, "upgrade", "0001")
    alembic(location, "upgrade", "head")
    alembic(location, "check")
    assert Registry.upgrade(location).verify().faults == ()
    assert len(Registry.open(location).table("metrics")) > 20


def test_every_view_has_all_the_columns_of_its_tables(reg):
    views = {plural(kind): [mapped] for kind, mapped in (schema.RECORDS | schema.RESULTS).items()}
    views["evaluations"].append(schema.RESULTS["evaluation"].children["metrics"])
    with reg.database.reading() as connection:
        for view, tables in (views | {"strata": views["syntheses"]}).items():
            declared = {column.name for mapped in tables for column in mapped.table.columns}
            for name in (view, f"{view}_history"):
                assert declared <= {c["name"] for c in sa.inspect(connection).get_columns(name)}


def test_an_upgrade_leaves_a_user_s_own_view_working(tmp_path):
    file = shutil.copy(ROOT / "tests" / "formats" / "0001.db", tmp_path)
    before = sql(file, "CREATE VIEW mine AS SELECT name FROM models", "SELECT * FROM mine")
    Registry.upgrade(file)
    assert sql(file, "SELECT * FROM mine") == before
    assert sql(file, "PRAGMA foreign_key_check") == []


def test_an_upgrade_registers_new_built_ins_but_a_user_s_own_stand(
    reg, location, tmp_path, monkeypatch, caplog
):
    add(reg, "metrics", {"name": "taken", "aggregate": "median", "transform": "absolute"})
    add(reg, "units", {"name": "mine", "dimension": "mass", "factor": 7, "spellings": "kg/L"})
    later = shutil.copytree(BUILT_IN, tmp_path / "built-in")
    (later / "metrics-new.csv").write_text("name,aggregate\ntaken,rms\nnew,rms\n")
    (later / "units-new.csv").write_text("name,dimension,factor\nkg/L,mass,1000\nhg/L,mass,100\n")
    monkeypatch.setattr(upgrade, "BUILT_IN", later)

    Registry.upgrade(location)
    metrics = {row["name"]: row["aggregate"] for row in reg.rows("metrics").rows}
    assert (metrics["taken"], metrics["new"]) == ("median", "rms")
    assert reg.table("units")["name"].tolist()[-2:] == ["mine", "hg/L"]
    assert "Your metric taken stands" in caplog.text
    with pytest.raises(ValueError, match="built in"):
        reg.retract("metric", "new", reason="unwanted")
    entries = reg.audit_trail()
    assert Registry.upgrade(location).audit_trail() == entries
    assert reg.verify().ok
