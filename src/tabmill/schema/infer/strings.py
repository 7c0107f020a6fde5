"""Tells prose and tag lists from categories."""

import polars as pl

from tabmill.kinds import TAG_SEPARATOR, Kind


def string_kind(column: pl.Series) -> Kind:
    """CATEGORY, TEXT or TAGS, from a quick look at a column that was never cleaned."""
    cells = column.head(500).drop_nulls().cast(pl.String).to_list()
    distinct = set(cells)
    if 3 * sum(TAG_SEPARATOR in cell for cell in distinct) > len(distinct):
        return Kind.TAGS
    words = sum(len(cell.split()) for cell in distinct)
    varied = 2 * len(distinct) > len(cells)
    return Kind.TEXT if varied and words >= 3 * len(distinct) else Kind.CATEGORY
