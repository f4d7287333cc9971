"""A site's study-level figures, as tables that a central registry imports. No row leaves."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from registry.analyses.catch_up import usual_pool
from registry.analyses.runner import Refresh
from registry.analyses.scope import Scope, Selection
from registry.domain.catalogue import Catalogue
from registry.domain.cells import FORMULA_STARTS, write_csv
from registry.domain.custody import Export
from registry.domain.errors import InvalidValue
from registry.domain.hashing import sha256
from registry.domain.record import Record
from registry.domain.records import Estimate, Link, Model, Study
from registry.domain.results import Evaluation
from registry.domain.tables import TABLES, Table
from registry.domain.words import count, listed
from registry.gate.lineage import Lineage
from registry.maintenance.folder import Folder
from registry.store import contents, records
from registry.store.audit import Change
from registry.store.database import Connection, Database


def export(database: Database, path: Path, models: Sequence[str], studies: Sequence[str]) -> Export:
    with Folder(path) as folder, database.writing() as connection:
        change = Change(connection)
        refresh = Refresh(change, records.model_names(connection, models) if models else None)
        catalogue = refresh.scope.catalogue
        for name in models:
            catalogue.models[name]  # refuses one that is not registered
        figures = list(_figures(refresh, {catalogue.studies[name].name for name in studies}))
        if not figures:
            raise InvalidValue("There are no figures to export. See `pkreg list predictions`.")
        if not change.is_empty:
            change.seal("export", "evaluated studies for their summaries")
        defined = _definitions(figures, catalogue)
        built_in = records.built_in_ids(connection)
        found = [*figures, *(each for each in defined if each.id not in built_in)]
        for table in TABLES.values():
            if own := [each for each in found if isinstance(each, table.row)]:
                _write(folder, table, [_with_content(each, folder, connection) for each in own])
        named = {each.study for each in figures}
        notes = [f"It holds {count(len(figures), 'estimate')}, and no participant's row or ID."]
        if single := sorted({each.study for each in figures if each.participants == 1}):
            notes.append(f"A figure of {listed(single)} rests on a single participant.")
        if any(each.kind == "detected" and each.study in named for each in catalogue.links):
            notes.append(
                "Detected links go as overlaps. Those form chains, so the central registry may "
                "find more studies dependent than this one does."
            )
        exported = folder.finish(connection, "summaries", notes)
        connection.commit()
    return exported


def _figures(refresh: Refresh, studies: Collection[str]) -> Iterator[Estimate]:
    """What would enter the default pool of each metric."""
    offers = [
        (selection, study)
        for selection in _selections(refresh.scope)
        for study in selection.evidence
        if study in studies or not studies
    ]
    needed = [each.evaluations[study] for each, study in offers if study in each.evaluations]
    refresh.require(needed)
    evaluations = refresh.evaluations(needed)
    for selection, study in offers:
        asked = selection.evaluations.get(study)
        evaluation = asked and evaluations[asked.key]
        own = isinstance(evaluation, Evaluation) and evaluation.summary(selection.metric.name)
        reported = [each for each in selection.evidence[study] if isinstance(each, Estimate)]
        for figure in [own] if own else reported:
            yield replace(figure, model_sha256=selection.model.sha256)


def _selections(scope: Scope) -> Iterator[Selection]:
    """For one member of each family of metrics, since the others convert."""
    metrics = scope.catalogue.metrics
    for subject, evidence in sorted(scope.catalogue.evidence.items()):
        reported = {metrics[each.metric].family for each in evidence if isinstance(each, Estimate)}
        for metric, *_ in scope.catalogue.families.values():
            if scope.catalogue.paired[subject] or metric.family in reported:
                yield scope.selection(usual_pool(subject, metric))


def _definitions(figures: Sequence[Estimate], catalogue: Catalogue) -> list[Record]:
    """All that the figures refer to, and all that the gate needs to judge them."""
    names = sorted({each.model for each in figures})
    models = list({m.name: m for name in names for m in catalogue.ancestry(name)[::-1]}.values())
    studies = {each.study for each in figures} | {s for m in models for s in m.developed_on}
    links: list[Link] = []
    while (near := [e for e in catalogue.links if studies & {e.study, e.other}]) != links:
        links = near
        studies |= {study for each in links for study in (each.study, each.other)}
    units = {each.unit for each in figures} | {each.unit for each in models}
    return [
        *models,
        # A retracted study can still be a model's development data, or a step in a chain.
        *(catalogue.studies.get(name) or Study(name=name) for name in sorted(studies)),
        *_declared(links),
        *(catalogue.metrics[name] for name in sorted({each.metric for each in figures})),
        *(catalogue.units[name] for name in sorted(filter(None, units))),
    ]


def _declared(links: Sequence[Link]) -> list[Link]:
    """One link a pair. Only a registry that has the rows can detect, so that becomes an overlap."""
    lineage, by_pair = Lineage(links), {each.key: each for each in links if each.kind != "detected"}
    for link in links:
        dependence = lineage.dependents(link.study).get(link.other)
        if link.kind == "detected" and dependence and dependence.chain == (link,):
            overlap = replace(link, kind="overlap", reason="Detected in the data at the site.")
            stated = by_pair.get(overlap.key)
            is_kept = stated and stated.kind != "independent"
            by_pair[overlap.key] = (
                replace(stated, shared=link.shared) if stated and is_kept else overlap
            )
    return list(by_pair.values())


def _with_content(record: Record, folder: Folder, connection: Connection) -> Record:
    if not isinstance(record, Model):
        return record
    paths = []
    for name, content in records.model_files(connection, record.name):
        paths.append(f"model-files/{sha256(content)[:12]}/{Path(name).name}")
        with folder.file(paths[-1]) as file:
            file.buffer.write(content)
    specification = contents.first_version(connection, record.name).specification
    return replace(record, file=tuple(paths), specification=specification)


def _write(folder: Folder, table: Table, own: Sequence[Record]) -> None:
    rows = [
        {column.name: getattr(each, column.name) for column in table.columns}
        | getattr(each, "attributes", {})
        for each in own
    ]
    names = list(dict.fromkeys(name for row in rows for name in row))
    with folder.file(f"{table.name}.csv") as file:
        cells = ({_cell(name): _cell(row.get(name)) for name in names} for row in rows)
        write_csv(file, [_cell(name) for name in names], cells)


def _cell(value: Any) -> Any:
    value = "|".join(value) if isinstance(value, tuple) else value
    # A space keeps a spreadsheet from running it, and unlike an apostrophe, an import drops it.
    return f" {value}" if isinstance(value, str) and value.startswith(FORMULA_STARTS) else value
