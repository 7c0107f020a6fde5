"""A profile's columns against a target, and against the same columns in another table."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from tabmill.audit.drift import FEWEST_ROWS, DriftCounter, build_reference, find_changes
from tabmill.audit.univariate import univariate_scores
from tabmill.core.errors import InputError, counted, listed
from tabmill.core.sampling import sample_rows
from tabmill.facts.profile import (
    AgainstFile,
    AgainstTarget,
    ColumnAlone,
    GroupShares,
    ShiftedColumn,
    TargetClasses,
)
from tabmill.kinds import Kind
from tabmill.plan.context import Context
from tabmill.plan.table import Table, sample_table
from tabmill.report.groups import GROUPABLE, ORDERED, Groups, groups_of
from tabmill.schema.cleaned import Cleaned, ColumnRule
from tabmill.schema.infer.target import read_target
from tabmill.schema.runtime.inputs import found_names, match_columns
from tabmill.tables.cells import Cells

MOST_ROWS = 50_000
MOST_DRAWN_COLUMNS = 12
MOST_CLASSES = 6
RANGES, LEVELS = 6, 7
FEWEST_ROWS_OF_A_LEVEL = 5
SMALLEST_SHARE_OF_A_LEVEL = 0.01


def against_target(
    cells: Cells, name: str, rule: ColumnRule | None, table: Table, kinds: Mapping[str, Kind]
) -> AgainstTarget:
    read = read_target(cells, name, rule=rule)
    target, labelled = read.target, np.flatnonzero(~np.isnan(read.values))
    values = read.values[labelled]
    table = table if len(labelled) == table.height else table.take(labelled)
    classes: TargetClasses = {}
    rows = sample_rows(len(values), MOST_ROWS)
    measures = values[None, rows]
    if target.task.has_classes:
        counts = np.bincount(values.astype(np.intp), minlength=len(target.classes))
        commonest = np.argsort(-counts, kind="stable")
        shown = [1] if target.task.has_threshold else commonest[:MOST_CLASSES]
        measures = np.equal.outer(shown, values[rows])
        classes["classes"] = [
            {
                "label": target.by_code[code],
                "rows": counts[code],
                "share": counts[code] / len(values),
            }
            for code in commonest
        ]
        classes["labels"] = [target.by_code[code] for code in shown]
    scores = univariate_scores(table, kinds, values, target.task)
    columns: list[ColumnAlone] = [
        {"column": column, "score": scores[column]}
        for column in sorted(scores, key=lambda column: -scores[column])
    ]
    for column in columns:
        if kinds[column["column"]] in GROUPABLE:
            groups = _groups(table[column["column"]].gather(rows), kinds[column["column"]])
            means = np.transpose([groups.means(measure) for measure in measures])
            column["groups"] = [
                {"group": label, "rows": size, "means": mean.tolist()}
                for label, size, mean in zip(groups.labels, groups.sums(), means, strict=True)
            ]
    return {
        "name": name,
        "task": str(target.task),
        "rows": len(values),
        **classes,
        "measure": target.task.skill_metric,
        "grouped_rows": len(rows),
        "columns": columns,
        "leaks": [
            row["column"] for row in columns if scores[row["column"]] >= target.task.suspect_skill
        ],
    }


def against_file(cleaned: Cleaned, table: Table, cells: Cells, target: str | None) -> AgainstFile:
    """Reads the other table as this one was read, so that only the values can differ."""
    found = found_names(cells.frame.columns, list(table))
    if not found:
        raise InputError(
            f"{cells.name} has none of the columns to compare, which are {listed(table)}. "
            "Pass --against a table with the same columns."
        )
    given = match_columns(cells, list(found))
    other = cleaned.reading.pruned(found).run(given, Context(from_pandas=cells.from_pandas))
    # A file of rows to predict may have an empty column for the target.
    blank = {name for name in other if name == target and not other[name].count()}
    other = other.select(name for name in other if name not in blank)
    changed = find_changes(
        DriftCounter(build_reference(table.select(other), cleaned.kinds)).add(other)
    )
    shifted: list[ShiftedColumn] = [
        {
            "column": name,
            "size": max(shift.size for shift in ways),
            "description": "; ".join(shift.description for shift in ways),
            "examples": [example for shift in ways for example in shift.examples],
        }
        for name, ways in changed.items()
    ]
    for column in shifted[:MOST_DRAWN_COLUMNS]:
        if cleaned.kinds[name := column["column"]] in GROUPABLE:
            column["groups"] = _side_by_side(name, cleaned.kinds[name], table, other)
    absent = [name for name in table if name not in found and name != target]
    judged = min(table.height, other.height) >= FEWEST_ROWS
    return {
        "name": cells.name,
        "rows": other.height,
        "represented": not (shifted or absent) if judged else None,
        "verdict": _verdict(cells.name, judged, len(shifted), len(other), len(absent)),
        "shifted": shifted,
        "absent_columns": absent,
        "extra_columns": sorted(set(cells.frame.columns).difference(found.values())),
    }


def _verdict(name: str, judged: bool, shifted: int, compared: int, absent: int) -> str:
    if not judged:
        return f"Comparing with {name} needs at least {FEWEST_ROWS} rows on each side."
    if shifted:
        return (
            f"The training data does not represent {name}: {shifted:,} of "
            f"{counted(compared, 'column')} shifted."
        )
    extent = "in the columns that they share" if absent else "well"
    return f"The training data represents {name} {extent}: no column shifted."


def _groups(column: pl.Series, kind: Kind) -> Groups:
    fewest = max(FEWEST_ROWS_OF_A_LEVEL, int(SMALLEST_SHARE_OF_A_LEVEL * len(column)))
    return groups_of(column, kind, RANGES if kind in ORDERED else LEVELS, fewest)


def _side_by_side(name: str, kind: Kind, ours: Table, theirs: Table) -> list[GroupShares]:
    sides = [sample_table(table.select([name]), MOST_ROWS)[name] for table in (ours, theirs)]
    groups = _groups(pl.concat(s if kind in ORDERED else s.cast(pl.String) for s in sides), kind)
    before, now = (
        np.bincount(codes, minlength=len(groups.labels)) / len(codes)
        for codes in np.split(groups.codes, [len(sides[0])])
    )
    return [
        {"group": label, "before": old, "now": new}
        for label, old, new in zip(groups.labels, before, now, strict=True)
    ]
