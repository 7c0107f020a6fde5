"""Who may ask, how much they may send, and how a refusal reaches them."""

import asyncio
import hmac
import logging
import re
import traceback
from contextlib import suppress
from typing import Any

import msgspec
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tabmill.core.errors import InputError

MOST_BODY_BYTES = 32 * 2**20
SECONDS_TO_DRAIN = 10
OPEN_PATHS = ("/", "/health")
"""These say nothing about the model."""

_LOCAL_HOST = re.compile(r"(localhost|127(\.\d+){3}|\[::1\])(:\d+)?|", re.IGNORECASE)


def json_response(value: Any, status: int = 200, headers: Any = None) -> Response:
    """A JSON response, in which NaN and infinities become null."""
    return Response(msgspec.json.encode(value), status, headers, "application/json")


def too_large(limit: str) -> HTTPException:
    return HTTPException(413, f"The body is over the limit of {limit}. Send the rows in parts.")


class Guard:
    """Checks each request, and turns every fault into a reply of the form `{"error": ...}`."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        body = _Body(receive)
        try:
            self._admit(
                Headers(scope=scope), scope["path"].removeprefix(scope.get("root_path", ""))
            )
            await self._app(scope, body.receive, send)
        except ClientDisconnect:
            return
        except Exception as fault:
            await _refuse(_reply_to(fault), body, send)

    def _admit(self, headers: Headers, path: str) -> None:
        if self._token is None:
            # Otherwise a web page could point its own name at 127.0.0.1 and read the replies.
            if not _LOCAL_HOST.fullmatch(headers.get("host", "")):
                message = (
                    "Without TABMILL_TOKEN set, the Host header must be localhost or 127.0.0.1."
                )
                raise HTTPException(403, message)
        elif path not in OPEN_PATHS and not _bears(headers, self._token):
            message = "Send the service's token in the header Authorization: Bearer TOKEN."
            raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})
        _check_size(int(headers.get("content-length", 0)))


def _bears(headers: Headers, token: str) -> bool:
    scheme, _, given = headers.get("authorization", "").partition(" ")
    matches = hmac.compare_digest(given.strip().encode("latin-1"), token.encode())
    return matches and scheme.lower() == "bearer"


def _check_size(size: int) -> None:
    if size > MOST_BODY_BYTES:
        raise too_large(f"{MOST_BODY_BYTES >> 20} MiB")


class _Body:
    """Counts what arrives, since a chunked body declares no length."""

    def __init__(self, receive: Receive) -> None:
        self._receive, self._size, self._more = receive, 0, True

    async def receive(self) -> Message:
        message = await self._next()
        self._size += len(message.get("body", b""))
        _check_size(self._size)
        return message

    async def _next(self) -> Message:
        message = await self._receive()
        self._more = message.get("more_body", False)
        return message

    async def drain(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(SECONDS_TO_DRAIN):
                while self._more:
                    await self._next()


async def _refuse(reply: Response, body: _Body, send: Send) -> None:
    """A client that is still sending would see a broken connection if it were closed at once."""
    start = {"status": reply.status_code, "headers": reply.raw_headers}
    await send({"type": "http.response.start", **start})
    await send({"type": "http.response.body", "body": reply.body, "more_body": True})
    await body.drain()
    await send({"type": "http.response.body"})


def _reply_to(fault: Exception) -> Response:
    if isinstance(fault, MemoryError):
        fault = too_large("the free memory")
    if isinstance(fault, HTTPException):
        return json_response({"error": fault.detail}, fault.status_code, fault.headers)
    if isinstance(fault, InputError):
        return json_response({"error": _without_flags(fault.message)}, 422)
    # The exception's own message may quote a cell.
    frames = "".join(traceback.format_tb(fault.__traceback__))
    logging.getLogger("tabmill").error("A request failed with %s:\n%s", type(fault), frames)
    return json_response({"error": "The service failed on this request. Its log says where."}, 500)


def _without_flags(message: str) -> str:
    """Name a request's parameters and fields where a message names the command's flags."""
    plain = message.replace("--related FILE, or related=[...] in Python", "--related")
    return re.sub(r"--(reasons|interval|related|history)\b", r'"\1"', plain)


async def pass_on(request: Request, fault: Exception) -> Response:
    """Keeps Starlette from answering its own exceptions in plain text."""
    raise fault
