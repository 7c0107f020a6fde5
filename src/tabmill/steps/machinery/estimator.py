"""scikit-learn's contract, written once for steps and recipes."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from html import escape
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np
import polars as pl
from sklearn import get_config
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, TransformerTags, estimator_html_repr

from tabmill.core.errors import InputError, counted, listed, quoted, suggestion, warn
from tabmill.core.findings import Finding, FindingKind
from tabmill.plan.context import Context
from tabmill.plan.plan import Plan
from tabmill.plan.table import Table
from tabmill.schema.runtime.inputs import record_notes
from tabmill.steps.machinery.fit_arguments import read_groups, read_weights, read_y
from tabmill.steps.machinery.frames import (
    InputFrame,
    InputTable,
    input_frame,
    is_increasing,
    to_polars,
)
from tabmill.steps.machinery.learned import LearnedByStep, Prepared, tabulate_facts
from tabmill.steps.machinery.selection import conform_columns
from tabmill.steps.machinery.training import Training
from tabmill.tables.frames import is_pandas

if TYPE_CHECKING:
    # scikit-learn has no types, and under an untyped base a step would accept any keyword.
    class BaseEstimator:
        def get_params(self, deep: bool = True) -> dict[str, Any]: ...
        def set_params(self, **parameters: Any) -> Self: ...
        def set_fit_request(self, **requests: bool | str | None) -> Self: ...
        def get_metadata_routing(self) -> Any: ...
        def __sklearn_clone__(self) -> Self: ...
        def __sklearn_tags__(self) -> Tags: ...
        def _repr_mimebundle_(self, **options: Any) -> dict[str, str]: ...

else:
    from sklearn.base import BaseEstimator

OUTPUTS = ("default", "pandas", "polars")


@contextmanager
def naming_in_errors(step: object) -> Iterator[None]:
    """Start the message of any fault in the input with the step's name."""
    try:
        yield
    except InputError as fault:
        name = type(step).__name__
        if not fault.message.startswith(name):
            fault.add_prefix(f"{name}: ")
        raise


class BaseTransformer(BaseEstimator):
    """The scikit-learn interface of steps and recipes, for Polars, pandas and NumPy data."""

    needs_target: ClassVar[bool] = False
    """Whether `y` is required, and is read into `training.target`."""

    def prepare(self, training: Training) -> Prepared:
        """Learn from these rows and transform them, leaving this object unchanged."""
        raise NotImplementedError

    def learn_plan(self, training: Training) -> tuple[Plan, LearnedByStep]:
        """Learn from these rows as `prepare` does, without transforming them."""
        plan, _, learned_by_step = self.prepare(training)
        return plan, learned_by_step

    def wants_target(self) -> bool:
        """Whether `y` is read when it is given. Reading it takes time, so by default it is not."""
        return self.needs_target

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn from these rows.

        Parameters
        ----------
        X
            A Polars or pandas frame, or a matrix.
        y
            The target, which only some steps need.
        sample_weight
            How much each row counts.
        groups
            A label for each row. Cross-fitting keeps rows with one label together.

        Returns
        -------
        Self
            This object, fitted.
        """
        frame, training = self._read(X, y, sample_weight, groups)
        self._set_fitted(*self.learn_plan(training), frame.is_named)
        return self

    def fit_transform(
        self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None
    ) -> Any:
        """Fit, and transform the training rows: out of fold where outputs draw on the target.

        Parameters
        ----------
        X, y, sample_weight, groups
            As for `fit`.

        Returns
        -------
        DataFrame or ndarray
            The kind of frame that was given, unless `set_output` asks for another.
        """
        frame, training = self._read(X, y, sample_weight, groups)
        plan, after, learned_by_step = self.prepare(training)
        self._set_fitted(plan, learned_by_step, frame.is_named)
        return self._as_output(frame, after.table)

    def transform(self, X: Any) -> Any:
        """Apply what was learned to new rows.

        Parameters
        ----------
        X
            Rows with the columns that `fit` was given.

        Returns
        -------
        DataFrame or ndarray
            The kind of frame that was given, unless `set_output` asks for another.
        """
        self._require_fit()
        with naming_in_errors(self):
            frame = input_frame(X)
            context = Context(from_pandas=frame.library == "pandas")
            table = self.plan_.lean.run(self._matched(frame), context)
        if context.notes:
            cells = counted(sum(len(note.rows) for note in context.notes), "cell")
            columns = sorted({note.column for note in context.notes if note.column})
            message = (
                f"{type(self).__name__}: {cells} of {listed(columns)} need a look, such as "
                f"{min(record_notes(context.notes))}."
            )
            warn(Finding(FindingKind.CELLS, next(iter(columns), None), message))
        return self._as_output(frame, table)

    def _fit_resample(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> tuple[Any, ...]:
        frame, training = self._read(X, y, sample_weight, groups)
        training = replace(training, table=InputTable(frame), origins=np.arange(frame.height))
        plan, after, learned_by_step = self.prepare(training)
        self._set_fitted(plan, learned_by_step, frame.is_named)
        rows = after.origins
        if rows is None or len(rows) != after.table.height or not is_increasing(rows):
            rows = None
        data = self._as_output(frame, after.table, _index_of(X, rows, after.table.height))
        target = None if y is None else _target_like(y, after, rows)
        return (data, target) if sample_weight is None else (data, target, after.weights)

    @property
    def learned_(self) -> pl.DataFrame:
        """What was learned, as a Polars table. A recipe's has a `step` column."""
        return self._tabulated("facts")

    @property
    def curves_(self) -> pl.DataFrame:
        """The curves behind any choice that was made, such as an elbow."""
        return self._tabulated("curves")

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the columns that `transform` gives.

        Parameters
        ----------
        input_features
            Names for the columns of the matrix that `fit` was given.

        Returns
        -------
        numpy.ndarray
            The names, in order.
        """
        self._require_fit()
        names, inputs = self.plan_.outputs, self.plan_.inputs
        if input_features is not None and tuple(input_features) != inputs:
            if hasattr(self, "feature_names_in_"):
                raise InputError("input_features is not equal to feature_names_in_.")
            if len(input_features) != len(inputs):
                raise InputError(f"input_features should have length equal to {len(inputs)}.")
            renamed = dict(zip(inputs, map(str, input_features), strict=True))
            names = tuple(_renamed(name, self.plan_.sources[name], renamed) for name in names)
        return np.array(names, dtype=object)

    def set_output(
        self, *, transform: Literal["default", "pandas", "polars"] | None = None
    ) -> Self:
        """Choose the kind of frame that is returned.

        Parameters
        ----------
        transform
            `"pandas"`, `"polars"`, or `"default"` for the kind given. None changes nothing.

        Returns
        -------
        Self
            This object.
        """
        if transform is not None:
            if transform not in OUTPUTS:
                raise InputError(f"set_output: {suggestion(str(transform), OUTPUTS)}")
            self._output = transform
        return self

    def __sklearn_clone__(self) -> Self:
        return super().__sklearn_clone__().set_output(transform=getattr(self, "_output", None))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "plan_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags = TransformerTags() if hasattr(self, "transform") else None
        tags.target_tags.required = self.needs_target
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        views = super()._repr_mimebundle_(**options)
        if "text/html" in views:
            views["text/html"] = self._repr_html_()
        return views

    def _repr_html_(self) -> str:
        view = estimator_html_repr(self)
        if not self.__sklearn_is_fitted__() or (learned := self.learned_).is_empty():
            return view
        return f"{view}<p>What {escape(type(self).__name__)} learned:</p>{learned._repr_html_()}"

    def _read(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> tuple[InputFrame, Training]:
        with naming_in_errors(self):
            frame = input_frame(X)
            if frame.labels is None and not frame.data.size:
                raise InputError(
                    f"X has {frame.height} sample(s) and {frame.width} feature(s) "
                    f"(shape={frame.data.shape}) while a minimum of 1 is required."
                )
            rows = frame.height
            training = Training(
                frame.table(),
                weights=None if sample_weight is None else read_weights(sample_weight, rows),
                groups=None if groups is None else read_groups(groups, rows),
                seed=getattr(self, "seed", 0),
                from_matrix=frame.labels is None,
            )
            if y is not None and self.wants_target():
                target, task, classes = read_y(y, rows)
                training = replace(training, target=target, task=task, classes=classes)
            return frame, training

    def _set_fitted(self, plan: Plan, learned_by_step: LearnedByStep, has_names: bool) -> None:
        self.plan_, self._learned_by_step = plan, learned_by_step
        self.n_features_in_ = len(plan.inputs)
        if has_names:
            self.feature_names_in_ = np.array(plan.inputs, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_

    def _require_fit(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def _matched(self, frame: InputFrame) -> Table:
        """The columns that the plan needs: by name if both frames have names, else by position."""
        if not (frame.is_named and hasattr(self, "feature_names_in_")):
            if frame.width != self.n_features_in_:
                raise InputError(
                    f"X has {frame.width} features, but {type(self).__name__} is expecting "
                    f"{self.n_features_in_} features as input. Pass the columns that fit was given."
                )
            if set(frame.names) != set(self.plan_.inputs):
                frame.names = list(self.plan_.inputs)
        table = frame.table()
        columns = table.columns
        for name in self.plan_.lean.inputs:
            if name not in columns:
                raise InputError(
                    f"there is no column {quoted(name)}, which was there in training. "
                    + suggestion(name, table)
                )
        changed = {
            name: conform_columns(name, table[name], dtype)
            for name, dtype in _expected(self._learned_by_step).items()
            if name in columns
            and (held := columns[name].dtype) is not dtype
            and _differs(held, dtype)
        }
        return table.with_columns(changed) if changed else table

    def _library(self, frame: InputFrame) -> str:
        asked = getattr(self, "_output", None) or get_config()["transform_output"]
        return frame.library if asked == "default" else asked

    def _as_output(self, frame: InputFrame, table: Table, index: Any = None) -> Any:
        def source_of(name: str) -> str | None:
            return name if name in inputs else next(iter(self.plan_.sources[name]), None)

        inputs, library = set(self.plan_.inputs), self._library(frame)
        if library == frame.library:
            return frame.from_table(table, source_of, index)
        if library == "polars":
            return to_polars(table, lambda name: None)
        from tabmill.steps.machinery.pandas_frames import to_pandas

        return to_pandas(table, None, lambda name: None)

    def _tabulated(self, part: str) -> pl.DataFrame:
        self._require_fit()
        several = len(self._learned_by_step) > 1
        return tabulate_facts(
            {"step": step, **piece} if several else piece
            for step, learned in self._learned_by_step
            for piece in getattr(learned, part)
        )


def _differs(held: pl.DataType, expected: pl.DataType) -> bool:
    return not (type(held) is type(expected) is pl.Float64) and held != expected


def _expected(learned_by_step: LearnedByStep) -> dict[str, pl.DataType]:
    """The types that the steps need of the columns that reach them unchanged."""
    expected: dict[str, pl.DataType] = {}
    for _, learned in reversed(learned_by_step):
        for op in learned.ops if expected else ():
            for name in op.outputs:
                expected.pop(name, None)
        expected.update(learned.expects)
    return expected


def _renamed(name: str, sources: tuple[str, ...], renamed: dict[str, str]) -> str:
    """An output's name, had the inputs of a matrix been called otherwise."""
    if name in renamed:
        return renamed[name]
    if len(sources) == 1 and name.startswith(sources[0]):
        return renamed[sources[0]] + name.removeprefix(sources[0])
    return name


def _index_of(data: Any, rows: np.ndarray | None, height: int) -> Any:
    """A pandas index keeps its labels while rows are only left out; added rows have none."""
    if not (is_pandas(data) or is_pandas(data, "Series")):
        return None
    import pandas as pd

    return pd.RangeIndex(height) if rows is None else data.index[rows]


def _target_like(y: Any, after: Training, rows: np.ndarray | None) -> Any:
    assert after.target is not None
    index, kept_rows = _index_of(y, rows, after.table.height), after.origins
    if kept_rows is not None and len(kept_rows) == len(after.target):
        if index is not None:
            return y.take(kept_rows).set_axis(index)
        return (y if isinstance(y, pl.Series | pl.DataFrame) else np.asarray(y))[kept_rows]
    if after.has_numeric_target:
        return after.target
    return np.array(after.classes)[after.target.astype(np.intp)]
