"""Puts the application together, and serves it."""

import contextlib
import errno
import ipaddress
import secrets
import signal
import socket

import uvicorn
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles

from pipeline import terminal
from pipeline.errors import Mistake, explaining_storage
from pipeline.serve import matching, pages
from pipeline.serve.guards import LARGEST_REQUEST, Guards, is_wildcard
from pipeline.serve.session import Session
from pipeline.storage.location import Location


def serve(folder: Location, host: str, port: int) -> None:
    """Serve the result until the process is interrupted. Port 0 stands for any free one."""
    with explaining_storage():
        session = Session(folder)
    with contextlib.closing(session), _listening(host, port) as listener:
        with terminal.working("Opening the result"):
            session.desk()
        address, port = listener.getsockname()[:2]
        token = secrets.token_urlsafe(24)
        app = application(session, token, host, port)
        # Nothing is logged of a request, since the address of a search holds a name.
        config = uvicorn.Config(app, log_config=None, access_log=False, ws="none", lifespan="off")
        if not ipaddress.ip_address(address).is_loopback:
            terminal.note("Other machines can reach this server, and nothing is encrypted.")
        # Uvicorn passes a signal on when it has stopped, and this one would skip the cleaning up.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with contextlib.suppress(KeyboardInterrupt):
            terminal.say(f"http://{_in_a_url(host)}:{port}/?token={token}")
            terminal.note("Open that address in a browser. Ctrl+C stops the server.")
            uvicorn.Server(config).run([listener])


def application(session: Session, token: str, host: str, port: int) -> Starlette:
    static = Mount("/static", StaticFiles(packages=[(__package__, "static")]))
    guards = [
        Middleware(Guards, token, host, port),
        Middleware(RequestBodyLimitMiddleware, LARGEST_REQUEST),
    ]
    app = Starlette(routes=[*matching.routes(session), *pages.ROUTES, static], middleware=guards)
    app.state.session = session
    return app


def _listening(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise Mistake(
                f"Port {port} is in use. Choose another --port, or leave it out."
            ) from None
        raise Mistake(f"Cannot listen on {host}, port {port}: {error.strerror}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)  # or answers wait 40 ms
    return listener


def _in_a_url(host: str) -> str:
    if is_wildcard(host):
        return socket.gethostname()
    return f"[{host}]" if ":" in host else host
