"""Keeps the jobs that run side by side within the memory that is left for them."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Condition

from tabmill.core.memory import in_units, memory_limit, room
from tabmill.learners.base import Workload
from tabmill.search.candidate import Candidate
from tabmill.search.feature_sets import feature_count
from tabmill.search.shape import TableShape

ALWAYS_ALLOWED = 32 * 2**20

BYTES_A_ROW, BYTES_A_PREDICTION = 40, 32
MOST_FILLED_FEATURES_A_COLUMN = 12


class TooLarge(MemoryError):
    """A job that was not started."""


class Memory:
    def __init__(self, table_bytes: int) -> None:
        self._whole = self._free = max(room() - table_bytes, ALWAYS_ALLOWED)
        self._changed = Condition()

    @contextmanager
    def taken(self, size: int) -> Iterator[None]:
        """Waits for other jobs to end, so that what is skipped does not depend on the cores."""
        if size > self._whole:
            raise TooLarge(
                f"it needs about {in_units(size)} of memory, and the limit of "
                f"{in_units(memory_limit())} leaves {in_units(self._whole)}"
            )
        with self._changed:
            self._changed.wait_for(lambda: size <= self._free)
            self._free -= size
        try:
            yield
        finally:
            with self._changed:
                self._free += size
                self._changed.notify_all()


def bytes_needed(candidate: Candidate, shape: TableShape, columns: int, rows: int) -> int:
    """About the most bytes that a fit holds, with `rows` to learn from and to validate on."""
    learner, features = candidate.learner, feature_count(candidate.features, shape)
    settings = {**learner.defaults(shape.rows, max(features, 1), shape.task), **candidate.settings}
    filled = features
    if learner.accepts_sparse:
        filled = min(features, MOST_FILLED_FEATURES_A_COLUMN * columns)
    per_row = filled * learner.bytes_a_cell + BYTES_A_ROW + BYTES_A_PREDICTION * shape.width
    work = Workload(shape.rows, features, shape.width, rows - shape.rows)
    return int(rows * per_row + learner.working_bytes(work, settings))
