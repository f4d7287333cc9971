"""A calibration: one study's observations regressed on the predictions."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from registry.analyses import purged
from registry.analyses.context import Context, Outcome, Task
from registry.analyses.paired import PairedData, analysis_of
from registry.analyses.scope import Scope
from registry.domain.analysis import Analysis, Inputs
from registry.domain.purged import Kept, RowsPurged
from registry.domain.results import StudyCalibration

if TYPE_CHECKING:
    from registry.store.samples import Columns

VERSION = 3
RESULT = StudyCalibration


def usual(context: Context) -> Iterable[Analysis]:
    for paired in context.scope.catalogue.sets:
        with suppress(RowsPurged):
            yield _source(analysis_of(RESULT.KIND, paired), context.scope)[0].analysis


def needs(analysis: Analysis, scope: Scope) -> Iterable[Analysis]:
    return ()


def inputs(analysis: Analysis, scope: Scope, version: int) -> Inputs:
    data, kept = _source(analysis, scope)
    return data.inputs(scope, version, [scope.catalogue.studies[data.study]], kept)


def compute(analyses: Sequence[Analysis], context: Context) -> Iterable[Outcome]:
    return context.one_by_one(analyses, _task)


def _source(analysis: Analysis, scope: Scope) -> tuple[PairedData, Kept | None]:
    """The data, and if their rows are purged, the kept line that still holds.

    A line is not converted. Unless a unit was asked for, it stays in one in which it was kept.
    """
    data = PairedData.of(analysis, scope)
    if not data.is_purged:
        return data, None
    units = [data.unit]
    if not analysis.options.get("unit"):
        units += (kept.unit for kept in scope.purged.kept(analysis, data.sets))
    for unit in filter(scope.catalogue.units.get, units):
        for remains in purged.remains(replace(data, unit=unit), scope):
            if remains.ratio == 1 and remains.kept.unit == unit:
                return replace(data, unit=unit), remains.kept
    raise RowsPurged(data.study)


def _task(analysis: Analysis, context: Context) -> Task:
    data, kept = _source(analysis, context.scope)
    population = context.scope.catalogue.studies[data.study].features.get("population")
    opening = (
        f"These are the {analysis.prediction} predictions of {analysis.model} in "
        f"{data.study} (population: {population or 'not stated'})."
    )
    if not kept:
        return partial(_fitted, data, data.samples(context)[0], opening)
    line: StudyCalibration = context.kept_result(kept)
    return partial(
        replace,
        line,
        id=0,
        options=analysis.options,
        not_external=data.not_external,
        reading=(opening, *line.reading[1:]),
        notes=data.notes([*line.notes, *purged.older_methods_note(kept, VERSION)]),
    )


def _fitted(data: PairedData, rows: "Columns", opening: str) -> StudyCalibration:
    from registry.stats.study import calibrate
    from registry.store.samples import coded_texts

    analysis = data.analysis
    line = calibrate(
        **{name: rows[name] for name in ("predicted", "observed", "blq", "lloq")},
        participants=coded_texts(rows["participant"])[0],
        scale=analysis.options.get("scale", "linear"),
        ranges=analysis.options.get("ranges"),
        at=analysis.options.get("at", ()),
        unit=data.unit,
    )
    return StudyCalibration(
        **vars(replace(line, reading=(opening, *line.reading), notes=data.notes(line.notes))),
        model=analysis.model,
        study=data.study,
        not_external=data.not_external,
        prediction=analysis.prediction,
        endpoint=analysis.endpoint,
        options=analysis.options,
    )
