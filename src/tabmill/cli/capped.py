"""Running short of memory ends in a message, even where a library would abort the process.

Under `ulimit -v` the system refuses memory, and Polars, LightGBM and BLAS end the process when it
does. No handler can turn that into an exit code, so the command runs in a child that is watched.
"""

import atexit
import errno
import os
import re
import select
import signal
import sys
from functools import cache

BAD_INPUT = 2
WATCHED = "TABMILL_WATCHED"

_REFUSED = re.compile(
    r"bad_alloc|failed to map segment|cannot allocate|can't start new thread|spawn.*thread"
    r"|temporarily unavailable|out of memory|ThreadPoolBuildError",
    re.IGNORECASE,
)
_PR_SET_PDEATHSIG = 1


@cache
def _cap() -> int | None:
    """The bytes that `ulimit` allows, if it sets a limit. Only Linux enforces one.

    It is asked at the start, since `resource` may be past importing once memory has run out.
    """
    if sys.platform != "linux":
        return None
    import resource

    limits = (resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
    return min((limit for limit in limits if limit > 0), default=None)


def needs_child() -> bool:
    """Whether memory is capped, and this is not already the child.

    The child also arranges here to tell its parent when it ends in good order.
    """
    if pipe := os.environ.pop(WATCHED, None):
        atexit.register(os.write, int(pipe), b".")
    return _cap() is not None and not pipe


def is_lack_of_memory(failure: BaseException) -> bool:
    if isinstance(failure, MemoryError) or getattr(failure, "errno", None) == errno.ENOMEM:
        return True
    if _cap() is None:
        return False
    cause = failure.__cause__ or failure.__context__
    is_own = isinstance(failure, SystemError) or _REFUSED.search(str(failure)) is not None
    return is_own or (cause is not None and is_lack_of_memory(cause))


def out_of_memory() -> int:
    cap = _cap()
    limit = f" under the limit of {cap / 2**30:.1f} GB that ulimit sets" if cap else ""
    print(
        f"tabmill: There was not enough memory{limit}. Allow more, use fewer --threads, or give "
        "fewer rows or columns.",
        file=sys.stderr,
    )
    return BAD_INPUT


def run_in_child() -> int:
    """Runs the command in a child, which gets this process's signals and ends with it."""
    import ctypes
    import subprocess

    # By default each thread's allocators reserve hundreds of megabytes of addresses.
    pools = ",".join(filter(None, [os.environ.get("_RJEM_MALLOC_CONF"), "narenas:1,retain:false"]))
    settings = {"MALLOC_ARENA_MAX": "1", "_RJEM_MALLOC_CONF": pools, "RUST_BACKTRACE": "0"}
    awaited = {signal.SIGCHLD, signal.SIGINT, signal.SIGTERM}
    signal.pthread_sigmask(signal.SIG_BLOCK, awaited)

    ours, theirs = os.pipe2(os.O_NONBLOCK)

    def prepare() -> None:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, awaited)
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)

    child = subprocess.Popen(
        [sys.executable, *sys.orig_argv[1:]],
        env=os.environ | settings | {WATCHED: str(theirs)},
        close_fds=False,
        preexec_fn=prepare,
    )
    while child.poll() is None:
        received = signal.sigwaitinfo(awaited)
        # Ctrl-C comes from no process, and reaches the child by itself.
        if received.si_signo != signal.SIGCHLD and received.si_pid:
            child.send_signal(received.si_signo)
    was_orderly = bool(select.select([ours], [], [], 0)[0])
    was_stopped = -child.returncode in (*awaited, signal.SIGKILL, signal.SIGHUP, signal.SIGPIPE)
    if child.returncode and not (was_orderly or was_stopped):
        return out_of_memory()
    return child.returncode if child.returncode >= 0 else 128 - child.returncode
