"""Tells whole numbers that label things from those that measure them."""

import numpy as np
import polars as pl

from tabmill.kinds import Kind
from tabmill.schema.infer.column import RawColumn, extent
from tabmill.schema.infer.names import Name
from tabmill.tables.frames import LARGEST_EXACT_FLOAT

FEWEST_TO_JUDGE = 20
MOSTLY_DISTINCT = 0.5
NEARLY_ALL_DISTINCT = 0.85
SEQUENCE_DENSITY, IN_ORDER = 0.5, 0.95
SMALLEST_UNNAMED_CODE = 10_000
SMALLEST_UNNAMED_SERIAL = 10**9
SMALLEST_PERSONAL_NUMBER = 10**6
ROWS_SAMPLED = 50_000
SPIKE = 10


def label_kind(column: RawColumn, values: pl.Series) -> Kind | None:
    """IDENTIFIER or CODE, for a column of numbers that are labels."""
    name, (low, high) = Name(column.name), extent(values) or (-1, -1)
    if name.is_quantity or (low < 0 and not name.is_label) or low % 1 or high % 1:
        return None
    filled = values.drop_nulls().to_numpy()
    glance = filled[:: max(1, len(filled) // ROWS_SAMPLED)]
    if not _are_whole(glance) or not _are_whole(filled):
        return None
    if max(-low, high) >= LARGEST_EXACT_FLOAT:
        return _kind_of_long_numbers(column, name)
    padded = is_zero_padded(column)
    if name.is_place:
        return Kind.CODE
    serial = padded or _is_running(len(filled), low, high) or _is_serial(low, high)
    may_be_distinct = high - low + 1 > MOSTLY_DISTINCT * len(filled)
    hinted = name.is_label or (name.is_serial and not _is_lopsided(glance, low, high))
    if may_be_distinct and (serial or hinted):
        distinct = values.n_unique() - values.has_nulls()
        if is_identifier(name, distinct, len(filled), coded=serial):
            return Kind.IDENTIFIER
    named = name.is_label and high - low > 1
    issued = _is_serial(low, high) or (hinted and low >= SMALLEST_PERSONAL_NUMBER)
    if issued and np.mean(glance % 100 == 0) < 0.5:
        return Kind.CODE
    return Kind.CODE if padded or named or _repeats_like_codes(glance) else None


def is_identifier(name: Name, distinct: int, filled: int, *, coded: bool) -> bool:
    """Whether the values are distinct enough, given the name and whether they look like codes."""
    if name.is_key:
        return distinct > MOSTLY_DISTINCT * filled
    if distinct < NEARLY_ALL_DISTINCT * filled or name.is_place:
        return False
    return distinct >= FEWEST_TO_JUDGE and (coded or name.is_serial or name.is_label)


def _are_whole(numbers: np.ndarray) -> bool:
    return len(numbers) > 0 and bool((numbers == np.floor(numbers)).all())


def is_zero_padded(column: RawColumn) -> bool:
    raw = column.raw
    if not raw.is_text:
        return False
    cells = raw.series.filter(raw.series.str.starts_with("0")) if raw.is_plain else raw.series
    return bool(cells.str.contains(r"""^[\s'="]*0[0-9]+[\s"]*$""").any())


def _kind_of_long_numbers(column: RawColumn, name: Name) -> Kind | None:
    """Numbers with more digits than a float holds are labels, unless they came as floats."""
    raw = column.raw
    if raw.series.dtype.is_float() and not name.is_label:
        return None
    if raw.is_text and not raw.series.str.contains(r"^\s*-?[0-9]{16,}\s*$").any():
        return None
    return Kind.IDENTIFIER if raw.series.n_unique() > MOSTLY_DISTINCT * raw.filled else Kind.CODE


def _is_running(rows: int, low: float, high: float) -> bool:
    """Whether the rows fill their range so densely that chance would repeat many values."""
    return rows >= SEQUENCE_DENSITY * (high - low + 1)


def is_sequence(values: np.ndarray, name: Name) -> bool:
    """Whether numbers count rows, so that their size says only which row came first."""
    values = values[~np.isnan(values)]
    low, high, steps = values.min(), values.max(), np.diff(values)
    density = len(values) / (high - low + 1)
    if max((steps >= 0).mean(), (steps <= 0).mean()) > IN_ORDER:
        return name.is_serial or density >= SEQUENCE_DENSITY / 50
    of_one_width = len(f"{low:.0f}") == len(f"{high:.0f}")
    return density >= SEQUENCE_DENSITY / (5 if of_one_width else 1)


def _is_lopsided(numbers: np.ndarray, low: float, high: float) -> bool:
    """Of many widths and mostly small, as amounts are. Issued numbers are spread evenly."""
    return bool(high > 10 * low and np.median(numbers) < high / 5)


def _is_serial(low: float, high: float) -> bool:
    """Long numbers of one width, other than Unix times, which start with 1."""
    first, last = f"{low:.0f}", f"{high:.0f}"
    return low >= SMALLEST_UNNAMED_SERIAL and len(first) == len(last) and last[0] != "1"


def _repeats_like_codes(numbers: np.ndarray) -> bool:
    """Large numbers, not round as prices are, some of which repeat far more than their neighbours.

    A measurement that often equals 40,213 also often equals 40,214; a code does not.
    """
    if numbers.max() < SMALLEST_UNNAMED_CODE or np.median(numbers) < SMALLEST_UNNAMED_CODE:
        return False
    distinct, counts = np.unique(numbers, return_counts=True)
    is_round = np.isin(distinct % 10, (0, 5, 9))
    if len(distinct) < FEWEST_TO_JUDGE or is_round.mean() > 0.5:
        return False
    spikes = counts[~is_round] >= max(SPIKE, 3 * np.median(counts))
    equal_pairs = (counts * (counts - 1)).sum()
    adjacent_pairs = (counts[:-1] * counts[1:])[np.diff(distinct) == 1].sum()
    return bool(spikes.sum() >= 3 and equal_pairs > 3 * adjacent_pairs)
