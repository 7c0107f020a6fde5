"""`tabmill clean`."""

from pathlib import Path
from typing import Any

import polars as pl

from tabmill.cleaning.clean import clean
from tabmill.cleaning.present import presented
from tabmill.cleaning.redundancy import repeated_rows, uninformative
from tabmill.cleaning.rules import by_column, column_rules
from tabmill.cli.predict import write_out
from tabmill.cli.screen import notice
from tabmill.errors import counted, quoted
from tabmill.model import Model
from tabmill.tables.atomic import refuse_overwriting
from tabmill.tables.load import load
from tabmill.tables.write import IfExists, check_destination


def run(
    data: str,
    like: str | None,
    output: str | None,
    output_table: str | None,
    if_exists: IfExists,
    kind: dict[str, str] | None,
    format: dict[str, str] | None,
    threads: int | None,
    **reading: Any,
) -> None:
    refuse_overwriting([output], [data, like])
    check_destination(output, table=output_table, if_exists=if_exists)
    rules = column_rules(by_column(kind=kind, format=format))
    plan = Model.opened(Path(like)).scorer.reading if like else None
    cells = load(data, expected=plan.inputs if plan else tuple(rules), **reading)
    cleaned = clean(cells, rules, plan)
    repeats = repeated_rows(cleaned.table, cleaned.kinds)
    for line in (*cells.notices, *cleaned.findings, *cleaned.repairs):
        notice(line)
    for name, reason in uninformative(cleaned.table, cleaned.kinds).items():
        notice(f"{quoted(name)} is kept, but training would set it aside: {reason}.")
    if repeats.any():
        notice(f"Dropped {counted(int(repeats.sum()), 'row')} repeated with the same identifier.")
    write_out([presented(cleaned).filter(pl.Series(~repeats))], output, output_table, if_exists)
