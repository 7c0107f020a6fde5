"""The socket and the process that serves it."""

import os
import signal
import socket
import warnings
from collections.abc import Callable
from ipaddress import ip_address

import uvicorn
from starlette.types import ASGIApp

from tabmill.core.errors import InputError, quoted

TOKEN_VARIABLE = "TABMILL_TOKEN"
PORTS = range(2**16)
SECONDS_TO_FINISH = 120


def listening(host: str, port: int, token: str | None) -> socket.socket:
    if port not in PORTS:
        raise InputError(f"--port cannot be {port}. Give up to {PORTS[-1]}, or 0 for any free one.")
    try:
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
    except (OSError, UnicodeError):
        raise InputError(f"--host {quoted(host)} is no address. Try 127.0.0.1.") from None
    if token is None and not ip_address(address[0]).is_loopback:
        raise InputError(
            f"On {quoted(host)}, other machines could use the model. Put a long random token in "
            f"the environment variable {TOKEN_VARIABLE}, or leave --host out."
        )
    try:
        listener = socket.create_server(address, family=family)
    except OSError as failure:
        raise InputError(
            f"Cannot listen on port {port} of {host}: {os.strerror(failure.errno or 0).lower()}. "
            "Choose another with --port or --host."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port, *_ = listener.getsockname()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def serve(app: ASGIApp, listener: socket.socket, announce: Callable[[], None]) -> None:
    """Serve until SIGTERM or Ctrl-C, and then until the requests under way are answered."""
    config = uvicorn.Config(
        app,
        log_level="error",
        access_log=False,
        lifespan="off",
        ws="none",
        proxy_headers=False,
        timeout_graceful_shutdown=SECONDS_TO_FINISH,
    )
    server = uvicorn.Server(config)
    # uvicorn raises the signal again once it has stopped. This makes that a normal exit.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, server.handle_exit)
    announce()
    # Warnings quote cells, which must stay out of logs.
    with warnings.catch_warnings(action="ignore"):
        server.run([listener])
