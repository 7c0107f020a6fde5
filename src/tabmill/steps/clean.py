"""Read cells as they were typed, and drop the columns that hold too little."""

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
import polars as pl

from tabmill.core.errors import warn
from tabmill.kinds import ANY_KIND, Kind
from tabmill.plan.table import Table, as_floats
from tabmill.ranges import Between, Search
from tabmill.schema.clean import clean
from tabmill.schema.redundancy import find_uninformative
from tabmill.schema.rules import column_rules
from tabmill.steps.machinery.base import Columns, Learned, Step
from tabmill.steps.machinery.selection import select_columns
from tabmill.steps.machinery.training import Training
from tabmill.tables.cells import Cells
from tabmill.tables.frames import plain_series

HEAD_ROWS = 200
"""These first rows rule out most columns as identifiers, which spares cleaning them whole."""


def _cells(table: Table) -> Cells:
    return Cells(pl.DataFrame([plain_series(table[name]).alias(name) for name in table]))


class Clean(Step):
    """Parse cells as people type them into numbers, dates and levels, as `tabmill.read` does.

    Later rows are read in the formats that training decided.

    Examples
    --------
    >>> data = pl.DataFrame({"price": ["$1,200", "$950", "n/a"]})
    >>> steps.Clean().fit_transform(data)["price"].to_list()
    [1200.0, 950.0, None]
    """

    rules: Mapping[str, Mapping[str, Any]] | None = None
    """For a column's name, any of kind, format, missing and merge, as `tabmill.read` takes."""

    reads_any_type = True

    def learn_columns(self, names: list[str], training: Training) -> Learned:
        cleaned = clean(_cells(training.table.select(names)), column_rules(self.rules))
        for finding in cleaned.findings:
            warn(finding, rules_keyword="rules")
        kinds = {"column": list(cleaned.kinds), "kind": [k.value for k in cleaned.kinds.values()]}
        repairs = [
            {"column": repair.column, "cells": repair.count, "repair": repair.description}
            for repair in cleaned.repairs
        ]
        return Learned(
            cleaned.reading.ops,
            facts=[kinds, *repairs],
            values=cleaned.table.columns,
            kinds=cleaned.kinds,
        )


class _Drop(Step):
    keep: Any = None
    """Columns to keep regardless: names or a selector."""

    def _kept_columns(self, training: Training) -> set[str]:
        keep: Columns = self.keep
        return set() if keep is None else set(select_columns(keep, ANY_KIND, training))


class DropUninformative(_Drop):
    """Drop columns that are empty, constant, all but constant, copies or identifiers.

    Examples
    --------
    >>> data = pl.DataFrame({"x": [1.5, 0.2, 3.1], "copy": [1.5, 0.2, 3.1], "same": [7, 7, 7]})
    >>> steps.DropUninformative().fit_transform(data).columns
    ['x']
    """

    def learn_columns(self, names: list[str], training: Training) -> Learned:
        spared = self._kept_columns(training)
        # Of two copies, the first stays.
        table = training.table.select(sorted(names, key=lambda name: name not in spared))
        reasons = find_uninformative(table, {name: _kind(name, training) for name in names})
        gone = [name for name in names if name in reasons and name not in spared]
        return Learned(drop=gone, facts=[{"column": gone, "reason": [reasons[n] for n in gone]}])


def _kind(name: str, training: Training) -> Kind:
    """The column's kind. One not yet cleaned is cleaned only if it could be an identifier."""
    if training.kinds.get(name) is Kind.IDENTIFIER:
        return Kind.IDENTIFIER
    if name not in training.kinds and _could_identify(training.table[name].head(HEAD_ROWS)):
        kind = clean(_cells(training.table.select([name]))).kinds[name]
        if kind is Kind.IDENTIFIER:
            return kind
    return training.kind(name)


def _could_identify(head: pl.Series) -> bool:
    if head.dtype.is_float() and ((values := as_floats(head)) > np.floor(values)).any():
        return False
    return not head.dtype.is_temporal() and 2 * head.n_unique() > len(head)


class DropSparse(_Drop):
    """Drop the columns in which more than `max_missing` of the cells are missing.

    Examples
    --------
    >>> data = pl.DataFrame({"age": [31, 45, 52], "fax": [None, None, "555"]})
    >>> steps.DropSparse(max_missing=0.5).fit_transform(data).columns
    ['age']
    """

    max_missing: Annotated[float, Between(0, 1), Search(0.1, 0.9)] = 0.3
    """The largest share of missing cells that a column may have and stay."""

    def learn_columns(self, names: list[str], training: Training) -> Learned:
        spared, table = self._kept_columns(training), training.table
        shares = {name: table[name].null_count() / max(table.height, 1) for name in names}
        kept = {name: name in spared or share <= self.max_missing for name, share in shares.items()}
        facts = {"column": names, "missing": list(shares.values()), "kept": list(kept.values())}
        return Learned(drop=[name for name in names if not kept[name]], facts=[facts])
