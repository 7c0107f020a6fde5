"""Steps that turn levels into numbers without looking at the target."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

import numpy as np
import polars as pl

from tabmill.core.errors import InputError, listed, quoted
from tabmill.kinds import CATEGORICAL
from tabmill.plan.levels import codes_in, level_of, tally
from tabmill.plan.op import Op
from tabmill.plan.ops.lookup import Lookup, OneHot
from tabmill.plan.program import as_columns
from tabmill.plan.table import Column
from tabmill.ranges import Between, Search
from tabmill.steps.machinery.base import ColumnStep, Learned
from tabmill.steps.machinery.training import Training
from tabmill.tables.names import distinct_names


class EncodeOneHot(ColumnStep):
    """Replace a column with an indicator for each level, named `column_level`.

    Levels past the limits share `column_other`, and null gets `column_missing`, where training has
    such rows. A new level counts as other; without that column it sets no indicator.

    Examples
    --------
    >>> data = pl.DataFrame({"city": ["Hull", "York", "Hull"]})
    >>> steps.EncodeOneHot().fit_transform(data).to_dict(as_series=False)
    {'city_Hull': [1, 0, 1], 'city_York': [0, 1, 0]}
    """

    max_levels: Annotated[int, Between(1), Search(5, 200, log=True)] = 100
    """The most levels, commonest first, that get an indicator of their own."""

    min_count: Annotated[int, Between(1), Search(1, 50, log=True)] = 1
    """The training rows that a level needs to get an indicator of its own."""

    drop_binary: bool = False
    """Whether a column of two levels and nothing else gives only the second's indicator."""

    accepts = CATEGORICAL
    replaces = True

    def learn(self, name: str, column: pl.Series, training: Training) -> Learned:
        _, levels, counts = found = tally(column)
        kept = pick_commonest(levels, counts[:-1], counts[:-1] >= self.min_count, self.max_levels)
        kept = kept[_sorted_order(levels[kept])]
        has_other, has_null = len(kept) < len(levels), bool(counts[-1])
        if self.drop_binary and len(kept) == 2 and not has_other and not has_null:
            kept = kept[1:]
        shown = levels[kept]
        labels = [*shown.to_list(), *["other"] * has_other, *["missing"] * has_null]
        if not labels:
            return Learned()
        other, null = len(kept) if has_other else -1, len(labels) - 1 if has_null else -1
        names = output_names(name, labels)
        op = OneHot((name,), names, shown, np.append(np.arange(len(kept)), [null, other]))
        return Learned(
            [op],
            facts=[{"column": name, "level": labels}],
            values=lambda: label_outputs(op, op.at(found.codes_among(kept))),
        )


class EncodeOrdinal(ColumnStep):
    """Replace each level with its position, from 0, in an order of the levels.

    Examples
    --------
    >>> data = pl.DataFrame({"size": ["L", "S", "M", None]})
    >>> steps.EncodeOrdinal(order=["S", "M", "L"]).fit_transform(data)["size"].to_list()
    [2.0, 0.0, 1.0, -2.0]
    """

    order: Literal["sorted", "frequency"] | Sequence[Any] = "sorted"
    """Sorted (as numbers, if all are), commonest first, or as in a list of the levels."""

    min_count: Annotated[int, Between(1), Search(1, 50, log=True)] = 1
    """Levels with fewer rows count as unseen."""

    unseen: int | None = -1
    """The number for a level that training never saw. None gives null."""

    missing: int | None = -2
    """The number for a missing cell. None gives null."""

    accepts = CATEGORICAL

    def learn(self, name: str, column: pl.Series, training: Training) -> Learned:
        if not isinstance(self.order, str):
            return self._learn_listed(name, column)
        _, levels, counts = found = tally(column)
        order = _sorted_order(levels)
        if self.order == "frequency":
            order = order[np.argsort(-counts[order], kind="stable")]
        order = order[counts[order] >= self.min_count]
        return self._number_levels(name, levels[order], found.codes_among(order))

    def _learn_listed(self, name: str, column: pl.Series) -> Learned:
        given = pl.Series([level_of(level) for level in self.order], dtype=pl.String)
        levels = given.drop_nulls().unique(maintain_order=True)
        codes = codes_in(column, levels)
        if len(left_out := tally(column.filter(codes > len(levels))).levels):
            raise InputError(f"{quoted(name)} also holds {listed(left_out)}. Add that to order=.")
        return self._number_levels(name, levels, codes)

    def _number_levels(self, name: str, levels: pl.Series, codes: np.ndarray) -> Learned:
        ends = np.array([self.missing, self.unseen], np.float64)
        return _learn_lookup(name, levels, np.append(np.arange(len(levels)), ends), codes)


class EncodeCount(ColumnStep):
    """Replace each level with its number of training rows. Null is a level; a new level gets 0.

    Examples
    --------
    >>> data = pl.DataFrame({"city": ["Hull", "York", "Hull"]})
    >>> steps.EncodeCount().fit_transform(data)["city"].to_list()
    [2.0, 1.0, 2.0]
    """

    shares: bool = False
    """Whether to divide by the number of rows."""

    accepts = CATEGORICAL

    def learn(self, name: str, column: pl.Series, training: Training) -> Learned:
        codes, levels, counts = tally(column)
        values = np.append(counts, 0) / (max(len(codes), 1) if self.shares else 1)
        return _learn_lookup(name, levels, values, codes)


def _learn_lookup(name: str, levels: pl.Series, values: np.ndarray, codes: np.ndarray) -> Learned:
    op = Lookup((name,), (name,), levels, values[:, None])
    facts = {"column": name, "level": levels, "value": values[:-2]}
    return Learned([op], facts=[facts], values=lambda: label_outputs(op, op.at(codes)))


def _sorted_order(levels: pl.Series) -> np.ndarray:
    """The positions of the levels in order: of their values if all are numbers, else as text."""
    order = levels.arg_sort().to_numpy().astype(np.intp)
    numbers = levels.cast(pl.Float64, strict=False)
    if numbers.has_nulls():
        return order
    return order[np.argsort(numbers.to_numpy()[order], kind="stable")]


def pick_commonest(
    names: pl.Series, counts: np.ndarray, allowed: np.ndarray, most: int
) -> np.ndarray:
    """The positions of the `most` allowed names with the highest counts. Ties go by name."""
    kept = np.flatnonzero(allowed)
    if len(kept) <= most:
        return kept
    kept = kept[counts[kept] >= np.partition(counts[kept], -most)[-most]]
    kept = kept[names.gather(kept).arg_sort().to_numpy()]
    return kept[np.argsort(-counts[kept], kind="stable")[:most]]


def label_outputs(op: Op, made: Any) -> dict[str, Column]:
    """What an op made, as columns under its outputs' names."""
    return dict(zip(op.outputs, as_columns(made), strict=True))


def output_names(name: str, labels: Sequence[Any]) -> tuple[str, ...]:
    """A distinct name `<name>_<label>` for each label."""
    return tuple(distinct_names([f"{name}_{level_of(label)}" for label in labels]))
