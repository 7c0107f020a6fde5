"""Finds rows that are equal in every column. A missing cell equals another missing cell."""

from collections.abc import Sequence

import numpy as np
import polars as pl

FEW_CELLS = 50_000
ROWS_GLANCED_AT = 1_000
DISTINCT_IN_A_KEY, MOSTLY_DISTINCT = 0.99, 0.9


def find_duplicates(columns: Sequence[pl.Series]) -> np.ndarray:
    """True for each row that equals an earlier one. There must be at least one column."""
    rows, candidates = _find_candidates(columns)
    duplicated = np.zeros(len(columns[0]), bool)
    if len(rows):
        duplicated[rows] = ~candidates.to_struct().is_first_distinct().to_numpy()
    return duplicated


def find_first_rows(columns: Sequence[pl.Series]) -> np.ndarray:
    """For each row, the position of the first row that equals it, which may be its own."""
    rows, candidates = _find_candidates(columns)
    first = np.arange(len(columns[0]))
    if len(rows):
        earliest = pl.col("row").min().over(candidates.columns)
        first[rows] = rows[candidates.with_row_index("row").select(earliest).to_series().to_numpy()]
    return first


def number_groups(first_rows: np.ndarray) -> np.ndarray:
    """Turn each row's first equal row into a code from 0, in order of appearance."""
    return (np.cumsum(first_rows == np.arange(len(first_rows))) - 1)[first_rows]


def _find_candidates(columns: Sequence[pl.Series]) -> tuple[np.ndarray, pl.DataFrame]:
    """The positions and the cells of the rows that may have an equal.

    Comparing whole rows is slow. The hashes of one column that seldom repeats rule out most rows,
    and the hashes of the whole rows most of the rest.
    """
    frame = pl.DataFrame([column.alias(f"c{place}") for place, column in enumerate(columns)])
    rows = np.arange(frame.height)
    if frame.height * frame.width > FEW_CELLS:
        key = next((c for c in frame if _distinct_share(c) > DISTINCT_IN_A_KEY), None)
        if key is not None:
            rows = _find_shared(key.hash())
            frame = frame if len(rows) == frame.height else frame[rows]
    if frame.height * frame.width > FEW_CELLS and frame.width > 1:
        glance = frame.head(ROWS_GLANCED_AT).hash_rows()
        if _distinct_share(glance) > MOSTLY_DISTINCT:
            shared = _find_shared(frame.hash_rows())
            rows, frame = rows[shared], frame[shared]
    return rows, frame


def _distinct_share(column: pl.Series) -> float:
    head = column.head(ROWS_GLANCED_AT)
    return head.n_unique() / len(head)


def _find_shared(hashes: pl.Series) -> np.ndarray:
    # Sorting hashes is several times faster than grouping millions of distinct values.
    ordered = np.sort(hashes.to_numpy())
    repeated = pl.Series(ordered[1:][ordered[1:] == ordered[:-1]])
    return np.flatnonzero(hashes.is_in(repeated.implode()).to_numpy())
