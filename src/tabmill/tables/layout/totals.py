"""Totals, subtotals and grand totals, found by their sums.

Subtotals cut a table into blocks from one end to the other. So the search walks from an end, and
asks only whether a row sums all the rows since the last total.
"""

from collections.abc import Iterator
from math import log2

import numpy as np
import polars as pl

from tabmill.tables.layout.figures import Figures
from tabmill.tables.layout.sums import Total, agree, as_total, is_mean, rounding, stands_out

EDGE_ROWS = 250
"""A long table is searched only if this many rows at one of its ends show a sign of totals."""

ENOUGH_BITS = 8
ENOUGH_BITS_ALONE = 12
"""For a total whose block does not start where the last one ended."""

MOST_LEVELS = 5
MOST_TRIES = 8
FEWEST_ROWS_AHEAD = 64


def find_totals(frame: pl.DataFrame, decimal_comma: bool | None) -> np.ndarray:
    """The places of the rows that are totals, in order."""
    figures = Figures(frame, decimal_comma)
    rows = _with_numbers(figures)
    walks = [walk for order in (rows, rows[::-1]) for walk in _walks(figures, order)]
    best = max(walks, key=lambda walk: walk.margin(), default=None)
    found = best.totals if best and best.margin() >= 0 else []
    return np.array(sorted(total.row for total in found), int)


def may_hold_totals(edge: pl.DataFrame, decimal_comma: bool | None) -> bool:
    """`edge` is the rows at one end of a table, from that end inwards."""
    figures = Figures(edge, decimal_comma)
    rows = _with_numbers(figures)
    if len(rows) <= MOST_LEVELS:
        return False
    if sum(total.bits for total in _Walk(figures, rows).totals) >= ENOUGH_BITS_ALONE:
        return True
    for at, row in enumerate(rows[: MOST_LEVELS - 2]):
        own, inner = figures.values[row], rows[at + 1 :]
        sums = np.nancumsum(figures.values[inner], axis=0)
        if _towers(own, figures.values[rows[MOST_LEVELS:]]):
            return True
        counts = np.arange(1, len(inner) + 1)[:, None]
        for last in _likeliest(agree(own, sums, rounding(figures, row, counts))):
            total = as_total(figures, row, inner[: last + 1])
            if total and total.bits >= ENOUGH_BITS / 2:
                return True
    # Gains and losses can have a total of any size.
    is_alone = figures.gaps[rows[0]] and not figures.gaps[rows[MOST_LEVELS:]].any()
    return bool(is_alone and stands_out(figures, rows[0], rows[MOST_LEVELS:]))


def may_hold_late_totals(frame: pl.DataFrame, decimal_comma: bool | None) -> bool:
    """Whether the first gap in some column is in a row that may end a block of many rows."""
    gaps = {column.is_null().arg_max() or 0 for column in frame if column.has_nulls()}
    for gap in sorted(gap for gap in gaps if gap >= EDGE_ROWS)[:2]:
        values = Figures(frame.head(gap + 1).tail(EDGE_ROWS), decimal_comma).values
        if _towers(values[-1], values[:-1]):
            return True
    return False


def _towers(own: np.ndarray, others: np.ndarray) -> bool:
    sizes = np.abs(np.nan_to_num(others))
    least = np.maximum(sizes.sum(axis=0) / 2, 2 * sizes.max(axis=0))
    return bool(((np.abs(own) > least) & (least > 0)).any())


def _with_numbers(figures: Figures) -> np.ndarray:
    return np.flatnonzero(~np.isnan(figures.values).all(axis=1))


def _likeliest(agreeing: np.ndarray) -> np.ndarray:
    """The few places at which most columns agree, and of those the last."""
    counts = agreeing.sum(axis=1)
    places = np.flatnonzero(counts)[::-1]
    return places[np.argsort(-counts[places], kind="stable")[:MOST_TRIES]]


def _walks(figures: Figures, rows: np.ndarray) -> Iterator["_Walk"]:
    if len(rows) < 3:
        return
    yield _Walk(figures, rows)
    # A grand total may stand at the other end from its subtotals, each level of which repeats it.
    levels = np.arange(2, MOST_LEVELS + 1)[:, None]
    shares = np.nansum(figures.values[rows[1:]], axis=0) / levels
    if agree(figures.values[rows[0]], shares, rounding(figures, rows[0], len(rows))).any():
        walk = _Walk(figures, rows[1:])
        if walk.totals and (grand := as_total(figures, rows[0], walk.records(0, len(rows)))):
            walk.totals.append(grand)
            yield walk


class _Walk:
    """The totals that follow their blocks, in one order of the rows. Places are in that order."""

    def __init__(self, figures: Figures, rows: np.ndarray) -> None:
        self.figures, self.rows = figures, rows
        self.values = np.nan_to_num(figures.values[rows])
        self.totals: list[Total] = []
        self._is_record = np.ones(len(rows), bool)
        self._unsummed = len(rows)
        self._stand_out = False
        # Where each block starts that a higher total may yet sum, and the sums before it.
        self._starts = np.zeros(len(rows) + 1, int)
        self._before = np.zeros((len(rows) + 1, self.values.shape[1]))
        self._open = 0
        self._sums = np.zeros(self.values.shape[1])
        start, ahead = 0, len(rows)
        while start < len(rows) and (found := self._next(start, ahead)):
            first, at, total = found
            self._sums += self.values[start:first].sum(axis=0)
            self._starts[self._open], self._before[self._open] = first, self._sums
            self._open += 1
            self._sums += self.values[first:at].sum(axis=0)
            self._unsummed -= at - first
            self._take(at, total)
            ahead = max(FEWEST_ROWS_AHEAD, 4 * (at - first))
            start = self._after_higher_totals(at + 1)
        while self._unsummed and self.totals and self.totals[-1].bits < ENOUGH_BITS / 2:
            self.totals.pop()

    def margin(self) -> float:
        """The evidence beyond what is needed, which is more if some rows have no total."""
        bits = sum(total.bits for total in self.totals) - ENOUGH_BITS
        if not self._unsummed:
            return bits
        if len(self.totals) < 2 and not self._stand_out:
            return -1
        return bits - 2 - log2(1 + self._unsummed)

    def records(self, first: int, end: int) -> np.ndarray:
        return self.rows[first:end][self._is_record[first:end]]

    def _take(self, at: int, total: Total) -> None:
        self.totals.append(total)
        self._is_record[at] = False
        self._unsummed -= 1
        self._stand_out |= total.stands_out

    def _judged(self, first: int, at: int) -> Total | None:
        block = self.records(first, at)
        total = as_total(self.figures, self.rows[at], block) if len(block) else None
        if total and self._stand_out and not total.stands_out and total.bits < ENOUGH_BITS:
            return None
        return total

    def _next(self, start: int, ahead: int) -> tuple[int, int, Total] | None:
        """The first row of the next block, the place of its total, and that total."""
        for end in sorted({min(start + ahead, len(self.rows)), len(self.rows)}):
            values = self.values[start:end]
            counts = np.arange(1, len(values))[:, None]
            room = rounding(self.figures, self.rows[start + 1 : end], counts)
            places = start + 1 + _likeliest(agree(values[1:], values[:-1].cumsum(axis=0), room))
            found = [(start, at, total) for at in places if (total := self._judged(start, at))]
            if found:
                return max(found, key=lambda one: (one[2].is_plain, one[2].bits))
        return self._next_after_a_break(start)

    def _next_after_a_break(self, start: int) -> tuple[int, int, Total] | None:
        """Past rows that have no subtotal, only a row with a gap, or the last, is tried."""
        last = len(self.rows) - 1
        gaps = start + np.flatnonzero(self.figures.gaps[self.rows[start:last]])
        for at in [*gaps[gaps > start + 1][:MOST_TRIES], last]:
            sums = self.values[start:at][::-1].cumsum(axis=0)
            room = rounding(self.figures, self.rows[at], np.arange(1, at - start + 1)[:, None])
            for first in at - 1 - _likeliest(agree(self.values[at], sums, room)):
                total = self._judged(first, at)
                if total and total.stands_out:
                    bits = total.bits - log2(at - start)
                    if bits >= (ENOUGH_BITS / 2 if self._stand_out else ENOUGH_BITS_ALONE):
                        return first, at, Total(total.row, bits, True)
        grand = self._judged(0, last) if self.totals else None
        return (start, last, grand) if grand and grand.bits >= ENOUGH_BITS else None

    def _after_higher_totals(self, at: int) -> int:
        """Takes the rows right after a total that sum several blocks, or give their mean."""
        while at < len(self.rows) and (total := self._higher_total(at)):
            self._take(at, total)
            at += 1
        return at

    def _higher_total(self, at: int) -> Total | None:
        starts, row = self._starts[: self._open], self.rows[at]
        room = rounding(self.figures, row, at - starts[:, None])
        sums = self._sums - self._before[: self._open]
        for level in _likeliest(agree(self.values[at], sums, room)):
            total = self._judged(int(starts[level]), at)
            if total and (total.stands_out or total.bits >= ENOUGH_BITS / 2):
                self._open = level + 1
                return total
        if at == len(self.rows) - 1 and is_mean(self.figures, row, self.records(0, at)):
            return Total(row, 0, False)
        return None
