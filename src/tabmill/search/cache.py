"""Keeps prepared folds between jobs, within a limit on memory."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from threading import Lock
from typing import Any, TypeVar

import numpy as np

Value = TypeVar("Value")

LEAST_BYTES, MOST_BYTES, TIMES_THE_TABLE = 40 * 2**20, 128 * 2**20, 4


@dataclass
class _Entry:
    making: Lock = field(default_factory=Lock)
    value: Any = None
    size: int = 0


class Cache:
    """Forgets what was used longest ago. A thread that wants a value in the making waits."""

    def __init__(self, table_bytes: int) -> None:
        self._limit = min(max(TIMES_THE_TABLE * table_bytes, LEAST_BYTES), MOST_BYTES)
        self._entries: OrderedDict[Hashable, _Entry] = OrderedDict()
        self._lock = Lock()

    def get(self, key: Hashable, make: Callable[..., Value], *arguments: Any) -> Value:
        with self._lock:
            entry = self._entries.setdefault(key, _Entry())
            self._entries.move_to_end(key)
        with entry.making:
            if entry.value is None:
                entry.value = make(*arguments)
                entry.size = _size(entry.value)
                self._trim()
            value: Value = entry.value
            return value

    def _trim(self) -> None:
        with self._lock:
            total = sum(entry.size for entry in self._entries.values())
            while total > self._limit and len(self._entries) > 1:
                total -= self._entries.popitem(last=False)[1].size


def _size(value: Any) -> int:
    """Of a tuple of matrices, or of a stage, whose columns it mostly shares with others."""
    if not isinstance(value, tuple):
        return 3 * len(value.training.table) * (value.training.table.height + value.held.height)
    dense = sum(item.nbytes for item in value if isinstance(item, np.ndarray))
    return dense + sum(8 * item.nnz for item in value if hasattr(item, "nnz"))
