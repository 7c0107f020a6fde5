"""Reads as numbers those columns that look like identifiers, but whose size predicts the target."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import polars as pl

from tabmill.audit.univariate import UnivariateScorer, chance_level
from tabmill.core.tasks import Task
from tabmill.kinds import Kind
from tabmill.plan.plan import Plan
from tabmill.plan.table import Table, as_floats
from tabmill.schema.clean import clean
from tabmill.schema.cleaned import Cleaned, ColumnRule
from tabmill.schema.infer.column import RawColumn
from tabmill.schema.infer.labels import is_sequence, is_zero_padded
from tabmill.schema.infer.names import Name
from tabmill.schema.infer.numbers import read_numbers
from tabmill.tables.cells import Cells
from tabmill.tables.frames import LARGEST_EXACT_FLOAT

ROWS_GLANCED_AT = 100


def with_quantities(
    cleaned: Cleaned, cells: Cells, target: np.ndarray, task: Task, fixed: Collection[str]
) -> Cleaned:
    """Without the target, a market value cannot be told from an account number of ten digits."""
    known = np.flatnonzero(~np.isnan(target))
    for name in cleaned.reading.inputs:
        if cleaned.kinds[name] is not Kind.IDENTIFIER or name in fixed or Name(name).is_label:
            continue
        own = replace(cells, frame=pl.DataFrame([cleaned.table[name].alias(name)]))
        glance = RawColumn.of(replace(own, frame=own.frame.head(ROWS_GLANCED_AT)), name, None)
        if is_zero_padded(glance) or not read_numbers(glance):
            continue
        read = clean(own, {name: ColumnRule(Kind.NUMBER)})
        values = as_floats(read.table[name])
        if np.nanmax(np.abs(values)) >= LARGEST_EXACT_FLOAT or is_sequence(values, Name(name)):
            continue
        judge = UnivariateScorer(
            Table({name: read.table[name]}, len(values)).take(known), target[known], task
        )
        if judge.score(name, Kind.NUMBER) > chance_level(target[known], task, sigmas=4):
            cleaned = _with_column(cleaned, read)
    return cleaned


def _with_column(cleaned: Cleaned, read: Cleaned) -> Cleaned:
    table, (new,) = cleaned.table.with_columns(read.table.columns), read.reading.ops
    ops = tuple(new if op.outputs == new.inputs else op for op in cleaned.reading.ops)
    reading = Plan(cleaned.reading.inputs, ops, tuple(table))
    return replace(cleaned, table=table, kinds=cleaned.kinds | read.kinds, reading=reading)
