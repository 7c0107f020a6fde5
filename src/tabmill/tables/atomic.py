"""Output files that appear whole or not at all, and never over an input."""

import errno
import io
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from tabmill.core.errors import InputError
from tabmill.tables.database.urls import sqlite_file
from tabmill.tables.files import STANDARD_STREAM, as_path, is_url, parts
from tabmill.tables.scratch import scratch

_FULL = "the disk is full. Free some space, or write somewhere else"
_FORBIDDEN = "permission was denied. Close it if it is open, or write somewhere else"
_NO_FOLDER = "its folder does not exist. Create the folder, or correct the path"
_CAUSES = {
    errno.ENOSPC: _FULL,
    errno.EDQUOT: _FULL,
    errno.EACCES: _FORBIDDEN,
    errno.EPERM: _FORBIDDEN,
    errno.ENOENT: _NO_FOLDER,
    errno.ENOTDIR: _NO_FOLDER,
    errno.EISDIR: "it is a folder. Name a file inside it",
}
_DESCRIPTORS = ("/dev/std", "/dev/fd/", "/proc/self/fd/")


@contextmanager
def writing(name: object) -> Iterator[None]:
    """Turn the system's refusal to write into a message. A closed pipe is the caller's matter."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        unusual = f"{error.strerror or error}. Write somewhere else"
        cause = _CAUSES.get(error.errno or 0, unusual)
        raise InputError(f"Cannot write {name}: {cause}.") from error


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A temporary path to write to, which takes the place of `path` if the block succeeds."""
    target = Path(path).expanduser()
    check_writable(target)
    with writing(path):
        if _is_stream(target):
            yield target
            return
        target = Path(os.path.realpath(target))
        with scratch(
            target.parent, partial(Path.touch, exist_ok=False), target.suffix
        ) as temporary:
            if target.exists():
                shutil.copymode(target, temporary)
            yield temporary
            with temporary.open("rb+") as written:
                os.fsync(written.fileno())
            temporary.replace(target)


def check_writable(path: str | os.PathLike[str]) -> None:
    """Refuse now, before long work, a path that `replacing` would refuse afterwards."""
    if is_url(path):
        raise InputError("Only a table can be written to a database. Give a file's path instead.")
    with writing(path):
        given = Path(path).expanduser()
        if _is_stream(given):
            return
        target = Path(os.path.realpath(given))
        if target.is_dir():
            raise OSError(errno.EISDIR, "")
        if not target.parent.is_dir():
            raise OSError(errno.ENOENT, "")
        if any(p.exists() and not os.access(p, os.W_OK) for p in (target.parent, target)):
            raise OSError(errno.EACCES, "")


def _is_stream(path: Path) -> bool:
    """A device or a pipe, which is written to where it is."""
    if path.as_posix().startswith(_DESCRIPTORS):
        return True
    return path.exists() and not path.is_file() and not path.is_dir()


def refuse_overwriting(outputs: Iterable[object], inputs: Iterable[object]) -> None:
    """Refuse an output that is an input or another output, by whatever path or link."""
    read = {identity for source in inputs for identity in _identities(source)}
    written = set()
    for output in outputs:
        path = as_path(output)
        with writing(output):
            if path is None or _is_stream(path):
                continue
            identity = _identity(path)
        if identity in read:
            raise InputError(
                f"{output} is also an input, and would be lost. Write to another path."
            )
        if identity in written:
            raise InputError(f"Two outputs would both be written to {output}. Give each its own.")
        written.add(identity)


def _identities(source: object) -> Iterator[object]:
    """Every file that a source's rows come from."""
    files = parts(source)
    if is_url(source) and (database := sqlite_file(source)):
        files = [database]
    for file in files:
        yield _identity(file)
    # SQLite keeps the latest rows beside its file.
    for ending in ("-wal", "-journal") if len(files) == 1 else ():
        yield _identity(Path(os.path.realpath(files[0]) + ending))
    stream = sys.stdin if isinstance(source, str) and source == STANDARD_STREAM else source
    if isinstance(stream, io.IOBase):
        with suppress(OSError, ValueError):
            status = os.fstat(stream.fileno())
            yield status.st_dev, status.st_ino


def _identity(path: Path) -> object:
    if not os.path.exists(path):  # noqa: PTH110
        return os.path.realpath(path)
    status = path.stat()
    return status.st_dev, status.st_ino
