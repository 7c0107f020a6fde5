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
from tabmill.kinds import STRINGS, Kind
from tabmill.plan.plan import Plan
from tabmill.schema.clean import clean
from tabmill.schema.cleaned import Cleaned, ColumnRule, Repair
from tabmill.schema.file_style import in_style_of
from tabmill.schema.infer.column import with_text_companion
from tabmill.schema.output_types import to_output_types
from tabmill.schema.redundancy import find_uninformative, repeated_rows
from tabmill.schema.runtime.parse import Parse
from tabmill.tables.cells import Cells
from tabmill.tables.load import load
from tabmill.tables.rows import concat_cells, rows_of
from tabmill.tables.stream import estimate, stream

MOST_BYTES_CLEANED_WHOLE, PEAK_OVER_CELLS = 256 * 2**20, 4
SAMPLE_BYTES, FEWEST_SAMPLED_ROWS, ROWS_IN_A_RUN = 32 * 2**20, 2_000, 200
BUCKETS = 64


class Export(NamedTuple):
    frames: Iterable[pl.DataFrame]
    notices: list[object]


def export(
    data: Any, rules: Mapping[str, ColumnRule], like: Plan | None, reading: Mapping[str, Any]
) -> Export:
    """Without the rows that are repeated with their identifier."""
    reading = {**reading, "expected": like.inputs if like else tuple(rules)}
    rows, size = estimate(data) or (0, 0)
    most = min(MOST_BYTES_CLEANED_WHOLE, room() / PEAK_OVER_CELLS)
    if size > most and rows > FEWEST_SAMPLED_ROWS:
        share = max(min(SAMPLE_BYTES, most) / size, FEWEST_SAMPLED_ROWS / rows)
        return _in_batches(partial(stream, data, **reading), share, rules, like)
    cells = load(data, **reading)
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

    with TemporaryDirectory(prefix="tabmill-") as folder:
        survey = _BatchTotals(Path(folder))
        for cleaned in replayed():
            survey.add(cleaned)
        repeats = survey.repeats()
    needless = {name for op in reading.ops for name in op.outputs if not survey.saw(name)}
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
            yield survey.typed(to_output_types(cleaned, narrow=False)).filter(pl.Series(kept))

    # A level that the sample lacked is no news, but one that a model never saw is.
    repairs = [repair for repair in survey.repairs.values() if like or repair.kind != "unseen"]
    notice = (
        f"{sample.name} is cleaned in batches. Formats were decided from "
        f"{sample.frame.height:,} of its {survey.rows:,} rows, spread over all of it; "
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
    """Adds up what batches show. Rows' fingerprints wait on disk, in buckets that fit in memory."""

    def __init__(self, folder: Path) -> None:
        self.rows = 0
        self.repairs: dict[tuple[str, str, str], Repair] = {}
        self._folder = folder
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
        self._fingerprint(cleaned)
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

    def _fingerprint(self, cleaned: Cleaned) -> None:
        table = cleaned.table
        identifiers = [table[name] for name in table if cleaned.kinds[name] is Kind.IDENTIFIER]
        if not identifiers:
            return
        rows = np.flatnonzero(np.logical_or.reduce([c.is_not_null() for c in identifiers]))
        cells = table.numbered().with_columns(pl.selectors.enum().cast(pl.String))
        hashes = [cells.hash_rows(seed).to_numpy()[rows] for seed in (0, 1)]
        entries = np.column_stack([*hashes, (rows + self.rows).astype(np.uint64)])
        buckets = hashes[0] % BUCKETS
        for bucket in range(BUCKETS):
            with (self._folder / str(bucket)).open("ab") as file:
                file.write(entries[buckets == bucket].tobytes())

    def repeats(self) -> np.ndarray:
        """The sorted positions of rows that are later copies of others."""
        found = [np.empty(0, np.int64)]
        for path in self._folder.iterdir():
            entries = np.fromfile(path, np.int64).reshape(-1, 3)
            entries = entries[entries[:, 0].argsort(kind="stable")]
            found.append(entries[1:, 2][(entries[1:, :2] == entries[:-1, :2]).all(axis=1)])
        return np.sort(np.concatenate(found))
