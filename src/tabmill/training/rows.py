"""Decides which rows train, and each one's weight, time and group."""

from typing import NamedTuple

import numpy as np
import polars as pl

from tabmill.audit.repeats import codes_of
from tabmill.core.errors import InputError, counted, quoted
from tabmill.core.findings import Finding, FindingKind
from tabmill.kinds import STRINGS, Kind
from tabmill.plan.table import as_floats
from tabmill.schema.redundancy import repeated_rows
from tabmill.schema.weights import checked_weights
from tabmill.steps.machinery.training import Training
from tabmill.training.reading import Source

FEWEST_ROWS = 10


class Usable(NamedTuple):
    training: Training
    findings: list[Finding]


def usable_rows(source: Source) -> Usable:
    options, table, target = source.options, source.cleaned.table, source.target
    weights, name = None, options.weight
    if name:
        weights = checked_weights(table[name], name, source.cells, ~np.isnan(source.values))
    times = _times(source, options.time) if options.time else None
    with_target = table.with_columns({target.name: pl.Series(source.values, nan_to_null=True)})
    repeats = repeated_rows(with_target, source.cleaned.kinds | {target.name: Kind.NUMBER})
    exclusions = [
        (
            FindingKind.TARGET,
            target.name,
            "whose target is blank or unreadable",
            np.isnan(source.values),
        ),
        (FindingKind.REPEATS, None, "repeated with the same identifier", repeats),
    ]
    if weights is not None:
        exclusions.append((FindingKind.WEIGHT, options.weight, "of weight 0", weights == 0))
    if times is not None:
        exclusions.append((FindingKind.TIME, options.time, "with no time", np.isnan(times)))

    kept, findings = np.ones(table.height, bool), []
    for kind, column, phrase, excluded in exclusions:
        if count := int((kept & excluded).sum()):
            findings.append(Finding(kind, column, f"Left out {counted(count, 'row')} {phrase}."))
            kept &= ~excluded
    _refuse_too_little(source, source.values[kept])

    values = source.values
    training = Training(
        table,
        values if not target.task.has_classes else np.nan_to_num(values).astype(np.intp),
        target.task,
        target.by_code,
        weights=None if weights is None else weights / weights[kept].mean(),
        groups=codes_of(table[options.group]) if options.group else None,
        times=times,
        kinds=source.cleaned.kinds,
        seed=options.seed,
        origins=np.arange(table.height),
    )
    return Usable(training if kept.all() else training.take(np.flatnonzero(kept)), findings)


def _times(source: Source, name: str) -> np.ndarray:
    column = source.cleaned.table[name]
    if source.cleaned.kinds[name] in STRINGS:
        numbers = column.cast(pl.String).cast(pl.Float64, strict=False)
        if numbers.count() < column.count():
            raise InputError(
                f"--time names {quoted(name)}, which holds neither dates nor numbers. If it holds "
                f"dates, give their layout, as in --format {quoted(name + '=%d/%m/%Y')}."
            )
        column = numbers
    return as_floats(column.to_physical())


def _refuse_too_little(source: Source, values: np.ndarray) -> None:
    if len(values) < FEWEST_ROWS:
        raise InputError(
            f"{source.cells.name} has {counted(len(values), 'usable row')}, too few to train and "
            f"validate a model. Give at least {FEWEST_ROWS} rows with a target."
        )
    if values.min() == values.max():
        raise InputError(
            f"Every usable row has the same {quoted(source.target.name)}, so there is nothing to "
            "learn. Give rows with at least two outcomes."
        )
