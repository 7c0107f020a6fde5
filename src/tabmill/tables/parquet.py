"""Parquet files, whole or a slice at a time."""

import base64
import binascii
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import polars as pl

from tabmill.tables.cells import Cells
from tabmill.tables.files import File
from tabmill.tables.frames import frame_from_polars
from tabmill.tables.limits import check_cells, check_width
from tabmill.tables.source_types import stored_columns

BATCH_CELLS = 4_000_000
BATCH_ROWS = range(1_000, 250_001)

_OFFSET_WITH_MINUTES = re.compile(rb"\x06\0\0\0[+-]\d\d:(?!00)\d\d")


@contextmanager
def scanning(file: File) -> Iterator[tuple[pl.LazyFrame, int]]:
    """The file, not yet read, and its number of rows."""
    try:
        content = file.path_or_bytes()
        _allow_its_zones(content)
        scan = pl.scan_parquet(content, glob=False, hive_partitioning=False)
        check_width(len(scan.collect_schema()), file.name)
        yield scan, scan.select(pl.len()).collect().item()
    except (
        pl.exceptions.PolarsError,
        pl.exceptions.PanicException,
        OSError,
        binascii.Error,
    ) as error:
        raise file.damaged("Parquet file", error) from error


def _allow_its_zones(content: Any) -> None:
    """Polars knows zones only by name or by whole hours, and panics at +05:30 unless told so."""
    schema = pl.read_parquet_metadata(content).get("ARROW:schema", "")
    if _OFFSET_WITH_MINUTES.search(base64.b64decode(schema)):
        os.environ["POLARS_IGNORE_TIMEZONE_PARSE_ERROR"] = "1"


def read_parquet(file: File, whole: bool, as_stored: bool) -> Iterator[Cells]:
    with scanning(file) as (scan, rows):
        fitting = BATCH_CELLS // max(len(scan.collect_schema()), 1)
        step = rows + 1 if whole else min(max(fitting, BATCH_ROWS[0]), BATCH_ROWS[-1])
        # Each slice is a query of its own, so the pages that one maps are let go before the next.
        for start in range(0, max(rows, 1), step):
            typed = scan.slice(start, step).collect()
            frame = frame_from_polars(typed)
            check_cells(frame, file.name, start + 1)
            stored = stored_columns(typed, frame.columns) if as_stored else {}
            del typed
            yield Cells(frame, file.name, start + 1, stored=stored)
