"""Follows a later file that plainly writes its numbers or dates otherwise than training's did."""

from dataclasses import replace

import numpy as np
import polars as pl

from tabmill.core.errors import listed
from tabmill.core.findings import Finding, FindingKind
from tabmill.plan.op import Op
from tabmill.plan.plan import Plan
from tabmill.schema.infer.column import RawColumn
from tabmill.schema.infer.date_orders import proven_orders
from tabmill.schema.infer.dates import per_second_of
from tabmill.schema.infer.numbers import proven_grouping
from tabmill.schema.runtime.inputs import found_names
from tabmill.schema.runtime.parse_date import ParseDate
from tabmill.schema.runtime.parse_number import ParseNumber
from tabmill.schema.runtime.target import Target
from tabmill.tables.cells import Cells

ROWS_JUDGED = 1_000
_STARTS_WITH_DAY_OR_MONTH = r"^\D*\d\d?[-/]"


def in_style_of(cells: Cells, plan: Plan) -> tuple[Cells, Plan]:
    """A plan that reads `1,200` and `03/04/2021` as the file's other cells prove, with a notice.

    A file has one author. The rows of a frame or a request may not, so each is read by itself.
    """
    changed = {} if cells.name == Cells.name else _restyled(cells, plan)
    if not changed:
        return cells, plan
    names = [name for op in changed for name in op.inputs]
    message = (
        f"{cells.name} writes numbers or dates otherwise than the training data did. "
        f"Its own style was followed in {listed(names)}."
    )
    noticed = replace(
        cells, notices=(*cells.notices, Finding(FindingKind.FORMAT, names[0], message))
    )
    return noticed, replace(plan, ops=tuple(changed.get(op, op) for op in plan.ops))


def target_values(cells: Cells, target: Target) -> np.ndarray:
    """The encoded target of a labelled table, read in the table's own style."""
    return replace(target, reading=in_style_of(cells, target.reading)[1]).in_cells(cells)


def _restyled(cells: Cells, plan: Plan) -> dict[Op, Op]:
    names = found_names(cells.frame.columns, plan.inputs)
    step = max(1, cells.frame.height // ROWS_JUDGED)
    sample = replace(cells, frame=cells.frame[::step] if step > 1 else cells.frame)
    numbers: dict[ParseNumber, RawColumn] = {}
    dates: dict[ParseDate, RawColumn] = {}
    for op in plan.ops:
        if isinstance(op, ParseNumber | ParseDate) and op.source in names:
            column = RawColumn.of(sample, names[op.source], None)
            if isinstance(op, ParseDate):
                dates[op] = column
            elif column.raw.is_text:
                numbers[op] = column
    return _reordered(dates) | _in_one_unit(dates) | _regrouped(numbers)


def _reordered(dates: dict[ParseDate, RawColumn]) -> dict[Op, Op]:
    """Columns that prove no order follow those that do, if all of these agree."""
    proven = {
        op: proven_orders(column)
        for op, column in dates.items()
        if column.raw.is_text and not op.layout
        if column.raw.series.str.contains(_STARTS_WITH_DAY_OR_MONTH).any()
    }
    changed: dict[ParseDate, dict[str, str]] = {}
    for op, orders in proven.items():
        marks = [mark for mark in orders if mark in "".join(dates[op].sample)]
        if any(orders[mark] != op.orders.get(mark) for mark in marks):
            changed[op] = orders
    found = [orders for orders in proven.values() if orders]
    if changed and all(orders == found[0] for orders in found):
        changed |= {op: found[0] for op in proven if not proven[op]}
    return {op: replace(op, orders=orders) for op, orders in changed.items()}


def _in_one_unit(dates: dict[ParseDate, RawColumn]) -> dict[Op, Op]:
    """Told apart by size alone, milliseconds before March 1973 would be taken for seconds."""
    return {
        op: replace(op, per_second=per_second)
        for op, column in dates.items()
        if not op.rare_layouts and column.raw.series.dtype not in (pl.Date, pl.Datetime)
        if (per_second := per_second_of(column.raw.floats)) not in (None, op.per_second)
    }


def _regrouped(numbers: dict[ParseNumber, RawColumn]) -> dict[Op, Op]:
    """Columns that prove nothing follow those that do, if all of these agree."""
    if all(op.grouping != "." and column.raw.is_plain for op, column in numbers.items()):
        return {}
    proven = {op: proven_grouping(column) for op, column in numbers.items()}
    marks = set(proven.values()) - {None}
    differs = any(mark and op.grouping not in (mark, "") for op, mark in proven.items())
    usual = marks.pop() if differs and len(marks) == 1 else None
    return {
        op: replace(op, grouping=grouping)
        for op, mark in proven.items()
        if (grouping := mark or usual) and op.grouping not in (grouping, "")
    }
