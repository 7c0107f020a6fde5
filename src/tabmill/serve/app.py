"""The service's routes."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from tabmill.model import Model
from tabmill.serve.answers import PredictHandler
from tabmill.serve.guard import Guard, json_response, pass_on
from tabmill.serve.openapi import openapi
from tabmill.serve.request import PredictRequest

SMALL_BODY_BYTES = 16 * 2**10
PAGE_POLICY = (
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; "
    "connect-src 'self'; img-src data:; frame-ancestors 'none'"
)


def application(model: Model, token: str | None = None) -> Starlette:
    """Make the scoring service as an ASGI application.

    Parameters
    ----------
    model
        The model to serve.
    token
        The bearer token that requests must send. Without one, the service answers only requests
        that are addressed to this machine.

    Returns
    -------
    starlette.applications.Starlette
        To give to an ASGI server, or to mount under a prefix.

    Examples
    --------
    >>> from tabmill.serve.app import application
    >>> [route.path for route in application(model).routes]
    ['/predict', '/', '/health', '/model', '/openapi.json']
    """
    handle = PredictHandler(model)
    # Large requests queue for a thread of their own, which bounds their memory and leaves the
    # other threads to small ones.
    large_lane = ThreadPoolExecutor(1)

    async def predict(request: Request) -> Response:
        parsed = PredictRequest(await request.body(), request.headers, request.query_params)
        is_small = len(parsed.body) <= SMALL_BODY_BYTES
        if is_small and parsed.is_one_plain_record():
            return handle(parsed)
        lane = None if is_small else large_lane
        return await asyncio.get_running_loop().run_in_executor(lane, handle, parsed)

    page = files(__package__).joinpath("page.html").read_bytes()
    fixed = {
        "/": HTMLResponse(page, headers={"Content-Security-Policy": PAGE_POLICY}),
        "/health": json_response({"status": "ok"}),
        "/model": json_response(model.summary),
        "/openapi.json": json_response(openapi(model, secured=token is not None)),
    }
    routes = [Route(path, _always(response)) for path, response in fixed.items()]
    return Starlette(
        routes=[Route("/predict", predict, methods=["POST"]), *routes],
        middleware=[Middleware(Guard, token)],
        exception_handlers={HTTPException: pass_on},
    )


def _always(response: Response) -> Callable[[Request], Awaitable[Response]]:
    async def reply(request: Request) -> Response:
        # Middleware changes the headers of what it is sent, so each reply has its own.
        return Response(response.body, headers=response.headers)

    return reply
