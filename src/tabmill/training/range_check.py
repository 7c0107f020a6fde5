"""Decides which values a model should doubt when it scores."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import polars as pl

from tabmill.kinds import Kind
from tabmill.plan.plan import Plan
from tabmill.plan.table import Table
from tabmill.schema.runtime.range_check import RangeCheck

FAR, FAR_IN_A_TAIL = 0.5, 2.5
"""As a share of the training range, and of the stretch that its outer twentieth covers."""

FAR_IN_TIME = timedelta(days=30 * 365)
ROWS_THAT_PROVE_A_SIGN = 200


def add_range_check(
    reading: Plan, table: Table, kinds: Mapping[str, Kind], exempt: Collection[str]
) -> Plan:
    """The plan, noting the cells of the user's own columns that are unlike any in `table`."""
    names = tuple(name for name in reading.outputs if name in reading.inputs and name in table)
    ranges: dict[str, Any] = {
        name: (table[name].min(), table[name].max())
        for name in names
        if kinds[name] in (Kind.NUMBER, Kind.DATE) and name not in exempt
        if table[name].count()
    }
    limits = {name: _limits(table[name].drop_nulls(), *ends) for name, ends in ranges.items()}
    filled = tuple(name for name in names if 2 * table[name].count() > table.height)
    return replace(reading, ops=(*reading.ops, RangeCheck(names, names, ranges, limits, filled)))


def _limits(column: pl.Series, low: Any, high: Any) -> tuple[Any, Any]:
    if isinstance(low, datetime):
        earliest = max(low, datetime.min + FAR_IN_TIME) - FAR_IN_TIME
        return earliest, min(high, datetime.max - FAR_IN_TIME) + FAR_IN_TIME
    inner_low, inner_high = np.quantile(column.to_numpy(), [0.05, 0.95]).tolist()
    below, above = (
        max(FAR * (high - low), FAR_IN_A_TAIL * tail)
        for tail in (inner_low - low, high - inner_high)
    )
    never_negative = low >= 0 and len(column) >= ROWS_THAT_PROVE_A_SIGN
    return max(low - below, 0.0) if never_negative else low - below, high + above
