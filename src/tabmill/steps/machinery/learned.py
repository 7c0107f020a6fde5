"""The results of fitting a step."""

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
    """What a step learned: ops, columns to drop, and facts to show in `learned_`.

    Examples
    --------
    >>> from tabmill.plan.ops.fill import Fill
    >>> learned = steps.Learned([Fill("area", 90.0)], facts=[{"column": "area", "value": 90.0}])
    """

    ops: Sequence[Op] = ()
    """The operations that transform rows, in order."""

    drop: Sequence[str] = ()
    """Input columns to leave out, and columns that the ops make only for one another."""

    facts: Sequence[Mapping[str, Any]] = ()
    """Pieces of the table of what was learned: each maps headings to a value or a column."""

    curves: Sequence[Mapping[str, Any]] = ()
    """Likewise for a curve behind a choice, with the headings curve, x, y and chosen."""

    values: Values | Callable[[], Values] = field(default_factory=dict)
    """Outputs for the training rows themselves, or a function that `fit` alone never calls."""

    kinds: Mapping[str, Kind] = field(default_factory=dict)
    """The kind of each output whose type does not show it, such as tags."""

    expects: Mapping[str, pl.DataType] = field(default_factory=dict)
    """The training type of each input whose sort of type must not change. `Step` fills it in."""

    plan: Plan | None = None
    """The ops, between all the columns before the step and after it. `Step` fills it in."""

    def training_values(self) -> Values:
        return self.values() if callable(self.values) else self.values


LearnedByStep = Sequence[tuple[str, Learned]]
"""Each step's name, and what it learned."""


class Prepared(NamedTuple):
    """The result of fitting a step or a recipe and transforming its training rows."""

    plan: Plan
    """For new rows."""

    training: Training
    """The training rows after the step, cross-fitted or resampled as need be."""

    learned_by_step: LearnedByStep


def merge_learned(by_column: Sequence[Learned], rows: int) -> Learned:
    """What was learned about separate columns, as one."""
    supplying = [learned for learned in by_column if learned.values]

    def values() -> Values:
        parts = each(Learned.training_values, supplying, rows)
        return {name: column for part in parts for name, column in part.items()}

    return Learned(
        ops=[op for learned in by_column for op in learned.ops],
        drop=[name for learned in by_column for name in learned.drop],
        facts=[piece for learned in by_column for piece in learned.facts],
        curves=[piece for learned in by_column for piece in learned.curves],
        values=values if supplying else {},
        kinds={name: kind for learned in by_column for name, kind in learned.kinds.items()},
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
