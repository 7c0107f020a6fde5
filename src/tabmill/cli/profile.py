"""`tabmill profile`."""

from typing import Any

from tabmill.api import profile
from tabmill.cli.screen import notice, print_json, progress, show
from tabmill.schema.rules import by_column
from tabmill.tables.atomic import check_writable, refuse_overwriting


def run(
    data: str,
    output: str | None,
    json: bool,
    kind: dict[str, str] | None,
    format: dict[str, str] | None,
    **options: Any,
) -> None:
    refuse_overwriting([output], [data, options["against"]])
    if output:
        check_writable(output)
    with progress() as say:
        say("Profiling")
        described = profile(data, columns=by_column(kind=kind, format=format), **options)
    if output:
        described.save(output)
        notice(f"Wrote {output}.")
    if json:
        print_json(described.facts)
    elif not output:
        show(described)
