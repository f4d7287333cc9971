"""Making a registry, recognising one, and bringing an older one up to date."""

import os

import sqlalchemy as sa

from registry.bundled import MIGRATIONS
from registry.domain.errors import RegistryError
from registry.store.database import Database
from registry.store.schema import REVISION, VERSION_TABLE


def prepare_file(database: Database) -> None:
    """Create a SQLite file that only its owner can read, as it will hold participants' data."""
    if database.file and not database.file.exists():
        database.file.parent.mkdir(parents=True, exist_ok=True)
        os.close(os.open(database.file, os.O_CREAT | os.O_WRONLY, 0o600))


def revision(connection: sa.Connection, database: Database) -> str | None:
    """The format of a registry that this release can read or upgrade; None if there is none."""
    tables = sa.inspect(connection).get_table_names()
    if not tables:
        return None
    if VERSION_TABLE not in tables:
        raise RegistryError(
            f"{database.name} is not a registry: it holds another program's tables. "
            "Name a registry, or an empty database, with --db."
        )
    found: str = connection.scalar(sa.text(f"SELECT version_num FROM {VERSION_TABLE}")) or ""
    if found > REVISION:
        raise RegistryError(
            f"{database.name} was written by a newer pk-registry (format {found}; this one reads "
            f"up to {REVISION}). Install the newer release."
        )
    return found


def existing_revision(database: Database) -> str:
    if not database.file or database.file.is_file():
        with database.reading() as connection:
            if (found := revision(connection, database)) is not None:
                return found
    raise RegistryError(
        f"There is no registry at {database.name}. Create one with `pkreg init`, "
        "or name another with --db or PKREG_DB."
    )


def require_current(database: Database) -> None:
    if (found := existing_revision(database)) != REVISION:
        raise RegistryError(
            f"{database.name} has an older format ({found}; this release uses {REVISION}). "
            "Back it up, then run `pkreg upgrade`."
        )


def migrate(connection: sa.Connection) -> None:
    """Run the migrations in the caller's transaction, so that all apply or none."""
    from alembic import command, config, util

    if connection.dialect.name == "sqlite":
        # Or a user's own view on one of ours would stop a table from being altered.
        connection.exec_driver_sql("PRAGMA legacy_alter_table = ON")
    settings = config.Config(attributes={"connection": connection})
    settings.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    try:
        command.upgrade(settings, "head")
    except util.CommandError as error:
        raise RegistryError(f"The registry cannot be upgraded: {error}") from error
