"""Connections and transactions. All that differs between the two databases is here."""

import logging
import os
import re
import shutil
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from registry.domain.errors import RegistryError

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
_PATIENCE_MS = 3_600_000
_POLL_SECONDS = 0.05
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
    def __init__(self, location: str | os.PathLike[str]) -> None:
        url = _url(os.fspath(location))
        self.file = Path(url.database or "") if url.get_backend_name() == "sqlite" else None
        # A password can also travel among the query parameters.
        self.name = str(self.file or url.set(query={}).render_as_string(hide_password=True))
        self._engine = _sqlite(self.file) if self.file else _postgresql(url)

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        """One consistent view of the registry."""
        with self.connect() as connection:
            begin = "BEGIN" if self.file else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
            connection.exec_driver_sql(begin)
            if self.file:
                connection.exec_driver_sql(_CACHE)
            yield connection

    @contextmanager
    def writing(self, *, migrates: bool = False) -> Iterator[sa.Connection]:
        """The one writer's transaction, rolled back unless the caller commits it."""
        with self.connect() as connection:
            if migrates and self.file:
                # SQLite alters a table by dropping it for a copy, which foreign keys would forbid.
                connection.exec_driver_sql("PRAGMA foreign_keys = OFF")
            lock = "BEGIN IMMEDIATE" if self.file else _WRITER_LOCK
            _wait_for("another writer", connection, lock)
            if self.file:
                connection.exec_driver_sql(_CACHE)
            yield connection

    @contextmanager
    def syncing(self) -> Iterator[None]:
        """Hold the lock that lets one run of `sync` go at a time. It blocks no writer."""
        if self.file:
            # SQLite has one lock for each file, so this one is that of an empty file beside it.
            with suppress(FileExistsError, PermissionError):
                _beside(self.file, "-sync").touch(0o600, exist_ok=False)
                shutil.copymode(self.file, _beside(self.file, "-sync"))
            with Database(_beside(self.file, "-sync")).connect() as connection:
                _wait_for("another run", connection, "PRAGMA journal_mode = OFF", "BEGIN EXCLUSIVE")
                yield
        else:
            with self.connect() as connection:
                connection.execution_options(isolation_level="AUTOCOMMIT")
                _wait_for("another run", connection, _RUN_LOCK)
                yield

    def is_syncing(self) -> bool:
        """Whether a run holds that lock. Asking needs no leave to write."""
        if not self.file:
            with self.connect() as connection:
                return bool(connection.exec_driver_sql(_RUN_LOCK_IS_HELD).scalar())
        if not _beside(self.file, "-sync").exists():
            return False
        with Database(_beside(self.file, "-sync")).connect() as connection:
            return not _try_lock(connection, "PRAGMA schema_version")

    @contextmanager
    def connect(self) -> Iterator[sa.Connection]:
        """A connection outside any transaction, whose failures are given in words."""
        try:
            with self._engine.connect() as connection:
                yield connection
        except (sa.exc.DBAPIError, self._engine.dialect.loaded_dbapi.Error) as error:
            raise self._failure(getattr(error, "orig", error)) from error

    def _failure(self, error: BaseException) -> RegistryError:
        # Later lines can quote a participant's row.
        cause = str(error).strip().partition("\n")[0]
        # An error with no SQLSTATE did not come from the server, so it was not reached.
        code = getattr(error, "sqlite_errorname", None) or getattr(error, "sqlstate", "") or ""
        code = code or ("" if self.file else "08")
        remedy = next(text for start, text in _REMEDIES.items() if code.startswith(start))
        return RegistryError(
            f"The database {self.name} failed: {cause}\n{remedy} Nothing is left half stored."
        )


def _wait_for(holder: str, connection: sa.Connection, *statements: str) -> None:
    """Take a lock by asking again and again, since SQLite's own wait is deaf to Ctrl-C."""
    if not _try_lock(connection, *statements):
        log.warning("Waiting for %s to finish.", holder)
        while not _try_lock(connection, *statements):
            time.sleep(_POLL_SECONDS)


def _try_lock(connection: sa.Connection, *statements: str) -> bool:
    if connection.dialect.name != "sqlite":
        return all(connection.exec_driver_sql(statement).scalar() for statement in statements)
    connection.exec_driver_sql("PRAGMA busy_timeout = 250")
    try:
        for statement in statements:
            connection.exec_driver_sql(statement).close()
    except sa.exc.OperationalError as error:
        if not getattr(error.orig, "sqlite_errorname", "").startswith("SQLITE_BUSY"):
            raise
        return False
    finally:
        connection.exec_driver_sql(f"PRAGMA busy_timeout = {_PATIENCE_MS}")
    return True


def _beside(file: Path, suffix: str) -> Path:
    return Path(f"{file.resolve()}{suffix}")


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
    unreadable = RegistryError(
        "The database URL cannot be read. Give a file's path, or a URL like "
        "postgresql://user@host/name. In a user's name or a password, write @ as %40."
    )
    if "://" not in location:
        if re.search(r"(?i)password\s*=|^(?![a-z]:[/\\])[^/\\]+:.*@", location):
            raise unreadable
        return sa.URL.create("sqlite", database=os.path.expanduser(location))  # noqa: PTH111
    try:
        url = sa.make_url(location)
    except (sa.exc.ArgumentError, ValueError):
        raise unreadable from None
    if url.get_backend_name() not in ("sqlite", "postgresql", "postgres"):
        raise RegistryError("A registry lives in a SQLite file, or at a postgresql:// URL.")
    if re.search(r"(?is)@.*@|password\s*=.*@|^[^?]*password\s*=", location):
        raise unreadable
    return url


def _sqlite(file: Path) -> sa.Engine:
    # mode=rw: a mistyped path must not become a new, empty database.
    uri = f"{file.absolute().as_uri()}?mode=rw"

    def connect() -> sqlite3.Connection:
        connection = sqlite3.connect(
            uri, uri=True, isolation_level=None, timeout=_PATIENCE_MS / 1000
        )
        try:
            for setting in ("foreign_keys = ON", "secure_delete = ON"):
                connection.execute(f"PRAGMA {setting}")
        except sqlite3.Error:
            connection.close()
            raise
        return connection

    return sa.create_engine("sqlite://", creator=connect, poolclass=sa.NullPool)


def _postgresql(url: sa.URL) -> sa.Engine:
    try:
        return sa.create_engine(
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
