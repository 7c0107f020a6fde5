"""Transformers, samplers and functions from outside tabmill, as steps."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Any, TypeVar

import numpy as np
import polars as pl
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.metrics import pairwise_distances_argmin
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.utils.validation import has_fit_parameter

from tabmill import steps
from tabmill.core.errors import InputError, counted, quoted
from tabmill.kinds import NUMERIC
from tabmill.plan.ops.foreign import RunForeign
from tabmill.plan.table import Table, as_floats
from tabmill.steps.balance import copy_rows
from tabmill.steps.machinery.base import Learned, RowStep, Step
from tabmill.steps.machinery.frames import input_frame, to_polars
from tabmill.steps.machinery.training import Training

Result = TypeVar("Result")

ROWS_TRIED_ALONE = 3


def title_of(entry: Any) -> str:
    """What messages call an entry: its function's or its class's name."""
    if isinstance(entry, Apply):
        return title_of(entry.using)
    return getattr(entry, "__name__", type(entry).__name__)


def as_step(entry: Any) -> Step:
    """An entry of a recipe as a step, wrapped if it comes from outside tabmill."""
    if isinstance(entry, Step):
        return entry
    if isinstance(entry, type):
        raise InputError(f"A recipe takes steps, not classes. Write {entry.__name__}().")
    if hasattr(entry, "fit_resample"):
        return Resample(using=entry)
    if hasattr(entry, "transform") or callable(entry):
        return _own_version(entry) or Apply(using=entry)
    cure = "Pass a model as learners=[...]." if hasattr(entry, "predict") else "Leave it out."
    raise InputError(
        f"A recipe cannot hold {quoted(repr(entry))}, which is no step, transformer or function. "
        + cure
    )


def _own_version(entry: Any) -> Step | None:
    """The step that does the same as a common scikit-learn transformer, and can be saved."""
    if type(entry) not in (StandardScaler, MinMaxScaler, SimpleImputer, PCA):
        return None
    defaults = type(entry)().get_params()
    changed = {name for name, v in entry.get_params().items() if repr(v) != repr(defaults[name])}
    match entry:
        case StandardScaler() if not changed:
            return steps.ScaleStandard()
        case MinMaxScaler() if not changed:
            return steps.ScaleMinMax()
        case SimpleImputer(strategy=str()) if changed <= {"strategy"} and (
            entry.strategy != "constant"
        ):
            way: Any = "mode" if entry.strategy == "most_frequent" else entry.strategy
            return steps.Impute(strategy=way)
        case PCA(n_components=kept) if changed <= {"n_components", "random_state"} and (
            kept != "mle"
        ):
            return steps.ProjectPCA(components=kept, scale=False)
    return None


def _frame(table: Table, library: str) -> Any:
    if library == "polars":
        return to_polars(table, lambda name: None)
    from tabmill.steps.machinery.pandas_frames import to_pandas

    return to_pandas(table, None, lambda name: None)


def _first_that_works(entry: Any, attempt: Callable[[str], Result]) -> Result:
    """Try the user's code on each kind of frame, since nothing says which it was written for."""
    faults = []
    for library in _libraries(entry):
        try:
            return attempt(library)
        except InputError:
            raise
        except Exception as fault:
            faults.append((library, fault))
    told = " ".join(
        f"On a {library} frame: {type(fault).__name__}: {quoted(fault, 300)}."
        for library, fault in faults
    )
    raise InputError(f"{title_of(entry)} failed. {told}") from faults[0][1]


def _libraries(entry: Any) -> Iterator[str]:
    order = ("pandas", "polars") if hasattr(entry, "get_params") else ("polars", "pandas")
    return (library for library in order if find_spec(library))


@dataclass(frozen=True)
class _Bridge:
    """Calls a function of frames on tables."""

    owner: Any
    function: Callable[[Any], Any]
    library: str

    def __call__(self, table: Table) -> Table:
        made = self.function(_frame(table, self.library))
        if made is None:
            raise InputError(f"{title_of(self.owner)} returned nothing. Return the frame.")
        frame = input_frame(made.toarray() if hasattr(made, "toarray") else made)
        if frame.height != table.height:
            raise InputError(
                f"{title_of(self.owner)} turned {counted(table.height, 'row')} into "
                f"{frame.height:,}, but every row needs a prediction. To change the training "
                "rows, write a RowStep."
            )
        if not frame.is_named:
            frame.names = self._names(list(table), frame.width)
        return frame.table()

    def _names(self, inputs: list[str], width: int) -> list[str]:
        if hasattr(self.owner, "get_feature_names_out"):
            return list(map(str, self.owner.get_feature_names_out()))
        stem = title_of(self.owner).lower().strip("<>")
        return inputs if width == len(inputs) else [f"{stem}{i}" for i in range(width)]


class Apply(Step):
    """Replace `columns` by what a scikit-learn transformer, or a function, makes of them.

    A model with such a step scores in memory, but cannot be saved.

    Examples
    --------
    >>> from tabmill.recipe import Apply
    >>> double = Apply("rooms", using=lambda frame: frame * 2)
    >>> double.fit_transform(pl.DataFrame({"rooms": [1, 2]}))["rooms"].to_list()
    [2, 4]
    """

    using: Any = None
    """A transformer, or a function from a frame to a frame that treats each row alone."""

    replaces = True

    def wants_target(self) -> bool:
        return hasattr(self.using, "fit")

    def learn_columns(self, names: list[str], training: Training) -> Learned:
        if not names:
            return Learned()
        table = training.table.select(names)
        work, made = _first_that_works(self.using, lambda kind: self._tried(table, training, kind))
        blank = [table[name].clear() for name in table] + [made[name].clear() for name in made]
        op = RunForeign(tuple(names), tuple(made), title_of(self.using), work, tuple(blank))
        return Learned([op], values={name: made[name] for name in made})

    def _tried(self, table: Table, training: Training, library: str) -> tuple[_Bridge, Table]:
        if not hasattr(self.using, "fit"):
            work = _Bridge(self.using, self.using, library)
            made = work(table)
            self._require_rowwise(work, table, made)
            return work, made
        fitted = clone(self.using, safe=False)
        weighted = training.weights is not None and has_fit_parameter(fitted, "sample_weight")
        extras = {"sample_weight": training.weights} if weighted else {}

        def fit_transform(frame: Any) -> Any:
            if hasattr(fitted, "fit_transform"):
                return fitted.fit_transform(frame, training.target, **extras)
            return fitted.fit(frame, training.target, **extras).transform(frame)

        made = _Bridge(fitted, fit_transform, library)(table)
        return _Bridge(fitted, fitted.transform, library), made

    def _require_rowwise(self, work: _Bridge, table: Table, made: Table) -> None:
        """A function that looks at other rows would score a row differently in each batch."""
        rows = np.arange(table.height)[-ROWS_TRIED_ALONE:]
        alone, together = work(table.take(rows)), made.take(rows)
        for name in together:
            if name not in alone or not _alike(alone[name], together[name]):
                raise InputError(
                    f"what {title_of(self.using)} puts in {quoted(name)} depends on the other "
                    "rows, so it would differ when scoring. Use a step or a scikit-learn "
                    "transformer, which learns from the training rows."
                )


def _alike(left: pl.Series, right: pl.Series) -> bool:
    if left.dtype.is_numeric() and right.dtype.is_numeric():
        return np.allclose(as_floats(left), as_floats(right), equal_nan=True)
    return left.to_list() == right.to_list()


class Resample(RowStep):
    """Runs one of imbalanced-learn's samplers."""

    using: Any = None

    needs_target = True

    def resample(self, names: list[str], training: Training) -> Training:
        sampler = clone(self.using, safe=False)
        if getattr(sampler, "random_state", 0) is None:
            sampler.set_params(random_state=training.seed)
        rows, target = _first_that_works(
            sampler,
            lambda kind: sampler.fit_resample(_frame(training.table, kind), training.target),
        )
        if hasattr(sampler, "sample_indices_"):
            return copy_rows(training, np.asarray(sampler.sample_indices_))
        frame = input_frame(rows)
        frame.names = list(training.table)
        table = frame.table()
        origins = _nearest_of_class(table, np.asarray(target), training)
        return replace(copy_rows(training, origins), table=table)


def _nearest_of_class(table: Table, target: np.ndarray, training: Training) -> np.ndarray:
    """For each row that a sampler gave, the training row whose group, time and weight it takes."""
    assert training.target is not None
    numbers = [name for name in table if training.has_kind(name, NUMERIC)]
    old, new = (
        np.nan_to_num(np.column_stack([np.zeros(t.height), t.select(numbers).matrix()]))
        for t in (training.table, table)
    )
    origins, shared = np.arange(len(new)), min(len(old), len(new))
    moved = np.ones(len(new), bool)
    moved[:shared] = (old[:shared] != new[:shared]).any(axis=1)
    moved[:shared] |= training.target[:shared] != target[:shared]
    for label in np.unique(target[moved]):
        members, rows = np.flatnonzero(training.target == label), moved & (target == label)
        origins[rows] = members[pairwise_distances_argmin(new[rows], old[members])]
    return origins
