"""Where jobs run."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import NamedTuple

from threadpoolctl import threadpool_limits

from tabmill.cluster import Cluster
from tabmill.search.candidate import Fitted, Job
from tabmill.search.workbench import Workbench

Submit = Callable[[Job], "Future[Fitted]"]


class Pool(NamedTuple):
    slots: int
    """How many jobs run at once."""

    opened: Callable[[Workbench], AbstractContextManager[Submit]]
    shares_cores: bool = True
    """Whether one job can use the cores of idle slots."""

    as_at_first: Callable[[float], float] = float
    """From the work that is allowed now to what was when a resumed run chose its folds."""


def threads(count: int) -> Pool:
    @contextmanager
    def opened(bench: Workbench) -> Iterator[Submit]:
        # OpenMP keeps its limit for each thread apart.
        one_core = partial(threadpool_limits, 1, "openmp")
        with ThreadPoolExecutor(count, initializer=one_core) as executor:
            try:
                yield lambda job: executor.submit(bench.perform, job)
            finally:
                _stop(bench)

    return Pool(count, opened)


def workers(cluster: Cluster) -> Pool:
    deadly = Fitted(status="skipped", reason="workers died trying it, probably for lack of memory")
    opened = partial(cluster.sharing, work=Workbench.perform, stop=_stop, if_deadly=deadly)
    return Pool(cluster.slots, opened, shares_cores=False)


def _stop(bench: Workbench) -> None:
    bench.stopped.set()
