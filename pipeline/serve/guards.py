"""Decides which requests are served at all, and tells the browser what a page may do."""

import ipaddress
import secrets
import socket

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LARGEST_REQUEST = 2**20
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; "
    "connect-src 'self'; img-src data:; form-action 'self'; frame-ancestors 'none'; "
    "base-uri 'none'",
    "Cache-Control": "no-store",  # A browser's cache would keep the records of erased people.
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guards:
    """Middleware that lets a request pass only with the token, and from no other site."""

    def __init__(self, app: ASGIApp, token: str, host: str, port: int) -> None:
        self.app, self.token = app, token
        self.cookie = f"dwm-{port}"  # A browser shares cookies between the ports of a host.
        self.hosts = {"localhost", "127.0.0.1", "::1", host.lower()}
        self.is_on_every_address = is_wildcard(host)
        if self.is_on_every_address:
            self.hosts.add(socket.gethostname().lower())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = HTTPConnection(scope)
        is_invited = self._is_token(request.query_params.get("token", ""))
        refusal = self._refusal(request, is_invited)

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(HEADERS)
                if is_invited and not refusal:
                    cookie = f"{self.cookie}={self.token}; Path=/; HttpOnly; SameSite=Strict"
                    headers.append("Set-Cookie", cookie)
            await send(message)

        await (refusal or self.app)(scope, receive, with_headers)

    def _refusal(self, request: HTTPConnection, is_invited: bool) -> Response | None:
        host = request.headers.get("host", "")
        if not self._is_known(host):
            return PlainTextResponse("This server does not go by that name. See --host.", 400)
        if _is_from_another_site(request, host, is_invited):
            return PlainTextResponse("Requests from other sites are refused.", 403)
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        given = bearer if scheme.lower() == "bearer" else request.cookies.get(self.cookie, "")
        if not (is_invited or self._is_token(given)):
            text = "Open the address that Serve has printed, with its token."
            return PlainTextResponse(text, 401, {"WWW-Authenticate": "Bearer"})
        return None

    def _is_token(self, text: str) -> bool:
        return secrets.compare_digest(text.encode(), self.token.encode())

    def _is_known(self, host: str) -> bool:
        """Any other name may be a stranger's that has been pointed at this machine."""
        name, _, port = host.rpartition(":")
        name = (name if port.isdigit() else host).strip("[]").lower()
        return name in self.hosts or (self.is_on_every_address and _address(name) is not None)


def _is_from_another_site(request: HTTPConnection, host: str, is_invited: bool) -> bool:
    """A link with the token may be followed from anywhere, such as a terminal in a web page."""
    headers = request.headers
    if headers.get("origin", f"http://{host}") not in (f"http://{host}", f"https://{host}"):
        return True
    is_link = request.scope["method"] == "GET" and headers.get("sec-fetch-mode") == "navigate"
    is_ours = headers.get("sec-fetch-site", "none") in ("none", "same-origin")
    return not (is_ours or (is_link and is_invited))


def is_wildcard(host: str) -> bool:
    return (address := _address(host)) is not None and address.is_unspecified


def _address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None
