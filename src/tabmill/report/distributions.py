"""What one column holds, counted over all its rows."""

import math

import numpy as np
import polars as pl

from tabmill.core.display import shortened
from tabmill.core.time_units import DAY
from tabmill.facts.distribution import Distribution, Histogram, LevelRows, PresentValues, Statistics
from tabmill.kinds import TAG_SEPARATOR, Kind
from tabmill.plan.levels import tally
from tabmill.plan.table import as_floats
from tabmill.report.wording import to_datetime

BINS = 30
MOST_LEVELS = 8
MOST_TEXTS = 3
MOST_LISTED_NUMBERS = 12
LONGEST_LEVEL = 120
TAIL = 0.005
FAR = 2
"""A value is not drawn if it lies this many times the span of all but the tails beyond them."""

OUTLIER_REACH = 1.5
"""Tukey's fences: this many interquartile ranges beyond a quartile."""

LARGEST = 1e300


def distribution(column: pl.Series, kind: Kind) -> Distribution:
    present = column.drop_nulls()
    describe = {
        Kind.NUMBER: _numbers,
        Kind.DATE: _dates,
        Kind.TEXT: _texts,
        Kind.TAGS: _tags,
        Kind.IDENTIFIER: _identifiers,
    }.get(kind, _levels)
    values: PresentValues = {"distinct": 0} if present.is_empty() else describe(present)
    return {
        "kind": kind.value,
        "missing": column.null_count(),
        "missing_share": column.null_count() / max(len(column), 1),
        **values,
    }


def build_histogram(ordered: np.ndarray, whole: bool = False, bins: int = BINS) -> Histogram:
    """Bins of a round width over sorted numbers. Values far from all others are only counted."""
    ordered = ordered.clip(-LARGEST, LARGEST)
    tail = math.ceil(TAIL * (len(ordered) - 1))
    low, high = ordered[tail], ordered[-1 - tail]
    first, end = 0, len(ordered)
    if high > low:
        first = int(ordered.searchsorted(low - FAR * (high - low)))
        end = int(ordered.searchsorted(high + FAR * (high - low), "right"))
    drawn = ordered[first:end]
    width = _round_width(drawn[0], drawn[-1], whole, bins)
    start = min(math.floor(drawn[0] / width) * width, drawn[0])
    inner = start + width * np.arange(1, math.floor((drawn[-1] - start) / width) + 1)
    return {
        "start": start,
        "width": width,
        "whole": whole,
        # A decimal such as 0.3 may fall a hair short of the edge that it is meant to sit on.
        "counts": np.diff([0, *drawn.searchsorted(inner - width * 1e-9), len(drawn)]).tolist(),
        "not_drawn": len(ordered) - len(drawn),
    }


def _round_width(low: float, high: float, whole: bool, bins: int) -> float:
    rough = max((high - low) / bins, abs(high) * 1e-10, 1.0 if whole else 1 / LARGEST)
    power = 10.0 ** math.floor(math.log10(rough))
    return next(step * power for step in (1, 2, 5, 10) if step * power >= rough)


def _numbers(column: pl.Series) -> PresentValues:
    ordered = np.sort(as_floats(column))
    firsts = _firsts(ordered)
    with np.errstate(all="ignore"):
        facts: PresentValues = {"distinct": len(firsts), **_statistics(ordered)}
    if len(firsts) > MOST_LISTED_NUMBERS:
        distinct = ordered[firsts]
        return facts | {
            "histogram": build_histogram(ordered, bool((distinct == distinct.round()).all()))
        }
    rows: dict[str, int] = {}
    for value, count in zip(ordered[firsts], np.diff([*firsts, len(ordered)]), strict=True):
        # Numbers that differ only by the rounding of binary fractions share a label and a bar.
        label = f"{value:z.15g}"
        rows[label] = rows.get(label, 0) + count
    return facts | {"distinct": len(rows), "levels": _bars(list(rows), list(rows.values()))}


def _statistics(ordered: np.ndarray) -> Statistics:
    at = np.array([0.25, 0.5, 0.75]) * (len(ordered) - 1)
    below, above = ordered[np.floor(at).astype(int)], ordered[np.ceil(at).astype(int)]
    lower, median, upper = below + (above - below) * (at % 1)
    mean, reach = ordered.mean(), OUTLIER_REACH * (upper - lower)
    centred = ordered - mean
    squares = centred * centred
    varies = ordered[-1] - ordered[0] > 1e-14 * abs(mean)
    inside = ordered.searchsorted(upper + reach, "right") - ordered.searchsorted(lower - reach)
    return {
        "min": ordered[0],
        "lower_quartile": lower,
        "median": median,
        "upper_quartile": upper,
        "max": ordered[-1],
        "mean": mean,
        "deviation": np.sqrt(squares.sum() / (len(ordered) - 1)) if varies else 0.0,
        "skew": (squares * centred).mean() / squares.mean() ** 1.5 if varies else None,
        # Where half the rows hold one value, the fences would call every other value an outlier.
        "outliers": len(ordered) - inside if reach > 0 else None,
    }


def _dates(column: pl.Series) -> PresentValues:
    ordered = np.sort(column.to_physical().to_numpy())
    at_midnight = not (ordered % DAY).any()
    first, median, last = (to_datetime(ordered[at]) for at in (0, len(ordered) // 2, -1))
    return {
        "distinct": len(_firsts(ordered)),
        "min": first.date() if at_midnight else first,
        "median": median.date() if at_midnight else median,
        "max": last.date() if at_midnight else last,
        "histogram": build_histogram(ordered / DAY, at_midnight or first == last),
    }


def _firsts(ordered: np.ndarray) -> np.ndarray:
    return np.append(0, np.flatnonzero(ordered[1:] != ordered[:-1]) + 1)


def _levels(column: pl.Series, most: int = MOST_LEVELS) -> PresentValues:
    _, levels, rows = tally(column)
    top = np.argsort(-rows[:-1], kind="stable")[:most]
    bars = _bars(levels.gather(top).to_list(), rows[top].tolist())
    return {"distinct": len(levels), "levels": bars}


def _bars(levels: list[str], rows: list[int]) -> list[LevelRows]:
    return [
        {"level": shortened(level, LONGEST_LEVEL), "rows": count}
        for level, count in zip(levels, rows, strict=True)
    ]


def _texts(column: pl.Series) -> PresentValues:
    lengths = column.cast(pl.String).str.len_chars().to_numpy()
    return _levels(column, MOST_TEXTS) | {"length": float(np.median(lengths))}


def _tags(column: pl.Series) -> PresentValues:
    return _levels(column.cast(pl.String).str.split(TAG_SEPARATOR).explode().drop_nulls())


def _identifiers(column: pl.Series) -> PresentValues:
    # Sorting 64-bit hashes is several times quicker than a hash table of strings.
    return {"distinct": len(_firsts(np.sort(column.hash().to_numpy())))}
