"""Other programs' readers, read-only files, and servers with settings of their own."""

import os
import pwd
import resource
import shutil
import signal
import sqlite3
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import psycopg
import pytest

from registry import Registry, RegistryError
from registry.store import scrubbing
from tests.builders import add_studies
from tests.conftest import database_of, run_pkreg
from tests.custody.filled import PKREG, only_postgresql, only_sqlite, sql, start


@contextmanager
def unfinished_select(location):
    connect = psycopg.connect if "://" in location else sqlite3.connect
    with closing(connect(location)) as other:
        cursor = other.execute("SELECT * FROM sample")
        cursor.fetchone()
        yield
        cursor.close()


def names(reg):
    return {row["name"] for row in reg.rows("studies").rows}


def test_a_reader_blocks_nobody(reg, location):
    with unfinished_select(location):
        add_studies(reg, "new")
        assert reg.sync().failed == 0
        assert "new" in names(reg)


@only_sqlite
def test_the_log_is_private_and_an_idle_file_is_whole(reg, location, backend):
    with unfinished_select(location):
        add_studies(reg, "new")
        reg.sync()
        modes = {Path(location + end).stat().st_mode & 0o777 for end in ("-wal", "-shm", "-sync")}
    assert modes == {0o600}
    reg.verify()
    assert not Path(f"{location}-wal").exists()
    assert "new" in names(Registry.open(backend.copy(location)))


@only_sqlite
def test_an_older_file_gets_a_log_and_the_wait_for_that_can_be_interrupted(reg, location):
    sql(location, "PRAGMA journal_mode = DELETE")
    with unfinished_select(location), start(PKREG, "--db", location, "add", "study", "x") as add:
        assert "Waiting for another program" in add.stderr.readline()
        assert "a" in names(reg)
        add.send_signal(signal.SIGINT)
        assert add.communicate(timeout=60)[1] == "Interrupted. Nothing was stored.\n"
    assert (add.returncode, "x" in names(reg)) == (130, False)
    add_studies(reg, "x")
    assert sql(location, "PRAGMA journal_mode") == [("wal",)]


def test_the_file_of_another_program_is_left_as_it_was(tmp_path):
    sql(file := tmp_path / "other.db", "CREATE TABLE notes (text)")
    before = file.read_bytes()
    assert "not a registry" in run_pkreg("--db", file, "init", status=1).err
    assert file.read_bytes() == before


def test_purge_fails_until_the_rows_have_left_the_files(pkreg, location, monkeypatch):
    monkeypatch.setattr(scrubbing, "_PATIENCE_SECONDS", 0.2)
    purge = "purge", "a", "--reason", "ended"
    with unfinished_select(location):
        first = pkreg(*purge, "--json", status=1).json
        assert (first["sets"], first["rows_remain"]) == (2, True)
        assert "purge again" in " ".join(first["notes"])
        assert "NOT FINISHED" in pkreg(*purge, status=1).out
    assert not pkreg(*purge, "--json").json["rows_remain"]


@only_sqlite
def test_purge_with_no_room_to_rewrite_says_what_was_done_and_what_remains(reg, location):
    room = Path(location).stat().st_size  # a log of the whole file is a little larger

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room * 3 // 4, room * 3 // 4))

    with start(PKREG, "--db", location, "purge", "a", "--reason", "ended", preexec_fn=limit) as run:
        said = " ".join(run.communicate()[0].split())
    assert (run.returncode, reg.audit_trail()[-1]["action"]) == (1, "purge")
    for part in ("Purged a", "still in the database's files", "full", "purge again"):
        assert part in said
    assert not reg.purge("a", reason="ended").rows_remain
    assert b"ID-OF-A-" not in Path(location).read_bytes()


@contextmanager
def unprivileged():
    """Root ignores modes."""
    before = os.getresuid()
    if os.geteuid() == 0:
        os.setresuid(*[pwd.getpwnam("nobody").pw_uid] * 2, 0)
    try:
        yield
    finally:
        os.setresuid(*before)


@pytest.fixture
def shared(location):
    """A copy in a folder that every user can reach."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(shutil.copy(location, folder))


def set_modes(file, own, of_folder):
    file.chmod(own)
    file.parent.chmod(of_folder)


@only_sqlite
@pytest.mark.parametrize("modes", [(0o444, 0o555), (0o444, 0o777), (0o666, 0o555)])
def test_a_read_only_file_or_folder_is_read_and_left_alone(reg, shared, modes):
    expected, pooled = reg.verify(), reg.synthesize("m", "rmse")
    set_modes(shared, *modes)
    with unprivileged():
        reader = Registry.open(shared)
        assert (reader.verify(), reader.database.is_syncing()) == (expected, False)
        assert reader.synthesize("m", "rmse").id == pooled.id
        for write in (lambda: add_studies(reader, "new"), reader.sync):
            with pytest.raises(RegistryError, match="needs leave to write"):
                write()
    assert list(shared.parent.iterdir()) == [shared]


@only_sqlite
def test_a_reader_that_may_not_write_sees_the_log_and_the_run(shared):
    set_modes(shared, 0o644, 0o755)
    hold = f"import sqlite3; c = sqlite3.connect('{shared}'); c.execute('SELECT 1 FROM record')"
    python = PKREG.with_name("python")
    with start(python, "-uc", f"{hold}; print(); input()", stdin=-1) as other:
        other.stdout.readline()
        add_studies(owner := Registry.open(shared), "new")
        assert Path(f"{shared}-wal").stat().st_size
        with owner.database.syncing(), unprivileged():
            reader = Registry.open(shared)
            assert ("new" in names(reader), reader.database.is_syncing()) == (True, True)
        other.communicate("\n")


@only_sqlite
def test_a_reader_without_locks_refuses_what_a_writer_changed_under_it(shared):
    set_modes(shared, 0o444, 0o555)
    with unprivileged():
        reading = Registry.open(shared).database.reading()
        reading.__enter__()
    set_modes(shared, 0o644, 0o755)
    add_studies(Registry.open(shared), "new")
    with pytest.raises(RegistryError, match="changed while it was being read"):
        reading.__exit__(None, None, None)


@only_sqlite
def test_ctrl_c_ends_a_long_statement(reg):
    endless = "WITH RECURSIVE n AS (SELECT 1 UNION ALL SELECT 1 FROM n) SELECT count(*) FROM n"
    handler = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt), reg.database.reading() as connection:  # noqa: PT012
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.1)
        connection.exec_driver_sql(endless)
    signal.signal(signal.SIGVTALRM, handler)


@only_postgresql
def test_the_settings_of_a_server_change_nothing(reg, location, backend, tmp_path):
    expected = reg.verify(), reg.audit_trail(), reg.export(tmp_path / "before", with_rows=True)
    for setting in (
        "extra_float_digits = 0",
        "DateStyle = 'SQL, DMY'",
        "TimeZone = 'Pacific/Chatham'",
        "bytea_output = escape",
        "standard_conforming_strings = off",
        "quote_all_identifiers = on",
        "client_encoding = LATIN1",
        "default_transaction_isolation = serializable",
    ):
        sql(location, f"ALTER DATABASE {database_of(location)} SET {setting}")
    assert (reg.verify(), reg.audit_trail()) == expected[:2]
    for name in reg.export(tmp_path / "after", with_rows=True).files:
        assert (tmp_path / "after" / name).read_bytes() == (tmp_path / "before" / name).read_bytes()
    reg.synthesize("m", "rmse", method="dl")
    assert reg.verify().ok
