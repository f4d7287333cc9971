"""Alembic's entry point, for `pkreg` and for the `alembic` command alike.

Migrations change only tables. The views and triggers are dropped around them, and made anew.
"""

import os

import sqlalchemy as sa
from alembic import context

import registry.analyses.kinds  # noqa: F401  (each kind declares the tables of its results)
from registry.store import schema, triggers, views
from registry.store.database import Database


def run(connection: sa.Connection) -> None:
    def drop_views_and_triggers(*_: object, **__: object) -> None:
        views.drop(connection)
        triggers.drop(connection)

    context.configure(
        connection=connection,
        target_metadata=schema.metadata,
        version_table=schema.VERSION_TABLE,
        transactional_ddl=True,
        render_as_batch=True,
        on_version_apply=drop_views_and_triggers,  # the first migration makes its own
    )
    migration = context.get_context()
    is_upgrade = "destination_rev" in migration.opts
    if is_upgrade:
        drop_views_and_triggers()
    context.run_migrations()
    if is_upgrade and migration.get_current_revision() == context.get_head_revision():
        views.create(connection)
        triggers.create(connection)


if given := context.config.attributes.get("connection"):
    run(given)
else:
    with Database(os.environ.get("PKREG_DB", "registry.db")).writing(migrates=True) as opened:
        run(opened)
        opened.commit()
