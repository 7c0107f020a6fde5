"""Reads the column to predict, and decides the task and the classes."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from tabmill.core.errors import InputError, counted, listed, quoted
from tabmill.core.findings import Finding, FindingKind
from tabmill.core.tasks import BINARY, REGRESSION, Task
from tabmill.kinds import CATEGORICAL, Kind
from tabmill.plan.context import Context
from tabmill.plan.levels import level_of
from tabmill.plan.plan import Plan
from tabmill.schema.clean import require_column
from tabmill.schema.cleaned import ColumnRule, Repair
from tabmill.schema.infer.codes import are_codes
from tabmill.schema.infer.column import ColumnReading, RawColumn, extent
from tabmill.schema.infer.dates import read_dates
from tabmill.schema.infer.durations import read_durations
from tabmill.schema.infer.kind import read_as_kind, with_implied_kind
from tabmill.schema.infer.labels import FEWEST_TO_JUDGE, is_zero_padded
from tabmill.schema.infer.levels import read_codes, read_levels
from tabmill.schema.infer.names import Name
from tabmill.schema.infer.numbers import read_numbers, with_sentinels
from tabmill.schema.infer.sentinels import find_sentinels, is_all_nines
from tabmill.schema.infer.task import FEW_NUMBERS, infer_task, report_doubtful_task
from tabmill.schema.infer.words import infer_word_kind
from tabmill.schema.runtime.markers import MARKERS, MARKERS_AMONG_WORDS, TRUTH, fold_case
from tabmill.schema.runtime.parse_number import ParseNumber
from tabmill.schema.runtime.target import Target
from tabmill.tables.cells import Cells

MOST_CLASSES = 1_000
LONGEST_CODE = 5


@dataclass(frozen=True)
class ReadTarget:
    target: Target
    values: np.ndarray
    """Each row's class code or number, with NaN for a row to leave out."""

    repairs: list[Repair]
    findings: list[Finding]


def read_target(
    cells: Cells,
    name: str,
    *,
    task: Task | None = None,
    positive: Any = None,
    rule: ColumnRule | None = None,
) -> ReadTarget:
    """Read and encode the column `name`. Its cells decide a `task` or `positive` that is None."""
    require_column(cells, name)
    column = with_implied_kind(RawColumn.of(cells, name, rule))
    reading = _without_sentinels(_reading(column, task), column, task)
    values = reading.values.drop_nulls()
    _refuse_constant(name, values)
    findings = list(reading.findings)
    if task is None:
        task = infer_task(column, values)
        findings += report_doubtful_task(task, column, values)
    plan = Plan((name,), (reading.op,), (name,))
    target = Target(name, task, plan)
    if task.has_classes:
        classes = _classes(column, values, task)
        target = replace(target, task=BINARY if len(classes) == 2 else task, classes=classes)
    if target.task.has_threshold:
        target = replace(target, positive=_positive(target, values, positive))
    elif positive is not None:
        raise InputError(
            f"--positive needs a target with two classes, but {quoted(name)} is a {task} target. "
            "Leave --positive out."
        )
    encoded = target.encode(column.raw.series, Context(from_pandas=cells.from_pandas))
    return ReadTarget(target, encoded, reading.repairs(column), findings)


def _reading(column: RawColumn, task: Task | None) -> ColumnReading:
    kind = column.rule.kind
    if task and not task.has_classes:
        return _as_quantity(column)
    if kind in (Kind.NUMBER, Kind.BOOLEAN):
        return read_as_kind(column, kind)
    if kind and kind not in CATEGORICAL:
        raise _unpredictable(column, kind)
    if column.raw.series.dtype == pl.Boolean:
        return read_as_kind(column, Kind.BOOLEAN)
    if kind and column.raw.is_text:
        return read_levels(column)
    if task is None and (durations := read_durations(column)):
        return durations
    if numbers := read_numbers(column):
        if are_codes(numbers, column):
            return read_codes(column)
        labels = column.raw.is_text and _are_labels(numbers, column, task)
        return read_levels(column, markers=MARKERS) if labels else numbers
    if task is None and (dates := read_dates(column)):
        if dates.op.kind is Kind.DATE:
            raise _unpredictable(column, Kind.DATE)
        return dates
    return _as_words(column, task)


def _as_quantity(column: RawColumn) -> ColumnReading:
    reading = read_durations(column) or read_numbers(column) or read_dates(column)
    if reading and reading.op.kind is Kind.NUMBER:
        return reading
    if column.raw.series.dtype == pl.Boolean or not column.sample or column.raw.floats.count():
        return read_as_kind(column, Kind.NUMBER)
    raise InputError(
        f"Regression needs numbers, but {quoted(column.name)} holds {listed(column.sample, 3)}. "
        "Leave --task out, or choose another target."
    )


def _are_labels(numbers: ColumnReading, column: RawColumn, task: Task | None) -> bool:
    """Whether texts that read as numbers are classes that stay text: `01`, `30 minutes`."""
    if is_zero_padded(column) and not Name(column.name).is_quantity:
        return True
    has_units = isinstance(numbers.op, ParseNumber) and bool(numbers.op.units)
    if not (has_units or column.from_frame or is_zero_padded(column)):
        return False
    values = numbers.values.drop_nulls()
    return (task or infer_task(column, values)) is not REGRESSION


def _as_words(column: RawColumn, task: Task | None) -> ColumnReading:
    kind = infer_word_kind(column)
    if kind is Kind.BOOLEAN and not column.from_frame:
        return read_as_kind(column, kind)
    varied = len(column.raw.texts) >= FEWEST_TO_JUDGE
    if kind in (Kind.TEXT, Kind.IDENTIFIER) and varied and task is None:
        raise _unpredictable(column, kind)
    # Beside EU and APAC, NA is a class. Beside good and bad, it is an unknown outcome.
    among_codes = bool(column.sample) and all(
        text.isupper() and len(text) <= LONGEST_CODE and fold_case(text) not in TRUTH
        for text in column.sample
    )
    return read_levels(column, markers=None if among_codes else (*MARKERS_AMONG_WORDS, "na"))


def _unpredictable(column: RawColumn, kind: Kind) -> InputError:
    held = {Kind.DATE: "dates", Kind.TEXT: "free text", Kind.TAGS: "tag lists"}
    return InputError(
        f"The target {quoted(column.name)} holds {held.get(kind, 'identifiers')}, and only classes "
        "and numbers can be predicted. Choose another target or, if its values are classes, "
        "pass --task multiclass."
    )


def _without_sentinels(
    reading: ColumnReading, column: RawColumn, task: Task | None
) -> ColumnReading:
    """However far it lies from the rest, a value is a code only if other columns use it so."""
    if not isinstance(reading.op, ParseNumber):
        return reading
    name, values = column.name, reading.values
    findings = list(reading.findings)
    if reading.op.keeps_unit and reading.op.units[1:]:
        message = (
            f"The target {quoted(name)} mixes the units {listed(reading.op.units)}, and its "
            "numbers were taken as written. Convert them to one unit."
        )
        findings.append(Finding(FindingKind.MIXED_UNITS, name, message))
    is_quantity = not task.has_classes if task else values.n_unique() > FEW_NUMBERS
    judged = column.rule.missing is None and not (task and task.has_classes)
    codes = find_sentinels(values, extent(values) or ()) if judged else ()
    dropped = _shared_with_other_columns(codes, column)
    for code in codes:
        if code not in dropped and is_quantity:
            message = (
                f"The target {quoted(name)} is {level_of(code)} in "
                f"{counted(int((values == code).sum()), 'row')}, far from its other values. They "
                "were kept. If that is a code for unknown, list it under the column's `missing`."
            )
            findings.append(Finding(FindingKind.SENTINEL, name, message))
    reading = reading._replace(findings=tuple(findings))
    return with_sentinels(reading, column, dropped, flagged=False)


def _shared_with_other_columns(codes: tuple[float, ...], target: RawColumn) -> tuple[float, ...]:
    """One column is proof enough of -999, but last year's return can be -100 as well."""
    if not codes:
        return ()
    cells, uses = target.cells, Counter[float]()
    for name in cells.frame.columns:
        if name != target.name and (numbers := read_numbers(RawColumn.of(cells, name, None))):
            uses.update(find_sentinels(numbers.values))
    return tuple(code for code in codes if uses[code] >= (1 if is_all_nines(code) else 2))


def _refuse_constant(name: str, values: pl.Series) -> None:
    if values.is_empty():
        raise InputError(
            f"The target {quoted(name)} is empty. Choose a column with known outcomes."
        )
    if (values == values[0]).all():
        raise InputError(
            f"The target {quoted(name)} has only one class, {quoted(level_of(values[0]))}, so "
            "there is nothing to learn. Add rows with another outcome, or choose another target."
        )


def _classes(column: RawColumn, values: pl.Series, task: Task) -> tuple[Any, ...]:
    distinct, name = values.unique(), quoted(column.name)
    if len(distinct) > MOST_CLASSES:
        raise InputError(
            f"The target {name} has {len(distinct):,} classes, and the limit is {MOST_CLASSES:,}. "
            "Group them or, if they are quantities, pass --task regression."
        )
    classes = sorted(distinct.to_list())
    if task.has_threshold and len(classes) > 2:
        raise InputError(
            f"A binary task needs two classes, but {name} has {len(classes):,}: "
            f"{listed(map(level_of, classes))}. Leave --task out, or merge them into two."
        )
    whole = values.dtype == pl.Float64 and all(label.is_integer() for label in classes)
    floats = column.from_frame and column.raw.series.dtype.is_float()
    return tuple(map(int, classes) if whole and not floats else classes)


def _positive(target: Target, values: pl.Series, wanted: Any) -> int:
    labels = [level_of(label) or "" for label in target.classes]
    if wanted is not None:
        read = level_of(target.reading.ops[0].apply_one([wanted], Context())[0])
        if read not in labels:
            raise InputError(
                f"--positive {quoted(wanted)} is not a class of {quoted(target.name)}. "
                f"Choose from {listed(labels)}."
            )
        return labels.index(read)
    truths = [TRUTH.get(fold_case(label)) for label in labels]
    spelled = [fold_case(label) in ("1", "true", "yes") for label in labels]
    if any(spelled) or set(truths) == {True, False}:
        return truths.index(True)
    first = int((values == target.classes[0]).sum())
    return 0 if 2 * first < len(values) else 1
