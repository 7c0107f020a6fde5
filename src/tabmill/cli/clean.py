"""`tabmill clean`."""

from typing import Any

from tabmill.api import load
from tabmill.cli.outputs import check_output, write_out
from tabmill.cli.screen import notice
from tabmill.schema.export import export
from tabmill.schema.rules import by_column, column_rules
from tabmill.tables.write import IfExists


def run(
    data: str,
    like: str | None,
    output: str | None,
    output_table: str | None,
    if_exists: IfExists,
    kind: dict[str, str] | None,
    format: dict[str, str] | None,
    **reading: Any,
) -> None:
    check_output(output, output_table, if_exists, data, [like], reading)
    rules = column_rules(by_column(kind=kind, format=format))
    plan = load(like).scorer.reading if like else None
    frames, notices = export(data, rules, plan, reading)
    for line in notices:
        notice(line)
    write_out(frames, output, output_table, if_exists)
