"""Finds the columns that a model needs, and words what was wrong with their cells."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from tabmill.core.errors import InputError, listed, quoted, suggestion
from tabmill.plan.context import Context, Note
from tabmill.plan.levels import factorize, level_of
from tabmill.plan.plan import Plan
from tabmill.plan.table import Table
from tabmill.tables.cells import Cells
from tabmill.tables.names import name_key

FEWEST_UNREADABLE_TO_REFUSE = 20
LONGEST_CELL_SHOWN = 40
NOTE_SEPARATOR = "; "


def read_cells(plan: Plan, cells: Cells, sides: Mapping[str, Any]) -> tuple[Table, list[Note]]:
    """What a reading plan makes of new cells, and what was wrong with any of them."""
    context = Context(sides, cells.from_pandas)
    table = plan.run(match_columns(cells, plan.inputs), context)
    _refuse_unreadable(context.notes, table.height, cells.name)
    return table, context.notes


def match_columns(cells: Cells, needed: Sequence[str]) -> Table:
    """The needed columns, under the names that they had in training."""
    names = match_names(cells.frame.columns, needed, cells.name)
    columns = {wanted: cells.frame.get_column(name) for wanted, name in names.items()}
    return Table(columns, cells.frame.height)


def match_names(
    available: Iterable[str], needed: Sequence[str], source_name: str
) -> dict[str, str]:
    """The available name for each needed one."""
    available = list(available)
    names = found_names(available, needed)
    missing = [name for name in needed if name not in names]
    if not missing:
        return names
    used = set(names.values())
    spare = [str(name) for name in available if name not in used]
    also = f" It also lacks {listed(missing[1:])}." if missing[1:] else ""
    hint = suggestion(missing[0], spare) if spare else ""
    raise InputError(
        f"{source_name} has no column {quoted(missing[0])}, which the model needs. "
        + (hint if hint.startswith("Closest") else "Add it, or rename the column that holds it.")
        + also
    )


def found_names(available: Sequence[str], needed: Sequence[str]) -> dict[str, str]:
    """Matches by exact name, then ignoring case and spacing where that leaves no doubt."""
    present = set(available)
    found = {name: name for name in needed if name in present}
    if len(found) == len(needed):
        return found
    spare = defaultdict[str, list[str]](list)
    for name in present.difference(found):
        spare[name_key(name)].append(name)
    keys = {name: name_key(name) for name in needed if name not in found}
    claims = Counter(keys.values())
    found |= {
        name: spare[key][0] for name, key in keys.items() if len(spare[key]) == claims[key] == 1
    }
    return {name: found[name] for name in needed if name in found}


def row_notes(notes: Sequence[Note], height: int) -> pl.Series:
    """Each row's notes as one text, or null."""
    texts = pl.Series("notes", dtype=pl.String).extend_constant(None, height)
    if not notes:
        return texts
    each_note = pl.concat(
        pl.DataFrame({"row": np.asarray(note.rows, np.int64), "text": _worded_cells(note)})
        for note in _in_order(notes)
    )
    joined = each_note.group_by("row").agg(pl.col("text").str.join(NOTE_SEPARATOR)).sort("row")
    return texts.scatter(joined["row"], joined["text"])


def record_notes(notes: Sequence[Note]) -> list[str]:
    return [_worded(note, note.cells[0]) for note in _in_order(notes)]


def _in_order(notes: Sequence[Note]) -> list[Note]:
    # Ops run on threads, so their notes arrive in any order.
    return sorted(notes, key=lambda note: (note.column is None, note.column, note.problem))


def _worded(note: Note, cell: Any) -> str:
    if note.column is None:
        return note.problem
    text = level_of(cell)
    shown = "a missing cell" if text is None else quoted(text, LONGEST_CELL_SHOWN)
    return f"{note.column}: {shown} {note.problem}"


def _worded_cells(note: Note) -> pl.Series:
    if not isinstance(note.cells, pl.Series):
        return pl.Series([_worded(note, cell) for cell in note.cells], dtype=pl.String)
    codes, distinct = factorize(note.cells)
    return pl.Series([_worded(note, cell) for cell in [*distinct.to_list(), None]]).gather(codes)


def _refuse_unreadable(notes: Sequence[Note], height: int, source_name: str) -> None:
    """A column that is mostly unreadable is the wrong column, or is written another way."""
    unreadable = [note for note in _in_order(notes) if note.unreadable]
    for column, count in cells_by_column(unreadable).items():
        if count >= FEWEST_UNREADABLE_TO_REFUSE and 2 * count > height:
            note = next(note for note in unreadable if note.column == column)
            raise InputError(
                f"{count:,} of the {height:,} cells of {quoted(column)} in {source_name} cannot be "
                f"read: {quoted(level_of(note.cells[0]), LONGEST_CELL_SHOWN)} {note.problem}. "
                "Check that it is the right column, and write it as it was written in training."
            )


def cells_by_column(notes: Sequence[Note]) -> Counter[str]:
    counts = Counter[str]()
    for note in notes:
        if note.column is not None:
            counts[note.column] += len(note.rows)
    return counts
