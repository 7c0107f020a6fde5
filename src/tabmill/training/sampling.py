"""Reads a table whole if it fits in memory, and otherwise streams a sample of it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from tabmill.core.errors import InputError
from tabmill.core.memory import room
from tabmill.options import Options
from tabmill.schema.infer.target import read_target
from tabmill.schema.runtime.inputs import found_names
from tabmill.tables.cells import Cells
from tabmill.tables.load import load_cells
from tabmill.tables.rows import concat_cells, rows_of
from tabmill.tables.stream import estimate, stream

PEAK_OVER_CELLS = 3
"""Training holds the cells, the cleaned table and one fold's features."""

SHARE_OF_WHAT_FITS = 0.7
FEWEST_ROWS, FEWEST_GROUPS = 200, 30
FEWEST_OF_A_CLASS, MOST_CLASSES = 10, 1_000
MOST_OVERSHOOT = 1.5

Batches = Callable[[], Iterator[Cells]]


@dataclass(frozen=True)
class FullTable:
    """The table that a sample came from."""

    rows: int
    size: int
    """The bytes that training on all of it would need."""

    batches: Batches
    unsampled: Callable[[Cells, int], np.ndarray]
    """A mask of a batch's rows that the sample lacks, given the number of rows before it."""

    positions: np.ndarray
    """Where the sample's rows stand in it."""


@dataclass(frozen=True)
class _Draw:
    """Gives each row a ticket from 0 to 1, which the rows of a group share. Low ones are drawn."""

    share: float
    seed: int
    group: str | None
    also: tuple[float, ...] = ()

    def tickets(self, cells: Cells, before: int) -> np.ndarray:
        hashes = pl.Series(np.arange(before, before + cells.frame.height)).hash(self.seed)
        if self.group is not None:
            names = _folded(_column(cells, self.group))
            hashes = hashes.zip_with(names.is_null(), names.hash(self.seed))
        return hashes.to_numpy() / 2.0**64

    def drawn(self, tickets: np.ndarray) -> np.ndarray:
        return (tickets < self.share) | np.isin(tickets, self.also)

    def left(self, cells: Cells, before: int) -> np.ndarray:
        return ~self.drawn(self.tickets(cells, before))


@dataclass
class _Sample:
    cells: Cells
    positions: np.ndarray
    rows: int
    groups: int
    lowest: dict[str, np.ndarray]
    """The lowest tickets of each value of the target, unless it has too many values."""


def load_or_sample(data: Any, options: Options) -> tuple[Cells, FullTable | None]:
    names = ("sheet", "header", "encoding", "query", "table")
    reading: dict[str, Any] = {name: getattr(options, name) for name in names}
    roles = (options.target, options.time, options.group, options.segment, *options.entity)
    reading["expected"] = list(filter(None, roles))
    rows, size = estimate(data) or (0, 0)
    size *= PEAK_OVER_CELLS
    # A history with gaps in it would be another history.
    if size <= room() or rows <= FEWEST_ROWS or options.horizon:
        return load_cells(data, **reading), None

    batches = partial(stream, data, **reading)
    share = max(SHARE_OF_WHAT_FITS * room() / size, FEWEST_ROWS / rows)
    draw, most = _Draw(share, options.seed, options.group), MOST_OVERSHOOT * share * rows
    sample = _drawn(batches, draw, options.target, most) if options.group else None
    if sample is None or sample.groups < FEWEST_GROUPS:
        # Groups too large to be taken whole are thinned, and still never split between folds.
        draw, sample = replace(draw, group=None), None
        sample = _drawn(batches, draw, options.target)
    assert sample is not None
    also = [ticket for low in sample.lowest.values() for ticket in low[low >= share].tolist()]
    if also and _has_classes(sample.cells, options):
        draw, sample = replace(draw, also=tuple(also)), None
        sample = _drawn(batches, draw, options.target)
    assert sample is not None
    return sample.cells, FullTable(sample.rows, size, batches, draw.left, sample.positions)


def _drawn(batches: Batches, draw: _Draw, target: str, most: float = np.inf) -> _Sample | None:
    """None as soon as the sample has more than `most` rows."""
    pieces, groups, rows, taken = [], np.empty(0), 0, 0
    positions: list[np.ndarray] = []
    lowest: dict[str, np.ndarray] = {}
    for cells in batches():
        tickets = draw.tickets(cells, rows)
        drawn = draw.drawn(tickets)
        pieces.append(rows_of(cells, drawn))
        positions.append(rows + np.flatnonzero(drawn))
        groups = np.union1d(groups, tickets[drawn])[:FEWEST_GROUPS]
        rows, taken = rows + len(drawn), taken + int(drawn.sum())
        if taken > most:
            return None
        if len(lowest) <= MOST_CLASSES:
            _note_lowest(lowest, _folded(_column(cells, target)), tickets)
    return _Sample(
        concat_cells(pieces),
        np.concatenate(positions),
        rows,
        len(groups),
        lowest if len(lowest) <= MOST_CLASSES else {},
    )


def _note_lowest(lowest: dict[str, np.ndarray], values: pl.Series, tickets: np.ndarray) -> None:
    rows = pl.DataFrame({"value": values, "ticket": tickets}).drop_nulls()
    found = rows.group_by("value").agg(pl.col("ticket").unique().bottom_k(FEWEST_OF_A_CLASS))
    for value, low in found.head(MOST_CLASSES + 1).iter_rows():
        lowest[value] = np.union1d(lowest.get(value, ()), low)[:FEWEST_OF_A_CLASS]


def _has_classes(sample: Cells, options: Options) -> bool:
    """Rare values of a number are not topped up: that would thicken its tails."""
    if options.task is not None:
        return options.task.has_classes
    try:
        name = found_names(sample.frame.columns, [options.target])[options.target]
        return read_target(sample, name).target.task.has_classes
    except InputError:
        return True


def _column(cells: Cells, name: str) -> pl.Series:
    """Nulls for a column that is missing, which reading the sample will report."""
    found = found_names(cells.frame.columns, [name]).get(name)
    if found is None:
        return pl.repeat(None, cells.frame.height, dtype=pl.String, eager=True)
    return cells.frame.get_column(found).alias("")


def _folded(column: pl.Series) -> pl.Series:
    return column.cast(pl.String).str.strip_chars().str.to_lowercase()
