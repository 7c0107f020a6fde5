"""Parquet files, whole or a slice at a time."""

from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl

from tabmill.tables.cells import Cells
from tabmill.tables.files import File
from tabmill.tables.frames import frame_from_polars
from tabmill.tables.limits import check_cells, check_width

BATCH_CELLS = 4_000_000
BATCH_ROWS = range(1_000, 250_001)


@contextmanager
def scanning(file: File) -> Iterator[tuple[pl.LazyFrame, int]]:
    """The file, not yet read, and its number of rows."""
    try:
        scan = pl.scan_parquet(file.path_or_bytes(), glob=False, hive_partitioning=False)
        check_width(len(scan.collect_schema()), file.name)
        yield scan, scan.select(pl.len()).collect().item()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise file.damaged("Parquet file", error) from error


def read_parquet(file: File, whole: bool) -> Iterator[Cells]:
    with scanning(file) as (scan, rows):
        fitting = BATCH_CELLS // max(len(scan.collect_schema()), 1)
        step = rows + 1 if whole else min(max(fitting, BATCH_ROWS[0]), BATCH_ROWS[-1])
        # Each slice is a query of its own, so the pages that one maps are let go before the next.
        for start in range(0, max(rows, 1), step):
            frame = frame_from_polars(scan.slice(start, step).collect())
            check_cells(frame, file.name, start + 1)
            yield Cells(frame, file.name, start + 1)
