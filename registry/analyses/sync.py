"""Bring every result up to date, and say what moved. Only the models that changed are looked at."""

from concurrent.futures import Executor
from dataclasses import replace

from registry.analyses.staleness import touched_after
from registry.domain.outcomes import Sync
from registry.domain.words import count
from registry.store import results, runs
from registry.store.audit import Change
from registry.store.database import Database


def sync(database: Database, executor: Executor | None = None) -> Sync:
    with database.syncing():
        with database.writing() as connection:
            run = runs.start(change := Change(connection))
            change.commit("sync", f"run {run} started")
        with database.writing() as connection:
            change, since = Change(connection), runs.last_up_to_date(connection)
            models = touched_after(connection, since) if since else None
            outcome = Sync(run=run)
            if models is None or models:
                # Imported here, so that a run with nothing to do loads no statistics.
                from registry.analyses.catch_up import catch_up

                outcome = catch_up(change, models, executor, run)
            current = results.count_current(connection, "synthesis")
            outcome = replace(outcome, unchanged=current - outcome.computed)
            runs.finish(change, outcome)
            summary = f"run {run} computed {count(outcome.computed, 'synthesis')}"
            change.commit(
                "sync", summary + (f"; {outcome.failed} failed" if outcome.failed else "")
            )
        return outcome
