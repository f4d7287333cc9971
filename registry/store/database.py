"""Connections and transactions. All that differs between the two databases is here."""

import logging
import os
import re
import shutil
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from registry.domain.errors import RegistryError
from registry.domain.locations import local_path
from registry.store.interrupts import interrupts
from registry.store.schema import VERSION_TABLE

log = logging.getLogger(__name__)

Connection = sa.Connection

# PostgreSQL's advisory locks. The keys spell "pkreg", and "pkre" with "sync".
_WRITER_LOCK = f"SELECT pg_try_advisory_xact_lock({0x706B726567})"
_RUN_LOCK = f"SELECT pg_try_advisory_lock({0x706B7265}, {0x73796E63})"
_RUN_LOCK_IS_HELD = f"""
    SELECT count(*) FROM pg_locks JOIN pg_database ON pg_database.oid = database
    WHERE datname = current_database() AND locktype = 'advisory'
        AND (classid, objid) = ({0x706B7265}, {0x73796E63})
"""
# Whatever the server's defaults, floats come with all their digits, and times in one form.
_SETTINGS = """
    SET extra_float_digits = 3; SET DateStyle = ISO; SET TimeZone = UTC;
    SET standard_conforming_strings = on; SET quote_all_identifiers = off
"""
_FIRST_READ = "SELECT count(*) FROM sqlite_master"
_MOST_PARAMETERS = 999
_CACHE = "PRAGMA cache_size = -65536"

_NO_ROOM = "Make room on its disk, and try again."
_READ_ONLY = "This needs leave to write to the database, and for a file, to its folder too."
# By the start of SQLite's name for the error, or of PostgreSQL's SQLSTATE.
_REMEDIES = {
    "SQLITE_NOTADB": "It is not a registry. Name one with --db or PKREG_DB.",
    "SQLITE_CORRUPT": "The file is damaged. Bring back an exported copy with `pkreg restore`.",
    "SQLITE_CANTOPEN": "Check the path, and that you may read and write the file and its folder.",
    "SQLITE_IOERR": "Check that its disk is sound and not full, and try again.",
    "SQLITE_FULL": _NO_ROOM,
    "SQLITE_READONLY": _READ_ONLY,
    "25006": _READ_ONLY,
    "42501": "Your database role may not do this. Ask the registry's owner for one that may.",
    "53100": _NO_ROOM,
    **dict.fromkeys(("08", "57P"), "The connection failed. Check the URL and the server."),
    "": "Mend the cause and try again.",
}


class Database:
    """A SQLite `file` or a PostgreSQL database. Its `name` holds no password."""

    def __init__(self, location: str | os.PathLike[str]) -> None:
        url = _url(os.fspath(location))
        self.file = local_path(url.database or "") if url.get_backend_name() == "sqlite" else None
        # A password can also travel among the query parameters.
        self.name = str(self.file or url.set(query={}).render_as_string(hide_password=True))
        self.file = self.file and self.file.resolve()
        self._source = self.file or url

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        """One consistent view of the registry. It holds up no writer."""
        with self.connect() as connection:
            begin = "BEGIN" if self.file else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
            connection.exec_driver_sql(begin)
            if self.file:
                wait_for("another writer", connection, _FIRST_READ, _CACHE)
            yield connection

    @contextmanager
    def writing(self, *, migrates: bool = False) -> Iterator[sa.Connection]:
        """The one writer's transaction, rolled back unless the caller commits it."""
        with self.connect() as connection:
            if self.file:
                # SQLite alters a table by dropping it for a copy, which foreign keys would forbid.
                connection.exec_driver_sql(f"PRAGMA foreign_keys = {not migrates}")
                wait_for("another writer", connection, _FIRST_READ, _CACHE)
                tables = sa.inspect(connection).get_table_names()
                if not tables or VERSION_TABLE in tables:  # another program's file is left alone
                    wait_for("another program", connection, "PRAGMA journal_mode = WAL")
            wait_for("another writer", connection, "BEGIN IMMEDIATE" if self.file else _WRITER_LOCK)
            yield connection

    @contextmanager
    def syncing(self) -> Iterator[None]:
        """Hold the lock that lets one run of `sync` go at a time. It blocks no writer."""
        holder, statements = self, [_RUN_LOCK]
        if self.file:
            # SQLite has one lock for each file, so this one is that of an empty file beside it.
            lock_file = _beside(self.file, "-sync")
            if not (lock_file.exists() or _is_read_only(self.file)):
                lock_file.touch(0o600)
                shutil.copymode(self.file, lock_file)
            if _is_read_only(lock_file):
                raise RegistryError(f"The lock {lock_file} cannot be taken. {_READ_ONLY}")
            holder, statements = Database(lock_file), ["PRAGMA journal_mode=OFF", "BEGIN EXCLUSIVE"]
        with holder.connect() as connection:
            connection.execution_options(isolation_level="AUTOCOMMIT")
            wait_for("another run", connection, *statements)
            yield

    def is_syncing(self) -> bool:
        """Whether a run holds that lock. Asking needs no leave to write."""
        if not self.file:
            with self.connect() as connection:
                return bool(connection.exec_driver_sql(_RUN_LOCK_IS_HELD).scalar())
        lock_file = _beside(self.file, "-sync")
        if not os.access(lock_file, os.R_OK):
            return False
        with _engine(lock_file, "ro").connect() as connection:
            return not _try_lock(connection, _FIRST_READ)

    @contextmanager
    def connect(self) -> Iterator[sa.Connection]:
        """A connection outside any transaction, whose failures are given in words."""
        interrupts.release()
        # To take locks, SQLite must make files beside this one. A reader that may not goes
        # without, and finds out afterwards whether a writer came by.
        version = _last_change(self.file)
        is_unlocked = self.file and _is_read_only(self.file) and _is_idle(self.file)
        engine = _engine(self._source, "ro&immutable=1" if is_unlocked else "rw")
        try:
            with engine.connect() as connection:
                yield connection
        except (sa.exc.DBAPIError, engine.dialect.loaded_dbapi.Error) as error:
            raise self._failure(getattr(error, "orig", error)) from error
        finally:
            if is_unlocked and _last_change(self.file) != version:
                raise RegistryError(f"{self.name} changed while it was being read. Try again.")

    def _failure(self, error: BaseException) -> BaseException:
        # Later lines can quote a participant's row.
        cause = str(error).strip().partition("\n")[0]
        # An error with no SQLSTATE did not come from the server, so it was not reached.
        code = getattr(error, "sqlite_errorname", None) or getattr(error, "sqlstate", "") or ""
        code = code or ("" if self.file else "08")
        if code == "SQLITE_INTERRUPT":
            return KeyboardInterrupt()
        remedy = next(text for start, text in _REMEDIES.items() if code.startswith(start))
        return RegistryError(f"The database {self.name} failed: {cause}\n{remedy}")


def wait_for(holder: str, connection: sa.Connection, *statements: str) -> None:
    """Run statements that need a lock until they get it: SQLite's own wait is deaf to Ctrl-C."""
    if not _try_lock(connection, *statements):
        log.warning("Waiting for %s to finish.", holder)
        while not _try_lock(connection, *statements):
            time.sleep(0.05)


def _try_lock(connection: sa.Connection, *statements: str) -> bool:
    if connection.dialect.name != "sqlite":
        return all(connection.exec_driver_sql(statement).scalar() for statement in statements)
    try:
        for statement in statements:
            connection.exec_driver_sql(statement).close()
    except sa.exc.OperationalError as error:
        if not getattr(error.orig, "sqlite_errorname", "").startswith("SQLITE_BUSY"):
            raise
        return False
    return True


def _beside(file: Path, suffix: str) -> Path:
    return Path(f"{file}{suffix}")


def _is_read_only(file: Path) -> bool:
    return not (os.access(file, os.W_OK) and os.access(file.parent, os.W_OK))


def _is_idle(file: Path) -> bool:
    """With no log or journal beside it, the file holds all that was committed and nothing else."""
    return not (_beside(file, "-wal").exists() or _beside(file, "-journal").exists())


def _last_change(file: Path | None) -> int | None:
    return file.stat().st_mtime_ns if file and file.exists() else None


def bulk_insert(
    connection: sa.Connection, table: sa.Table, names: Sequence[str], rows: Iterable[Sequence[Any]]
) -> None:
    """Insert plain values through the driver, which is several times faster than Core."""
    columns = ", ".join(f'"{name}"' for name in names)
    cursor: Any = connection.connection.cursor()
    if connection.dialect.name == "sqlite":
        # Many rows a statement, since one that can fire a trigger opens a journal of its own.
        places, remaining = f"({', '.join('?' * len(names))})", iter(rows)
        while batch := list(islice(remaining, _MOST_PARAMETERS // len(names))):
            values = ", ".join([places] * len(batch))
            statement = f'INSERT INTO "{table.name}" ({columns}) VALUES {values}'
            cursor.execute(statement, list(chain.from_iterable(batch)))
    else:
        with cursor.copy(f'COPY "{table.name}" ({columns}) FROM STDIN') as copy:
            for row in rows:
                copy.write_row(row)
    cursor.close()


def bulk_select(
    connection: sa.Connection, query: sa.Select[Any], size: int
) -> Iterator[Sequence[Sequence[Any]]]:
    """The driver's own rows, in chunks."""
    with connection.execute(query) as result:
        while rows := result.cursor.fetchmany(size):
            yield rows


def database_user(connection: sa.Connection) -> str | None:
    is_sqlite = connection.dialect.name == "sqlite"
    return None if is_sqlite else connection.scalar(sa.func.session_user())


def _url(location: str) -> sa.URL:
    """Refuses, without quoting it, any form in which a password would pass for another part."""
    if "://" not in location:
        return sa.URL.create("sqlite", database=os.path.expanduser(location))  # noqa: PTH111
    unreadable = RegistryError(
        "The database URL cannot be read. Give a file's path, or a URL like "
        "postgresql://user@host/name. In a user's name or a password, write @ as %40."
    )
    try:
        url = sa.make_url(location)
    except (sa.exc.ArgumentError, ValueError):
        raise unreadable from None
    if url.get_backend_name() not in ("sqlite", "postgresql", "postgres"):
        raise RegistryError("A registry lives in a SQLite file, or at a postgresql:// URL.")
    if re.search(r"(?is)@.*@|password\s*=.*@|^[^?]*password\s*=|^post[^?@]*///[^?]*@", location):
        raise unreadable
    return url


@lru_cache(maxsize=16)
def _engine(source: Path | sa.URL, mode: str) -> sa.Engine:
    engine = _sqlite(source, mode) if isinstance(source, Path) else _postgresql(source)
    sa.event.listen(engine, "commit", interrupts.hold)
    return engine


def _sqlite(file: Path, mode: str) -> sa.Engine:
    """No `mode` creates the file: a mistyped path must not become a new, empty database."""

    def connect() -> sqlite3.Connection:
        uri = f"{file.as_uri()}?mode={mode}"
        connection = sqlite3.connect(uri, uri=True, isolation_level=None, timeout=0.25)
        connection.executescript("PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON")
        # Python sees Ctrl-C only when it runs, so a long statement lets it run now and then.
        connection.set_progress_handler(lambda: None, 100_000)
        return connection

    return sa.create_engine("sqlite://", creator=connect, poolclass=sa.NullPool)


def _postgresql(url: sa.URL) -> sa.Engine:
    try:
        engine = sa.create_engine(
            url.set(drivername="postgresql+psycopg"),
            # A writer must see what its predecessor committed while it waited for the lock.
            isolation_level="READ COMMITTED",
            client_encoding="utf8",
            poolclass=sa.NullPool,
        )
    except ImportError:
        raise RegistryError('PostgreSQL needs its driver: pip install ".[postgres]"') from None
    except sa.exc.ArgumentError:
        raise RegistryError("The host or port in the database URL cannot be read.") from None

    @sa.event.listens_for(engine, "connect", insert=True)
    def configure(connection: Any, _: object) -> None:
        connection.execute(_SETTINGS)
        connection.commit()

    return engine
