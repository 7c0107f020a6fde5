"""Finds codes such as 999 and -200 that stand for a missing measurement."""

import re
from collections.abc import Collection

import numpy as np
import polars as pl

from tabmill.schema.infer.column import extent

FEWEST_IN_A_SPIKE = 3
MOST_CODES_AT_AN_END = 4
NEIGHBOURS = 10
TIMES_THE_RANGE = 3
_NINES = re.compile(r"-?99+(\.9+)?|-9")
_OTHER_CODES = re.compile(r"-[1-9]0*|-?9+[5-8]|-?77+|-?88+")


def find_sentinels(values: pl.Series, elsewhere: Collection[float] = ()) -> tuple[float, ...]:
    """The extremes that are shaped like a code, repeated, and impossible for their column.

    Less of a gap will do for all nines, and for a code that the table has `elsewhere`.
    """
    if not ends_in_a_code(values):
        return ()
    distinct, counts = np.unique(values.drop_nulls().to_numpy(), return_counts=True)
    lows, highs = _codes_at(distinct), _codes_at(distinct[::-1])
    # The most codes first, so that 98 and 99, or -99 and 999, do not hide each other.
    for low, high in sorted(np.ndindex(lows + 1, highs + 1), key=sum, reverse=True):
        rest, top = distinct[low : len(distinct) - high], len(distinct) - high
        ends = [end for end in (slice(low), slice(top, None)) if len(distinct[end])]
        repeated = all(counts[end].sum() >= FEWEST_IN_A_SPIKE for end in ends)
        if repeated and len(rest) > 1 and all(_far(distinct[end], rest, elsewhere) for end in ends):
            return tuple(code for end in ends for code in distinct[end].tolist())
    return ()


def ends_in_a_code(values: pl.Series) -> bool:
    """Whether the least or the greatest value is shaped like a code."""
    return any(map(_is_shaped_like_code, extent(values) or ()))


def is_all_nines(value: float) -> bool:
    return bool(_NINES.fullmatch(_digits(value)))


def _is_shaped_like_code(value: float) -> bool:
    return is_all_nines(value) or bool(_OTHER_CODES.fullmatch(_digits(value)))


def _digits(value: float) -> str:
    return repr(value).removesuffix(".0")


def _codes_at(ordered: np.ndarray) -> int:
    """How many of the first values are shaped like codes."""
    shaped = map(_is_shaped_like_code, ordered[:MOST_CODES_AT_AN_END].tolist())
    return [*shaped, False].index(False)


def _far(codes: np.ndarray, rest: np.ndarray, elsewhere: Collection[float]) -> bool:
    low, high = rest[0], rest[-1]
    known = any(code in elsewhere for code in codes.tolist())
    likely = known or any(map(is_all_nines, codes.tolist()))
    if codes[0] > high:
        priced_alike = np.mean([f"{value:g}".endswith("9") for value in rest[-NEIGHBOURS:]]) > 0.5
        gap = 0 if priced_alike else codes[0] - high
    else:
        gap = low - codes[-1]
        # Below values that are never negative, only the nearest of them count.
        high = rest[:NEIGHBOURS][-1] if likely and (known or codes[-1] < 0 <= low) else high
    return bool(gap > (high - low) * (1 if likely else TIMES_THE_RANGE))
