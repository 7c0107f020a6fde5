"""`tabmill export`."""

from tabmill.api import load
from tabmill.cli.screen import notice
from tabmill.tables.atomic import refuse_overwriting


def run(model: str, output: str, dialect: str | None, source: str | None) -> None:
    refuse_overwriting([output], [model])
    load(model).export(output, dialect=dialect, source=source)
    notice(f"Wrote {output}.")
