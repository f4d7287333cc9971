"""The search that a request's query asks for. Pages, downloads and the API filter alike."""

from collections.abc import Iterator
from typing import Annotated

from fastapi import Depends, HTTPException, Path, Query, Request

from registry.domain.errors import InvalidValue
from registry.queries.listing import KINDS, Search
from registry.web.site import Live

LOGS = ("runs", "history")
_NOT_COLUMNS = ("q", "as_of", "offset", "limit")


def _search(
    site: Live,
    request: Request,
    kind: Annotated[str, Path(json_schema_extra={"enum": [*KINDS]})],
    q: Annotated[str, Query(description="Keep rows that hold this text in any column.")] = "",
    as_of: Annotated[str, Query(description="As it was then (ISO 8601).")] = "",
) -> Iterator[Search]:
    pairs = request.query_params.multi_items()
    where = [(name, value) for name, value in pairs if value and name not in _NOT_COLUMNS]
    try:
        yield Search(site.registry.database, kind, where, as_of or None, q, kind in LOGS)
    except InvalidValue as error:
        raise HTTPException(400 if kind in KINDS else 404, str(error)) from None


def turned(request: Request, offset: int, total: int) -> str | None:
    """The address of the page that starts at `offset`, if there is one."""
    query = request.url.include_query_params(offset=offset).query
    return f"{request.url.path}?{query}" if 0 <= offset < total else None


Asked = Annotated[Search, Depends(_search)]
