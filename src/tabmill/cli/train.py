"""`tabmill train`."""

import shlex
import signal
import sys
from pathlib import Path
from typing import Any

import msgspec

from tabmill.cli.outputs import unused_path
from tabmill.cli.screen import notice, print_json, progress, show
from tabmill.core import clock
from tabmill.model import Model
from tabmill.options import Options
from tabmill.related.runtime.table import related_tables
from tabmill.report.terminal import card_view, summary_view
from tabmill.tables.atomic import check_writable, refuse_overwriting
from tabmill.tables.files import as_path
from tabmill.training.config import options_from


def run(
    data: str,
    config: str | None = None,
    save_config: str | None = None,
    json: bool = False,
    verbose: bool = False,
    **given: Any,
) -> None:
    called = clock.now()
    options = options_from(given, config)
    if options.output is None:
        source = as_path(data)
        stem = source.name.partition(".")[0] if source else ""
        options = msgspec.structs.replace(options, output=unused_path(stem or "model", ".tabmill"))
    refuse_overwriting([*options.outputs, save_config], [data, config, *options.inputs])
    if save_config:
        check_writable(save_config)
    from tabmill.training.run import Interrupted
    from tabmill.training.run import run as train

    try:
        with progress() as say:
            trained = train(data, options, say, called)
    except Interrupted as interruption:
        _offer(interruption.model, Path(options.output))
        raise
    if save_config:
        trained.model.save_config(save_config)
    if json:
        print_json(trained.model.summary)
        notice(f"Saved {options.output}.")
        return
    full = bool(verbose)
    show(summary_view(trained.model.summary, trained.repairs, trained.findings, full=full))
    if trained.model.scorer.card:
        show(card_view(trained.model.scorecard()))
    print(_what_next(options, trained.model))


def _what_next(options: Options, model: Model) -> str:
    saved = " and ".join(map(str, options.outputs))
    data = "" if options.horizon and not options.known else " NEW_DATA"
    passed = {side.origin for side in related_tables(model.scorer.sides) if side.must_be_passed}
    data += "".join(f" --related {shlex.quote(f'NEW_{name.upper()}')}" for name in sorted(passed))
    if options.encoding and data:
        data += f" --encoding {shlex.quote(options.encoding)}"
    command = f"tabmill predict {shlex.quote(str(options.output))}{data} -o predictions.csv"
    return f"\nSaved {saved}. Next:\n  {command}"


def _offer(model: Model, output: Path) -> None:
    summary = model.summary
    path = unused_path(str(output.with_suffix("")) + "-interrupted", ".tabmill")
    best = f"The best model so far scores {summary['metric']} {summary['score']:.4g}."
    if sys.stdin.isatty() and sys.stderr.isatty():
        # Under Polars' handler, reading the answer would sleep through a second Ctrl-C.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        print(f"{best} Save it as {path}? [Y/n] ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower().startswith("n"):
            return
    else:
        notice(best)
    model.save(path)
    notice(f"Saved {path}. To go on with the search, run the same command with --resume.")
