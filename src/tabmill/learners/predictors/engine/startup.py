"""Decides when a process has enough trees to score that loading Numba pays.

Until then LightGBM's own library scores them, with the same results.
"""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

import numpy as np

from tabmill.learners.predictors.engine.forest import Forest

if TYPE_CHECKING:
    from tabmill.learners.predictors.engine.blocks import BlockForest

FEWEST_ROWS_WORTH_LOADING, MICROSECONDS_WORTH_LOADING = 2_000, 1_000_000
"""Loading takes half a second, and a few seconds the first time, when it also compiles."""

FEWEST_ROWS_TO_SUM, FEWEST_ROWS_TO_EXPLAIN = 500, 32
"""For fewer, preparing a forest would take longer than the library takes to score them."""

_microseconds = 0.0


def expect_work(rows: int, microseconds_a_row: float) -> None:
    """Count work that a user asked for. Training counts none, so its budget pays no compiler."""
    global _microseconds
    if rows >= FEWEST_ROWS_WORTH_LOADING:
        _microseconds += rows * microseconds_a_row


def is_worth_loading() -> bool:
    return _microseconds >= MICROSECONDS_WORTH_LOADING and _can_load()


@cache
def _can_load() -> bool:
    """Numba refuses a NumPy that is newer than itself, and needs room under `ulimit -v`."""
    try:
        import_module("numba")
    except (ImportError, OSError):
        return False
    return True


def for_blocks(forest: Forest, values: np.ndarray) -> "BlockForest":
    from tabmill.learners.predictors.engine.blocks import BlockForest

    return BlockForest(forest, values)
