"""Tables larger than memory: the rows that `load` gives, a batch at a time."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from tabmill.tables.cells import Cells
from tabmill.tables.csv.dialect import SEPARATORS
from tabmill.tables.files import File, Format, parts, unpack_gzip
from tabmill.tables.layout.spare_columns import find_spare_columns
from tabmill.tables.limits import TEXT_CELL_BYTES, memory_of
from tabmill.tables.load import load_whole
from tabmill.tables.parquet import scanning
from tabmill.tables.sources import ReadOptions, batches_of

SAMPLE_BYTES = 4 * 2**20
SAMPLE_ROWS = 10_000


def stream(
    source: Any,
    *,
    sheet: str | int | None = None,
    header: int | None = None,
    encoding: str | None = None,
    query: str | None = None,
    table: str | None = None,
    expected: Collection[str] = (),
    keep_index: bool = False,
    keep_empty: bool = False,
) -> Iterator[Cells]:
    """At least one batch. Each notice comes once, with the batch that it is about."""
    reading = ReadOptions(sheet, header, encoding, query, table, expected, keep_index, keep_empty)
    if not parts(source):
        yield source if isinstance(source, Cells) else load_whole(source, reading)
        return
    reading = replace(reading, whole=False)

    def second_pass() -> Iterator[Cells]:
        yield from islice(batches_of(source, reading), 1, None)

    spare = None
    for number, batch in enumerate(batches_of(source, reading)):
        spare = spare or find_spare_columns(batch, second_pass(), expected, keep_index)
        yield spare.drop_from(batch, tell=number == 0)


def estimate(source: Any) -> tuple[int, int] | None:
    """About how many rows CSV or Parquet files hold, and the bytes that `load` would need."""
    paths = parts(source)
    sizes = [path.stat().st_size for path in paths]
    if not any(sizes):
        return None
    largest = max(sizes)
    found = _estimate_file(paths[sizes.index(largest)], largest)
    if found is None:
        return None
    rows, memory = (round(figure * sum(sizes) / largest) for figure in found)
    return rows, memory


def _estimate_file(path: Path, size: int) -> tuple[float, float] | None:
    file = File(path.name, path)
    found = file.format()
    if found is Format.PARQUET:
        with scanning(file) as (scan, rows):
            sample = scan.head(SAMPLE_ROWS).collect()
        return rows, memory_of(sample) * rows / max(sample.height, 1)
    if found is not Format.DELIMITED:
        return None
    with file.stored() as raw:
        text = unpack_gzip(raw).read(SAMPLE_BYTES)
        scale = size / raw.tell()
    lines = text.count(b"\n") or text.count(b"\r")
    cells = lines + max(text.count(separator.encode()) for separator in SEPARATORS)
    return max(lines * scale - 1, 0), (len(text) + TEXT_CELL_BYTES * cells) * scale
