"""`tabmill evaluate`."""

from pathlib import Path
from typing import Any

from tabmill.cli.screen import console, print_json, progress
from tabmill.model import Model
from tabmill.report.terminal import evaluation_view


def run(model: str, data: str, json: bool, threads: int | None, **inputs: Any) -> None:
    opened = Model.opened(Path(model))
    with progress() as say:
        say("Scoring")
        scores = opened.evaluate(data, **inputs)
    if json:
        print_json(scores)
    else:
        console().print(evaluation_view(scores, opened.summary))
