"""One stored result or record, and the way that one synthesis moved."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Any

from registry.analyses import requests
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
                is_purged = record.id in purges.purged(connection, None, None).sets
                return StoredRecord(record=record, ended=ended, purged=is_purged, sources=sources)
    raise InvalidValue(f"Nothing has the id '{reference}'. Each list shows the ids of its rows.")


def history(
    database: Database,
    model: str,
    metric: str,
    prediction: str,
    endpoint: str,
    plan: str | None,
    options: Mapping[str, Any],
) -> list[Movement]:
    with database.reading() as connection:
        models = records.model_names(connection, [model])
        catalogue = records.catalogue(connection, models)
        asked = requests.of_pool(catalogue, [model], metric, prediction, endpoint, options)
        if plan:
            asked = requests.of_plan(catalogue.plans[plan])
        standing = results.standings(connection, models).get(asked.key)
        timeline = results.timeline(connection, standing.analysis_id) if standing else []
        headlines = results.headlines(connection, [result_id for _, result_id in timeline])
    steps = pairwise([None, *(headlines[result_id] for _, result_id in timeline)])
    return [
        replace(Movement.of(asked, before, now), at=at)
        for (at, _), (before, now) in zip(timeline, steps, strict=True)
        if now
    ]
