"""What a step is: parameters, and one method that learns ops from training rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NoReturn, dataclass_transform

import numpy as np
import polars as pl

from tabmill.core.errors import InputError
from tabmill.core.parallel import each
from tabmill.core.tasks import TASKS
from tabmill.kinds import ANY_KIND, Kind
from tabmill.plan.context import Context
from tabmill.plan.op import Op
from tabmill.plan.plan import Plan
from tabmill.plan.stacks import in_batches
from tabmill.plan.table import LONGEST_STACKED, given_to
from tabmill.ranges import Choice, Search
from tabmill.steps.machinery.estimator import BaseTransformer, naming_in_errors
from tabmill.steps.machinery.learned import Learned, LearnedByStep, Prepared, merge_learned
from tabmill.steps.machinery.naming import Namer, arrange_outputs
from tabmill.steps.machinery.parameters import TaskName, check_parameters, ranges_of
from tabmill.steps.machinery.selection import Columns, expected_types, select_columns
from tabmill.steps.machinery.training import Training
from tabmill.steps.methods.crossfit import cross_fitted_values
from tabmill.steps.methods.stacked_sample import share_statistics

__all__ = ["ColumnStep", "Columns", "Learned", "Prepared", "RowStep", "Step", "TaskName"]


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(field,))
class _Parameters:
    """Annotated attributes of subclasses are their keyword parameters."""

    def __init_subclass__(cls, **options: Any) -> None:
        dataclass(kw_only=True, eq=False, repr=False)(cls)
        super().__init_subclass__(**options)


class Step(_Parameters, BaseTransformer):
    """The base of every step. One that looks at its columns together implements `learn_columns`.

    Annotated attributes of a subclass become its keyword parameters.

    Examples
    --------
    >>> class KeepFirst(steps.Step):
    ...     def learn_columns(self, names, training):
    ...         return steps.Learned(drop=names[1:])
    >>> KeepFirst().fit_transform(pl.DataFrame({"a": [1], "b": [2]})).columns
    ['a']
    """

    columns: Columns = field(default=None, kw_only=False)
    """A name, a list of names or positions, or a selector. By default, every column of a kind that
    the step accepts."""

    accepts: ClassVar[frozenset[Kind]] = ANY_KIND
    """The kinds of column that the step takes, from `tabmill.kinds`."""

    replaces: ClassVar[bool] = False
    """Whether outputs under new names take their inputs' place."""

    overwrites: ClassVar[bool] = False
    """Whether an output named like an existing column is meant to replace it."""

    reads_any_type: ClassVar[bool] = False
    """Whether a column may come as text after training on numbers or dates, and the reverse."""

    cross_fitted: ClassVar[bool] = False
    """Whether each training row's outputs must be learned from other rows."""

    def learn_columns(self, names: list[str], training: Training) -> Learned:
        """Learn how to transform the columns. A subclass writes this.

        Parameters
        ----------
        names
            The columns that `columns` picked.
        training
            The training rows.

        Returns
        -------
        Learned
            The ops to run, the columns to drop and the facts to show.
        """
        raise NotImplementedError

    @classmethod
    def ranges(cls) -> dict[str, Search | Choice]:
        """Give what `tune()` searches, for each parameter that has a range.

        Examples
        --------
        >>> steps.Impute.ranges()["strategy"].options
        ('mean', 'median', 'mode', 'constant')
        """
        return ranges_of(cls)

    def chosen(self, training: Training) -> list[str]:
        """The names that `columns` stands for in these rows."""
        return select_columns(self.columns, self.accepts, training)

    def learn_plan(self, training: Training) -> tuple[Plan, LearnedByStep]:
        with naming_in_errors(self):
            training = self._checked(training)
            plan, learned = self._planned(self.chosen(training), training)
        return plan, self._named(learned, plan)

    def prepare(self, training: Training) -> Prepared:
        with naming_in_errors(self):
            checked = self._checked(training)
            names = self.chosen(checked)
            plan, learned = self._planned(names, checked)
            values = learned.training_values()
            if self.cross_fitted and not learned.values and learned.ops and training.table.height:
                made = {name for op in learned.ops for name in op.outputs}
                values = cross_fitted_values(
                    lambda rows: self._planned(names, rows)[0],
                    [name for name in plan.outputs if name in made],
                    checked,
                )
            rest = plan.pruned(n for n in plan.outputs if n not in values) if values else plan
            table = rest.run(training.table, Context(training.sides))
        if values:
            table = table.with_columns(values).select(plan.outputs)
        kinds = {**training.kinds, **learned.kinds}
        after = replace(training, table=table, kinds=kinds)
        return Prepared(plan, after, self._named(learned, plan))

    def _checked(self, training: Training) -> Training:
        check_parameters(self)
        if training.target is None and self.needs_target:
            raise InputError(
                "this step requires y to be passed, but the target y is None. Call fit(X, y)."
            )
        task = getattr(self, "task", None)
        return training.as_task(TASKS[task]) if task and training.target is not None else training

    def _planned(self, names: list[str], training: Training) -> tuple[Plan, Learned]:
        learned = self.learn_columns(names, training)
        if not self.overwrites and not isinstance(self, ColumnStep):
            learned = Namer(training.table).distinct(learned)
        if not self.reads_any_type:
            read = {name for op in learned.ops for name in op.inputs}
            typed = expected_types([n for n in names if n in read], self.accepts, training)
            learned = replace(learned, expects=typed)
        outputs = arrange_outputs(training.table.columns, learned, names if self.replaces else ())
        return Plan(tuple(training.table), tuple(learned.ops), tuple(outputs)), learned

    def _named(self, learned: Learned, plan: Plan) -> LearnedByStep:
        return [(type(self).__name__, replace(learned, values={}, plan=plan))]


class ColumnStep(Step):
    """The base of steps that treat each of their columns alone, in `learn`.

    Examples
    --------
    >>> from tabmill.plan.ops.numeric import Affine
    >>> class FromLowest(steps.ColumnStep):
    ...     def learn(self, name, column, training):
    ...         return Affine(name, centre=column.min(), scale=1)
    >>> FromLowest().fit_transform(pl.DataFrame({"x": [3, 5]}))["x"].to_list()
    [0.0, 2.0]
    """

    def learn(
        self, name: str, column: pl.Series, training: Training
    ) -> Op | Sequence[Op] | Learned:
        """Learn how to transform one column. A subclass writes this.

        Parameters
        ----------
        name
            The column's name.
        column
            Its training cells.
        training
            The training rows, with their target and weights.

        Returns
        -------
        Op, list of Op, or Learned
            A `Learned` can also drop columns and hold facts for `learned_`.
        """
        raise NotImplementedError

    def learn_columns(self, names: list[str], training: Training) -> Learned:
        def one(name: str, column: Any) -> Learned:
            learned = self.learn(name, column, training)
            if isinstance(learned, Learned):
                return learned
            return Learned([learned] if isinstance(learned, Op) else learned)

        def alone(name: str) -> Learned:
            return one(name, *given_to(self.learn, [table.columns[name]]))

        table = training.table
        if table.height <= LONGEST_STACKED and hasattr(self.learn, "takes_deferred"):
            by_column: list[Learned] = []
            for some in in_batches(names, table.height):
                columns = share_statistics([table.columns[name] for name in some])
                by_column += map(one, some, columns)
        else:
            by_column = each(alone, names, table.height)
        merged, namer = merge_learned(by_column, table.height), Namer(table)
        if self.overwrites or namer.claim_as_named(merged.ops):
            return merged
        by_column = [namer.distinct(learned, chained=True) for learned in by_column]
        return merge_learned(by_column, table.height)


class RowStep(Step):
    """The base of steps that change the training rows, in `resample`. New rows are untouched.

    Examples
    --------
    >>> class KeepPositive(steps.RowStep):
    ...     def resample(self, names, training):
    ...         return training.take((training.table[names[0]] > 0).arg_true().to_numpy())
    >>> rows, _ = KeepPositive("x").fit_resample(pl.DataFrame({"x": [3, -1, 5]}))
    >>> rows["x"].to_list()
    [3, 5]
    """

    def resample(self, names: list[str], training: Training) -> Training:
        """Choose the rows to train on. A subclass writes this.

        Parameters
        ----------
        names
            The columns that `columns` picked.
        training
            The training rows.

        Returns
        -------
        Training
            Start from `training.take`, which keeps track of each row's origin.
        """
        raise NotImplementedError

    def wants_target(self) -> bool:
        return True

    def learn_plan(self, training: Training) -> tuple[Plan, LearnedByStep]:
        return BaseTransformer.learn_plan(self, training)

    def prepare(self, training: Training) -> Prepared:
        with naming_in_errors(self):
            checked = self._checked(training)
            after = self.resample(self.chosen(checked), checked)
        facts = [_row_counts(checked, after)]
        if training.task is not None:
            after = after.as_task(training.task)
        plan = Plan.passing(training.table)
        return Prepared(plan, after, self._named(Learned(facts=facts), plan))

    def fit_resample(
        self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None
    ) -> tuple[Any, ...]:
        """Fit, and give the rows to train on.

        Parameters
        ----------
        X, y, sample_weight, groups
            As for `fit`.

        Returns
        -------
        tuple
            The rows and their targets, and their weights if any were given.
        """
        return self._fit_resample(X, y, sample_weight, groups)

    # imbalanced-learn's pipeline tells a sampler from a transformer by its lack of these.
    @property
    def transform(self) -> NoReturn:
        raise AttributeError(f"{type(self).__name__} changes rows: call fit_resample(X, y).")

    fit_transform = transform


def _row_counts(before: Training, after: Training) -> dict[str, Any]:
    if before.target is None or after.target is None or not before.classes:
        return {"rows_before": before.table.height, "rows_after": after.table.height}
    codes = range(len(before.classes))
    return {
        "class": list(before.classes),
        "rows_before": [np.count_nonzero(before.target == code) for code in codes],
        "rows_after": [np.count_nonzero(after.target == code) for code in codes],
    }
