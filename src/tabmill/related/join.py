"""The op and the side input that carry out a link."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import NamedTuple

from tabmill.kinds import Kind
from tabmill.related.features import plan_aggregates, plan_lookups
from tabmill.related.link import Link
from tabmill.related.runtime.ops import Aggregate, Join, RelatedOp, RelatedRows
from tabmill.related.runtime.table import RelatedTable
from tabmill.related.times import is_whole_days
from tabmill.schema.privacy import without_private_levels
from tabmill.tables.names import free_name, is_unnamed


class BuiltJoin(NamedTuple):
    op: RelatedOp
    kinds: dict[str, Kind]
    side: RelatedTable
    rows: RelatedRows


def build_join(
    link: Link,
    origin: str,
    sources: Mapping[str, str],
    taken: set[str],
    without: Collection[str] = (),
) -> BuiltJoin:
    """The op and the side for a link, with features of all its columns but those `without`.

    `sources` renames the main columns that the op reads. Its outputs are added to `taken`.
    """
    cleaned, keys, times = link.cleaned, tuple(link.keys.values()), link.times
    time = times.related if times else None
    kinds = {
        name: kind
        for name, kind in cleaned.kinds.items()
        if kind is not Kind.IDENTIFIER
        and (root := cleaned.reading.sources[name][0]) not in (*keys, *without)
        and not is_unnamed(root)
    }
    if link.many:
        planned = plan_aggregates(cleaned.table, kinds, timed=times is not None)
    else:
        planned = plan_lookups(kinds, timed=times is not None)
    names = tuple(free_name(f"{link.name}_{entry.suffix}", taken) for entry in planned)
    read = [*link.keys, times.main] if times else list(link.keys)
    op = (Aggregate if link.many else Join)(
        tuple(sources.get(name, name) for name in read),
        names,
        link.name,
        link.key,
        ", ".join(link.keys),
        tuple(entry.feature for entry in planned),
        by_day=time is not None and is_whole_days(cleaned.table[time]),
    )
    reading = cleaned.reading.pruned(
        dict.fromkeys([*keys, *filter(None, [time]), *op.columns_read])
    )
    if link.many:
        reading = without_private_levels(reading, cleaned.table)
    header = tuple(link.cells.frame.columns)
    side = RelatedTable(link.name, origin, header, reading, keys, link.key, time, link.many)
    rows = side.indexed(cleaned.table.select(reading.outputs), link.their_keys, link.cells)
    made = {name: entry.kind for name, entry in zip(names, planned, strict=True)}
    return BuiltJoin(op, made, side if link.many else replace(side, rows=rows), rows)
