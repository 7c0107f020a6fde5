"""Follows a later file that plainly writes its numbers or dates otherwise than training's did."""

from dataclasses import replace

import numpy as np
import polars as pl

from tabmill.cleaning.column import Column
from tabmill.cleaning.dates import proven_orders
from tabmill.cleaning.numbers import proven_grouping
from tabmill.errors import listed
from tabmill.findings import Finding
from tabmill.plan.op import Op
from tabmill.plan.ops.parse_date import ParseDate
from tabmill.plan.ops.parse_number import ParseNumber
from tabmill.plan.plan import Plan
from tabmill.scoring.inputs import found_names
from tabmill.scoring.target import Target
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
    noticed = replace(cells, notices=(*cells.notices, Finding("format", names[0], message)))
    return noticed, replace(plan, ops=tuple(changed.get(op, op) for op in plan.ops))


def target_values(cells: Cells, target: Target) -> np.ndarray:
    """The encoded target of a labelled table, read in the table's own style."""
    return replace(target, reading=in_style_of(cells, target.reading)[1]).in_cells(cells)


def _restyled(cells: Cells, plan: Plan) -> dict[Op, Op]:
    names = found_names(cells.frame.columns, plan.inputs)
    step = max(1, cells.frame.height // ROWS_JUDGED)
    sample = replace(cells, frame=cells.frame[::step] if step > 1 else cells.frame)
    numbers: dict[ParseNumber, Column] = {}
    changed: dict[Op, Op] = {}
    for op in plan.ops:
        if not isinstance(op, ParseNumber | ParseDate) or op.source not in names:
            continue
        if sample.frame.get_column(names[op.source]).dtype != pl.String:
            continue
        column = Column.of(sample, names[op.source], None)
        if isinstance(op, ParseNumber):
            numbers[op] = column
        elif _is_undecided(op, column) and (orders := proven_orders(column)):
            changed[op] = replace(op, orders=orders)
    return changed | _regrouped(numbers)


def _is_undecided(op: ParseDate, column: Column) -> bool:
    if op.orders or op.layout:
        return False
    return bool(column.raw.series.str.contains(_STARTS_WITH_DAY_OR_MONTH).any())


def _regrouped(numbers: dict[ParseNumber, Column]) -> dict[Op, Op]:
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
