"""Where a command's results go."""

from collections.abc import Callable, Iterable, Iterator
from itertools import count
from pathlib import Path

import polars as pl

from tabmill.cli.screen import notice, progress
from tabmill.errors import counted
from tabmill.tables.files import is_url
from tabmill.tables.write import IfExists, write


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


def unused_path(stem: str, suffix: str = "") -> Path:
    """A name that was not asked for never replaces a file."""
    names = (f"{stem}{f'-{number}' if number > 1 else ''}{suffix}" for number in count(1))
    return next(Path(name) for name in names if not Path(name).exists())
