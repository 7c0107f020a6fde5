"""`tabmill evaluate`."""

from typing import Any

from tabmill.api import load
from tabmill.cli.screen import notice, print_json, progress, show
from tabmill.report.terminal import evaluation_view
from tabmill.tables.atomic import refuse_overwriting

DECAYED = 1


def run(model: str, data: str, json: bool, check: bool, **options: Any) -> int:
    refuse_overwriting([options["report"]], [model])
    opened = load(model)
    with progress() as say:
        say("Scoring")
        scores = opened.evaluate(data, **options)
    if json:
        print_json(scores)
    else:
        show(evaluation_view(scores, opened.summary, options["by"]))
    if check and scores["decayed"]:
        notice("The check failed: the model has decayed, or its rows have changed.")
        return DECAYED
    return 0
