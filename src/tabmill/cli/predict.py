"""`tabmill predict`."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import polars as pl

from tabmill.cli.screen import notice, progress
from tabmill.errors import counted
from tabmill.model import Model
from tabmill.tables.atomic import refuse_overwriting
from tabmill.tables.files import is_url
from tabmill.tables.write import IfExists, check_destination, write


def run(
    model: str,
    data: str | None,
    output: str | None = None,
    output_table: str | None = None,
    if_exists: IfExists = "fail",
    threads: int | None = None,
    **scoring: Any,
) -> None:
    sides = [*(scoring.get("related") or ()), scoring.get("history")]
    refuse_overwriting([output], [model, data, *sides])
    check_destination(output, table=output_table, if_exists=if_exists)
    frames = Model.opened(model).predict_tables(data, **scoring)
    write_out(frames, output, output_table, if_exists)


def write_out(
    frames: Iterable[pl.DataFrame], output: str | None, table: str | None, if_exists: IfExists
) -> None:
    if output in (None, "-"):
        write(frames, output)
        return
    with progress() as say:
        rows = write(_announced(frames, say), output, table=table, if_exists=if_exists)
    notice(f"Wrote {counted(rows, 'row')} to {f'the table {table}' if is_url(output) else output}.")


def _announced(
    frames: Iterable[pl.DataFrame], say: Callable[[str], None]
) -> Iterator[pl.DataFrame]:
    rows = 0
    for frame in frames:
        rows += frame.height
        say(f"{rows:,} rows")
        yield frame
