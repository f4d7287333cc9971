"""Rewrite the files that held purged rows: a DELETE leaves their bytes behind."""

import logging
import time
from collections.abc import Callable

import sqlalchemy as sa

from registry.domain.errors import RegistryError
from registry.store.database import Database, wait_for
from registry.store.schema import PARTICIPANT_TABLES

log = logging.getLogger(__name__)

_PATIENCE_SECONDS = 20
_TABLES = [table.name for table in PARTICIPANT_TABLES]
_VACUUM = f"VACUUM (FULL, ANALYZE) {', '.join(_TABLES)}"
_OWNS = "SELECT pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = %s::regclass"
_OLDER_TRANSACTIONS = """
    SELECT count(*) FROM (
        SELECT backend_xid FROM pg_stat_activity
        UNION SELECT backend_xmin FROM pg_stat_activity
            WHERE pid <> pg_backend_pid() AND (datname = current_database() OR datname IS NULL)
        UNION SELECT transaction FROM pg_prepared_xacts
        UNION SELECT xmin FROM pg_replication_slots
    ) AS open (id) WHERE age(id) > age(%s::xid)
"""
_STILL_OPEN = "Another program has a transaction open. When it has ended, purge again."


def scrub(database: Database) -> str | None:
    """None once the rows have left the files; else why they have not, and what to do."""
    try:
        with database.connect() as connection:
            connection.execution_options(isolation_level="AUTOCOMMIT")
            return _scrub_file(connection) if database.file else _scrub_server(connection)
    except RegistryError as error:
        return f"{error} The purge itself is stored; to finish it, purge again."
    except KeyboardInterrupt:
        log.warning("The deleted rows are still in the database's files. Purge again.")
        raise


def _scrub_file(connection: sa.Connection) -> str | None:
    def is_log_in_use() -> object:
        return connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()

    if _persists(is_log_in_use):
        return _STILL_OPEN
    # secure_delete zeroes freed pages, but not copies left by earlier page splits.
    wait_for("another writer", connection, "VACUUM")
    return _STILL_OPEN if _persists(is_log_in_use) else None


def _scrub_server(connection: sa.Connection) -> str | None:
    execute = connection.exec_driver_sql
    if not all(execute(_OWNS, (table,)).scalar() for table in _TABLES):
        return f"Only their owner can rewrite them. Ask them to run: {_VACUUM}"
    # VACUUM copies whatever an older transaction might still see into the new file.
    now = execute("SELECT pg_current_xact_id()::xid::text").scalar()
    if _persists(lambda: execute(_OLDER_TRANSACTIONS, (now,)).scalar()):
        return _STILL_OPEN
    # While it waits for a newer reader, everyone else waits behind it.
    execute(f"SET lock_timeout = '{_PATIENCE_SECONDS}s'")
    execute(_VACUUM)
    return None


def _persists(obstacle: Callable[[], object]) -> bool:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while obstacle():
        if time.monotonic() > deadline:
            return True
        log.info("Waiting for another program's transaction to end.")
        time.sleep(0.1)
    return False
