"""Recognises known entities by arithmetic alone, which unlike a checksum can be exported."""

import numpy as np
import polars as pl

from tabmill.plan.op import Op
from tabmill.plan.ops.dates import elapsed_days
from tabmill.plan.ops.formula import Formula, Tree
from tabmill.plan.ops.lookup import Lookup
from tabmill.plan.ops.project import Project
from tabmill.plan.plan import Plan
from tabmill.plan.table import Table, as_floats
from tabmill.schema.privacy import nameable_levels

CODES, WEIGHTS = 2**20, 2**24
"""With up to 256 columns, the weighted sum of the codes is exact in whatever order it is added."""

GAP, UNNAMED = -1.0, -2.0


def recogniser(table: Table, output: str, *, is_key: bool) -> Plan:
    """A plan that gives 1 for a row that agrees with one of the table's, and else 0."""
    rng, names = np.random.default_rng(0), tuple(table)
    ops = (
        _coded_number(name, column)
        if not is_key and (column.dtype.is_temporal() or column.dtype.is_numeric())
        else _coded_level(name, column, rng)
        for name, column in table.items()
    )
    coding = Plan(names, tuple(ops), names)
    codes, weights = coding.run(table).matrix(), rng.integers(1, WEIGHTS, (len(names), 1))
    # A level that may not be named cannot be told from a new one, nor a blank key from another.
    is_known = (codes != UNNAMED).all(axis=1) & (codes != GAP).any(axis=1)
    known = pl.Series(np.unique(codes[is_known].astype(np.int64) @ weights)).cast(pl.String)
    answers = np.append(np.ones(len(known)), [0.0, 0.0])[:, None]
    finding = (
        Project(names, (output,), np.zeros(len(names)), weights.astype(np.float64)),
        Lookup((output,), (output,), known, answers),
    )
    return Plan(names, coding.ops + finding, (output,))


def _coded_level(name: str, column: pl.Series, rng: np.random.Generator) -> Op:
    levels = nameable_levels(column)
    codes = np.append(rng.choice(CODES, len(levels), replace=False), [GAP, UNNAMED])
    return Lookup((name,), (name,), levels, codes[:, None])


def _coded_number(name: str, column: pl.Series) -> Op:
    is_date = column.dtype.is_temporal()
    values = elapsed_days(column) if is_date else as_floats(column)
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    tree: Tree = ("-", ("days" if is_date else "number", 0), ("constant", low))
    tree = ("floor", ("*", tree, ("constant", CODES / (high - low or 1))))
    return Formula((name,), (name,), ("coalesce", tree, ("constant", GAP)))
