"""How much memory this process may use."""

import math
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from tabmill.core.errors import InputError, quoted

SETTING = "TABMILL_MEMORY_LIMIT"
CONTROL_GROUPS = Path("/sys/fs/cgroup")
MEMBERSHIP = Path("/proc/self/cgroup")
PROGRAM_BYTES = 400 * 2**20
"""Python, the libraries and the cache of prepared folds."""

UNITS = "BKMGT"


def memory_limit() -> int:
    """The least of the user's setting, the container's limit, `ulimit -v` and the host's memory."""
    import psutil

    limits = [psutil.virtual_memory().total, *_setting(), *_container_limits()]
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        addresses, held = process.rlimit(psutil.RLIMIT_AS)[0], process.memory_info()
        if addresses > 0:
            # Libraries reserve addresses that they never fill, a little differently each run.
            idle = math.ceil((held.vms - held.rss) / PROGRAM_BYTES) * PROGRAM_BYTES
            limits.append(max(addresses - idle, PROGRAM_BYTES))
    return int(min(limits))


def room() -> int:
    """The bytes for data. What is free just now does not count, so that runs can be repeated."""
    limit = memory_limit()
    return max(limit - PROGRAM_BYTES, limit // 4)


def in_units(size: float) -> str:
    power = min(int(math.log(max(size, 1), 1024)), len(UNITS) - 1)
    return f"{size / 1024**power:,.1f} {UNITS[power]}B" if power else f"{size:.0f} bytes"


def _setting() -> Iterator[float]:
    text = os.environ.get(SETTING, "").strip()
    if not text:
        return
    found = re.fullmatch(r"(\d+(?:\.\d+)?) *(?:([KMGT])I?)?B?", text.upper())
    if not found or not float(found[1]):
        raise InputError(f"{SETTING} cannot be {quoted(text)}. Give a size such as 4GB or 500MB.")
    yield float(found[1]) * 1024 ** UNITS.index(found[2] or "B")


def _container_limits() -> Iterator[int]:
    """Of this process's control group and of those above it, in either version."""
    with suppress(OSError):
        for line in MEMBERSHIP.read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            name = "memory.limit_in_bytes" if controllers else "memory.max"
            own = Path(group.lstrip("/"))
            for folder in (own, *own.parents):
                # A group without a limit says "max".
                with suppress(OSError, ValueError):
                    yield int((CONTROL_GROUPS / controllers / folder / name).read_text())
