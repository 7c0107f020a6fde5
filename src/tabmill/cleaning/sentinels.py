"""Finds codes such as 999 and -200 that stand for a missing measurement."""

import re

import numpy as np
import polars as pl

from tabmill.cleaning.column import extent

FEWEST_IN_A_SPIKE = 3
NEIGHBOURS = 10
_NINES = re.compile(r"-?99+(\.9+)?")
_ROUND_NEGATIVE = re.compile(r"-[1-9]0*")


def sentinels_in(values: pl.Series) -> tuple[float, ...]:
    """The extremes that are shaped like a code, repeated, and far from every other value."""
    suspects = [end for end in extent(values) or () if _is_shaped_like_code(end)]
    if not suspects:
        return ()
    distinct, counts = np.unique(values.drop_nulls().to_numpy(), return_counts=True)
    is_spike = np.isin(distinct, suspects) & (counts >= FEWEST_IN_A_SPIKE)
    spikes, others = distinct[is_spike].tolist(), distinct[~is_spike]
    far = [spike for spike in spikes if _is_far(spike, others)]
    if len(spikes) == 2 and len(far) == 1:
        far = [spike for spike in far if _is_far(spike, distinct[distinct != spike])]
    return tuple(far)


def is_all_nines(value: float) -> bool:
    return bool(_NINES.fullmatch(_digits(value)))


def _is_shaped_like_code(value: float) -> bool:
    return is_all_nines(value) or bool(_ROUND_NEGATIVE.fullmatch(_digits(value)))


def _digits(value: float) -> str:
    return repr(value).removesuffix(".0")


def _is_far(spike: float, others: np.ndarray) -> bool:
    if len(others) < 2:
        return False
    low, high = others[0], others[-1]
    if spike > high:
        priced_alike = np.mean([f"{value:g}".endswith("9") for value in others[-NEIGHBOURS:]]) > 0.5
        return bool(spike - high > high - low) and not priced_alike
    if spike < 0 <= low:
        high = others[:NEIGHBOURS][-1]
    return bool(low - spike > high - low)
