"""What every route needs: the registry as it is now, the templates, and the addresses."""

from functools import lru_cache
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import Depends, Request
from fastapi.responses import HTMLResponse

from registry.api import Registry
from registry.domain.results import Result
from registry.queries.snapshot import Snapshot
from registry.report.outline import Outline
from registry.report.pages import templates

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
        return HTMLResponse(
            self._templates.get_template(f"{name}.page.html").render(values), status
        )


def _site(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


Live = Annotated[Site, Depends(_site)]
