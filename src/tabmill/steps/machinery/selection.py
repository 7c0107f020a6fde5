"""Which columns a step works on, and whether they hold what it can handle."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl

from tabmill.core.errors import InputError, quoted, suggestion
from tabmill.kinds import ANY_KIND, CATEGORICAL, STRINGS, Kind
from tabmill.plan.table import as_series, in_numpy, is_all_null, is_float64
from tabmill.ranges import Choice, Search
from tabmill.selectors import Selector
from tabmill.steps.machinery.training import Training

Columns = str | int | Sequence[str | int] | Selector | None
_USUAL_TYPES = {Kind.NUMBER: pl.Float64(), Kind.DATE: pl.Datetime()}


def select_columns(columns: Columns, accepts: frozenset[Kind], training: Training) -> list[str]:
    """The names that `columns` stands for: by default, all of the kinds that are accepted."""
    if columns is None:
        if training.from_matrix and _takes_levels(accepts):
            return list(training.table)
        takes_numbers = Kind.NUMBER in accepts
        return [
            name
            for name, column in training.table.columns.items()
            if (takes_numbers if is_float64(column) else training.has_kind(name, accepts))
        ]
    if isinstance(columns, Choice | Search):
        raise InputError("columns=tune(...) needs tabmill.train(recipe=...). Name the columns.")
    if isinstance(columns, Selector):
        names = [name for name in training.table if columns.matches(name, training.has_kind)]
    else:
        is_listed = np.iterable(columns) and not isinstance(columns, str)
        wanted: Any = columns if is_listed else [columns]
        names = list(dict.fromkeys(_found(name, training) for name in wanted))
    for name in names:
        if not _suits(name, accepts, training):
            raise InputError(_mismatch(name, accepts, training))
    return names


def _found(wanted: Any, training: Training) -> str:
    table = training.table
    if not isinstance(wanted, str | Integral):
        raise InputError(
            f"columns cannot hold {wanted!r:.80}. Give names, or a selector from tabmill.selectors."
        )
    if str(wanted) in table:
        return str(wanted)
    if isinstance(wanted, Integral) and -len(table) <= int(wanted) < len(table):
        return list(table)[wanted]
    raise InputError(f"there is no column {quoted(wanted)}. {suggestion(str(wanted), table)}")


def _takes_levels(accepts: frozenset[Kind]) -> bool:
    return Kind.NUMBER not in accepts and not accepts.isdisjoint(CATEGORICAL)


def _suits(name: str, accepts: frozenset[Kind], training: Training) -> bool:
    """Asked for by the user, a column need only be readable as one of the accepted kinds."""
    if accepts == ANY_KIND:
        return True
    if training.has_kind(name, accepts | STRINGS if accepts & STRINGS else accepts):
        return True
    column = training.table[name]
    if column.null_count() == len(column):
        return True
    if column.dtype == pl.Boolean:
        return Kind.NUMBER in accepts or _takes_levels(accepts)
    if not (column.dtype.is_numeric() and _takes_levels(accepts)):
        return False
    # pandas turns whole numbers into floats as soon as one is missing.
    return training.from_matrix or column.dtype.is_integer() or (column == column.floor()).all()


def sort_of(dtype: pl.DataType) -> str:
    """What messages call the values of a type."""
    if dtype.is_numeric() or dtype == pl.Boolean:
        return "numbers"
    if dtype in (pl.Date, pl.Datetime):
        return "dates"
    return "text" if dtype in (pl.String, pl.Enum, pl.Categorical) else f"{dtype} values"


def _mismatch(name: str, accepts: frozenset[Kind], training: Training) -> str:
    held = sort_of(training.table.columns[name].dtype)
    if held == "numbers" and _takes_levels(accepts):
        held, cure = "fractional numbers", "make levels of it first, with Bin"
    elif held == "text":
        cure = "read it with Clean or encode it first"
    else:
        cure = "derive numbers from it first, with DateParts" if held == "dates" else "convert it"
    return (
        f"column {quoted(name)} holds {held}, but this step takes columns of kind "
        f"{' or '.join(sorted(accepts))}. Leave it out of the step's columns, or {cure}."
    )


def expected_types(
    names: Sequence[str], accepts: frozenset[Kind], training: Training
) -> dict[str, pl.DataType]:
    """The type that stands for each column later on.

    Numbers taken as levels count as text, and an empty column as whatever the step takes.
    """
    types, takes_levels = {}, _takes_levels(accepts)
    only_numbers = Kind.NUMBER in accepts and Kind.CATEGORY not in accepts
    for name in names:
        column = training.table.columns[name]
        if only_numbers and is_float64(column):
            types[name] = column.dtype
            continue
        dtype = column.dtype if in_numpy(column) else as_series(column).dtype
        if is_all_null(column, training.table.height):
            if accepts >= {Kind.NUMBER, Kind.CATEGORY}:
                continue
            dtype = next((t for kind, t in _USUAL_TYPES.items() if kind in accepts), pl.String())
        as_levels = takes_levels and sort_of(dtype) == "numbers"
        types[name] = pl.String() if as_levels else dtype
    return types


def conform_columns(name: str, column: pl.Series, expected: pl.DataType) -> pl.Series:
    """A column met after training, checked against the type that it had then."""
    if column.null_count() == len(column):
        return pl.Series(dtype=expected).extend_constant(None, len(column))
    held, wanted = sort_of(column.dtype), sort_of(expected)
    if held == wanted or (held, wanted) == ("numbers", "text"):
        return column
    raise InputError(
        f"column {quoted(name)} holds {held}, but it held {wanted} in training. "
        "Convert it, or start with the Clean step, which reads cells as they were typed."
    )
