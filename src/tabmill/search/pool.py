"""Where jobs run."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from typing import NamedTuple

from tabmill.search.candidate import Fitted, Job
from tabmill.search.workbench import Workbench

Submit = Callable[[Job], "Future[Fitted]"]


class Pool(NamedTuple):
    slots: int
    """How many jobs run at once."""

    opened: Callable[[Workbench], AbstractContextManager[Submit]]
    shares_cores: bool = True
    """Whether one job can use the cores of idle slots."""


def threads(count: int) -> Pool:
    @contextmanager
    def opened(bench: Workbench) -> Iterator[Submit]:
        with ThreadPoolExecutor(count) as executor:
            try:
                yield lambda job: executor.submit(bench.perform, job)
            finally:
                bench.stopped.set()

    return Pool(count, opened)
