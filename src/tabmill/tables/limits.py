"""The largest tables that are read. Anything larger is nearly always a file read wrongly."""

from collections.abc import Iterable

import polars as pl

from tabmill.core.errors import InputError, quoted
from tabmill.core.memory import in_units, memory_limit, room
from tabmill.tables.names import nameless

MAX_COLUMNS = 60_000
MAX_CELL_LENGTH = 1_000_000
MAX_LINE_BYTES = 64 * 2**20
MAX_NESTING = 100
MAX_SHEET_CELLS = 100_000_000
MAX_WORKBOOK_BYTES = 4 * 2**30
MAX_PACKING, PACKING_COUNTS_FROM = 100, 512 * 2**20
"""Real tables pack to between a third and a thirtieth of their size."""

ALWAYS_FITS = 128 * 2**20
TEXT_CELL_BYTES = 16
"""What Polars keeps for each cell of text. A short text fits inside it."""


def memory_of(frame: pl.DataFrame) -> float:
    return frame.estimated_size() + TEXT_CELL_BYTES * frame.height * frame.dtypes.count(pl.String())


def fits(size: float) -> bool:
    return size <= ALWAYS_FITS or size <= room()


def check_fits(size: float, name: str, cure: str) -> None:
    """Polars ends the process when it is refused memory, so a reader asks first."""
    if not fits(size):
        raise InputError(
            f"Reading {name} needs at least {in_units(size)} of memory, and the limit of "
            f"{in_units(memory_limit())} leaves {in_units(room())}. {cure}"
        )


def check_packing(unpacked: int, packed: int, name: str, cure: str) -> None:
    if unpacked > max(PACKING_COUNTS_FROM, MAX_PACKING * packed):
        raise InputError(
            f"{name} unpacks to over {PACKING_COUNTS_FROM >> 20} MB and over {MAX_PACKING} times "
            f"its size, which is the limit. {cure}"
        )


def too_deep(name: str) -> InputError:
    return InputError(
        f"{name} holds lists or mappings nested over {MAX_NESTING} deep, which is the limit. "
        "Flatten them, or leave their column out."
    )


def check_nesting(documents: Iterable[object], name: str) -> None:
    layer = [node for node in documents if isinstance(node, list | dict)]
    for _ in range(MAX_NESTING):
        inner = (node.values() if isinstance(node, dict) else node for node in layer)
        layer = [node for nodes in inner for node in nodes if type(node) in (list, dict)]
    if layer:
        raise too_deep(name)


def check_width(columns: int, name: str) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(
            f"{name} has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Check that each record is a row, or keep fewer columns."
        )


def cell_too_long(where: str) -> InputError:
    return InputError(
        f"{where} holds a cell longer than the limit of {MAX_CELL_LENGTH:,} characters. "
        "Shorten it, or leave its column out."
    )


def check_cells(frame: pl.DataFrame, name: str, first_row: int = 1) -> None:
    for heading, column in nameless(frame).items():
        if column.dtype == pl.String and (column.str.len_bytes() > MAX_CELL_LENGTH).any():
            for index in (column.str.len_chars() > MAX_CELL_LENGTH).arg_true():
                raise cell_too_long(f"Row {first_row + index:,} of {quoted(heading)} in {name}")
