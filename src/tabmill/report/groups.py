"""A column cut into a few labelled groups, so that columns of any kind can be compared alike."""

from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from tabmill.core.display import number
from tabmill.core.statistics import quantile_edges
from tabmill.kinds import CATEGORICAL, Kind
from tabmill.plan.levels import tally
from tabmill.plan.table import as_floats
from tabmill.report.wording import iso

ORDERED = frozenset({Kind.NUMBER, Kind.DATE})
GROUPABLE = ORDERED | CATEGORICAL | {Kind.BOOLEAN}
OTHERS, MISSING = "(all others)", "(missing)"
NUMBER_WORDINGS = [partial(number, digits=digits) for digits in (4, 8, 15)]
DATE_WORDINGS = [partial(iso, length=length) for length in (7, 10, 19)]


class Groups(NamedTuple):
    codes: np.ndarray
    labels: list[str]

    def sums(self, values: np.ndarray | None = None) -> np.ndarray:
        """Each group's sum of `values`, or its number of rows."""
        return np.bincount(self.codes, values, len(self.labels))

    def means(self, values: np.ndarray) -> np.ndarray:
        return self.sums(values) / self.sums()


def groups_of(column: pl.Series, kind: Kind, most: int, fewest_rows: int = 1) -> Groups:
    """Up to `most` ranges or commonest levels, then the other levels and the missing rows.

    No group is empty, and no level with fewer than `fewest_rows` rows is named.
    """
    if kind in ORDERED:
        codes, labels = _ranges(positions(column), most, kind is Kind.DATE)
    else:
        codes, labels = _commonest(column, most, fewest_rows)
    used = np.bincount(codes, minlength=len(labels)) > 0
    return Groups((used.cumsum() - 1)[codes], [labels[code] for code in np.flatnonzero(used)])


def positions(column: pl.Series) -> np.ndarray:
    """Numbers as they are and dates as microseconds, with NaN for all that is not finite."""
    values = as_floats(column.to_physical())
    return np.where(np.isinf(values), np.nan, values)


def _ranges(values: np.ndarray, most: int, are_dates: bool) -> Groups:
    missing = np.isnan(values)
    ordered = np.sort(values[~missing])
    starts = np.unique(ordered)
    if len(starts) > most:
        tops = quantile_edges(ordered, most, tops=True)
        after = ordered.searchsorted(tops, "right")
        starts = np.unique(ordered[[0, *after[after < len(ordered)]]])
    ends = pairwise([*ordered.searchsorted(starts), len(ordered)])
    spans = [(ordered[first], ordered[end - 1]) for first, end in ends]
    # The shortest wording that tells the ranges apart.
    for shown in DATE_WORDINGS if are_dates else NUMBER_WORDINGS:
        labels = [" to ".join(dict.fromkeys(map(shown, span))) for span in spans]
        if len({shown(low) for low, _ in spans}) == len(spans):
            break
    codes = np.where(missing, len(starts), starts.searchsorted(values, "right") - 1)
    return Groups(codes, [*labels, MISSING])


def _commonest(column: pl.Series, most: int, fewest_rows: int) -> Groups:
    codes, levels, rows = tally(column)
    named = np.argsort(-rows[:-1], kind="stable")[:most]
    named = named[rows[named] >= fewest_rows]
    group = np.append(np.full(len(levels), len(named)), len(named) + 1)
    group[named] = np.arange(len(named))
    return Groups(group[codes], [*levels.gather(named), OTHERS, MISSING])
