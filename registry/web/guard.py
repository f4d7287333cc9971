"""Who may read the website."""

from base64 import b64decode
from collections.abc import Awaitable, Callable
from hmac import compare_digest
from ipaddress import ip_address

from fastapi import Request, Response
from fastapi.responses import PlainTextResponse

from registry.domain.errors import RegistryError

_SHORTEST_TOKEN = 16
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; img-src 'self' data:; "
    "style-src 'unsafe-inline'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


class Guard:
    """Lets in only those who give the token.

    It travels in a header that a browser sends to one port alone. A cookie would go to every port
    of the machine, and a query would end up in logs.
    """

    def __init__(self, host: str, token: str) -> None:
        if len(token) < _SHORTEST_TOKEN:
            raise RegistryError(
                f"The token is short enough to guess. Set PKREG_TOKEN to one of at least "
                f"{_SHORTEST_TOKEN} characters, or leave it unset to have one made."
            )
        self._is_local, self._token = _is_loopback(host), token

    async def __call__(
        self, request: Request, respond: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        response = self._refusal(request) or await respond(request)
        response.headers.update(_HEADERS)
        return response

    def _refusal(self, request: Request) -> Response | None:
        # Any web page can point a name of its own at loopback, and then read what is there.
        if self._is_local and not _is_loopback(_named_host(request.headers.get("host", ""))):
            return PlainTextResponse("This registry answers only to localhost.", 400)
        offered = _password(request.headers.get("authorization", ""))
        if not compare_digest(offered, self._token.encode()):
            challenge = {"WWW-Authenticate": 'Basic realm="pk-registry", charset="UTF-8"'}
            return PlainTextResponse("Give any name, and the token as password.", 401, challenge)
        return None


def _is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


def _named_host(header: str) -> str:
    name, _, port = header.rpartition(":")
    return (name if port.isdecimal() else header).strip("[]")


def _password(header: str) -> bytes:
    """A script sends the token as a bearer; a browser asks for it, and sends it as a password."""
    scheme, _, value = header.partition(" ")
    if scheme.lower() == "bearer":
        return value.encode("latin-1")
    try:
        return b64decode(value).partition(b":")[2]
    except ValueError:
        return b""
