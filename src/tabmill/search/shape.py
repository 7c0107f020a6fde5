"""What a table's columns can be used as, judged without the target."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from tabmill.core.tasks import Task
from tabmill.kinds import AS_LEVELS, CATEGORICAL, NUMERIC, Kind
from tabmill.options import Direction
from tabmill.schema.infer.strings import has_useful_words
from tabmill.steps.machinery.training import Training

ROWS_LOOKED_AT = 20_000
LEVELS_LOOKED_AT = 200
FEW_LEVELS = 16


@dataclass
class TableShape:
    """A table's size, and its columns listed by what feature sets can make of them."""

    rows: int
    columns: int
    task: Task
    width: int
    """The number of columns of a prediction."""

    numbers: list[str] = field(default_factory=list)
    flags: list[str] = field(default_factory=list)
    """Booleans, and categories of two levels."""

    levels: dict[str, int] = field(default_factory=dict)
    """Strings whose values recur, with how many there are."""

    codes: list[str] = field(default_factory=list)
    numbered: list[str] = field(default_factory=list)
    """Other strings that mostly hold digits, such as `190Nm@ 2000rpm`."""

    wordy: list[str] = field(default_factory=list)
    """Prose, and categories whose many levels share words, such as job titles."""

    tags: list[str] = field(default_factory=list)
    dates: list[str] = field(default_factory=list)
    gappy: list[str] = field(default_factory=list)
    """Numbers with missing values."""

    monotone: Mapping[str, Direction] = field(default_factory=dict)
    """Numbers that are in none of the lists, since only their own order may count."""

    bins: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    portable: bool = False

    @classmethod
    def of(cls, training: Training) -> "TableShape":
        assert training.task is not None
        width = training.task.width(training.classes)
        shape = cls(training.table.height, len(training.table), training.task, width)
        for name in training.table:
            kind = training.kind(name)
            if kind in NUMERIC:
                (shape.numbers if kind is Kind.NUMBER else shape.flags).append(name)
                if kind is Kind.NUMBER and training.table[name].has_nulls():
                    shape.gappy.append(name)
            elif kind is Kind.DATE:
                shape.dates.append(name)
            elif kind is not Kind.IDENTIFIER:
                has_stand_in = name + AS_LEVELS in training.table
                shape._add_strings(name, kind, training.table[name], as_levels=not has_stand_in)
        return shape

    def _add_strings(self, name: str, kind: Kind, column: pl.Series, *, as_levels: bool) -> None:
        sample = column.gather_every(-(-len(column) // ROWS_LOOKED_AT)).drop_nulls()
        distinct, is_stand_in = sample.unique(maintain_order=True), name.endswith(AS_LEVELS)
        if len(distinct) <= 2 and kind in CATEGORICAL:
            self.flags += [name] * (as_levels and (len(distinct) == 2 or not is_stand_in))
            return
        if as_levels and len(distinct) <= max(0.9 * len(sample), FEW_LEVELS):
            self.levels[name] = len(distinct)
        if is_stand_in:
            return
        if kind is Kind.TAGS:
            self.tags.append(name)
        elif kind is Kind.CODE:
            self.codes.append(name)
        else:
            texts = distinct.head(LEVELS_LOOKED_AT).cast(pl.String).to_list() or [""]
            if np.mean([any(map(str.isdigit, text)) for text in texts]) > 0.6:
                self.numbered.append(name)
            if kind is Kind.TEXT or has_useful_words(distinct):
                self.wordy.append(name)

    def has_few_levels(self, name: str) -> bool:
        count = self.levels.get(name) or self.levels.get(name + AS_LEVELS, self.rows)
        return count <= FEW_LEVELS

    @property
    def few(self) -> list[str]:
        return [name for name, count in self.levels.items() if count <= FEW_LEVELS]

    @property
    def many(self) -> list[str]:
        return [name for name, count in self.levels.items() if count > FEW_LEVELS]
