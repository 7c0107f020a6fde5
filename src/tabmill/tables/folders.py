"""Which files of a folder are the parts of its table."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from tabmill.core.errors import InputError, quoted

PART_ENDINGS = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet", ".pq", ".parq")
VERSIONED = {
    "_delta_log": "Delta Lake",
    ".hoodie": "Hudi",
    "metadata/*.metadata.json": "Iceberg",
    "delete_delta_[0-9]*": "transactional Hive",
}
"""Their folders keep the files of deleted and superseded rows."""

_NUMBERED_PART = re.compile(r"(part-|data_)?\d[^.]*(\.gz)?", re.IGNORECASE)
"""As Hive, Spark, Athena and Redshift name them: 000000_0, part-00000, 0000_part_00."""

_SIDE_FILE = re.compile(
    r"readme.*|thumbs\.db|desktop\.ini|.*(\.crc|\.md|\$folder\$)", re.IGNORECASE
)


def parts_in(folder: Path) -> list[Path]:
    """In the order of their names. A part that cannot be reached is an error."""
    try:
        real = folder.resolve()
        for inner, outer in zip([real, *real.parents], real.parents, strict=False):
            if "=" not in inner.name:
                break
            _refuse_versioned(outer)
        found = list(_walk(folder, (real,), is_partition=False))
    except OSError as error:
        raise InputError(
            f"Cannot read {quoted(error.filename, 300)}: {error.strerror}. Its rows would be "
            "missing, so check its permissions or the link, or move it out of the folder."
        ) from error
    return sorted(found, key=lambda part: re.sub(r"\d+", lambda n: n[0].zfill(20), str(part)))


def _walk(folder: Path, above: tuple[Path, ...], is_partition: bool) -> Iterator[Path]:
    """`above` holds where the table's folder, and each one down to this, really lies."""
    paths = list(folder.iterdir())
    _refuse_versioned(folder)
    for path in paths:
        name = path.name
        if name.startswith(".") or (name.startswith("_") and "=" not in name):
            continue
        status = path.stat()
        if path.is_dir():
            real = Path(os.path.realpath(path))
            is_loop = any(outer.is_relative_to(real) for outer in above)
            # A link such as `latest` repeats a partition that is read under its own name.
            is_alias = path.is_symlink() and "=" not in name and _is_listed(real, above[0])
            if not is_loop and not is_alias:
                yield from _walk(path, (*above, real), is_partition or "=" in name)
        elif path.is_file() and status.st_size and _is_part(path, is_partition):
            yield path


def _is_listed(path: Path, root: Path) -> bool:
    steps = path.relative_to(root).parts if path.is_relative_to(root) else ()
    return bool(steps) and not any(step.startswith((".", "_")) for step in steps)


def _is_part(path: Path, is_partition: bool) -> bool:
    if path.name.lower().endswith(PART_ENDINGS) or _NUMBERED_PART.fullmatch(path.name):
        return True
    if _SIDE_FILE.fullmatch(path.name):
        return False
    if is_partition:
        return True
    with path.open("rb") as file:
        return file.read(4) == b"PAR1"


def _refuse_versioned(folder: Path) -> None:
    for marker, kind in VERSIONED.items():
        if any(folder.glob(marker)):
            raise InputError(
                f"{quoted(folder, 300)} is a {kind} table, whose files also hold deleted and "
                "superseded rows. Export its current rows to Parquet, and pass that."
            )
