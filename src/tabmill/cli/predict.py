"""`tabmill predict`."""

from dataclasses import replace
from typing import Any

from tabmill.api import load
from tabmill.cli.outputs import check_output, origin_of, write_out
from tabmill.model.output import is_estimate
from tabmill.tables.write import IfExists


def run(
    model: str,
    data: str | None,
    output: str | None,
    output_table: str | None,
    if_exists: IfExists,
    **scoring: Any,
) -> None:
    sides = [*(scoring.get("related") or ()), scoring.get("history")]
    check_output(output, output_table, if_exists, data, [model, *sides], scoring)
    frames = load(model).predict_tables(data, **scoring)
    origin = replace(origin_of(data, scoring, output), is_estimate=is_estimate)
    write_out(frames, output, output_table, if_exists, origin)
