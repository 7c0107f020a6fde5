"""What a step hands back."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from tabmill.core.parallel import each
from tabmill.kinds import Kind
from tabmill.plan.op import Op
from tabmill.plan.plan import Plan
from tabmill.plan.table import Column
from tabmill.steps.machinery.training import Training

Values = Mapping[str, Column]


@dataclass
class Learned:
    """What `learn` returns when ops alone do not say it all."""

    ops: Sequence[Op] = ()
    drop: Sequence[str] = ()
    """Input columns to leave out, and columns that the ops make only for one another."""

    facts: Sequence[Mapping[str, Any]] = ()
    """Pieces of the table of what was learned: each maps headings to a value or a column."""

    curves: Sequence[Mapping[str, Any]] = ()
    """Likewise for a curve behind a choice, with the headings curve, x, y and chosen."""

    values: Values | Callable[[], Values] = field(default_factory=dict)
    """Outputs for the training rows themselves, or a function that `fit` alone never calls."""

    kinds: Mapping[str, Kind] = field(default_factory=dict)
    expects: Mapping[str, pl.DataType] = field(default_factory=dict)
    """The training type of each input whose sort of type must not change. `Step` fills it in."""

    def training_values(self) -> Values:
        return self.values() if callable(self.values) else self.values


Lessons = Sequence[tuple[str, Learned]]


class Prepared(NamedTuple):
    plan: Plan
    """For new rows."""

    training: Training
    """The training rows after the step, cross-fitted or resampled as need be."""

    learned_by_step: Lessons
    """Each step's name, and what it learned."""


def merge_learned(learned_by_step: Sequence[Learned], rows: int) -> Learned:
    """Lessons about separate columns, as one."""
    supplying = [lesson for lesson in learned_by_step if lesson.values]

    def values() -> Values:
        parts = each(Learned.training_values, supplying, rows)
        return {name: column for part in parts for name, column in part.items()}

    return Learned(
        ops=[op for lesson in learned_by_step for op in lesson.ops],
        drop=[name for lesson in learned_by_step for name in lesson.drop],
        facts=[piece for lesson in learned_by_step for piece in lesson.facts],
        curves=[piece for lesson in learned_by_step for piece in lesson.curves],
        values=values if supplying else {},
        kinds={name: kind for lesson in learned_by_step for name, kind in lesson.kinds.items()},
    )


def tabulate_facts(pieces: Iterable[Mapping[str, Any]]) -> pl.DataFrame:
    """Facts or curves as one table. A single value repeats down its piece."""
    frames = [_frame_of(piece) for piece in pieces]
    return pl.concat(frames, how="diagonal_relaxed") if frames else pl.DataFrame()


def _frame_of(piece: Mapping[str, Any]) -> pl.DataFrame:
    many = list | tuple | range | np.ndarray | pl.Series
    rows = next((len(cells) for cells in piece.values() if isinstance(cells, many)), 1)
    return pl.DataFrame(
        [
            pl.Series(heading, cells if isinstance(cells, many) else [cells] * rows, strict=False)
            for heading, cells in piece.items()
        ]
    )
