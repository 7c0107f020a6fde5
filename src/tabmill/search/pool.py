"""Where jobs run."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import NamedTuple

from threadpoolctl import threadpool_limits

from tabmill.core.cluster import Cluster
from tabmill.core.status import Status
from tabmill.search.candidate import Job, JobResult
from tabmill.search.fold_runner import FoldRunner

Submit = Callable[[Job], "Future[JobResult]"]


class Pool(NamedTuple):
    slots: int
    """How many jobs run at once."""

    opened: Callable[[FoldRunner], AbstractContextManager[Submit]]
    shares_cores: bool = True
    """Whether one job can use the cores of idle slots."""

    as_at_first: Callable[[float], float] = float
    """From the work that is allowed now to what was when a resumed run chose its folds."""


def threads(count: int) -> Pool:
    @contextmanager
    def opened(runner: FoldRunner) -> Iterator[Submit]:
        # OpenMP keeps its limit for each thread apart.
        one_core = partial(threadpool_limits, 1, "openmp")
        with ThreadPoolExecutor(count, initializer=one_core) as executor:
            try:
                yield lambda job: executor.submit(runner.perform, job)
            finally:
                _stop(runner)

    return Pool(count, opened)


def workers(cluster: Cluster) -> Pool:
    deadly = JobResult(
        failure=Status.SKIPPED, reason="workers died trying it, probably for lack of memory"
    )
    opened = partial(cluster.sharing, work=FoldRunner.perform, stop=_stop, if_deadly=deadly)
    return Pool(cluster.slots, opened, shares_cores=False)


def _stop(runner: FoldRunner) -> None:
    runner.stopped.set()
