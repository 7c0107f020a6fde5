"""What a step is: parameters, and one method that learns ops from training rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, dataclass_transform

import polars as pl

from tabmill.errors import InputError, quoted, suggestion
from tabmill.kinds import ANY_KIND, Kind
from tabmill.parallel import each
from tabmill.plan.context import Context
from tabmill.plan.op import Op
from tabmill.plan.plan import Plan
from tabmill.plan.table import Column
from tabmill.selectors import Selector
from tabmill.steps.training import Training

Columns = str | Sequence[str] | Selector | None


@dataclass
class Learned:
    """What `learn` returns when ops alone do not say it all."""

    ops: Sequence[Op] = ()
    drop: Sequence[str] = ()
    facts: Sequence[Mapping[str, Any]] = ()
    """Pieces of the table of what was learned: each maps headings to a value or a column."""

    curves: Sequence[Mapping[str, Any]] = ()
    """Likewise for a curve behind a choice, with the headings curve, x, y and chosen."""

    values: Mapping[str, Column] = field(default_factory=dict)
    """Outputs for the training rows themselves, where the step has made them."""

    kinds: Mapping[str, Kind] = field(default_factory=dict)


class Prepared(NamedTuple):
    plan: Plan
    """For new rows."""

    training: Training
    """The training rows after the step, cross-fitted or resampled as need be."""

    lessons: Sequence[tuple[str, Learned]]
    """Each step's name, and what it learned."""


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(field,))
@dataclass(eq=False, repr=False)
class Step:
    columns: Columns = field(default=None, kw_only=False)

    accepts: ClassVar[frozenset[Kind]] = ANY_KIND
    replaces: ClassVar[bool] = False
    """Whether outputs under new names take their inputs' place."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        dataclass(kw_only=True, eq=False, repr=False)(cls)

    def learn_columns(self, names: list[str], training: Training) -> Learned:
        raise NotImplementedError

    def chosen(self, training: Training) -> list[str]:
        if self.columns is None:
            return [name for name in training.table if training.has_kind(name, self.accepts)]
        if isinstance(self.columns, Selector):
            return [n for n in training.table if self.columns.matches(n, training.has_kind)]
        names = [self.columns] if isinstance(self.columns, str) else list(self.columns)
        for name in names:
            if name not in training.table:
                raise InputError(
                    f"{type(self).__name__}: there is no column {quoted(name)}. "
                    + suggestion(name, training.table)
                )
        return names

    def prepare(self, training: Training) -> Prepared:
        """Learn from these rows and transform them, leaving the step itself unchanged."""
        names = self.chosen(training)
        learned = self.learn_columns(names, training)
        made = [name for op in learned.ops for name in op.outputs]
        gone = {*learned.drop, *(names if self.replaces else ())} - set(made)
        outputs = tuple(n for n in dict.fromkeys([*training.table, *made]) if n not in gone)
        plan = Plan(tuple(training.table), tuple(learned.ops), outputs)
        rest = plan.pruned(name for name in outputs if name not in learned.values)
        table = rest.run(training.table, Context(training.sides)).with_columns(learned.values)
        after = replace(
            training,
            table=table.select(outputs),
            kinds={**training.kinds, **learned.kinds},
        )
        return Prepared(plan, after, [(type(self).__name__, replace(learned, values={}))])


class ColumnStep(Step):
    """A step that treats each of its columns alone."""

    def learn(
        self, name: str, column: pl.Series, training: Training
    ) -> Op | Sequence[Op] | Learned:
        raise NotImplementedError

    def learn_columns(self, names: list[str], training: Training) -> Learned:
        def one(name: str) -> Learned:
            lesson = self.learn(name, training.table[name], training)
            if isinstance(lesson, Learned):
                return lesson
            return Learned([lesson] if isinstance(lesson, Op) else lesson)

        lessons = each(one, names, training.table.height)
        return Learned(
            ops=[op for lesson in lessons for op in lesson.ops],
            drop=[name for lesson in lessons for name in lesson.drop],
            facts=[piece for lesson in lessons for piece in lesson.facts],
            curves=[piece for lesson in lessons for piece in lesson.curves],
            values={name: column for lesson in lessons for name, column in lesson.values.items()},
            kinds={name: kind for lesson in lessons for name, kind in lesson.kinds.items()},
        )
