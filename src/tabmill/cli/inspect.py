"""`tabmill inspect`."""

from tabmill.api import load
from tabmill.cli.screen import notice, print_json, show
from tabmill.report.terminal import card_view, columns_view, summary_view
from tabmill.tables.atomic import refuse_overwriting


def run(model: str, json: bool, report: str | None, save_config: str | None) -> None:
    refuse_overwriting([report, save_config], [model])
    opened = load(model)
    for path, write in ((report, opened.report), (save_config, opened.save_config)):
        if path:
            write(path)
            notice(f"Wrote {path}.")
    if json:
        print_json(opened.summary)
    elif not (report or save_config):
        card = [card_view(opened.scorecard())] if opened.scorer.card else []
        show(summary_view(opened.summary, full=True), *card, columns_view(opened.summary))
        print(f"Model id {opened.bundle.model_id}")
