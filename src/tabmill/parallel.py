"""How many cores the running code may use, and a map over them."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

import polars as pl

Item = TypeVar("Item")
Result = TypeVar("Result")

# Below this, handing the interpreter lock between threads costs more than the work.
ROWS_WORTH_A_THREAD = 20_000

_limit: ContextVar[int | None] = ContextVar("threads", default=None)


def thread_count() -> int:
    return _limit.get() or pl.thread_pool_size()


@contextmanager
def limited_to(threads: int | None) -> Iterator[None]:
    token = _limit.set(threads or _limit.get())
    try:
        yield
    finally:
        _limit.reset(token)


def each(work: Callable[[Item], Result], items: Sequence[Item], rows: int) -> list[Result]:
    """Map `work` over `items` of `rows` rows each, on threads where that pays."""
    workers = min(thread_count(), len(items)) if rows >= ROWS_WORTH_A_THREAD else 1
    if workers <= 1:
        return [work(item) for item in items]
    with ThreadPoolExecutor(workers, initializer=_limit.set, initargs=(1,)) as pool:
        return list(pool.map(work, items))
