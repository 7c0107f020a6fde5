"""What the parts of cleaning are given for one column, and what they decide."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np
import polars as pl

from tabmill.core.errors import quoted
from tabmill.core.findings import Finding
from tabmill.core.parallel import cached_unlocked
from tabmill.plan.levels import level_of, tally
from tabmill.schema.cleaned import ColumnRule, Repair
from tabmill.schema.runtime.markers import MARKERS, fold_case
from tabmill.schema.runtime.parse import Parse, Parsed, text_shape, texts_left
from tabmill.schema.runtime.raw import Raw
from tabmill.tables.cells import Cells

TEXT_SUFFIX = "_text"
FEW_WORDS = 3
MOST_REMARKS, MOST_USUAL_TEXTS = 10, 100
EXAMPLES = 3
ROWS_SEARCHED_FOR_EXAMPLES = 50


@dataclass(frozen=True)
class RawColumn:
    """One column as typed, with the user's rule for it and the table that it is in."""

    name: str
    raw: Raw
    rule: ColumnRule
    cells: Cells

    @classmethod
    def of(cls, cells: Cells, name: str, rule: ColumnRule | None) -> "RawColumn":
        raw = Raw(cells.frame.get_column(name).alias(""), from_pandas=cells.from_pandas)
        return cls(name, raw, rule or ColumnRule(), cells)

    @property
    def from_frame(self) -> bool:
        """Whether the user chose the column's type. A frame has no name of its own."""
        return self.cells.from_pandas or self.cells.name == Cells.name

    @cached_unlocked
    def markers(self) -> tuple[str, ...] | None:
        """The user's own missing markers."""
        if self.rule.missing is None:
            return None
        return tuple(fold_case(level_of(marker) or "") for marker in self.rule.missing)

    def is_absent(self, text: str) -> bool:
        word = fold_case(text)
        return not word or word in MARKERS or word in (self.markers or ())

    @cached_unlocked
    def sample(self) -> list[str]:
        """Some of the distinct cells that hold a value."""
        return [normalize("NFKC", text) for text in self.raw.sample if not self.is_absent(text)]


class ColumnReading(NamedTuple):
    """How a column is read, and what came of reading it."""

    op: Parse
    parsed: Parsed
    findings: tuple[Finding, ...] = ()

    @classmethod
    def by(cls, op: Parse, column: RawColumn, *findings: Finding) -> "ColumnReading":
        return cls(op, op.read(column.raw), findings)

    @property
    def values(self) -> pl.Series:
        """The column as read, without its companions."""
        return self.parsed.columns[0]

    @property
    def unreadable_rows(self) -> np.ndarray:
        found = [rows for outcome, rows in self.parsed.outcomes.items() if outcome.unreadable]
        return np.concatenate([np.empty(0, np.intp), *found])

    def is_convincing(self, column: RawColumn, share_of_words: float) -> bool:
        """Whether the column is of this kind, with some words that `keeping_text` would keep."""
        words = column.raw.series.gather(self.unreadable_rows).cast(pl.String)
        if len(words) <= share_of_words * (len(words) + self.values.count()):
            return self.values.count() > 0
        if len(words) < self.values.count() and words.n_unique() <= FEW_WORDS:
            return True
        remarks = words.unique().str.replace_all(r"\d+", "0").n_unique()
        return remarks <= MOST_REMARKS < self.values.n_unique() / 2

    def keeping_text(self, column: RawColumn) -> "ColumnReading":
        """With a companion for what was stripped or could not be read, if anything was."""
        op, (columns, outcomes) = self.op, self.parsed
        if not any(outcome.leaves_text for outcome in outcomes):
            return self
        left = texts_left(column.raw, outcomes)
        _, texts, counts = tally(left)
        shapes = Counter[int]()
        for text, count in zip(texts.to_list(), counts.tolist(), strict=False):
            shapes[text_shape(text)] += count
        usual = tuple(shape for shape, count in shapes.most_common(MOST_USUAL_TEXTS) if count > 2)
        op = with_text_companion(op, usual)
        return ColumnReading(op, Parsed([*columns, left], outcomes), self.findings)

    def repairs(self, column: RawColumn) -> list[Repair]:
        kept = f", and kept in {quoted(self.op.outputs[-1])}" * self.op.keeps_text
        return [
            Repair(
                column.name,
                outcome.kind,
                len(rows),
                outcome.description + kept * outcome.leaves_text,
                self._examples(column, rows),
            )
            for outcome, rows in self.parsed.outcomes.items()
        ]

    def _examples(self, column: RawColumn, rows: np.ndarray) -> tuple[str, ...]:
        first_rows: dict[Any, int] = {}
        for row in rows[:ROWS_SEARCHED_FOR_EXAMPLES].tolist():
            first_rows.setdefault(column.raw.series[row], row)
        return tuple(
            f"row {column.cells.row_number(row)}: {quoted(level_of(cell) or '', 40)}"
            f" → {_shown(self.values[row])}"
            for cell, row in list(first_rows.items())[:EXAMPLES]
        )


def with_text_companion(op: Parse, usual: tuple[int, ...] = ()) -> Parse:
    if op.keeps_text:
        return op
    return replace(op, companions=(*op.companions, op.source + TEXT_SUFFIX), usual_texts=usual)


def extent(numbers: pl.Series) -> tuple[float, float] | None:
    """The least and the greatest of some floats, unless all are null."""
    low, high = numbers.min(), numbers.max()
    return (low, high) if isinstance(low, float) and isinstance(high, float) else None


def _shown(value: Any) -> str:
    if isinstance(value, str):
        return quoted(value, 40)
    return (level_of(value) or "missing").removesuffix(" 00:00:00")
