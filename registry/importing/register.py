"""Set the drafts beside what is stored, and append what is new."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from registry.analyses.staleness import mark_stale
from registry.domain.errors import InvalidInput, InvalidValue, Problem
from registry.domain.outcomes import Registration
from registry.domain.record import Record
from registry.domain.records import Link, Model, Plan
from registry.domain.words import count, listed, tally
from registry.importing import detection as overlap
from registry.importing import plausibility
from registry.importing.drafting import Drafting
from registry.importing.drafts import Draft, distinct
from registry.readers import Sheet
from registry.store import records, samples, series
from registry.store.audit import Change
from registry.store.records import Addition, Version
from registry.store.schema import RECORDS

log = logging.getLogger(__name__)

Versions = Mapping[tuple[str, str], Version]


def register(
    change: Change,
    sheets: Sequence[Sheet],
    *,
    action: str = "import",
    supersede: bool = False,
    reason: str | None = None,
    dry_run: bool = False,
) -> Registration:
    if supersede and not (reason and reason.strip()):
        raise InvalidValue("A correction needs a reason. Give it with --reason.", "reason")
    log.info("Checking %s", count(sum(len(sheet.frame) for sheet in sheets), "row"))
    versions, drafting = _draft(change, sheets)
    problems = drafting.problems
    drafts = distinct(drafting.drafts, problems)
    problems += (
        draft.problem("Only the registry detects an overlap. Declare one as overlap.", "kind")
        for draft in drafts
        if isinstance(draft.record, Link) and draft.record.kind == "detected"
    )
    known, new, corrections, returning = (list[Draft[Any]]() for _ in range(4))
    for draft in drafts:
        version = versions.get((draft.record.KIND, draft.record.key))
        if not version:
            new.append(draft)
        elif version.sha256 == draft.record.content_hash:
            known.append(draft)
        else:
            (corrections if version.sha256 else returning).append(draft)
    earlier = records.last_contents(change.connection, [d.record for d in corrections + returning])
    for draft in drafts:
        if (key := (draft.record.KIND, draft.record.key)) in earlier:
            problems += _conflicts(draft, earlier[key], versions[key], supersede)
    if problems:
        order = {sheet.name: place for place, sheet in enumerate(sheets)}
        raise InvalidInput(sorted(problems, key=lambda p: (order.get(p.file or "", 0), p.row or 0)))

    unchanged = set(map(id, known))
    fresh = [draft for draft in drafts if id(draft) not in unchanged]
    warnings = drafting.notes + [
        f"The {d.record.KIND} {d.record.label} was retracted, and is now back." for d in returning
    ]
    for record in (draft.record for draft in corrections):
        warnings += _emptied(record, earlier[record.KIND, record.key])
    warnings += plausibility.warnings(fresh, drafting.catalogue)
    log.info("Storing %s", count(len(fresh), "record"))
    _append(change, fresh, versions)
    log.info("Looking for shared participants")
    links = overlap.detect(change, [draft.record for draft in fresh], drafting.catalogue)
    warnings += links.warnings
    registration = Registration(
        added=_count(new + returning + [Draft(link) for link in links.added]),
        superseded=_count(corrections + [Draft(link) for link in links.recounted]),
        unchanged=_count(known),
        files=tuple(sheet.account for sheet in sheets),
        warnings=tuple(warnings),
        dry_run=dry_run,
    )
    if fresh and not dry_run:
        mark_stale(change)
        change.commit(action, _summary(fresh, registration), reason)
    return registration


def _draft(change: Change, sheets: Sequence[Sheet]) -> tuple[Versions, Drafting]:
    """Only the evidence on the models that the sheets name is looked at."""
    connection = change.connection
    frames = (sheet.frame for sheet in sheets if "model" in sheet.frame)
    written = {name for frame in frames for name in frame["model"].dropna().unique()}
    models = records.model_names(connection, written)
    versions = {
        (kind, key): version
        for kind in RECORDS
        for key, version in records.last_versions(
            connection, kind, None if kind == Plan.KIND else models
        ).items()
    }
    names = {key: version.name for key, version in versions.items()}
    return versions, Drafting(sheets, records.catalogue(connection, models), names)


def _conflicts(
    draft: Draft[Any], earlier: Record, version: Version, supersede: bool
) -> Iterator[Problem]:
    record: Record = draft.record
    before, after = earlier.content(), record.content()
    differing = [name for name in before | after if before.get(name) != after.get(name)]
    shown = {name: "content" if name == "sha256" else name for name in differing}
    if locked := [shown[name] for name in differing if name in record.LOCKED]:
        advice = " and `parent` naming this one" if isinstance(record, Model) else ""
        yield draft.problem(
            f"The {record.KIND} {record.label} is locked with a different {locked[0]}. "
            f"Register this as a new {record.KIND}, with a name of its own{advice}.",
            "name",
        )
    elif version.sha256 and not supersede:
        yield draft.problem(
            f"The {record.KIND} {record.label} is already registered (id {version.id}), and "
            f"differs in {', '.join(shown.values())}. "
            "To correct it, add --supersede --reason TEXT.",
            differing[0] if draft.samples is None else None,
        )


def _emptied(record: Record, earlier: Record) -> Iterator[str]:
    before, after = earlier.content(), record.content()
    if lost := [name for name in before if name not in after and name != "variance_from"]:
        yield f"The corrected {record.KIND} {record.label} no longer has its {listed(lost)}."


def _append(change: Change, drafts: Sequence[Draft[Any]], versions: Versions) -> None:
    def addition(draft: Draft[Any]) -> Addition:
        last = versions.get((draft.record.KIND, draft.record.key))
        return Addition(draft.record, last.number + 1 if last else 1, draft.rows, draft.files)

    ids, source_ids = records.append(change, map(addition, drafts))
    sets, observed = {}, []
    for record_id, draft in zip(ids, drafts, strict=True):
        if draft.samples is not None:
            sources = np.array([source_ids[source] for source in draft.rows])
            sets[record_id] = draft.samples | {"source_id": sources[draft.samples["source_id"]]}
            observed.append((record_id, draft.record.study, overlap.packed(draft.samples)))
    samples.append(change.connection, sets)
    series.append(change.connection, observed)


def _count(drafts: Sequence[Draft[Any]]) -> dict[str, int]:
    return dict(Counter(draft.record.KIND for draft in drafts))


def _summary(drafts: Sequence[Draft[Any]], registration: Registration) -> str:
    counts = {"added": registration.added, "superseded": registration.superseded}
    summary = "; ".join(f"{verb} {tally(kinds)}" for verb, kinds in counts.items() if kinds)
    return f"{summary}: {drafts[0].record.label}" if len(drafts) == 1 else summary
