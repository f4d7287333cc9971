"""Lists come from the same views that a team queries in SQL or R."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from registry.domain.words import plural
from registry.store.mapping import Row
from registry.store.schema import RECORDS, RESULTS, audit_entry
from registry.store.types import Timestamp, among, timestamp

HISTORY = "history"
KEYS = ("id", "position")
"""Those of these that a list has tell its rows apart, and order them."""

# SQLite does not say which columns of a view are flags, JSON or times.
_ADDED: dict[str, Any] = {
    **dict.fromkeys(("registered_at", "computed_at", "started_at", "finished_at"), Timestamp),
    **dict.fromkeys(("stale", "purged"), sa.Boolean),
}


def names() -> list[str]:
    return [*map(plural, RECORDS | RESULTS), "runs"]


class View:
    """A list, or the audit log, now or as it was."""

    def __init__(self, connection: sa.Connection, name: str, as_of: datetime | None) -> None:
        self._connection = connection
        self._query = _audit_log(as_of) if name == HISTORY else _view(connection, name, as_of)
        self.columns = list(self._query.selected_columns.keys())

    def read(self, names: Sequence[str], ids: list[int] | None = None) -> list[Row]:
        """These columns of every row, or of the rows with these ids."""
        columns = self._query.selected_columns
        query = self._query.with_only_columns(*(columns[name] for name in names))
        query = query.order_by(*(columns[name] for name in KEYS if name in self.columns))
        if ids is not None:
            query = query.where(among(columns.id, ids))
        return [dict(zip(names, row, strict=True)) for row in self._connection.execute(query).all()]


def _view(connection: sa.Connection, view: str, as_of: datetime | None) -> sa.Select[Any]:
    tables = [mapped.table for kind, mapped in (RECORDS | RESULTS).items() if plural(kind) == view]
    own = {column.name: column.type for table in tables for column in table.columns}
    types = _ADDED | own | {"id": sa.Integer}
    names = connection.exec_driver_sql(f"SELECT * FROM {view} LIMIT 0").keys()
    query = sa.select(*(sa.column(name, types.get(name)) for name in names))
    if as_of is None:
        return query.select_from(sa.table(view))
    since, until = sa.column("valid_from", Timestamp), sa.column("valid_to", Timestamp)
    moment = timestamp(as_of)
    query = query.select_from(sa.table(f"{view}_history"))
    return query.where(since <= moment, until.is_(None) | (until > moment))


def _audit_log(as_of: datetime | None) -> sa.Select[Any]:
    query = audit_entry.select()
    return query if as_of is None else query.where(audit_entry.c.at <= timestamp(as_of))
