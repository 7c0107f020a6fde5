"""Keeps each finished job on disk until the model is saved, so that a killed run can go on."""

import os
import shutil
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import polars as pl

from tabmill import __version__
from tabmill.core.errors import InputError, counted, warn
from tabmill.core.findings import Finding, FindingKind
from tabmill.options import flag
from tabmill.recipe import step_key
from tabmill.scoring.file import pack, unpack
from tabmill.search.candidate import Job, JobResult
from tabmill.search.fold_runner import FoldRunner
from tabmill.search.pool import Pool, Submit
from tabmill.training.reading import Source

FREE_TO_CHANGE = (
    "output",
    "report",
    "validation_output",
    "notes",
    "resume",
    "scheduler",
    "threads",
)
MOST_RUNS_KEPT, LONGEST_KEPT_SECONDS = 20, 7 * 24 * 3600
DATA, VERSIONS = "the data", "the version of tabmill or Polars"


class Checkpoints:
    """A run does not depend on it: what cannot be written or read back is done again."""

    def __init__(self, source: Source) -> None:
        output = os.path.realpath(Path(source.options.output).expanduser())
        self._folder = _home() / _digest(output)
        self._resumed = False
        self._reused = self._runners = 0
        marks = _marks(source)
        if source.options.resume:
            self._resume(marks, source.options.output)
        if not self._resumed:
            self._begin(marks)

    def around(self, pool: Pool) -> Pool:
        @contextmanager
        def opened(runner: FoldRunner) -> Iterator[Submit]:
            # Segments have a fold runner each, always in the same order.
            self._runners += 1
            place = (self._runners, _digest(*(fold.held for fold in runner.splits.folds)))
            with pool.opened(runner) as submit:
                yield partial(self._submit, submit, place)

        return pool._replace(opened=opened, as_at_first=self._as_at_first)

    def finish(self) -> None:
        self._remove()
        if self._resumed:
            message = f"Resumed the search, and reused {counted(self._reused, 'finished fit')}."
            warn(Finding(FindingKind.RESUME, None, message))

    def _remove(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def _resume(self, marks: dict[str, str], output: Any) -> None:
        earlier = self._read("marks")
        if earlier is None:
            message = f"There is nothing to resume for {output}, so the search starts afresh."
            warn(Finding(FindingKind.RESUME, None, message))
            return
        changed = [name for name in marks if marks[name] != earlier.get(name)]
        # Many options change how the data is read.
        changed = [name for name in changed if name != DATA] or changed
        if changed:
            raise InputError(
                f"Cannot resume the run that was writing {output}: {' and '.join(changed)} changed "
                "since. Give the same data and options, or leave --resume out to start afresh."
            )
        self._resumed = True

    def _begin(self, marks: dict[str, str]) -> None:
        self._remove()
        with suppress(OSError):
            self._folder.parent.mkdir(0o700, parents=True, exist_ok=True)
            self._folder.mkdir(0o700)
            _remove_stale(self._folder.parent)
        self._write("marks", marks)

    def _as_at_first(self, work: float) -> float:
        earlier: float | None = self._read("work")
        if earlier is None:
            self._write("work", work)
        return work if earlier is None else earlier

    def _submit(self, submit: Submit, place: object, job: Job) -> "Future[JobResult]":
        name = _digest(place, job.candidate.key, job.fold, job.stop_at)
        if self._resumed and (fitted := self._read(name)):
            self._reused += 1
            future: Future[JobResult] = Future()
            future.set_result(fitted)
            return future
        future = submit(job)
        future.add_done_callback(partial(self._record, name))
        return future

    def _record(self, name: str, future: "Future[JobResult]") -> None:
        fitted = None if future.cancelled() or future.exception() else future.result()
        if fitted and not fitted.failure:
            self._write(name, fitted)

    def _read(self, name: str) -> Any:
        with suppress(InputError):
            return unpack(self._folder / name)
        return None

    def _write(self, name: str, value: Any) -> None:
        # Checksums reveal what a power cut tore, so nothing waits for the disk.
        with suppress(OSError, InputError):
            unfinished = self._folder / f"{name}.part"
            unfinished.write_bytes(pack(value, compress=False))
            unfinished.replace(self._folder / name)


def _home() -> Path:
    cache = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA")
    return Path(cache or os.path.expanduser("~/.cache"), "tabmill", "runs")  # noqa: PTH111


def _remove_stale(home: Path) -> None:
    ages = {folder: time.time() - folder.stat().st_mtime for folder in home.iterdir()}
    for place, folder in enumerate(sorted(ages, key=ages.__getitem__)):
        if place >= MOST_RUNS_KEPT or ages[folder] > LONGEST_KEPT_SECONDS:
            shutil.rmtree(folder, ignore_errors=True)


def _marks(source: Source) -> dict[str, str]:
    """A digest of each thing that must not change, under the name that a message gives it."""
    options, table = source.options, source.cleaned.table
    given = msgspec.structs.asdict(options) | {
        "related": [(other.on, other.name, other.time) for other in options.related],
        "recipe": options.recipe and step_key(options.recipe),
        "metric": getattr(options.metric, "__name__", options.metric),
        "like": options.like and options.like.model_id,
        "test": options.test if isinstance(options.test, float) else options.test is None,
    }
    marks = {flag(name): _digest(given[name]) for name in given if name not in FREE_TO_CHANGE}
    columns = table.numbered()
    levels = [dtype.categories.to_list() for dtype in columns.dtypes if isinstance(dtype, pl.Enum)]
    cells = columns.select(pl.all().to_physical()).hash_rows().to_numpy()
    data = _digest(list(table), levels, cells, source.values, source.target.classes, source.rows)
    return marks | {DATA: data, VERSIONS: _digest(__version__, pl.__version__)}


def _digest(*values: Any) -> str:
    digest = sha256()
    for value in values:
        is_array = isinstance(value, np.ndarray)
        digest.update(np.ascontiguousarray(value).data if is_array else ascii(value).encode())
    return digest.hexdigest()[:32]
