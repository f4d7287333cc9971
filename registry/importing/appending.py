"""Add a file's new rows to a set that is stored. The next version of the set holds them all."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from registry.domain.errors import Problem
from registry.domain.records import PredictionSet
from registry.domain.units import Units
from registry.domain.words import count
from registry.importing.detection import packed
from registry.importing.drafts import Draft
from registry.importing.predictions import ONE_PER_SET, with_samples
from registry.overlap import Cohort, shared_participants
from registry.store import records, samples
from registry.store.database import Connection
from registry.store.samples import VALUES, Columns

Row = tuple[Any, ...]
_PLACE = ("participant", "occasion", "time")
_NAMES = (*_PLACE, "observed", *(name for name in VALUES if name not in (*_PLACE, "observed")))
_REPLACE = "import a file with all the rows, and --supersede --reason TEXT."


def appended(
    connection: Connection, draft: Draft[PredictionSet], stored: PredictionSet, units: Units
) -> Draft[PredictionSet] | Problem:
    """The stored set with those rows of the draft that it lacks, or why they cannot join it."""
    assert draft.samples is not None
    held, offered = samples.load(connection, stored.id), draft.samples
    if not len(held["predicted"]):
        return draft.problem(f"The rows of {stored.label} were purged. To go on, {_REPLACE}")
    for column in ONE_PER_SET:
        ours, theirs = getattr(stored, column), getattr(draft.record, column)
        if ours != theirs and not units.are_equal(str(ours), str(theirs)):
            return draft.problem(
                f"This is {theirs or 'not stated'}, but the stored rows of {stored.label} have "
                f"{ours or 'none'}. Make the file agree; or, to correct them, {_REPLACE}",
                column,
            )
    old, rows = _rows(held), _rows(offered)
    if (place := next(_contradictions(old, rows), None)) is not None:
        return Problem(
            f"The stored rows of {stored.label} have other values for this participant's sample. "
            f"Another person needs an ID of their own. To correct it, {_REPLACE}",
            list(draft.rows)[offered["source_id"][place]].file,
            int(offered["source_row"][place]),
            "participant",
        )
    is_new = np.fromiter(_lacking(Counter(old), rows), bool)
    if not is_new.any():
        return replace(draft, record=stored)
    added = {name: offered[name][is_new] for name in held}
    if again := _returning_participants(held, added):
        return draft.problem(
            f"The new rows repeat the observations of {count(again, 'participant')} whom "
            f"{stored.label} has under other IDs. Keep the IDs as they were, or {_REPLACE}",
            "participant",
        )
    return _joined(connection, draft, stored, held, added)


def _rows(columns: Columns) -> list[Row]:
    """With None for a missing number, since NaN equals nothing."""
    cells = (columns[name].tolist() for name in _NAMES)
    return list(zip(*([v if v == v else None for v in column] for column in cells), strict=True))


def _lacking(held: Counter[Row], rows: list[Row]) -> Iterator[bool]:
    for row in rows:
        held[row] -= 1
        yield held[row] < 0


def _contradictions(old: list[Row], rows: list[Row]) -> Iterator[int]:
    """The place of each row that gives a stored sample other values."""
    held, offered = (defaultdict[Row, set[Row]](set) for _ in range(2))
    for groups, own in ((held, old), (offered, rows)):
        for row in own:
            groups[row[:3]].add(row)
    replaced = {key: held[key] - group for key, group in offered.items()}
    observed = {row[:4] for group in replaced.values() for row in group}
    for place, row in enumerate(rows):
        if row not in held[key := row[:3]] and replaced[key]:
            # With no time, later samples look like this too, unless the file repeats others.
            has_time, repeats_some = key[2] is not None, len(replaced[key]) < len(held[key])
            if has_time or repeats_some or row[:4] in observed:
                yield place


def _returning_participants(held: Columns, added: Columns) -> int:
    """How many of the new IDs have the observations of a stored one."""
    known = set(held["participant"].tolist())
    is_stranger = np.array([participant not in known for participant in added["participant"]])
    sides = held, {name: values[is_stranger] for name, values in added.items()}
    series = (packed(rows) for rows in sides if len(rows["predicted"]))
    cohorts = [Cohort(str(side), own, 1, is_new=True) for side, own in enumerate(series) if own]
    return sum(shared_participants(cohorts).values())


def _joined(
    connection: Connection,
    draft: Draft[PredictionSet],
    stored: PredictionSet,
    held: Columns,
    added: Columns,
) -> Draft[PredictionSet]:
    """Every row keeps the file and the place that it came from."""
    origins = records.origins(connection, stored.id)
    spans = dict(origins.values())
    for source, span in draft.rows.items():
        ends = (*span, *spans.get(source, ()))
        spans[source] = min(ends), max(ends)
    places = {source: place for place, source in enumerate(spans)}
    stored_places = np.array([places[source] for source, _ in origins.values()])
    held["source_id"] = stored_places[np.searchsorted(list(origins), held["source_id"])]
    added["source_id"] = np.array([places[source] for source in draft.rows])[added["source_id"]]
    rows = samples.concatenate([held, added])
    record = with_samples(vars(stored), rows, samples.content_hash(rows))
    return replace(draft, record=record, rows=spans, samples=rows)
