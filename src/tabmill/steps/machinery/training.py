"""The rows that a step learns from."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from tabmill.core.errors import InputError, listed
from tabmill.core.tasks import Task
from tabmill.kinds import ANY_KIND, STRINGS, Kind
from tabmill.plan.table import Table
from tabmill.schema.infer.strings import string_kind
from tabmill.validation.folds import deal, periods

CROSS_FITTING_PARTS = 5
ROWS_DEALT_BY_PATTERN = 50_000
"""From here, a full shuffle would take longer than the encoding; a long random pattern repeats."""

HANDS_IN_A_PATTERN = 2003


@dataclass(frozen=True)
class Training:
    """The rows that a step learns from, with their target, weights, groups and times.

    Examples
    --------
    >>> class CountRows(steps.Step):
    ...     def learn_columns(self, names, training):
    ...         return steps.Learned(facts=[{"rows": training.table.height}])
    >>> CountRows().fit(homes).learned_["rows"].item()
    200
    """

    table: Table
    """The columns: `table[name]` is a Polars series, and `table.height` counts the rows."""

    target: np.ndarray | None = None
    """Numbers, 0 and 1 (the positive class), or class positions."""

    task: Task | None = None
    """Binary, multiclass or regression, if there is a target."""

    classes: tuple[Any, ...] = ()
    """The label of each class code."""

    weights: np.ndarray | None = None
    """How much each row counts, or None if all count the same."""

    groups: np.ndarray | None = None
    """Whole-number codes. Cross-fitting keeps a group together."""

    times: np.ndarray | None = None
    """Numbers in order of time. Cross-fitting learns only from earlier rows."""

    kinds: Mapping[str, Kind] = field(default_factory=dict)
    """Kinds that cleaning decided. Any other column's kind follows from its type."""

    seed: int = 0
    """The seed for anything random."""

    sides: Mapping[str, Any] = field(default_factory=dict)
    origins: np.ndarray | None = None
    """Where each row stood in the caller's frame, if the caller needs to know."""

    from_matrix: bool = False
    """The columns came without types of their own, so any of them may hold levels."""

    @property
    def has_numeric_target(self) -> bool:
        return self.task is not None and not self.task.has_classes

    @property
    def predicts_each_class(self) -> bool:
        return self.task is not None and self.task.predicts_each_class

    def kind(self, name: str) -> Kind:
        """What the column of this name holds."""
        plain = self._plain_kind(name)
        if plain is not None:
            return plain
        return string_kind(self.table[name])

    def has_kind(self, name: str, kinds: frozenset[Kind]) -> bool:
        plain = self._plain_kind(name)
        if plain is not None:
            return plain in kinds
        if self.table.columns[name].dtype not in (pl.String, pl.Enum, pl.Categorical):
            return kinds == ANY_KIND
        # Looking at the cells is only needed to tell one kind of string from another.
        return kinds >= STRINGS or (not kinds.isdisjoint(STRINGS) and self.kind(name) in kinds)

    def _plain_kind(self, name: str) -> Kind | None:
        dtype = self.table.columns[name].dtype
        if type(dtype) is pl.Float64 or dtype.is_numeric() or dtype == pl.Null:
            return Kind.NUMBER
        if dtype == pl.Boolean:
            return Kind.BOOLEAN
        if dtype in (pl.Date, pl.Datetime):
            return Kind.DATE
        decided = self.kinds.get(name)
        return decided if decided in STRINGS else None

    def take(self, rows: np.ndarray, columns: Iterable[str] | None = None) -> "Training":
        """Select rows, each with its target, weight, group and time.

        Parameters
        ----------
        rows
            Their positions, which may repeat.
        columns
            The columns to keep; by default all.

        Returns
        -------
        Training
            The selected rows.
        """
        table = self.table if columns is None else self.table.select(columns)
        per_row: dict[str, Any] = {
            name: values[rows]
            for name in ("target", "weights", "groups", "times", "origins")
            if (values := getattr(self, name)) is not None
        }
        return replace(self, table=table.take(rows), **per_row)

    def as_task(self, task: Task) -> "Training":
        """The same rows, with the target read as numbers or as classes."""
        assert self.target is not None
        if task is self.task:
            return self
        target, classes = self.target, self.classes
        if not task.has_classes:
            if any(isinstance(label, str) for label in classes):
                raise InputError(f"regression needs numbers, but y holds {listed(classes)}.")
            numbers = np.array(classes, np.float64)[target.astype(np.intp)]
            return replace(self, target=numbers, task=task, classes=())
        if self.has_numeric_target:
            distinct, target = np.unique(target, return_inverse=True)
            classes = tuple(int(v) if v.is_integer() else v for v in distinct.tolist())
        if task.has_threshold and len(classes) > 2:
            raise InputError(f'y has {len(classes):,} classes. Pass task="multiclass".')
        return replace(self, target=target, task=task, classes=classes)

    @cached_property
    def targets(self) -> np.ndarray:
        """The target as floats of shape (rows, width): an indicator for each class if several."""
        assert self.target is not None
        assert self.task is not None
        perfect = self.task.perfect_predictions(self.target, self.task.width(self.classes))
        return perfect.astype(np.float64, copy=False)

    @cached_property
    def rows_by_part(self) -> np.ndarray:
        return np.bincount(self.parts, minlength=1)

    @cached_property
    def parts(self) -> np.ndarray:
        """Each row's cross-fitting part. With `times`, the parts are in order of time."""
        if self.times is not None:
            return periods(self.times, 2 * CROSS_FITTING_PARTS)
        strata = self.task.strata(self.target) if self.task and self.target is not None else None
        rows = self.table.height
        if self.groups is not None or rows < ROWS_DEALT_BY_PATTERN:
            return deal(rows, CROSS_FITTING_PARTS, self.seed, strata=strata, groups=self.groups)
        hands = np.tile(np.arange(CROSS_FITTING_PARTS), (HANDS_IN_A_PATTERN, 1))
        pattern = np.resize(np.random.default_rng(self.seed).permuted(hands, axis=1), rows)
        if strata is None:
            return pattern
        parts = np.empty(rows, np.intp)
        parts[strata.astype(np.uint16).argsort(kind="stable")] = pattern
        return parts
