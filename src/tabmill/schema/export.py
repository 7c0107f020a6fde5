"""A cleaned copy of a table of any length, with all that is to be said about it."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from tabmill.core.errors import counted, quoted
from tabmill.core.memory import room
from tabmill.kinds import STRINGS
from tabmill.plan.plan import Plan
from tabmill.schema.clean import clean
from tabmill.schema.cleaned import Cleaned, ColumnRule, Repair
from tabmill.schema.file_style import in_style_of
from tabmill.schema.infer.column import with_text_companion
from tabmill.schema.output_types import to_output_types
from tabmill.schema.redundancy import RepeatedRowsOnDisk, find_uninformative, repeated_rows
from tabmill.schema.runtime.parse import Parse, RepairKind
from tabmill.tables.cells import Cells
from tabmill.tables.load import load_cells
from tabmill.tables.rows import concat_cells, rows_of
from tabmill.tables.stream import estimate, stream

MOST_BYTES_CLEANED_WHOLE, PEAK_OVER_CELLS = 256 * 2**20, 4
SAMPLE_BYTES, FEWEST_SAMPLED_ROWS, ROWS_IN_A_RUN = 32 * 2**20, 2_000, 200


class Export(NamedTuple):
    """The cleaned rows, and what to tell the user."""

    frames: Iterable[pl.DataFrame]
    notices: list[object]


def export(
    data: Any, rules: Mapping[str, ColumnRule], like: Plan | None, reading: Mapping[str, Any]
) -> Export:
    """Clean `data`, in batches if it is large, and drop rows repeated with their identifier."""
    reading = {**reading, "expected": like.inputs if like else tuple(rules)}
    rows, size = estimate(data) or (0, 0)
    most = min(MOST_BYTES_CLEANED_WHOLE, room() / PEAK_OVER_CELLS)
    if size > most and rows > FEWEST_SAMPLED_ROWS:
        share = max(min(SAMPLE_BYTES, most) / size, FEWEST_SAMPLED_ROWS / rows)
        return _in_batches(partial(stream, data, **reading), share, rules, like)
    cells = load_cells(data, **reading)
    if like:
        cells, like = in_style_of(cells, like)
    cleaned = clean(cells, rules, like)
    repeats = repeated_rows(cleaned.table, cleaned.kinds)
    notices = [*cells.notices, *_remarks(cleaned, int(repeats.sum()))]
    return Export([to_output_types(cleaned).filter(pl.Series(~repeats))], notices)


def _remarks(cleaned: Cleaned, repeats: int) -> Iterator[object]:
    yield from (*cleaned.findings, *cleaned.repairs)
    for name, reason in find_uninformative(cleaned.table, cleaned.kinds).items():
        yield f"{quoted(name)} is kept, but training would set it aside: {reason}."
    if repeats:
        yield f"Dropped {counted(repeats, 'row')} repeated with the same identifier."


def _in_batches(
    batches: Callable[[], Iterator[Cells]],
    share: float,
    rules: Mapping[str, ColumnRule],
    like: Plan | None,
) -> Export:
    """One pass decides formats, one finds repairs, repeats and types, and one gives the rows."""
    sample = _spread_sample(batches(), share)
    if like:
        sample, like = in_style_of(sample, like)
    decided = clean(sample, rules, like)
    reading = decided.reading if like else _keeping_all_text(decided.reading)

    def replayed() -> Iterator[Cleaned]:
        return (clean(cells, like=reading) for cells in batches())

    totals = _BatchTotals()
    with TemporaryDirectory(prefix="tabmill-") as folder:
        repeated = RepeatedRowsOnDisk(Path(folder))
        for cleaned in replayed():
            totals.add(cleaned)
            repeated.add(cleaned.table, cleaned.kinds)
        repeats = repeated.positions()
    needless = {name for op in reading.ops for name in op.outputs if not totals.saw(name)}
    needless -= set(decided.reading.outputs)

    def frames() -> Iterator[pl.DataFrame]:
        before = 0
        for cleaned in replayed():
            height = cleaned.table.height
            kept = np.ones(height, bool)
            kept[repeats[slice(*repeats.searchsorted([before, before + height]))] - before] = False
            before += height
            cleaned = replace(
                cleaned, table=cleaned.table.select(n for n in cleaned.table if n not in needless)
            )
            yield totals.typed(to_output_types(cleaned, narrow=False)).filter(pl.Series(kept))

    # A level that the sample lacked is no news, but one that a model never saw is.
    repairs = [r for r in totals.repairs.values() if like or r.kind is not RepairKind.UNSEEN]
    notice = (
        f"{sample.name} is cleaned in batches. Formats were decided from "
        f"{sample.frame.height:,} of its {totals.rows:,} rows, spread over all of it; "
        "--kind and --format override them."
    )
    remarks = _remarks(replace(decided, repairs=repairs), len(repeats))
    return Export(frames(), [*sample.notices, notice, *remarks])


def _keeping_all_text(reading: Plan) -> Plan:
    """Rows outside the sample may hold words where it had none."""
    ops = [
        with_text_companion(op) if isinstance(op, Parse) and op.kind not in STRINGS else op
        for op in reading.ops
    ]
    return replace(reading, ops=tuple(ops))


def _spread_sample(batches: Iterable[Cells], share: float) -> Cells:
    """Runs of neighbouring rows, in which a running number or a repeated key still shows."""
    pieces, before, period = [], 0, round(ROWS_IN_A_RUN / share)
    for cells in batches:
        rows = np.arange(before, before + cells.frame.height)
        pieces.append(rows_of(cells, rows % period < ROWS_IN_A_RUN))
        before += len(rows)
    return concat_cells(pieces)


class _BatchTotals:
    """Adds up the batches' rows and repairs, and the types that each column has had."""

    def __init__(self) -> None:
        self.rows = 0
        self.repairs: dict[tuple[str, RepairKind, str], Repair] = {}
        self._types: dict[str, set[pl.DataType]] = {}

    def add(self, cleaned: Cleaned) -> None:
        for repair in cleaned.repairs:
            key = (repair.column, repair.kind, repair.description)
            first = self.repairs.get(key)
            self.repairs[key] = (
                replace(first, count=first.count + repair.count) if first else repair
            )
        for column in to_output_types(cleaned):
            if column.null_count() < len(column):
                self._types.setdefault(column.name, set()).add(column.dtype)
        self.rows += cleaned.table.height

    def saw(self, name: str) -> bool:
        """Whether the column has a value in any batch."""
        return name in self._types

    def typed(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Narrow types, for the columns that have them in every batch."""

        def cast(column: pl.Series) -> pl.Series:
            found = list(self._types.get(column.name, ()))
            return column.alias("").cast(found[0]).alias(column.name) if len(found) == 1 else column

        return pl.DataFrame([cast(column) for column in frame])
