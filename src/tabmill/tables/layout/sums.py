"""Whether one row is the total of a block of others, and how unlikely that is by chance.

Evidence is in bits: a match that one ordinary row in a thousand would give is worth ten.
"""

from dataclasses import dataclass

import numpy as np

from tabmill.tables.layout.figures import Content, Figures

MOST_BITS_A_COLUMN = 20
BITS_FOR_A_TRY = 2
BITS_FOR_STANDING_OUT = 5
BITS_FOR_A_MISS = 3
BITS_WITHOUT_A_LABEL = 20
MOST_MISSES_A_SUM = 4

LEAST_OVER_ROUNDING = 30
"""A sum that is off by rounding counts only if it is this many times the room for that."""


@dataclass(frozen=True)
class Total:
    row: int
    bits: float
    stands_out: bool
    """Whether it has a blank, or a word, where the rows that it sums have none."""

    is_plain: bool = False
    """Whether it stands out, and the block explains each of its numbers."""


def rounding(figures: Figures, rows: np.ndarray | int, count: np.ndarray | int) -> np.ndarray:
    """How far the totals in `rows` may be from the sum of `count` rounded numbers."""
    return figures.units[rows] / 2 + figures.finest * np.sqrt(count) * (count > 1)


def agree(values: np.ndarray, sums: np.ndarray, room: np.ndarray) -> np.ndarray:
    """Where values other than 0 equal their sums, exactly or within the `room` for rounding."""
    off, size = np.abs(values - sums), np.abs(values)
    is_rounded = (off <= room) & (size >= LEAST_OVER_ROUNDING * room)
    return (size > 0) & (_is_exact(off, size) | is_rounded)


def _is_exact(off: np.ndarray, size: np.ndarray) -> np.ndarray:
    return off <= 1e-11 * size + 1e-7 * (size > 1e-3)


def as_total(figures: Figures, row: int, block: np.ndarray) -> Total | None:
    """None if the row does not sum the rows of `block`, or has the marks of a record."""
    own, cells = figures.values[row], figures.values[block]
    addends = np.nan_to_num(cells)
    sums, counts = addends.sum(axis=0), (cells == cells).sum(axis=0)
    room = rounding(figures, row, counts)
    summed = agree(own, sums, room)
    # Other columns of a total hold a mean, a count or the block's key.
    is_mean = np.abs(own - sums / np.maximum(counts, 1)) <= figures.units[row] * 0.51
    is_near = (np.abs(own - sums) <= room) & (counts > 2)
    misses = int((~(summed | is_mean | is_near | (own == len(block)) | np.isnan(own))).sum())
    if not summed.any() or misses > MOST_MISSES_A_SUM * summed.sum():
        return None
    bits = _surprise(own[summed], addends[:, summed], figures.finest[summed], room[summed])
    bits -= BITS_FOR_A_TRY + BITS_FOR_A_MISS * misses
    if misses and bits + BITS_FOR_STANDING_OUT <= 0:
        return None
    if _has_key_of_its_own(figures, row, block):
        return None
    if stands_out(figures, row, block):
        return Total(row, bits + BITS_FOR_STANDING_OUT * (len(block) > 1), True, not misses)
    if has_label(figures, row, block):
        return Total(row, bits, False) if summed.sum() > misses else None
    is_sure = not misses and summed.sum() > 1 and bits >= BITS_WITHOUT_A_LABEL
    return Total(row, bits, False) if is_sure else None


def is_mean(figures: Figures, row: int, block: np.ndarray) -> bool:
    own, cells = figures.values[row], figures.values[block]
    means = np.nansum(cells, axis=0) / np.maximum((cells == cells).sum(axis=0), 1)
    agrees = np.abs(own - means) <= (figures.units[row] + figures.finest) / 2
    return bool(
        len(block) > 2
        and (agrees | np.isnan(own)).all()
        and has_label(figures, row, block)
        and not _has_key_of_its_own(figures, row, block)
    )


def _surprise(own: np.ndarray, addends: np.ndarray, unit: np.ndarray, room: np.ndarray) -> float:
    """How many other values each sum could have had, and how far it towers over its addends."""
    size = np.abs(own)
    whole = np.clip(np.rint(addends / unit), -(2.0**62), 2.0**62).astype(np.int64)
    step = unit * np.maximum(np.gcd.reduce(whole, axis=0), 1)
    is_exact = _is_exact(np.abs(own - addends.sum(axis=0)), size)
    choices = size / np.where(is_exact, step, np.maximum(step, 2 * room))
    height = (size / np.maximum(np.abs(addends).max(axis=0), unit)).max()
    towering = 3 * np.log2(max(height / 2, 1))
    return float(np.log2(np.clip(choices, 1, 2**MOST_BITS_A_COLUMN)).sum() + towering)


def stands_out(figures: Figures, row: int, block: np.ndarray) -> bool:
    """Whether some cell of the row has a `Content` that its column in the block never has."""
    return bool((figures.contents[block] != figures.contents[row]).all(axis=0).any())


def has_label(figures: Figures, row: int, block: np.ndarray) -> bool:
    """Whether some label of the row differs from all the block's by more than its digits."""
    return bool((figures.patterns[block] != figures.patterns[row]).all(axis=0).any())


def _has_key_of_its_own(figures: Figures, row: int, block: np.ndarray) -> bool:
    """A date or a number such as INV-12, like the block's but new, as on a payment of invoices."""
    is_new = (figures.labels[block] != figures.labels[row]).all(axis=0)
    is_alike = (figures.patterns[block] == figures.patterns[row]).any(axis=0)
    has_digits = figures.contents[row, : len(is_new)] >= Content.DIGITS
    return bool((is_new & is_alike & has_digits).any())
