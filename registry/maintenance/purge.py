"""Remove a study's participant rows for good. What was computed from them stays."""

from collections.abc import Iterator

from registry.analyses.catch_up import usual_analyses, usual_pool
from registry.analyses.requests import of_plan
from registry.analyses.runner import Refresh
from registry.analyses.staleness import review_standings
from registry.domain.analysis import Analysis
from registry.domain.custody import Purge
from registry.domain.errors import InvalidValue
from registry.domain.names import fold, suggestion
from registry.domain.words import count, listed
from registry.store import purges
from registry.store.audit import Change
from registry.store.database import Database
from registry.store.scrubbing import scrub


def purge(database: Database, study: str, reason: str) -> Purge:
    if not reason.strip():
        raise InvalidValue("A purge needs a reason. Give it with --reason.", "reason")
    with database.writing() as connection:
        names = purges.study_names(connection)
        if not (name := names.get(fold(study))):
            raise InvalidValue(f"There is no study '{study}'.{suggestion(study, names.values())}")
        sets, notes = purges.sets_with_rows(connection, name), list[str]()
        if sets:
            change, models = Change(connection), {each.model for each in sets}
            refresh = Refresh(change, models)
            refresh.update(each for each in _worth_keeping(refresh) if each.study == name)
            notes += (
                f"The {a.label} failed, and is lost: {e}" for a, e in refresh.failures.values()
            )
            if single := purges.results_on_one_participant(connection, name):
                notes.append(
                    "These stored results have a figure that rests on one unnamed participant: "
                    f"{listed(map(str, single))}."
                )
            purges.remove(change, [each.id for each in sets])
            review_standings(change, models)
            change.commit("purge", f"purged {count(len(sets), 'prediction set')}: {name}", reason)
    # Also when there was nothing to remove, so that a second purge finishes an interrupted one.
    if remedy := scrub(database):
        notes.append(f"The deleted rows are still in the database's files. {remedy}")
    elsewhere = "" if database.file else "the server's write-ahead log, replicas, "
    notes.append(f"Copies in {elsewhere}backups, exports and the imported files are not touched.")
    return Purge(
        study=name,
        sets=len(sets),
        samples=sum(e.samples for e in sets),
        rows_remain=remedy is not None,
        notes=tuple(notes),
    )


def _worth_keeping(refresh: Refresh) -> Iterator[Analysis]:
    """Every analysis of a study that has been asked for, or that a `sync` would need."""
    scope, catalogue = refresh.scope, refresh.scope.catalogue
    asked = [each.analysis for each in refresh.standings.values() if each.result_id]
    pools = [
        usual_pool(subject, each) for subject in catalogue.paired for each in catalogue.metrics
    ]
    yield from usual_analyses(scope)
    for each in (*asked, *map(of_plan, catalogue.plans), *pools):
        yield from [each] if each.study else scope.selection(each).evaluations.values()
