"""Mark results as stale in the transaction that changes their records, so that SQL sees it too."""

from collections.abc import Collection
from dataclasses import replace

from registry.analyses.kinds import inputs_of
from registry.analyses.scope import Scope
from registry.domain.analysis import Standing
from registry.domain.errors import InvalidValue
from registry.store import records, results
from registry.store.audit import Change
from registry.store.database import Connection


def touched_after(connection: Connection, entry_id: int) -> set[str] | None:
    """The models whose results later entries can have touched, and their rivals; None for all."""
    models = records.models_changed_after(connection, entry_id)
    return models and with_rivals(connection, models)


def with_rivals(connection: Connection, models: Collection[str]) -> set[str]:
    """These models, and all whose evidence their stored comparisons need."""
    groups, found = results.comparisons(connection), set(models)
    while joined := {model for group in groups if found & set(group) for model in group} - found:
        found |= joined
    return found


def mark_stale(change: Change) -> None:
    """Called by whatever changes records or purges rows, before it commits."""
    review_standings(change, touched_after(change.connection, change.entry_id - 1))


def review_standings(change: Change, models: Collection[str] | None) -> None:
    """Mark each answer of these models, or of all, as current, stale or withdrawn."""
    standings = results.standings(change.connection, models).values()
    if answers := [standing for standing in standings if standing.result_id]:
        scope = Scope.read(change.connection, models)
        reviews = ((standing, _reviewed(standing, scope)) for standing in answers)
        results.set_standings(change, (now for before, now in reviews if now is not before))


def _reviewed(standing: Standing, scope: Scope) -> Standing:
    try:
        stale = inputs_of(standing.analysis, scope).fingerprint != standing.fingerprint
    except InvalidValue:
        return replace(standing, result_id=None, stale=False)
    return standing if stale == standing.stale else replace(standing, stale=stale)
