"""Decides when a process has enough to score that loading Numba pays.

Until then LightGBM's own library and NumPy do the work, with the same results.
"""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., object])

FEWEST_ROWS_WORTH_LOADING, MICROSECONDS_WORTH_LOADING = 2_000, 1_000_000
"""Loading takes half a second, and a few seconds the first time, when it also compiles."""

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


def compiled(function: Function, *, any_order: bool = False) -> Function:
    """This loads Numba. With `any_order`, sums may be added up in another order."""
    import numba

    rules = {"contract", "reassoc"} if any_order else {"contract"}
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": rules}
    try:
        return cast(Function, numba.njit(function, cache=True, **options))
    except RuntimeError:
        # No folder can be written to, so each process compiles for itself.
        return cast(Function, numba.njit(function, **options))
