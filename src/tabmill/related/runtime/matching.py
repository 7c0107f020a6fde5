"""Tells which of a model's related tables each table passed to it is."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from os import PathLike, fspath
from pathlib import PurePath
from typing import Any

from tabmill.core.errors import InputError, counted, listed, quoted
from tabmill.options import Related
from tabmill.related.runtime.table import RelatedTable, related_tables
from tabmill.schema.runtime.inputs import found_names
from tabmill.scoring.scorer import Side
from tabmill.tables.cells import Cells
from tabmill.tables.files import is_url
from tabmill.tables.load import load_cells


def match_sides(
    sides: Sequence[Side],
    passed: Sequence[Any],
    adapted: Callable[[RelatedTable, Cells], RelatedTable] = lambda side, _: side,
) -> dict[str, Any]:
    """The rows of each related table in use: those passed, or else those that were saved.

    `adapted` may change how a side reads the cells that were passed for it.
    """
    tables = related_tables(sides)
    if passed and not tables:
        raise InputError("The model was trained without related tables, so leave --related out.")
    if passed and all(isinstance(item, Mapping) for item in passed):
        passed = [passed]
    given = _assigned(tables, passed)
    found = {}
    for side in (side for side in tables if side.used):
        cells = given.get(side)
        found[side.name] = side.saved() if cells is None else adapted(side, cells).read(cells)
        if found[side.name] is None:
            raise InputError(
                f"The model needs the rows of {quoted(side.name)} that belong to the rows to "
                f"score, with the columns {listed(side.reading.inputs)}. Pass them with "
                "--related FILE, or related=[...] in Python."
            )
    return found


def _assigned(sides: list[RelatedTable], passed: Sequence[Any]) -> dict[RelatedTable, Cells]:
    claims = defaultdict[tuple[RelatedTable, ...], list[Cells]](list)
    expected = [name for side in sides for name in side.keys]
    for item in passed:
        data, name = (item.data, item.name) if isinstance(item, Related) else (item, None)
        cells = load_cells(data, expected=expected)
        named = [side for side in sides if side.name == name]
        claims[tuple(named or _most_alike(sides, cells, name or file_stem(data)))].append(cells)
    given: dict[RelatedTable, Cells] = {}
    # A table that was passed for one join wins over one that could serve several.
    for claimed, tables in sorted(claims.items(), key=lambda claim: -len(claim[0])):
        if len(tables) == 1 and len({side.origin for side in claimed}) == 1:
            tables = tables * len(claimed)
        if claimed and len(tables) != len(claimed):
            raise InputError(
                f"{counted(len(tables), 'related table')} passed could be "
                f"{listed(side.name for side in claimed)}. Pass one for each, in the order of "
                "training, or name each with Related(..., name=...)."
            )
        given.update(zip(claimed, tables, strict=False))
    return given


def _most_alike(sides: list[RelatedTable], cells: Cells, name: str | None) -> list[RelatedTable]:
    def likeness(side: RelatedTable) -> tuple[int, bool, int]:
        shared = len(found_names(cells.frame.columns, side.header))
        return shared, name in (side.name, side.origin), -len(side.header)

    # An empty list of records has no columns to be known by.
    if not cells.frame.width:
        return [side for side in sides if side.many]
    best = max(map(likeness, sides))
    if not best[0]:
        raise InputError(
            f"The related table with the columns {listed(cells.frame.columns)} is none of those "
            f"that the model knows: {listed(side.name for side in sides)}."
        )
    return [side for side in sides if likeness(side) == best]


def file_stem(data: Any) -> str | None:
    if not isinstance(data, str | PathLike) or is_url(fspath(data)):
        return None
    return PurePath(data).name.partition(".")[0] or None
