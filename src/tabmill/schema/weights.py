"""Reads a column of row weights."""

import numpy as np
import polars as pl

from tabmill.core.errors import InputError, counted, quoted
from tabmill.plan.table import as_floats
from tabmill.tables.cells import Cells


def checked_weights(column: pl.Series, name: str, cells: Cells, needed: np.ndarray) -> np.ndarray:
    """A cleaned column of `cells` as weights. Only the rows that are `needed` must have one."""
    weights = as_floats(column)
    bad = np.flatnonzero(~(weights >= 0) & needed)
    if len(bad):
        problem = "negative" if weights[bad[0]] < 0 else "blank or not a number"
        raise InputError(
            f"The weight {quoted(name)} is {problem} in row {cells.row_number(bad[0])} of "
            f"{cells.name} ({counted(len(bad), 'row')} in all). Weights must be 0 or more."
        )
    return weights
