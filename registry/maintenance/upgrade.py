"""Make a registry, or bring an older one up to date."""

from registry.bundled import BUILT_IN
from registry.domain.errors import RegistryError
from registry.importing.register import register
from registry.readers import read
from registry.store import schema, versions
from registry.store.audit import Change
from registry.store.database import Database


def initialise(database: Database, exist_ok: bool) -> None:
    versions.prepare_file(database)
    with database.writing() as connection:
        if versions.revision(connection, database) is None:
            versions.migrate(connection)
            register(Change(connection), read([BUILT_IN]), action="init")
            return
    versions.require_current(database)
    if not exist_ok:
        raise RegistryError(f"{database.name} is a registry already. Open it with Registry.open.")


def upgrade(database: Database) -> None:
    if (found := versions.existing_revision(database)) != schema.REVISION:
        with database.writing() as connection:
            versions.migrate(connection)
            Change(connection).commit("upgrade", f"from format {found} to {schema.REVISION}")
