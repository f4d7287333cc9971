"""What `verify` reads of the records and rows, whether or not they are current."""

from collections.abc import Iterator

import sqlalchemy as sa

from registry.domain.custody import Fault
from registry.domain.records import Model
from registry.store import schema
from registry.store.records import versions_of_model
from registry.store.schema import RECORDS, origin, purge, record, sample
from registry.store.tables import stream


def record_hashes(connection: sa.Connection, kind: str) -> Iterator[tuple[int, str]]:
    query = sa.select(record.c.id, record.c.sha256).order_by(record.c.id)
    rows = stream(connection, query.where(record.c.kind == kind, record.c.sha256.is_not(None)))
    return ((row.id, row.sha256) for row in rows)


def first_version(connection: sa.Connection, model: str) -> Model:
    """The version with which the model's content was stored."""
    first = versions_of_model(model).where(record.c.version == 1)
    found: Model = RECORDS[Model.KIND].load(connection, first).popitem()[1]
    return found


def stray_rows(connection: sa.Connection) -> Iterator[Fault]:
    """Participants' rows that no set's hash accounts for, or whose place in its files is wrong."""
    sets = RECORDS["predictions"].table
    kept = sa.select(sets.c.id).where(sets.c.id.not_in(sa.select(purge.c.set_id)))
    for table in schema.PARTICIPANT_TABLES:
        stray = sa.select(table.c.set_id).distinct().where(table.c.set_id.not_in(kept))
        for set_id in connection.scalars(stray).all():
            yield Fault(
                table.name, None, f"It has rows of set {set_id}, which is purged or unknown."
            )
    is_placed = sa.exists().where(
        origin.c.id == sample.c.set_id,
        origin.c.source_id == sample.c.source_id,
        sample.c.source_row.between(origin.c.first_row, origin.c.last_row),
    )
    misplaced = sa.select(sample.c.set_id).distinct().where(sample.c.set_id.in_(kept), ~is_placed)
    for set_id in connection.scalars(misplaced).all():
        yield Fault(
            sample.name, set_id, "A row of this set names a file or row that is not its own."
        )
