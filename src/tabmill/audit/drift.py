"""Whether new rows are unlike those that a model learned from.

A change is reported only if it is both large and beyond chance. Chance alone would flag any
trifle in a long file; size alone would flag the noise in a short one.
"""

import math
import zlib
from collections.abc import Mapping
from heapq import nlargest
from typing import NamedTuple

import numpy as np
import polars as pl

from tabmill.core.errors import listed, quoted
from tabmill.core.findings import Finding, FindingKind
from tabmill.core.records import Record
from tabmill.kinds import CATEGORICAL, Kind
from tabmill.plan.levels import tally
from tabmill.plan.table import Table, as_floats, sample_table

QUANTILES = np.linspace(0, 1, 11)
MOST_QUANTILE_ROWS = 100_000
MOST_TALLIED_ROWS = 10_000
MOST_NAMED_LEVELS = 40
FEWEST_ROWS_OF_A_NAMED_LEVEL = 5
MOST_REMEMBERED_LEVELS = 50_000
FEWEST_ROWS = 20
FALSE_ALARMS = 0.001
"""The most that a batch of unchanged data is flagged, however many columns it has."""

SMALLEST_SHIFT = 0.1
SMALLEST_RISE = 0.05


class Reference(Record, tag="Reference"):
    """Counts of each column's values. It names common levels only, and no text or identifier."""

    rows: int
    missing: dict[str, int]
    dates: tuple[str, ...]
    cuts: dict[str, tuple[float, ...]]
    """Of numbers and dates: the distinct deciles, with the least and the greatest value."""

    levels: dict[str, tuple[str, ...]]
    counts: dict[str, tuple[int, ...]]
    """Below, at and above each cut; or at each named level, then at all others."""

    checksums: dict[str, tuple[int, ...]]
    """Of the levels too rare to name, so that a new one can be told from them."""

    singletons: dict[str, int]
    """Levels seen once. Their share of the rows is the share of new levels to expect."""


class Change(NamedTuple):
    """One way in which a column differs from the reference."""

    size: float
    """The share of the rows that would have to change to undo it."""

    description: str
    examples: tuple[str, ...] = ()


def build_reference(table: Table, kinds: Mapping[str, Kind]) -> Reference:
    """Summarise the cleaned training columns that have a kind, for `find_drift` to compare with."""
    missing = {name: table[name].null_count() for name in table if name in kinds}
    dates = tuple(name for name in missing if kinds[name] == Kind.DATE)
    summary = Reference(table.height, missing, dates, {}, {}, {}, {}, {})
    sample = sample_table(table.select(missing), MOST_QUANTILE_ROWS)
    for name in missing:
        if missing[name] == table.height:
            continue
        if kinds[name] in (Kind.NUMBER, Kind.DATE):
            _summarise_numbers(summary, name, _sorted(sample[name]))
        elif kinds[name] in CATEGORICAL | {Kind.BOOLEAN}:
            _summarise_levels(summary, name, table[name])
    return summary


def _summarise_numbers(summary: Reference, name: str, values: np.ndarray) -> None:
    if len(values):
        cuts = tuple(dict.fromkeys(values[(QUANTILES * (len(values) - 1)).astype(int)].tolist()))
        summary.cuts[name] = cuts
        summary.counts[name] = tuple(_between(values, cuts).tolist())


def _summarise_levels(summary: Reference, name: str, column: pl.Series) -> None:
    _, levels, rows = tally(column)
    every = choosing = counting = rows[:-1]
    if len(levels) > MOST_NAMED_LEVELS:
        # The commonest of many levels are partly just lucky, so other rows must count them.
        choosing = np.random.default_rng(0).binomial(every, 0.5)
        counting = every - choosing
    named = np.argsort(-choosing, kind="stable")[:MOST_NAMED_LEVELS]
    named = named[choosing[named] >= FEWEST_ROWS_OF_A_NAMED_LEVEL]
    summary.levels[name] = tuple(levels.gather(named))
    summary.counts[name] = (*counting[named].tolist(), int(counting.sum() - counting[named].sum()))
    rare = np.delete(np.arange(len(levels)), named)
    if len(rare) <= MOST_REMEMBERED_LEVELS:
        summary.checksums[name] = tuple(sorted(map(_checksum, levels.gather(rare))))
        summary.singletons[name] = int((every == 1).sum())


class DriftCounter:
    """Counts the pieces of one batch, so that a streamed file is judged as a whole."""

    def __init__(self, reference: Reference) -> None:
        self.reference = reference
        self.rows = 0
        self.missing: dict[str, float] = {}
        self.counts: dict[str, np.ndarray] = {}
        self.new: dict[str, float] = {}
        self.new_levels: dict[str, list[str]] = {}
        self.squared_weights = 0.0

    def add(self, table: Table) -> "DriftCounter":
        """Count cleaned rows. Columns that either side lacks are passed over."""
        if not table.height:
            return self
        shared = table.select(name for name in self.reference.missing if name in table)
        sample = sample_table(shared, MOST_TALLIED_ROWS)
        weight = table.height / sample.height
        self.rows += table.height
        self.squared_weights += weight * table.height
        for name, column in sample.items():
            self.missing[name] = self.missing.get(name, 0) + weight * column.null_count()
            if name in self.reference.cuts:
                counts = _between(_sorted(column), self.reference.cuts[name])
            elif name in self.reference.levels:
                counts = self._count_levels(name, column, weight)
            else:
                continue
            self.counts[name] = self.counts.get(name, 0) + weight * counts
        return self

    def _count_levels(self, name: str, column: pl.Series, weight: float) -> np.ndarray:
        _, levels, rows = tally(column)
        found = dict(zip(levels.to_list(), rows[:-1].tolist(), strict=True))
        named = [found.pop(level, 0) for level in self.reference.levels[name]]
        if found and name in self.reference.checksums:
            known = set(self.reference.checksums[name])
            new = [level for level in found if _checksum(level) not in known]
            self.new[name] = self.new.get(name, 0) + weight * sum(map(found.__getitem__, new))
            commonest = nlargest(3, new, key=found.__getitem__)
            self.new_levels[name] = self.new_levels.get(name) or commonest
        return np.array([*named, sum(found.values())])


def find_drift(
    reference: Reference, batch: Table | DriftCounter, importance: Mapping[str, float]
) -> list[Finding]:
    """One finding for each changed column: the most important first, then the most changed."""
    changed = find_changes(
        batch if isinstance(batch, DriftCounter) else DriftCounter(reference).add(batch)
    )
    return [
        Finding(
            FindingKind.DRIFT,
            name,
            f"{quoted(name)} is unlike the training data: "
            f"{'; '.join(shift.description for shift in changed[name])}.",
            tuple(example for shift in changed[name] for example in shift.examples),
        )
        for name in sorted(changed, key=lambda name: -max(importance.get(name, 0.0), 0.0))
    ]


def find_changes(counter: DriftCounter) -> dict[str, list[Change]]:
    """The ways in which each changed column has changed, the most changed column first."""
    if min(counter.rows, counter.reference.rows) < FEWEST_ROWS or not counter.missing:
        return {}
    test = _DriftTest(counter)
    changed = {name: found for name in counter.missing if (found := test.column(name))}
    return dict(sorted(changed.items(), key=lambda item: -max(shift.size for shift in item[1])))


class _DriftTest:
    """Tests each column's missing share and values, with a Bonferroni correction over all."""

    def __init__(self, counter: DriftCounter) -> None:
        self.counter, self.known = counter, counter.reference
        tests = 3 * len(counter.missing)
        self.surprise = math.log(tests / FALSE_ALARMS)
        # Counts scaled up from a sample are only as much evidence as the sample.
        self.evidence = counter.rows / counter.squared_weights

    def column(self, name: str) -> list[Change]:
        known, counter = self.known, self.counter
        missing = self._rise(
            _split(known.missing[name], known.rows),
            _split(counter.missing[name], counter.rows),
            "{now} of rows are missing it, against {before} in training",
        )
        values = None
        if name in counter.counts and counter.counts[name].sum() >= FEWEST_ROWS:
            compare = self._numbers if name in known.cuts else self._levels
            values = compare(name, np.array(known.counts[name]), counter.counts[name])
        return [shift for shift in (values, missing) if shift]

    def _numbers(self, name: str, before: np.ndarray, now: np.ndarray) -> Change | None:
        cuts, is_date = self.known.cuts[name], name in self.known.dates
        gaps = np.cumsum(before / before.sum() - now / now.sum())[:-1]
        at = int(np.abs(gaps).argmax())
        old, new = (_split(counts[at + 1 :].sum(), counts.sum()) for counts in (before, now))
        if abs(gaps[at]) >= SMALLEST_SHIFT and self._beyond_chance(old, new):
            side = (("at least", "above"), ("on or after", "after"))[is_date][at % 2]
            words = f"are {side} {_shown(cuts[at // 2], is_date)}"
            return Change(abs(float(gaps[at])), _against(words, old, new))
        low, high = _shown(cuts[0], is_date), _shown(cuts[-1], is_date)
        return self._rise(
            _split(2, before.sum() + 1),
            _split(now[0] + now[-1], now.sum()),
            f"{{now}} of values lie outside the training range, {low} to {high}",
        )

    def _levels(self, name: str, before: np.ndarray, now: np.ndarray) -> Change | None:
        if name in self.counter.new:
            present = self.known.rows - self.known.missing[name]
            unseen = self._rise(
                _split(self.known.singletons[name], present),
                _split(self.counter.new[name], now.sum()),
                "{now} of values are new levels, never seen in training",
            )
            if unseen:
                return unseen._replace(examples=(listed(self.counter.new_levels[name]),))
        gaps = now / now.sum() - before / max(before.sum(), 1)
        size = float(np.abs(gaps).sum() / 2)
        if len(gaps) == 1 or size < SMALLEST_SHIFT or not self._beyond_chance(before, now):
            return None
        at = int(np.abs(gaps[:-1]).argmax())
        old, new = (_split(counts[at], counts.sum()) for counts in (before, now))
        return Change(size, _against(f"are {quoted(self.known.levels[name][at])}", old, new))

    def _rise(self, before: np.ndarray, now: np.ndarray, wording: str) -> Change | None:
        old, new = _share(before), _share(now)
        if new - old < SMALLEST_RISE or not self._beyond_chance(before, now):
            return None
        return Change(new - old, wording.format(before=f"{old:.0%}", now=f"{new:.0%}"))

    def _beyond_chance(self, before: np.ndarray, now: np.ndarray) -> bool:
        """A likelihood-ratio test, against the Laurent-Massart bound on a chi-squared tail."""
        counts = np.array([before, now * self.evidence])
        expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
        seen = counts > 0
        statistic = 2 * counts[seen] @ np.log(counts[seen] / expected[seen])
        freedom = len(before) - 1
        return statistic > freedom + 2 * math.sqrt(freedom * self.surprise) + 2 * self.surprise


def _sorted(column: pl.Series) -> np.ndarray:
    values = as_floats(column.to_physical())
    return np.sort(values[np.isfinite(values)])


def _between(ordered: np.ndarray, cuts: tuple[float, ...]) -> np.ndarray:
    ends = np.empty(2 * len(cuts) + 2, np.intp)
    ends[0], ends[-1] = 0, len(ordered)
    ends[1:-1:2], ends[2:-1:2] = ordered.searchsorted(cuts), ordered.searchsorted(cuts, "right")
    return np.diff(ends)


def _checksum(level: str) -> int:
    return zlib.crc32(level.encode())


def _split(part: float, whole: float) -> np.ndarray:
    return np.array([part, whole - part], dtype=np.float64)


def _share(split: np.ndarray) -> float:
    return float(split[0] / split.sum())


def _against(words: str, before: np.ndarray, now: np.ndarray) -> str:
    return f"{_share(now):.0%} of values {words}, against {_share(before):.0%} in training"


def _shown(cut: float, is_date: bool) -> str:
    if is_date:
        return str(np.datetime_as_string(np.datetime64(int(cut), "us"), unit="D"))
    return f"{cut:,.0f}" if 1e4 <= abs(cut) < 1e15 else f"{cut:.4g}"
