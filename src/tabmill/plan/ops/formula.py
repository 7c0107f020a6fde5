"""A formula as plain data, and its value."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl

from tabmill.plan.context import Context
from tabmill.plan.levels import codes_in, level_of
from tabmill.plan.op import WideOp
from tabmill.plan.ops.dates import elapsed_days, elapsed_days_one
from tabmill.plan.table import Array, Column, as_floats, as_series, floats_of, takes_deferred

Tree = tuple[Any, ...]
"""`(name, *arguments)`. A name in `OPERATIONS` takes trees. The leaves are `("constant", x)`, and
these, which read sources by position: `("number", i)`, `("days", i)`, `("blank", i)`,
`("among", i, levels)` and `("same", i, j)`."""


def _finite(values: Any) -> Any:
    endless = np.isinf(values)
    return np.where(endless, np.nan, values) if endless.any() else values


def _compared(test: np.ufunc) -> Callable[[Any, Any], Any]:
    return lambda a, b: np.where(np.isnan(a) | np.isnan(b), np.nan, test(a, b))


def _either(a: Any, b: Any) -> Any:
    """True if one side is, whatever the other; otherwise missing if one side is."""
    return np.where((np.abs(a) > 0) | (np.abs(b) > 0), 1.0, np.add(a, b))


def _rounded(values: Any, places: Any = 0.0) -> Any:
    scale = np.power(10.0, places)
    return np.rint(values * scale) / scale


OPERATIONS: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "//": np.floor_divide,
    "%": np.mod,
    "**": lambda a, b: np.where(np.isnan(a) | np.isnan(b), np.nan, np.power(a, b)),
    "<": _compared(np.less),
    "<=": _compared(np.less_equal),
    ">": _compared(np.greater),
    ">=": _compared(np.greater_equal),
    "==": _compared(np.equal),
    "!=": _compared(np.not_equal),
    "not": lambda a: _compared(np.equal)(a, 0.0),
    "or": _either,
    "and": lambda a, b: np.where(np.equal(a, 0) | np.equal(b, 0), 0.0, np.abs(np.sign(a * b))),
    "where": lambda test, a, b: np.where(np.isnan(test), np.nan, np.where(test != 0, a, b)),
    "coalesce": lambda a, b: np.where(np.isnan(a), b, a),
    "missing": lambda a: np.isnan(a) * 1.0,
    "min": np.minimum,
    "max": np.maximum,
    "abs": np.abs,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "log": np.log,
    "log10": np.log10,
    "log1p": np.log1p,
    "sin": np.sin,
    "cos": np.cos,
    "floor": np.floor,
    "ceil": np.ceil,
    "round": _rounded,
}
UNBOUNDED = frozenset({"/", "//", "**", "exp", "log", "log10", "log1p"})


def _among(column: pl.Series, levels: Sequence[str]) -> np.ndarray:
    answers = np.array([1.0] * len(levels) + [np.nan, 0.0])
    return answers.take(codes_in(column, pl.Series(levels, dtype=pl.String)))


def _leaf(tree: Tree, columns: Sequence[Column]) -> np.ndarray:
    if tree[0] == "number":
        return floats_of(columns[tree[1]])
    column = as_series(columns[tree[1]])
    match tree[0]:
        case "days":
            return elapsed_days(column)
        case "blank":
            return as_floats(column.is_null())
        case "among":
            return _among(column, tree[2])
    return as_floats(column.cast(pl.String) == as_series(columns[tree[2]]).cast(pl.String))


def _leaf_one(tree: Tree, cells: Sequence[Any]) -> float:
    cell = cells[tree[1]]
    if tree[0] == "blank":
        return float(cell is None)
    if cell is None:
        return math.nan
    match tree[0]:
        case "number":
            return float(cell)
        case "days":
            return elapsed_days_one(cell) or 0.0
        case "among":
            return float(level_of(cell) in tree[2])
    other = cells[tree[2]]
    return math.nan if other is None else float(level_of(cell) == level_of(other))


def _value(tree: Tree, leaf: Callable[[Tree, Any], Any], given: Sequence[Any]) -> Any:
    if tree[0] == "constant":
        return tree[1]
    if tree[0] not in OPERATIONS:
        return leaf(tree, given)
    arguments = []
    for branch in tree[1:]:
        value = _value(branch, leaf, given)
        arguments.append(_finite(value) if branch[0] in UNBOUNDED else value)
    return OPERATIONS[tree[0]](*arguments)


class Formula(WideOp, tag="Formula"):
    """One number or truth value from a row's cells. What is undefined or infinite is null."""

    tree: Tree
    boolean: bool = False

    @takes_deferred
    def apply(self, columns: Sequence[Column], context: Context) -> Sequence[Column]:
        with np.errstate(all="ignore"):
            values = _value(self.tree, _leaf, columns)
        # A bare column would share its cells with its source.
        made = Array(_finite(values.astype(np.float64, copy=self.tree[0] == "number")))
        return [made.series.cast(pl.Boolean) if self.boolean else made]

    def apply_one(self, cells: Sequence[Any], context: Context) -> Sequence[Any]:
        with np.errstate(all="ignore"):
            value = float(_value(self.tree, _leaf_one, cells))
        if not math.isfinite(value):
            return [None]
        return [bool(value) if self.boolean else value]
