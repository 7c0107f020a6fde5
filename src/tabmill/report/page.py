"""Renders templates as pages that need no network."""

import base64
import gzip
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import msgspec
from jinja2 import Environment, PackageLoader

from tabmill.core import display
from tabmill.core.errors import counted, listed
from tabmill.report import charts, wording

COMPRESSION = 4
FILTERS = (
    *(counted, listed, display.number, display.percent, display.shortened),
    *(wording.cell, wording.in_brief, wording.loss, wording.metric_name),
    *(wording.score, wording.sparkline),
)


def render(template: str, **context: Any) -> str:
    return _environment().get_template(template).render(context)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("tabmill.report"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {
        "separators": (",", ":"),
        "default": msgspec.to_builtins,
    }
    environment.globals.update(charts=charts, zip=zip, packed_plotly=_packed_plotly)
    environment.filters.update({function.__name__: function for function in FILTERS})
    return environment


@cache
def _packed_plotly() -> str:
    """The script that the plotly package bundles, small enough to mail. The page unpacks it."""
    package = find_spec("plotly")
    assert package is not None and package.origin is not None
    script = Path(package.origin).parent / "package_data" / "plotly.min.js"
    return base64.b64encode(gzip.compress(script.read_bytes(), COMPRESSION, mtime=0)).decode()
