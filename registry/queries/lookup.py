"""One stored result or record, and the way that one synthesis moved."""

from dataclasses import replace
from itertools import pairwise

from registry.analyses import requests
from registry.domain.analysis import Analysis
from registry.domain.errors import InvalidValue
from registry.domain.outcomes import Movement
from registry.domain.results import Result, StoredRecord
from registry.store import purges, records, results
from registry.store.database import Database


def show(database: Database, reference: str) -> Result | StoredRecord:
    if reference.isdecimal() and int(reference) < 2**31:
        with database.reading() as connection:
            found: Result | None = results.find(connection, int(reference))
            if found:
                return found
            if record := records.find(connection, int(reference)):
                sources = tuple(results.sources(connection, [record.id]))
                ended = records.fate(connection, record.id)
                is_purged = record.id in purges.purged_sets(connection)
                return StoredRecord(record=record, ended=ended, purged=is_purged, sources=sources)
    raise InvalidValue(f"Nothing has the id '{reference}'. Each list shows the ids of its rows.")


def history(database: Database, written: Analysis) -> list[Movement]:
    with database.reading() as connection:
        models = records.model_names(connection, written.models)
        asked = requests.registered(written, records.catalogue(connection, models))
        standing = results.standings(connection, models).get(asked.key)
        timeline = results.timeline(connection, standing.analysis_id) if standing else []
        headlines = results.headlines(connection, [result_id for _, result_id in timeline])
    steps = pairwise([None, *(headlines[result_id] for _, result_id in timeline)])
    return [
        replace(Movement.of(asked, before, now), at=at)
        for (at, _), (before, now) in zip(timeline, steps, strict=True)
        if now
    ]
