"""Data goes to standard output; progress and notices go to standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
from rich.console import Console, RenderableType
from rich.text import Text

from tabmill.core.display import visible

PIPED_WIDTH = 1_000
SECONDS_BETWEEN_LOG_LINES = 15


def show(*views: RenderableType) -> None:
    """Print in colour on a terminal; otherwise as plain text whose sentences are not wrapped."""
    width = None if sys.stdout.isatty() else PIPED_WIDTH
    console = Console(width=width, markup=False, emoji=False, highlight=False)
    with console.capture() as captured:
        console.print(*views)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


def notice(message: object) -> None:
    print(visible(message), file=sys.stderr)


def print_json(facts: Any) -> None:
    print(msgspec.json.format(msgspec.json.encode(facts)).decode())


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """A spinner in a terminal; elsewhere a line now and then, once the work has proved long."""
    started = logged = time.monotonic()

    def timed(stage: str) -> str:
        return f"{visible(stage)} ({time.monotonic() - started:.0f} s)"

    def log(stage: str) -> None:
        nonlocal logged
        if time.monotonic() - logged >= SECONDS_BETWEEN_LOG_LINES:
            logged = time.monotonic()
            notice(timed(stage))

    if not sys.stderr.isatty():
        yield log
        return
    with Console(stderr=True).status("Starting", refresh_per_second=6) as status:
        yield lambda stage: status.update(Text(timed(stage)))
