"""The runs of `sync`. A start with no end is a run that was interrupted."""

import sqlalchemy as sa

from registry.domain.outcomes import Sync
from registry.store.audit import Change
from registry.store.schema import run, run_end, run_failure


def start(change: Change) -> int:
    run_id = change.next_id(run)
    change.insert([(run, {"id": run_id})])
    return run_id


def finish(change: Change, sync: Sync, method_version: int, read_entry_id: int) -> None:
    ended = {"run_id": sync.run, "method_version": method_version, "read_entry_id": read_entry_id}
    change.insert([(run_end, vars(sync) | ended)])
    change.insert(
        (run_failure, {"id": change.next_id(run_failure), "run_id": sync.run, **vars(failure)})
        for failure in sync.failures
    )


def last_up_to_date(connection: sa.Connection, method_version: int) -> int:
    """The last entry for which every result was computed under these methods; 0 if none."""
    last = connection.execute(run_end.select().order_by(run_end.c.entry_id.desc()).limit(1)).first()
    if not last or last.failed or last.method_version != method_version:
        return 0
    return last.read_entry_id or 0
