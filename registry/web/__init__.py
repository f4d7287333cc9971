"""The report's pages as a live, read-only website, with a JSON API."""

import secrets
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import quote

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from registry.api import Registry
from registry.bundled import __version__
from registry.domain.errors import InvalidValue, RegistryError
from registry.web import downloads, pages
from registry.web.guard import Guard
from registry.web.site import Site

_ABOUT = "External validations of locked pharmacokinetic models. Read-only; no participant rows."


def application(registry: Registry, host: str = "127.0.0.1", token: str | None = None) -> FastAPI:
    """The site for the address `host`. Its `state.token` is the one given, or else a new one."""
    # The interactive documentation would fetch its scripts from elsewhere.
    app = FastAPI(
        title="pk-registry", version=__version__, description=_ABOUT, docs_url=None, redoc_url=None
    )
    app.state.site, app.state.token = Site(registry), token or secrets.token_urlsafe()
    app.middleware("http")(Guard(host, app.state.token))
    app.include_router(downloads.api)
    for router in (pages.router, downloads.files):
        app.include_router(router, include_in_schema=False)
    for kind in (RegistryError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _explained)
    return app


def run(
    registry: Registry, host: str, port: int, token: str | None, announce: Callable[[str], None]
) -> None:
    """Serve until interrupted. `announce` gets the address as a link that signs in."""
    app = application(registry, host, token)
    family, name = (socket.AF_INET6, f"[{host}]") if ":" in host else (socket.AF_INET, host)
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        advice = "Choose another --port or --host."
        raise RegistryError(f"Cannot listen on {name}:{port}: {error.strerror}. {advice}") from None
    # A token that the user chose outlives this run, so it stays out of the logs of a service.
    login = f"pkreg:{quote(app.state.token, safe='')}@" if not token or sys.stdout.isatty() else ""
    announce(f"http://{login}{name}:{listener.getsockname()[1]}/")
    with listener, suppress(KeyboardInterrupt):
        uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])


def _explained(request: Request, error: Exception) -> Response:
    match error:
        case HTTPException():
            status, message = error.status_code, error.detail
        case RequestValidationError():
            faults = (f"{fault['loc'][-1]}: {fault['msg']}." for fault in error.errors())
            status, message = 422, " ".join(faults)
        case _:
            status, message = 404 if isinstance(error, InvalidValue) else 503, str(error)
    if request.url.path.startswith(downloads.api.prefix):
        return JSONResponse({"detail": message}, status)
    site: Site = request.app.state.site
    return site.page("error", status, message=message)
