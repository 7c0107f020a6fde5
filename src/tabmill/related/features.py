"""The features that a related table's columns give, chosen without the target."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import polars as pl

from tabmill.kinds import CATEGORICAL, UTC_OFFSET_SUFFIX, Kind
from tabmill.plan.table import Table
from tabmill.related.runtime.ops import Feature
from tabmill.schema.infer.strings import has_words_to_aggregate

WINDOWS_IN_DAYS = (1, 7, 30, 365)
CELLS_LOOKED_AT = 5_000

STATISTICS = {
    Kind.NUMBER: ("sum", "mean", "min", "max", "std"),
    Kind.BOOLEAN: ("sum", "mean"),
    Kind.DATE: ("min", "max"),
    Kind.CATEGORY: ("distinct", "commonest", "tags"),
    Kind.CODE: ("distinct", "commonest", "tags"),
    Kind.TAGS: ("tags",),
    Kind.TEXT: ("text",),
}
_KEEP_THEIR_KIND = ("value", "min", "max", "commonest", "last", "largest")
_OTHER_KINDS = {"tags": Kind.TAGS, "text": Kind.TEXT}


class PlannedFeature(NamedTuple):
    """A feature, its kind, and what follows the table's name in its column's name."""

    suffix: str
    kind: Kind
    feature: Feature


def plan_lookups(kinds: Mapping[str, Kind], *, timed: bool) -> list[PlannedFeature]:
    """Every column. Under a cut-off, a date and its UTC offset show only once they are past."""
    dates = {name: _date_behind(name, kinds) if timed else None for name in kinds}
    return [_planned(Feature(name, by=date), kinds) for name, date in dates.items()]


def plan_aggregates(
    table: Table, kinds: Mapping[str, Kind], *, timed: bool
) -> list[PlannedFeature]:
    """The counts and statistics of each key's rows.

    Under a cut-off, dates are left out, since an earlier row may hold a later date.
    """
    kinds = {
        name: kind
        for name, kind in kinds.items()
        if (date := _date_behind(name, kinds)) is None or (date == name and not timed)
    }
    amount = _amount(table, kinds)
    features = [Feature(None, "count"), *(_of_time(amount) if timed else ())]
    for name, kind in kinds.items():
        statistics = _statistics(table[name], kind, is_amount=name == amount)
        features += [Feature(name, statistic) for statistic in statistics]
        if kind is Kind.NUMBER or "commonest" in statistics:
            features += [Feature(name, "last")] * timed
            features += [Feature(name, "largest", amount)] * (amount not in (None, name))
    return [_planned(feature, kinds) for feature in features]


def _date_behind(name: str, kinds: Mapping[str, Kind]) -> str | None:
    stems = (name, name.removesuffix(UTC_OFFSET_SUFFIX))
    return next((stem for stem in stems if kinds.get(stem) is Kind.DATE), None)


def _amount(table: Table, kinds: Mapping[str, Kind]) -> str | None:
    """The number that varies most in its own units: a price rather than a quantity."""
    spreads = {name: table[name].std() for name, kind in kinds.items() if kind is Kind.NUMBER}
    varied = {
        name: spread for name, spread in spreads.items() if isinstance(spread, float) and spread
    }
    return max(varied, key=varied.__getitem__, default=None)


def _of_time(amount: str | None) -> Iterator[Feature]:
    yield from (Feature(None, "days_since_last"), Feature(None, "days_since_first"))
    for days in WINDOWS_IN_DAYS:
        yield Feature(None, "count", days=days)
        if amount is not None:
            yield Feature(amount, "sum", days=days)


def _statistics(column: pl.Series, kind: Kind, *, is_amount: bool) -> tuple[str, ...]:
    """Product names are both levels and words, and a list price is both a level and a number."""
    sample = column.gather_every(max(1, len(column) // CELLS_LOOKED_AT)).drop_nulls()
    distinct = sample.unique().cast(pl.String)
    recurs = 2 * len(distinct) < len(sample)
    if kind not in CATEGORICAL and kind is not Kind.TEXT:
        return STATISTICS[kind] + STATISTICS[Kind.TAGS] * (is_amount and recurs)
    wordy = kind is Kind.TEXT or has_words_to_aggregate(distinct)
    levels = kind in CATEGORICAL or recurs
    return STATISTICS[Kind.CATEGORY] * levels + STATISTICS[Kind.TEXT] * wordy


def _planned(feature: Feature, kinds: Mapping[str, Kind]) -> PlannedFeature:
    column, statistic = feature.column, feature.statistic
    kind = _OTHER_KINDS.get(statistic, Kind.NUMBER)
    if column is not None and statistic in _KEEP_THEIR_KIND:
        kind = kinds[column]
    word = {"value": None, "largest": f"at_max_{feature.by}"}.get(statistic, statistic)
    window = None if feature.days is None else f"{feature.days}d"
    return PlannedFeature("_".join(filter(None, (column, word, window))), kind, feature)
