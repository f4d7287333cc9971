"""All that is not a page: the JSON API, and figures, tables and the whole report as files."""

from dataclasses import dataclass
from io import StringIO
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request, Response
from matplotlib.figure import Figure

from registry.domain.cells import write_csv
from registry.domain.errors import InvalidValue
from registry.domain.results import Synthesis
from registry.queries.listing import Listing
from registry.report import draw, sharing
from registry.report.figures.canvas import FORMATS, render
from registry.report.pages import document
from registry.report.workbook import part_of, workbook
from registry.web.site import AskedSearch, CurrentSite, page_address

api, files = APIRouter(prefix="/api"), APIRouter()

Suffix = Literal["svg", "pdf", "png"]
_XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


@dataclass(frozen=True)
class Page:
    total: int
    offset: int
    limit: int
    next: str | None
    rows: list[dict[str, Any]]


@api.get("/show/{id}")
def show(site: CurrentSite, id: int) -> dict[str, Any]:
    """One result with its provenance, or one record with its source file and row."""
    found: dict[str, Any] = site.registry.show(id).as_dict()
    return found


@api.get("/{kind}")
def rows(
    request: Request,
    search: AskedSearch,
    offset: Annotated[int, Query(ge=0)] = 0,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> Page:
    """A page of a list. Any other parameter names a column and the value that it must have."""
    page = search.page(offset, limit)
    total = len(page.matches)
    return Page(total, offset, limit, page_address(request, offset + limit, total), page.rows)


@files.get("/figures/links.{suffix}")
def links(site: CurrentSite, suffix: Suffix) -> Response:
    return _figure(sharing(site.registry), suffix, "links")


@files.get("/figures/{id}/{name}.{suffix}")
def figure(site: CurrentSite, id: int, name: str, suffix: Suffix) -> Response:
    return _figure(draw(site.registry, site.registry.show(id), name), suffix, f"{name}-{id}")


@files.get("/tables/{kind}.csv")
def table(search: AskedSearch) -> Response:
    return _csv(search.whole())


@files.get("/tables/{id}/studies.csv")
def studies(site: CurrentSite, id: int) -> Response:
    if not isinstance(result := site.registry.show(id), Synthesis):
        raise InvalidValue(f"Only a synthesis has a table of studies, and {id} is not one.")
    return _csv(part_of([result], "studies"))


@files.get("/report.html")
def report(site: CurrentSite, model: str | None = None) -> Response:
    return _file(document(site.outline(model).snapshot), "text/html")


@files.get("/results.xlsx")
def results(site: CurrentSite, model: str | None = None) -> Response:
    return _file(workbook(site.outline(model).snapshot), _XLSX)


def _figure(figure: Figure, suffix: Suffix, name: str) -> Response:
    named = {"Content-Disposition": f'inline; filename="{name}.{suffix}"'}
    return Response(render(figure, suffix), headers=named, media_type=FORMATS[suffix])


def _csv(table: Listing) -> Response:
    # Without the byte-order mark, Excel garbles µ and τ.
    write_csv(file := StringIO(), *table)
    return _file(file.getvalue().encode("utf-8-sig"), "text/csv")


def _file(content: str | bytes, media_type: str) -> Response:
    return Response(content, headers={"Content-Disposition": "attachment"}, media_type=media_type)
