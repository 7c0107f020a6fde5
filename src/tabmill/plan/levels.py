"""Levels as whole-number codes, so that logic runs once for each distinct value."""

from typing import Any

import numpy as np
import polars as pl


def level_of(cell: Any) -> str | None:
    """The level that a cell of any type names: 1, 1.0 and "1" are one level."""
    if cell is None or isinstance(cell, str):
        return cell
    if isinstance(cell, bool | np.bool_):
        return "true" if cell else "false"
    if isinstance(cell, float | np.floating):
        if cell != cell:
            return None
        return str(int(cell)) if cell.is_integer() else repr(float(cell))
    return str(cell)


def factorize(column: pl.Series) -> tuple[np.ndarray, pl.Series]:
    """Each row's code, and the levels as text. Null's code is `len(levels)`.

    Levels come in order of first appearance, except that an Enum keeps its own, used or not.
    """
    if isinstance(column.dtype, pl.Enum):
        levels = column.dtype.categories
        return _filled(column.to_physical(), len(levels)), levels
    if column.dtype == pl.Categorical:
        column = column.cast(pl.String)
    distinct = column.unique(maintain_order=True).drop_nulls()
    if column.dtype == pl.String:
        return codes_in(column, distinct), distinct
    if column.dtype.is_float():
        distinct = distinct.drop_nans()
    levels = pl.Series([level_of(cell) for cell in distinct.to_list()], dtype=pl.String)
    if distinct.is_empty():
        return np.zeros(len(column), np.intp), levels
    positions = pl.Series(np.arange(len(distinct)))
    return _filled(column.replace_strict(distinct, positions, default=None), len(levels)), levels


def codes_in(column: pl.Series, levels: pl.Series) -> np.ndarray:
    """Each row's position in `levels`; `len(levels)` for null, and one more for any other value."""
    null, unseen = len(levels), len(levels) + 1
    if column.dtype != pl.String:
        codes, own = factorize(column)
        return np.append(codes_in(own, levels), null).take(codes)
    found = column.cast(pl.Enum(levels), strict=False).to_physical()
    if found.null_count() == column.null_count():
        return _filled(found, null)
    codes = _filled(found, unseen)
    if column.has_nulls():
        codes[column.is_null().to_numpy()] = null
    return codes


def from_codes(codes: np.ndarray, labels: pl.Series) -> pl.Series:
    """An Enum column with `labels[code]` in each row. Labels may repeat or be null."""
    return labels.cast(pl.Enum(labels.drop_nulls().unique(maintain_order=True))).gather(codes)


def _filled(codes: pl.Series, null: int) -> np.ndarray:
    if codes.has_nulls():
        codes = codes.cast(pl.UInt32).fill_null(null)
    return codes.to_numpy().astype(np.intp)
