"""Figures, tables and the whole report, as files."""

from io import StringIO
from typing import Literal

from fastapi import APIRouter, Response
from matplotlib.figure import Figure

from registry.domain.cells import write_csv
from registry.domain.errors import InvalidValue
from registry.domain.results import Synthesis
from registry.queries.listing import Listing
from registry.report import draw, sharing
from registry.report.figures.canvas import FORMATS, render
from registry.report.pages import document
from registry.report.workbook import part_of, workbook
from registry.web.browsing import Asked
from registry.web.site import Live

router = APIRouter()

Suffix = Literal["svg", "pdf", "png"]
_XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


@router.get("/figures/links.{suffix}")
def links(site: Live, suffix: Suffix) -> Response:
    return _figure(sharing(site.registry), suffix, "links")


@router.get("/figures/{id}/{name}.{suffix}")
def figure(site: Live, id: int, name: str, suffix: Suffix) -> Response:
    return _figure(draw(site.registry, site.registry.show(id), name), suffix, f"{name}-{id}")


@router.get("/tables/{kind}.csv")
def table(search: Asked) -> Response:
    return _csv(search.whole())


@router.get("/tables/{id}/studies.csv")
def studies(site: Live, id: int) -> Response:
    if not isinstance(result := site.registry.show(id), Synthesis):
        raise InvalidValue(f"Only a synthesis has a table of studies, and {id} is not one.")
    return _csv(part_of([result], "studies"))


@router.get("/report.html")
def report(site: Live, model: str | None = None) -> Response:
    return _file(document(site.outline(model).snapshot), "text/html")


@router.get("/results.xlsx")
def results(site: Live, model: str | None = None) -> Response:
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
