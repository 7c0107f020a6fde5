"""The clock that budgets, deadlines and latencies are read from."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# On Windows, `time.monotonic` may move in steps of 16 ms, which is longer than a small fit.
_source: Callable[[], float] = time.perf_counter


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
