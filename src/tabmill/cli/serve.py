"""`tabmill serve`."""

import os

from tabmill.api import load
from tabmill.cli.screen import notice
from tabmill.core.errors import import_extra


def run(model: str, port: int, host: str) -> None:
    for module in ("starlette", "uvicorn"):
        import_extra(module, "serve")
    from tabmill.serve.app import application
    from tabmill.serve.server import TOKEN_VARIABLE, listening, serve, url_of

    token = os.environ.get(TOKEN_VARIABLE, "").strip() or None
    app = application(load(model), token)
    with listening(host, port, token) as listener:
        serve(app, listener, lambda: notice(f"Serving {model} at {url_of(listener)}"))
