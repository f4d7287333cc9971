"""The pages."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from types import SimpleNamespace
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response

from registry.domain.records import Estimate
from registry.domain.results import StoredRecord
from registry.queries.listing import KINDS
from registry.report.outline import evaluated, headlines
from registry.web.site import LOGS, AskedSearch, CurrentSite, page_address

router = APIRouter()

_PAGE, _MOST_ATTRIBUTES = 100, 6
_FILTERS = (
    "model",
    "study",
    "metric",
    "prediction",
    "status",
    "verdict",
    "kind",
    "analyte",
    "action",
    "actor",
)


@router.get("/")
def overview(site: CurrentSite, metric: str = "") -> Response:
    return site.page("overview", outline=site.outline(), metric=metric)


@router.get("/model")
def model(site: CurrentSite, name: str) -> Response:
    outline = site.outline(name)
    return site.page("model", outline=outline, model=outline.catalogue.models[name])


@router.get("/study")
def study(site: CurrentSite, name: str) -> Response:
    snapshot = site.outline().snapshot
    catalogue = snapshot.catalogue
    found = catalogue.studies[name]
    own = replace(snapshot, study=found.name)
    evidence = [e for group in catalogue.evidence.values() for e in group if e.study == found.name]
    links = [each for each in catalogue.links if found.name in (each.study, each.other)]
    evaluations = [each for each in own.evaluations if not each.versus]
    return site.page(
        "study",
        study=found,
        internal_to=[m for m in catalogue.models if found.name in snapshot.not_external(m.name)],
        evaluations=evaluations,
        metrics=[catalogue.metrics[each] for each in headlines(evaluated(evaluations)).values()],
        lines=own.calibrations,
        reported=[each for each in evidence if isinstance(each, Estimate)],
        links=links,
        sources=snapshot.sources_of([found, *links, *evidence]),
    )


@router.get("/show/{id}")
def show(site: CurrentSite, id: int) -> Response:
    found = site.registry.show(id)
    if isinstance(found, StoredRecord):
        return site.page("record", stored=found)
    return site.page(found.KIND, result=found)


@router.get("/list/{kind}")
def browse(
    site: CurrentSite,
    request: Request,
    search: AskedSearch,
    offset: Annotated[int, Query(ge=0)] = 0,
) -> Response:
    page = search.page(offset, _PAGE, _FILTERS)
    total = len(page.matches)
    return site.page(
        "list",
        kind=search.kind,
        kinds=[] if search.kind in LOGS else [each for each in KINDS if each not in LOGS],
        rows=[SimpleNamespace(**row) for row in page.rows],
        total=total,
        offset=offset,
        asked=request.query_params,
        choices=dict(_choices(page.matches, request.query_params)),
        previous=page_address(request, max(offset - _PAGE, 0), total) if offset else None,
        following=page_address(request, offset + _PAGE, total),
    )


def _choices(
    rows: Sequence[Mapping[str, Any]], asked: Mapping[str, str]
) -> Iterator[tuple[str, list[str]]]:
    """The columns that are filtered or could narrow these rows, each with the values to offer."""
    attributes = sorted({name for row in rows for name in row.get("attributes", ())})
    for name in (*_FILTERS, *attributes[:_MOST_ATTRIBUTES]):
        found = {row[name] for row in rows if isinstance(row.get(name), str)}
        offered = sorted({asked.get(name, ""), *found} - {""})
        if len(offered) > 1 or asked.get(name):
            yield name, offered
