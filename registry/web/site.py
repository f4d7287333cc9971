"""What every route needs: the registry, the templates, the addresses and the search."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import Depends, HTTPException, Path, Query, Request
from fastapi.responses import HTMLResponse

from registry.api import Registry
from registry.domain.errors import InvalidValue
from registry.domain.results import Result
from registry.queries.listing import KINDS, Search
from registry.queries.snapshot import Snapshot
from registry.report.outline import Outline
from registry.report.pages import templates

LOGS = ("runs", "history")
_NOT_COLUMNS = ("q", "as_of", "offset", "limit")
_MODELS_KEPT = 8


class Addresses:
    """A name travels in the query, where no character of it can be taken for part of a path."""

    is_live = True

    def model(self, name: str) -> str:
        return f"/model?{urlencode({'name': name})}"

    def study(self, name: str) -> str:
        return f"/study?{urlencode({'name': name})}"

    def stored(self, id: int) -> str:
        return f"/show/{id}"

    def figures(self, result: Result, name: str) -> list[str]:
        return [f"/figures/{result.id}/{name}.svg"]

    def sharing(self) -> str:
        return "/figures/links.svg"


class Site:
    def __init__(self, registry: Registry) -> None:
        self.registry = registry
        self._templates = templates("registry.web")
        self._templates.globals["to"] = Addresses()
        self._outline = lru_cache(_MODELS_KEPT)(Outline)
        self._entry: object = None

    def outline(self, model: str | None = None) -> Outline:
        """Kept until the audit log grows, which every change makes it do."""
        snapshot = Snapshot.of(self.registry.database, model)
        if snapshot.entry != self._entry:
            self._entry = snapshot.entry
            self._outline.cache_clear()
        return self._outline(snapshot)

    def page(self, name: str, status: int = 200, /, **values: Any) -> HTMLResponse:
        template = self._templates.get_template(f"{name}.page.html")
        return HTMLResponse(template.render(values), status)


def _site(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


CurrentSite = Annotated[Site, Depends(_site)]


def _search(
    site: CurrentSite,
    request: Request,
    kind: Annotated[str, Path(json_schema_extra={"enum": [*KINDS]})],
    q: Annotated[str, Query(description="Keep rows that hold this text in any column.")] = "",
    as_of: Annotated[str, Query(description="As it was then (ISO 8601).")] = "",
) -> Iterator[Search]:
    """What the query asks for. Pages, downloads and the API filter alike."""
    pairs = request.query_params.multi_items()
    where = [(name, value) for name, value in pairs if value and name not in _NOT_COLUMNS]
    try:
        yield Search(site.registry.database, kind, where, as_of or None, q, kind in LOGS)
    except InvalidValue as error:
        raise HTTPException(400 if kind in KINDS else 404, str(error)) from None


def page_address(request: Request, offset: int, total: int) -> str | None:
    """The address of the page that starts at `offset`, if there is one."""
    query = request.url.include_query_params(offset=offset).query
    return f"{request.url.path}?{query}" if 0 <= offset < total else None


AskedSearch = Annotated[Search, Depends(_search)]
