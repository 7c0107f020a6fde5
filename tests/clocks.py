"""A clock for tests, so that no outcome depends on how fast or busy the machine is."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock

from tabmill.core import clock

TICK = 2**-10
"""About a millisecond, and exact as a float."""


class FakeClock:
    """Advances by a tick at each reading. Learners read it every round, so it follows the work.

    With `threads=1` the readings come in a fixed order, and a run with a budget repeats exactly.
    """

    def __init__(self, tick: float) -> None:
        self.tick, self.elapsed = tick, 0.0
        self._lock = Lock()

    def __call__(self) -> float:
        return self.advance(self.tick)

    def advance(self, seconds: float) -> float:
        with self._lock:
            self.elapsed += seconds
            return self.elapsed


@contextmanager
def fake_clock(tick: float = TICK) -> Iterator[FakeClock]:
    """Budgets and deadlines read a new clock that starts at 0. With no tick, it stands still."""
    fake = FakeClock(tick)
    with clock.replaced_by(fake):
        yield fake
