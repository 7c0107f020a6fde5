"""Copies of LightGBM's C library that only tabmill uses.

The library keeps its thread count in one global, which nearly every call sets, and by which running
calls have sized their buffers. So each thread count gets a copy whose global never changes, and the
application's own `lightgbm` keeps the original to itself.
"""

import ctypes
import os
import shutil
import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

LIBRARY_FILES = {"win32": "bin/lib_lightgbm.dll", "darwin": "lib/lib_lightgbm.dylib"}


@cache
def library_for(threads: int) -> ctypes.CDLL:
    """Every call that takes settings must be given this same `num_threads`."""
    original = _installed()
    # Loading it finds OpenMP, which may lie beside the original but not beside a copy.
    ctypes.CDLL(str(original))
    library = _copy_of(original)
    library.LGBM_GetLastError.restype = ctypes.c_char_p
    library.LGBM_SetMaxThreads(threads)
    return library


def last_error(library: ctypes.CDLL) -> str:
    """Why a call failed. Running out of memory is raised as Python's own error."""
    cause = library.LGBM_GetLastError().decode(errors="replace").strip()
    if "bad_alloc" in cause or "bad allocation" in cause:
        raise MemoryError
    return cause


def _installed() -> Path:
    package: Any = find_spec("lightgbm")
    shipped = Path(package.origin).parent / LIBRARY_FILES.get(sys.platform, "lib/lib_lightgbm.so")
    if shipped.exists():
        return shipped
    # Conda keeps the library elsewhere, and only the package knows where.
    from lightgbm.libpath import _find_lib_path

    return Path(_find_lib_path()[0])


def _copy_of(original: Path) -> ctypes.CDLL:
    if hasattr(os, "memfd_create"):
        # In memory, since a container may have no folder to write to. The descriptor stays open,
        # because the loader would take a later copy under the same number for this one.
        path = f"/proc/self/fd/{os.memfd_create(original.name)}"
        return ctypes.CDLL(shutil.copyfile(original, path))
    with TemporaryDirectory(prefix="tabmill-", ignore_cleanup_errors=True) as folder:
        return ctypes.CDLL(shutil.copy(original, folder))
