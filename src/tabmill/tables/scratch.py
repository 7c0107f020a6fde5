"""Hidden temporary files and folders, which a later run removes if this one is killed."""

import os
import re
import secrets
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

_NAME = re.compile(r"\.tabmill-[0-9a-f]{12}(\.[^.]*)?")


@contextmanager
def scratch(folder: Path, create: Callable[[Path], object], suffix: str = "") -> Iterator[Path]:
    """A new path in `folder`, locked while in use. The system unlocks it however a run ends."""
    for old in folder.glob(".tabmill-*"):
        if _NAME.fullmatch(old.name):
            with suppress(OSError), _locked(old, wait=False):
                _remove(old)
    with ExitStack() as held:
        path = None
        # Another run may remove it in the moment before it is locked.
        while path is None or not path.exists():
            path = folder / f".tabmill-{secrets.token_hex(6)}{suffix}"
            held.callback(_remove, path)
            create(path)
            # Where there are no locks, no other run can take one either.
            with suppress(OSError):
                held.enter_context(_locked(path, wait=True))
        yield path


@contextmanager
def _locked(path: Path, wait: bool) -> Iterator[None]:
    if sys.platform == "win32":
        raise OSError("Windows has no advisory locks.")
    import fcntl

    descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield
    finally:
        os.close(descriptor)


def _remove(path: Path) -> None:
    with suppress(OSError):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
