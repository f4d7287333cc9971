"""The triggers that keep every table append-only. Only a purged set's rows may be deleted."""

from collections.abc import Iterator

import sqlalchemy as sa

from registry.domain.outcomes import Fault
from registry.store.schema import PARTICIPANT_TABLES, metadata

_REFUSAL = "pk-registry is append-only: supersede or retract instead"
_IS_PURGED = "EXISTS (SELECT 1 FROM purge WHERE purge.set_id = OLD.set_id)"


def create(connection: sa.Connection) -> None:
    if connection.dialect.name == "postgresql":
        _create_functions(connection)
    for table in metadata.sorted_tables:
        for name, definition in _declared(connection, table).items():
            connection.exec_driver_sql(f"CREATE TRIGGER {name} {definition}")


def drop(connection: sa.Connection) -> None:
    if connection.dialect.name == "postgresql":
        functions = "refuse_change, refuse_unless_purged"
        connection.exec_driver_sql(f"DROP FUNCTION IF EXISTS {functions} CASCADE")
        return
    for table in metadata.sorted_tables:
        for name in _on_sqlite(table):
            connection.exec_driver_sql(f"DROP TRIGGER IF EXISTS {name}")


def faults(connection: sa.Connection) -> Iterator[Fault]:
    """The tables that have lost a trigger."""
    query = (
        "SELECT tbl_name, name FROM sqlite_master WHERE type = 'trigger' AND instr(sql, 'RAISE(')"
        if connection.dialect.name == "sqlite"
        else "SELECT relname, tgname FROM pg_trigger JOIN pg_class c ON c.oid = tgrelid "
        "WHERE tgenabled IN ('O', 'A') AND pg_table_is_visible(c.oid)"
    )
    present = set(map(tuple, connection.exec_driver_sql(query)))
    for table in metadata.sorted_tables:
        lost = [name for name in _declared(connection, table) if (table.name, name) not in present]
        if lost:
            yield Fault(table.name, None, f"It has lost the trigger {', '.join(lost)}.")


def _declared(connection: sa.Connection, table: sa.Table) -> dict[str, str]:
    return _on_sqlite(table) if connection.dialect.name == "sqlite" else _on_postgresql(table)


def _on_sqlite(table: sa.Table) -> dict[str, str]:
    refuse = f"BEGIN SELECT RAISE(ABORT, '{_REFUSAL}'); END"
    unless = f"WHEN NOT {_IS_PURGED}" if table in PARTICIPANT_TABLES else ""
    # INSERT OR REPLACE deletes the row in its way without firing the delete trigger.
    keys = [table.primary_key.columns.keys() or ["rowid"]]
    keys += sorted(c.columns.keys() for c in table.constraints if type(c) is sa.UniqueConstraint)
    matches = (" AND ".join(f'"{name}" = NEW."{name}"' for name in key) for key in keys)
    taken = " OR ".join(f"EXISTS (SELECT 1 FROM {table} WHERE {match})" for match in matches)
    return {
        f"{table}_no_update": f"BEFORE UPDATE ON {table} {refuse}",
        f"{table}_no_delete": f"BEFORE DELETE ON {table} {unless} {refuse}",
        f"{table}_no_replace": f"BEFORE INSERT ON {table} WHEN {taken} {refuse}",
    }


def _on_postgresql(table: sa.Table) -> dict[str, str]:
    refuse = f"ON {table} EXECUTE FUNCTION refuse_change()"
    if table not in PARTICIPANT_TABLES:
        return {"append_only": f"BEFORE UPDATE OR TRUNCATE OR DELETE {refuse}"}
    return {
        "append_only": f"BEFORE UPDATE OR TRUNCATE {refuse}",
        "purge_only": f"BEFORE DELETE ON {table} FOR EACH ROW "
        "EXECUTE FUNCTION refuse_unless_purged()",
    }


def _create_functions(connection: sa.Connection) -> None:
    # The search path is fixed, so that a temporary table named purge cannot stand in for ours.
    schema = connection.scalar(sa.text("SELECT quote_ident(current_schema())"))
    function = f"RETURNS trigger LANGUAGE plpgsql SET search_path = {schema}, pg_temp"
    bodies = {
        "refuse_change": "",
        "refuse_unless_purged": f"IF {_IS_PURGED} THEN RETURN OLD; END IF;",
    }
    for name, body in bodies.items():
        block = f"BEGIN {body} RAISE EXCEPTION '{_REFUSAL}'; END"
        connection.execute(sa.text(f"CREATE FUNCTION {name}() {function} AS $$ {block} $$"))
