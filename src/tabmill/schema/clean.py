"""From cells as typed to a typed table, and the plan that does the same for later rows."""

from collections.abc import Mapping
from dataclasses import replace

from tabmill.core.errors import InputError, quoted, suggestion
from tabmill.core.parallel import each, thread_count
from tabmill.plan.plan import Plan
from tabmill.plan.table import Table
from tabmill.schema.cleaned import Cleaned, ColumnRule, Repair
from tabmill.schema.infer.agreement import depends_on_others, reconcile
from tabmill.schema.infer.column import ColumnReading, RawColumn
from tabmill.schema.infer.kind import infer_reading
from tabmill.schema.runtime.inputs import found_names
from tabmill.schema.runtime.parse import Parse
from tabmill.tables.cells import Cells
from tabmill.tables.names import free_name

MOST_WAVES = 10


def clean(
    cells: Cells,
    rules: Mapping[str, ColumnRule] | None = None,
    like: Plan | None = None,
    *,
    consume: bool = False,
) -> Cleaned:
    """Read every column: by the user's rule, else as `like` reads it, else as its cells suggest.

    `consume` takes each column out of `cells` once read, so that the table is never held twice.
    """
    names, height, rules = cells.frame.columns, cells.frame.height, rules or {}
    for name in rules:
        require_column(cells, name)
    saved = _saved_ops(like, names) if like else {}

    repairs: dict[str, list[Repair]] = {}
    undecided: dict[str, RawColumn] = {}

    def finished(reading: ColumnReading, column: RawColumn) -> ColumnReading:
        # Only the repairs need the rows of each outcome, and these can be as long as the table.
        repairs[column.name] = reading.repairs(column)
        return reading._replace(parsed=reading.parsed._replace(outcomes={}))

    def read(name: str) -> ColumnReading:
        column = RawColumn.of(cells, name, rules.get(name))
        if name in saved and name not in rules:
            return finished(ColumnReading.by(saved[name], column), column)
        reading = infer_reading(column)
        if not depends_on_others(reading, column):
            return finished(reading.keeping_text(column), column)
        undecided[name] = column
        return reading

    readings: dict[str, ColumnReading] = {}
    step = max(2 * thread_count(), len(names) // MOST_WAVES) if consume else len(names) + 1
    for wave in (names[start : start + step] for start in range(0, len(names), step)):
        readings.update(zip(wave, each(read, wave, height), strict=True))
        for name in wave if consume else ():
            cells.frame.drop_in_place(name)
    readings |= {
        name: finished(reconcile(readings[name], column, readings).keeping_text(column), column)
        for name, column in undecided.items()
    }
    taken = set(names)
    ops = tuple(_with_free_names(reading.op, taken) for reading in readings.values())
    outputs = tuple(name for op in ops for name in op.outputs)
    columns = (series for reading in readings.values() for series in reading.parsed.columns)
    return Cleaned(
        Table(dict(zip(outputs, columns, strict=True)), height),
        dict(zip(outputs, (kind for op in ops for kind in op.kinds), strict=True)),
        Plan(tuple(names), ops, outputs),
        [repair for name in names for repair in repairs[name]],
        [finding for reading in readings.values() for finding in reading.findings],
    )


def require_column(cells: Cells, name: str) -> None:
    if name not in cells.frame:
        hint = suggestion(str(name), cells.frame.columns)
        raise InputError(f"{cells.name} has no column {quoted(name)}. {hint}")


def _saved_ops(like: Plan, names: list[str]) -> dict[str, Parse]:
    """The op that `like` reads each of these columns with, under the name that it has here."""
    ops = {op.source: op for op in reversed(like.ops) if isinstance(op, Parse)}
    return {
        name: ops[source] if name == source else replace(ops[source], source=name)
        for source, name in found_names(names, list(ops)).items()
    }


def _with_free_names(op: Parse, taken: set[str]) -> Parse:
    companions = tuple(free_name(wanted, taken) for wanted in op.companions)
    return op if companions == op.companions else replace(op, companions=companions)
