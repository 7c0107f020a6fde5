"""`tabmill evaluate`."""

from typing import Any

from tabmill.api import load
from tabmill.cli.screen import print_json, progress, show
from tabmill.report.terminal import evaluation_view


def run(model: str, data: str, json: bool, **inputs: Any) -> None:
    opened = load(model)
    with progress() as say:
        say("Scoring")
        scores = opened.evaluate(data, **inputs)
    if json:
        print_json(scores)
    else:
        show(evaluation_view(scores, opened.summary))
