"""`tabmill predict`."""

from typing import Any

from tabmill.cli.outputs import write_out
from tabmill.model import Model
from tabmill.tables.atomic import refuse_overwriting
from tabmill.tables.write import IfExists, check_destination


def run(
    model: str,
    data: str | None,
    output: str | None,
    output_table: str | None,
    if_exists: IfExists,
    **scoring: Any,
) -> None:
    sides = [*(scoring.get("related") or ()), scoring.get("history")]
    refuse_overwriting([output], [model, data, *sides])
    check_destination(output, table=output_table, if_exists=if_exists)
    frames = Model.opened(model).predict_tables(data, **scoring)
    write_out(frames, output, output_table, if_exists)
