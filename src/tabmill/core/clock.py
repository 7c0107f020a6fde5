"""The clock that budgets and deadlines are read from."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_source: Callable[[], float] = time.monotonic


def now() -> float:
    """Seconds since an arbitrary moment. They never run backwards."""
    return _source()


@contextmanager
def replaced_by(source: Callable[[], float]) -> Iterator[None]:
    """Read the time from `source` on every thread, so that a test decides how fast it passes."""
    global _source
    previous, _source = _source, source
    try:
        yield
    finally:
        _source = previous
