"""The `tabmill` command. Nothing heavy is imported until the arguments have been read."""

import gc
import io
import os
import signal
import sys
import tomllib
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from tabmill.cli.capped import (
    BAD_INPUT,
    is_lack_of_memory,
    needs_child,
    out_of_memory,
    run_in_child,
)
from tabmill.cli.parser import parser
from tabmill.core.errors import InputError, TabmillWarning

THREAD_SETTINGS = (
    "POLARS_MAX_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
)
INTERRUPTED, CLOSED_PIPE = 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    arguments = vars(parser().parse_args(argv))
    command = arguments.pop("command")
    if (threads := _threads(arguments)) > 0:
        os.environ.update(dict.fromkeys(THREAD_SETTINGS, str(threads)))
    if command == "train":
        # Polars' allocator would hold on to the cells that cleaning lets go of.
        os.environ.setdefault("_RJEM_MALLOC_CONF", "dirty_decay_ms:200,muzzy_decay_ms:0")
    else:
        arguments.pop("threads", None)
    if argv is None and needs_child():
        return run_in_child()
    previous = signal.signal(signal.SIGTERM, _exit_cleanly)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", TabmillWarning)
            warnings.showwarning = _print_warning
            with _uncollected() if argv is None else nullcontext():
                module = import_module(f"tabmill.cli.{command}")
            status = module.run(**arguments)
            sys.stdout.flush()
    except InputError as fault:
        print(f"tabmill: {fault.message}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        print("tabmill: interrupted.", file=sys.stderr)
        return INTERRUPTED
    except BaseException as failure:
        if is_lack_of_memory(failure):
            return out_of_memory()
        if not isinstance(failure, OSError):
            raise
        # Python would fail again when it flushes standard output on the way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(failure, BrokenPipeError):
            return CLOSED_PIPE
        print(f"tabmill: {failure}. Check the path, and the free space.", file=sys.stderr)
        return BAD_INPUT
    finally:
        signal.signal(signal.SIGTERM, previous)
    return status or 0


@contextmanager
def _uncollected() -> Iterator[None]:
    """What imports make lasts as long as the process, so the collector need never look at it."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _print_warning(message: Warning | str, *_: object, **__: object) -> None:
    """A warning's own text names Python's keywords, and its findings name the flags."""
    findings = message.findings if isinstance(message, TabmillWarning) else ()
    print(*findings or [message], file=sys.stderr)


def _threads(arguments: Mapping[str, Any]) -> int:
    """The threads asked for, or 0.

    Libraries size their pools on import, which is before the config is properly read.
    """
    threads = arguments.get("threads")
    if threads is None and arguments.get("config"):
        with suppress(OSError, ValueError):
            threads = tomllib.loads(Path(arguments["config"]).read_text("utf-8-sig")).get("threads")
    return threads if type(threads) is int else 0


def _exit_cleanly(number: int, _: object) -> None:
    """Unwinding removes any half-written file."""
    raise SystemExit(128 + number)
