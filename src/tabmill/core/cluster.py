"""Work on a Dask cluster that someone else runs."""

import logging
import pickle
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from threading import Event, Lock
from typing import Any
from uuid import uuid4

from threadpoolctl import threadpool_limits

from tabmill import __version__
from tabmill.core.errors import InputError, import_extra, quoted

SECONDS_TO_CONNECT = 4
SECONDS_FOR_A_FIRST_WORKER, SECONDS_WITHOUT_WORKERS = 15, 120
SECONDS_BETWEEN_CHECKS = 2

Work = Callable[[Any, Any], Any]
"""A function of the shared value and one item, which workers can import."""


@contextmanager
def connected(address: str | None) -> Iterator["Cluster | None"]:
    if not address:
        yield None
        return
    distributed = import_extra("distributed", "dask")
    try:
        client = distributed.Client(address, timeout=SECONDS_TO_CONNECT)
    except (OSError, ValueError, TypeError, RuntimeError) as failure:
        raise InputError(
            f"Cannot reach a Dask scheduler at {quoted(address)}. Give --scheduler the address "
            "that dask scheduler prints, such as tcp://10.0.0.5:8786, and check that it is running."
        ) from failure
    # Dask would log a traceback beside the message that a lost scheduler gets.
    log = logging.getLogger("distributed.client")
    was_disabled, log.disabled = log.disabled, True
    try:
        with warnings.catch_warnings():
            # Data goes through the scheduler on purpose: there it outlives any worker.
            warnings.filterwarnings("ignore", "Sending large graph")
            yield Cluster(client, address)
    finally:
        client.close()
        log.disabled = was_disabled


class Cluster:
    def __init__(self, client: Any, address: str) -> None:
        self.client, self._name = client, f"The cluster at {quoted(address)}"
        self._check_workers()
        self.slots: int = max(sum(client.nthreads().values()), 1)

    def _check_workers(self) -> None:
        # Defined here so that it travels whole, to workers that may lack tabmill.
        def version() -> str:
            return str(__import__("tabmill").__version__)

        try:
            self.client.wait_for_workers(1, timeout=SECONDS_FOR_A_FIRST_WORKER)
        except TimeoutError:
            raise InputError(f"{self._name} has no workers. Start some with dask worker.") from None
        for worker, found in self.client.run(version, on_error="return").items():
            if found != __version__ and not isinstance(found, OSError):
                raise InputError(
                    f"The worker {worker} does not have tabmill {__version__}. "
                    "Install the same version on every worker."
                )

    @contextmanager
    def sharing(
        self,
        value: Any,
        work: Work,
        stop: Callable[[Any], None] | None = None,
        if_deadly: Any = None,
    ) -> Iterator[Callable[[Any], "Future[Any]"]]:
        """Send `value` once, and give a function that starts `work` on it and an item.

        At the end each worker calls `stop` on its copy, and lets it go. `if_deadly` is the result
        of work that ends every worker that tries it.
        """
        from distributed import KilledWorker

        token, ended = uuid4().hex, Event()
        packed = import_extra("cloudpickle", "dask").dumps(value)
        shared = self.client.submit(partial(pickle.loads, packed), key=f"shared-{token}")
        del packed

        def result(item: Any) -> Any:
            try:
                return self._awaited(partial(_on_worker, token, work, item), shared, ended)
            except KilledWorker:
                if if_deadly is None:
                    raise InputError(
                        f"{self._name} keeps losing workers. Give them more memory."
                    ) from None
                return if_deadly

        waiters = ThreadPoolExecutor(2 * self.slots)
        try:
            yield lambda item: waiters.submit(result, item)
        finally:
            ended.set()
            waiters.shutdown(wait=False, cancel_futures=True)
            if self.client.status == "running":
                with suppress(OSError):
                    self.client.run(_forget, token, stop, on_error="ignore")

    def mapped(self, value: Any, work: Work, items: Iterable[Any]) -> Iterator[tuple[Any, Any]]:
        """Each item with its result, in order. Only a few are under way at a time."""
        running: deque[tuple[Any, Future[Any]]] = deque()
        with self.sharing(value, work) as start:
            for item in items:
                running.append((item, start(item)))
                if len(running) > self.slots:
                    first, future = running.popleft()
                    yield first, future.result()
            for item, future in running:
                yield item, future.result()

    def _awaited(self, call: Callable[[Any], Any], shared: Any, ended: Event) -> Any:
        try:
            future = self.client.submit(call, shared, key=f"tabmill-{uuid4().hex}")
            staffed = time.monotonic()
            while not future.done() and not ended.is_set():
                with suppress(TimeoutError):
                    future.exception(timeout=SECONDS_BETWEEN_CHECKS)
                if future.done() or self.client.nthreads():
                    staffed = time.monotonic()
                elif time.monotonic() - staffed > SECONDS_WITHOUT_WORKERS:
                    raise InputError(f"{self._name} has lost every worker. Start some again.")
            return None if ended.is_set() else future.result()
        except Exception as failure:
            if self.client.status == "running" and not isinstance(failure, OSError):
                raise
            raise InputError(f"{self._name} stopped answering. Check its scheduler.") from failure


# Dask drops a worker's idle copy of a value, and with it whatever the value has cached.
_kept: dict[str, Any] = {}
_keeping = Lock()


def _on_worker(token: str, work: Work, item: Any, value: Any) -> Any:
    with _keeping:
        if token not in _kept:
            _kept.clear()
            threadpool_limits(1)
        value = _kept.setdefault(token, value)
    return work(value, item)


def _forget(token: str, stop: Callable[[Any], None] | None) -> None:
    value = _kept.pop(token, None)
    if stop and value is not None:
        stop(value)
