"""How many cores the running code may use, and a map over them."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, cached_property
from threading import Lock, Thread
from typing import TYPE_CHECKING, Any, TypeVar

import polars as pl

from tabmill.core.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

# Below this, handing the interpreter lock between threads costs more than the work.
ROWS_WORTH_A_THREAD = 20_000

SECONDS_FOR_POLARS_TO_ANSWER = 5.0

_FIRST_PROCESS = os.getpid()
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


def check_polars_threads() -> None:
    """After a fork, Polars would wait for ever on threads that only the parent has."""
    if os.getpid() != _FIRST_PROCESS and not _polars_answers(os.getpid()):
        raise InputError(
            "This process was forked after Polars had started its threads, so it cannot work on "
            'tables. Start workers with the method "spawn", or load the model after the fork.'
        )


@cache
def _polars_answers(process: int) -> bool:
    probe = Thread(target=pl.LazyFrame({"a": range(50_000)}).group_by("a").len().collect)
    probe.daemon = True
    probe.start()
    probe.join(SECONDS_FOR_POLARS_TO_ANSWER)
    return not probe.is_alive()


class _OneBlasThread:
    """BLAS's own threads spin against ours. Its limit is process-wide, so users are counted."""

    def __init__(self) -> None:
        self._lock, self._users = Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._limits = _blas().limit(limits=1)
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limits.restore_original_limits()


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


one_blas_thread = _OneBlasThread()

if TYPE_CHECKING:
    cached_unlocked = cached_property
else:

    class cached_unlocked(cached_property):
        """Python 3.11's holds one lock for all objects, so threads on columns would take turns."""

        def __get__(self, owner, _=None):
            if owner is None:
                return self
            return vars(owner).setdefault(self.attrname, self.func(owner))


def each(work: Callable[[Item], Result], items: Sequence[Item], rows: int) -> list[Result]:
    """Map `work` over `items` of `rows` rows each, on threads where that pays."""
    workers = min(thread_count(), len(items)) if rows >= ROWS_WORTH_A_THREAD else 1
    if workers <= 1:
        return [work(item) for item in items]
    with ThreadPoolExecutor(workers, initializer=_limit.set, initargs=(1,)) as pool:
        return list(pool.map(work, items))
