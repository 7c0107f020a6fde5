"""Adds the features of related tables to the cleaned main table."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from os import PathLike
from typing import Any, NamedTuple

from tabmill.core.errors import InputError
from tabmill.kinds import Kind
from tabmill.options import Related
from tabmill.plan.context import Context
from tabmill.plan.plan import Plan
from tabmill.related.join import build_join
from tabmill.related.link import Link, MainTable, pairs_of
from tabmill.related.messages import columns_behind, findings_of, repairs_of
from tabmill.related.runtime.matching import file_stem
from tabmill.related.runtime.ops import KeyCells
from tabmill.related.summary import JoinSummary
from tabmill.schema.cleaned import Cleaned
from tabmill.schema.runtime.inputs import found_names
from tabmill.scoring.scorer import Side
from tabmill.tables.cells import Cells
from tabmill.tables.files import is_url
from tabmill.tables.load import load_cells
from tabmill.tables.names import free_name

UNNAMED = "related"


class Attached(NamedTuple):
    cleaned: Cleaned
    sides: tuple[Side, ...]
    joins: list[JoinSummary]
    behind: dict[str, tuple[str, ...]]
    """The columns behind each feature, as `table.column`. A leak in one taints all that it gave."""

    dropped: tuple[str, ...]
    """The names in `drop` that were columns of a related table."""


def parse_related(text: str) -> Related:
    """The command's `FILE:KEY`, or `FILE:KEY=KEY,KEY=KEY` with the main table's names first."""
    # A URL's password and port come before its path, and its keys after.
    source = r"[^/]+//(?:.*@)?+[^/]*+/.+" if is_url(text) else r"(?![A-Za-z]:[\\/][^:]*$).+"
    found = re.fullmatch(rf"({source}):(?!//)([^:]+)", text)
    pairs = [pair.partition("=") for pair in found[2].split(",")] if found else []
    on = {ours.strip(): (theirs if equals else ours).strip() for ours, equals, theirs in pairs}
    if not found or not all([*on, *on.values()]):
        raise InputError(
            "--related needs a file and the columns that link it to the main table, as "
            "items.csv:order_id, or items.csv:id=order_id with the main table's name first."
        )
    return Related(found[1], on)


def attach(
    main: Cleaned,
    related: Sequence[Related],
    *,
    cells: Cells,
    target: str,
    time: str | None,
    drop: Collection[str],
) -> Attached:
    """Join each related table in turn, and add its features to `main`.

    `cells` are those that `main` was cleaned from: keys are matched as they were typed.
    """
    attached = Attached(main, (), [], {}, ())
    loaded: dict[str, Cells] = {}
    for item, (name, origin) in zip(related, _names(related), strict=True):
        if origin not in loaded:
            loaded[origin] = load_cells(item.data, expected=list(pairs_of(item.on, "on").values()))
        view = _main_table(attached.cleaned, cells, time)
        link = Link(view, item, loaded[origin], name)
        link.refuse_no_match()
        link.refuse_many_to_many()
        attached = _add_join(attached, link, origin, target, drop)
    return attached


def _names(related: Sequence[Related]) -> list[tuple[str, str]]:
    """Each join's name, and its table's. Joins of one table are told apart by their keys."""
    origins: dict[Any, str] = {}
    taken: set[str] = set()
    stems = []
    for item in related:
        source = str(item.data) if isinstance(item.data, str | PathLike) else id(item.data)
        if source not in origins:
            origins[source] = free_name(file_stem(item.data) or item.name or UNNAMED, taken)
        stems.append((item.name or origins[source], origins[source]))
    uses, taken = Counter(stem for stem, _ in stems), set()
    names = []
    for item, (stem, origin) in zip(related, stems, strict=True):
        name = "_".join([stem, *pairs_of(item.on, "on")]) if uses[stem] > 1 else stem
        names.append((free_name(name, taken), origin))
    return names


def _main_table(cleaned: Cleaned, cells: Cells, time: str | None) -> MainTable:
    typed = {
        name: cells.frame.get_column(name)
        for name in cleaned.reading.inputs
        if cleaned.kinds[name] is not Kind.DATE
    }
    return MainTable(cells, cleaned.table.with_columns(typed), time)


def _add_join(
    attached: Attached, link: Link, origin: str, target: str, drop: Collection[str]
) -> Attached:
    main = attached.cleaned
    columns = [n for n in link.cells.frame.columns if n not in link.keys.values()]
    dropped = {
        given: column
        for column in columns
        for given in (f"{link.name}.{column}", f"{link.name}_{column}", column)
        if given in drop and given not in main.table
    }
    # Earlier outcomes are fair features. Without dates, a row's own could be among them.
    is_past = link.times is not None and link.times.related is not None
    answers = [] if is_past else list(found_names(columns, [target]).values())
    taken = {*main.table, target}
    copies = _key_copies(main, link, taken)
    sources = {op.sources[0]: op.names[0] for op in copies}
    join = build_join(link, origin, sources, taken, without=[*dropped.values(), *answers])

    typed = link.main.table.with_columns(
        {new: link.main.table[old] for old, new in sources.items()}
    )
    made = join.op.apply([typed[name] for name in join.op.sources], Context({link.name: join.rows}))
    table = main.table.with_columns(dict(zip(join.op.names, made, strict=True)))
    cleaned = Cleaned(
        table,
        main.kinds | join.kinds,
        Plan(main.reading.inputs, (*copies, *main.reading.ops, join.op), tuple(table)),
        main.repairs + repairs_of(link),
        main.findings + findings_of(link, answers),
    )
    return Attached(
        cleaned,
        (*attached.sides, join.side),
        [*attached.joins, link.summarise()],
        attached.behind | columns_behind(link, join),
        (*attached.dropped, *dropped),
    )


def _key_copies(main: Cleaned, link: Link, taken: set[str]) -> list[KeyCells]:
    taken.update(name for op in main.reading.ops for name in op.outputs)
    readers = {op.outputs[0]: op for op in main.reading.ops if op.outputs}
    return [
        KeyCells(
            (name,),
            (free_name(f"{name}_as_typed", taken),),
            getattr(readers[name], "pandas_null", None),
        )
        for name in link.keys
        if name in main.reading.inputs and name not in link.main.dates
    ]
