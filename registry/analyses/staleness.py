"""Keep each analysis's standing true as records change, so that even SQL sees what is stale."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial

from registry.analyses.scope import Scope
from registry.domain.analysis import Standing
from registry.domain.errors import InvalidValue
from registry.store import purges, records, results
from registry.store.audit import Change
from registry.store.database import Connection


def scope_of(
    connection: Connection, models: Collection[str] | None, until_entry: int | None = None
) -> Scope:
    catalogue = records.catalogue(connection, models, until_entry)
    purged = purges.purged(connection, models, until_entry)
    return Scope(catalogue, partial(records.first_registered, connection), purged)


def touched_after(connection: Connection, entry_id: int) -> set[str] | None:
    """The models whose results later entries can have touched, and their rivals; None for all."""
    models = records.models_changed_after(connection, entry_id)
    if models:
        groups = results.comparisons(connection)
        while joined := {m for group in groups if models & set(group) for m in group} - models:
            models |= joined
    return models


def mark_stale(change: Change) -> None:
    """Called by whatever changes records, before it commits."""
    review_standings(change, touched_after(change.connection, change.entry_id - 1))


def review_standings(change: Change, models: Collection[str] | None) -> None:
    if standings := results.standings(change.connection, models).values():
        results.set_standings(change, _moved(standings, scope_of(change.connection, models)))


def _moved(standings: Collection[Standing], scope: Scope) -> Iterator[Standing]:
    for standing in standings:
        if standing.result_id is None:
            continue
        try:
            stale = scope.inputs(standing.analysis).fingerprint != standing.fingerprint
        except InvalidValue:
            yield replace(standing, result_id=None, stale=False)
        else:
            if stale != standing.stale:
                yield replace(standing, stale=stale)
