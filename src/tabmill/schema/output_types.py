"""A cleaned table in the types that people expect."""

import polars as pl

from tabmill.core.parallel import each
from tabmill.kinds import Kind
from tabmill.schema.cleaned import Cleaned
from tabmill.schema.infer.column import extent
from tabmill.tables.frames import LARGEST_EXACT_FLOAT

ROWS_GLANCED_AT = 100


def to_output_types(cleaned: Cleaned, *, narrow: bool = True) -> pl.DataFrame:
    """Text as String and, if `narrow`, whole numbers as Int64 and dates without times as Date.

    Without `narrow`, types follow from the reading plan alone, so every batch has the same ones.
    """

    def present(name: str) -> pl.Series:
        column = cleaned.table[name]
        if column.dtype == pl.Enum:
            column = column.cast(pl.String)
        elif narrow and column.null_count() < len(column):
            dtype = _narrower(column, cleaned.kinds[name])
            if dtype and _cast_if_exact(column.head(ROWS_GLANCED_AT), dtype).dtype == dtype:
                column = _cast_if_exact(column, dtype)
        return column.alias(name)

    return pl.DataFrame(each(present, list(cleaned.table), cleaned.table.height))


def _narrower(column: pl.Series, kind: Kind) -> type[pl.DataType] | None:
    if kind is Kind.NUMBER:
        low, high = extent(column) or (0, 0)
        return pl.Int64 if max(-low, high) <= LARGEST_EXACT_FLOAT else None
    return {Kind.DATE: pl.Date, Kind.IDENTIFIER: pl.Int64}.get(kind)


def _cast_if_exact(column: pl.Series, dtype: type[pl.DataType]) -> pl.Series:
    narrow = column.cast(dtype, strict=False)
    return narrow if narrow.cast(column.dtype).equals(column) else column
