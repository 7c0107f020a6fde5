"""Reads and scores batches of rows."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import msgspec
import numpy as np

from tabmill.audit.drift import DriftCounter, find_drift
from tabmill.core.errors import InputError, counted, quoted
from tabmill.core.findings import Finding, FindingKind
from tabmill.forecast.runtime.history import History
from tabmill.model.bundle import Bundle
from tabmill.plan.context import Context, Note
from tabmill.plan.plan import Plan
from tabmill.plan.table import Table
from tabmill.related.runtime.matching import match_sides
from tabmill.schema.file_style import in_style_of
from tabmill.schema.runtime.companions import companions_of, for_cleaned
from tabmill.schema.runtime.inputs import cells_by_column, read_cells
from tabmill.scoring.scorer import Scorer
from tabmill.tables.cells import Cells
from tabmill.tables.load import load_cells
from tabmill.tables.stream import stream

MOST_COLUMNS_NAMED = 5

Loaded = TypeVar("Loaded")


class ScoringInputs(msgspec.Struct, frozen=True, kw_only=True):
    """What a scoring call gives beside its rows. `Model.predict` documents each one."""

    related: Any = None
    history: Any = None
    sheet: str | int | None = None
    header: int | None = None
    encoding: str | None = None
    query: str | None = None
    table: str | None = None
    threshold: float | None = None

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> "ScoringInputs":
        return cls(**{name: arguments[name] for name in cls.__struct_fields__ if name in arguments})

    @property
    def related_tables(self) -> list[Any]:
        passed = self.related if isinstance(self.related, list | tuple) else [self.related]
        return [table for table in passed if table is not None]


NO_INPUTS = ScoringInputs()


class Batch(NamedTuple):
    """Scored rows: as typed, as cleaned, and their predictions."""

    cells: Cells
    table: Table
    predicted: np.ndarray
    notes: list[Note]
    sides: Mapping[str, Any]


def score_cells(scorer: Scorer, sides: Mapping[str, Any], cells: Cells) -> Batch:
    return score_with_plan(*in_style_of(cells, scorer.reading), scorer, sides)


def score_with_plan(cells: Cells, reading: Plan, scorer: Scorer, sides: Mapping[str, Any]) -> Batch:
    if (companions := companions_of(reading)) and companions.issubset(cells.frame.columns):
        reading = for_cleaned(reading)
    table, notes = read_cells(reading, cells, sides)
    scorer.runner.expect(table.height)
    return Batch(cells, table, scorer.runner.predict(table, Context(sides)), notes, sides)


class Session:
    """The state of one scoring call: its side tables, and the findings over all its batches."""

    def __init__(self, bundle: Bundle, inputs: ScoringInputs = NO_INPUTS) -> None:
        self.bundle, self.scorer, self._inputs = bundle, bundle.scorer.at(inputs.threshold), inputs
        self._history = next((s for s in self.scorer.sides if isinstance(s, History)), None)
        self._read_findings: dict[Finding, None] = {}
        self.sides = match_sides(self.scorer.sides, inputs.related_tables, self._adapted)
        self.sides |= self._history_side(inputs.history)
        self.drift_counter = DriftCounter(bundle.reference)
        self._noted: Counter[str] = Counter()
        self._blank_rows = 0
        self._style = self.scorer.reading

    def _history_side(self, history: Any) -> dict[str, Any]:
        side = self._history
        if side is None and history is not None:
            raise InputError("--history is for a model that was trained with --horizon.")
        if side is None:
            return {}
        if history is None:
            return {side.name: side.saved()}
        cells = load_cells(history, encoding=self._inputs.encoding)
        return {side.name: self._adapted(side, cells).updated(cells)}

    def _adapted(self, side: Any, cells: Cells) -> Any:
        """The side, reading a table that is passed for it in that table's own style."""
        cells, reading = in_style_of(cells, side.reading)
        self._read_findings.update(dict.fromkeys(cells.notices))
        return side if reading is side.reading else replace(side, reading=reading)

    def _source(self, data: Any) -> Any:
        if isinstance(data, list) and not data:
            return {name: [] for name in self.scorer.reading.inputs}
        if data is not None:
            return data
        if self._history is None:
            raise InputError("Give the rows to score. Only a forecaster can predict without any.")
        return self._history.next_rows(self.sides[self._history.name])

    def _read(self, reader: Callable[..., Loaded], data: Any, also: Sequence[str] = ()) -> Loaded:
        return reader(
            self._source(data),
            sheet=self._inputs.sheet,
            header=self._inputs.header,
            encoding=self._inputs.encoding,
            query=self._inputs.query,
            table=self._inputs.table,
            expected=(*self.scorer.reading.inputs, *also),
            # A saved index is often all that links a prediction back to its row.
            keep_index=True,
            # Predictions line up with the file's rows. A forecast has no row without a date.
            keep_empty=self._history is None,
        )

    def load(self, data: Any) -> Cells:
        return self._read(load_cells, data)

    def stream(self, data: Any, also: Sequence[str] = ()) -> Iterator[Cells]:
        return self._read(stream, data, also)

    def styled(self, cells: Cells) -> tuple[Cells, Plan]:
        """The cells, and the plan that reads the locale that the batches so far have shown."""
        cells, self._style = in_style_of(cells, self._style)
        return cells, self._style

    def score(self, cells: Cells) -> Batch:
        batch = score_with_plan(*self.styled(cells), self.scorer, self.sides)
        self.observe(batch.cells, batch.table, batch.notes)
        return batch

    def observe(self, cells: Cells, table: Table, notes: list[Note]) -> None:
        """Take in a batch, wherever it was scored."""
        self.drift_counter.add(table)
        self._read_findings.update(dict.fromkeys(cells.notices))
        self._noted.update(cells_by_column(notes))
        self._blank_rows += sum(len(note.rows) for note in notes if note.column is None)

    def _drift(self) -> list[Finding]:
        return find_drift(self.bundle.reference, self.drift_counter, self.bundle.importance)

    def findings(self) -> list[Finding]:
        found = [*self._read_findings, *self._bad_cells(), *self._blanks(), *self._drift()]
        return [finding.without_examples() for finding in found]

    def _blanks(self) -> list[Finding]:
        message = f"Most cells are blank in {counted(self._blank_rows, 'row')}."
        return [Finding(FindingKind.CELLS, None, message)] if self._blank_rows else []

    def _bad_cells(self) -> list[Finding]:
        if not self._noted.total():
            return []
        worst = self._noted.most_common(MOST_COLUMNS_NAMED)
        columns = ", ".join(f"{count:,} in {quoted(name)}" for name, count in worst)
        message = (
            f"Found {counted(self._noted.total(), 'cell')} unreadable or unlike any in training: "
            f"{columns}. The notes column gives each one."
        )
        return [Finding(FindingKind.CELLS, worst[0][0], message)]
