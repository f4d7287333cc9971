"""Connections and transactions. All that differs between the two databases is here."""

import logging
import os
import re
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from registry.domain.errors import RegistryError

log = logging.getLogger(__name__)

Connection = sa.Connection

_WRITER_LOCK = 0x706B726567  # "pkreg"
_PATIENCE_MS = 3_600_000
_POLL_MS = 250
_MOST_PARAMETERS = 999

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
            yield connection

    @contextmanager
    def writing(self, *, migrates: bool = False) -> Iterator[sa.Connection]:
        """The one writer's transaction, rolled back unless the caller commits it."""
        with self.connect() as connection:
            if migrates and self.file:
                # SQLite alters a table by dropping it for a copy, which foreign keys would forbid.
                connection.exec_driver_sql("PRAGMA foreign_keys = OFF")
            if not self._try_lock(connection):
                log.warning("Waiting for another writer to finish.")
                self._wait_for_lock(connection)
            yield connection

    def has_writer(self) -> bool:
        with self.connect() as connection:
            return not self._try_lock(connection)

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

    def _try_lock(self, connection: sa.Connection) -> bool:
        if not self.file:
            return bool(connection.scalar(sa.func.pg_try_advisory_xact_lock(_WRITER_LOCK)))
        # SQLite's own wait cannot be interrupted with Ctrl-C, so the long one is ours.
        connection.exec_driver_sql(f"PRAGMA busy_timeout = {_POLL_MS}")
        try:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        except sa.exc.OperationalError as error:
            if getattr(error.orig, "sqlite_errorcode", None) != sqlite3.SQLITE_BUSY:
                raise
            return False
        finally:
            connection.exec_driver_sql(f"PRAGMA busy_timeout = {_PATIENCE_MS}")
        return True

    def _wait_for_lock(self, connection: sa.Connection) -> None:
        if not self.file:
            connection.execute(sa.func.pg_advisory_xact_lock(_WRITER_LOCK))
        while not self._try_lock(connection):
            pass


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
            for setting in ("foreign_keys = ON", "secure_delete = ON", "cache_size = -65536"):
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
