"""New columns from those that exist."""

from collections.abc import Mapping, Sequence
from itertools import chain, combinations
from operator import itemgetter
from typing import Annotated, Literal

import numpy as np
import polars as pl

from tabmill.core.errors import InputError, listed, quoted
from tabmill.kinds import CATEGORICAL, NUMERIC, STRINGS, UTC_OFFSET_SUFFIX, Kind
from tabmill.parameters import among
from tabmill.plan.context import Context
from tabmill.plan.levels import factorize
from tabmill.plan.op import Op
from tabmill.plan.ops.cross import Cross, CrossLookup, cross_codes
from tabmill.plan.ops.dates import ELAPSED, LOCAL_PARTS, SplitDate
from tabmill.plan.ops.formula import Formula, Tree
from tabmill.plan.ops.lookup import Lookup
from tabmill.plan.ops.pairs import Pairs
from tabmill.plan.table import LONGEST_STACKED, as_floats
from tabmill.ranges import Between
from tabmill.steps.machinery.base import ColumnStep, Learned, Step
from tabmill.steps.machinery.parameters import column_names
from tabmill.steps.machinery.training import Training
from tabmill.steps.methods.formulas import FormulaReader, ValueType
from tabmill.steps.methods.group_statistics import STATISTICS, aggregate_groups

USUAL_PARTS = ("year", "month", "day", "weekday", "hour", "minute", "day_of_year", ELAPSED)
VALUE_TYPES: dict[Kind, ValueType] = {
    Kind.NUMBER: "number",
    Kind.BOOLEAN: "truth",
    Kind.DATE: "date",
}
RELATIONS = {"ratio": ("/", "per"), "difference": ("-", "minus"), "product": ("*", "times")}
"""Each one's sign, and the word between its columns in a name."""

FEWEST_PAIRS_AS_ONE = 32
"""Fewer keep an op each, which scoring can skip where a model does not use it."""


class DateParts(ColumnStep):
    """Replace a date by its parts in local time, and by the days elapsed since 1970 in UTC.

    Examples
    --------
    >>> data = pl.DataFrame({"paid": pl.Series(["2024-03-04", "2024-12-25"]).str.to_date()})
    >>> steps.DateParts(parts=["month", "weekday"]).fit_transform(data).to_dict(as_series=False)
    {'paid_month': [3, 12], 'paid_weekday': [0, 2]}
    """

    parts: str | Sequence[str] | None = None
    """Of year, quarter, month, week, day, day_of_year, weekday (Monday is 0), weekend, month_end,
    hour, minute, second and elapsed. By default, the usual ones that vary in training."""

    accepts = frozenset({Kind.DATE})
    replaces = True

    def learn(self, name: str, column: pl.Series, training: Training) -> Learned:
        known = [*LOCAL_PARTS, ELAPSED]
        parts = USUAL_PARTS if self.parts is None else among("parts", self.parts, known)
        return split_date(name, training, parts, only_varying=self.parts is None)


def split_date(
    name: str, training: Training, parts: Sequence[str], *, only_varying: bool
) -> Learned:
    """The op that makes these parts of a date; with `only_varying`, those not constant."""
    offset = name + UTC_OFFSET_SUFFIX
    sources = (name, offset) if offset in training.table else (name,)
    columns = [training.table[source] for source in sources]

    def split(wanted: Sequence[str]) -> SplitDate:
        names = tuple(f"{name}_{part}" for part in wanted)
        zone = None if len(sources) > 1 else getattr(columns[0].dtype, "time_zone", None)
        return SplitDate(sources, names, tuple(wanted), zone)

    made = dict(zip(parts, split(parts).apply(columns, Context()), strict=True))
    if only_varying:
        parts = [part for part in parts if made[part].min() != made[part].max()] or [ELAPSED]
    op = split(parts)
    return Learned(
        [op],
        facts=[{"column": name, "part": list(parts), "output": list(op.names)}],
        values={output: made[part] for output, part in zip(op.names, parts, strict=True)},
        kinds=dict.fromkeys(op.names, Kind.NUMBER),
    )


class Derive(Step):
    """Add a column for each formula, such as `{"monthly": "amount / months"}`.

    Examples
    --------
    >>> data = pl.DataFrame({"amount": [1200, 500], "months": [12, 0]})
    >>> step = steps.Derive(formulas={"monthly": "amount / months"})
    >>> step.fit_transform(data)["monthly"].to_list()
    [100.0, None]
    """

    formulas: Mapping[str, str] | None = None
    """Each new column's name and formula. A formula may use those before it."""

    overwrites = True

    def learn_columns(self, names: list[str], training: Training) -> Learned:
        def spellings(name: str, text: str) -> list[str]:
            # Cleaning may have merged the spelling that the user wrote into another.
            levels = factorize(training.table[name])[1]
            if (levels == text).any():
                return [text]
            alike = levels.str.strip_chars().str.to_lowercase() == text.strip().lower()
            return [text, *levels.filter(alike)]

        types: dict[str, ValueType] = {
            name: "text" if training.has_kind(name, STRINGS) else VALUE_TYPES[training.kind(name)]
            for name in names
            if training.has_kind(name, STRINGS) or training.has_kind(name, frozenset(VALUE_TYPES))
        }
        formulas, ops = dict(self.formulas or {}), []
        for name, text in formulas.items():
            if not (isinstance(name, str) and isinstance(text, str)):
                raise InputError('formulas maps names to text, as in {"monthly": "amount / 12"}.')
            ops.append(FormulaReader(name, text, types, spellings).read())
            types[name] = "truth" if ops[-1].boolean else "number"
        return Learned(ops, facts=[{"column": list(formulas), "formula": list(formulas.values())}])


class GroupStatistics(Step):
    """Add statistics of each column over the training rows that share the row's group.

    Examples
    --------
    >>> data = pl.DataFrame({"city": ["Hull", "Hull", "York"], "rent": [500, 700, 900]})
    >>> steps.GroupStatistics(by="city").fit_transform(data)["rent_mean_by_city"].to_list()
    [600.0, 600.0, 900.0]
    """

    by: str | Sequence[str] | None = None
    """The columns whose levels make the groups. By default, each category column in turn."""

    statistics: str | Sequence[str] = "mean"
    """Of mean, median, std, min, max and count. An unseen group gets the value over all rows."""

    relative: Literal["difference", "ratio"] | None = None
    """Also add the row's own value less, or divided by, each statistic."""

    accepts = NUMERIC

    def learn_columns(self, names: list[str], training: Training) -> Learned:
        statistics = among("statistics", self.statistics, STATISTICS)
        if self.by is None:
            groupings = [[name] for name in training.table if training.has_kind(name, CATEGORICAL)]
        else:
            groupings = [column_names("by", self.by, training)]
        ops: list[Op] = []
        facts = []
        for by in groupings:
            summarised = [name for name in names if name not in by]
            keys = [training.table[key] for key in by]
            codes, levels = cross_codes(keys) if len(by) > 1 else factorize(keys[0])
            for name in summarised:
                values = as_floats(training.table[name])
                table = _by_level(values, codes, len(levels), statistics, training.weights)
                endings = [f"{statistic}_by_{'_and_'.join(by)}" for statistic in statistics]
                outputs = tuple(f"{name}_{ending}" for ending in endings)
                ops.append((CrossLookup if len(by) > 1 else Lookup)((*by,), outputs, levels, table))
                ops += self._relatives(name, outputs, endings)
                learned = dict(zip(statistics, table[:-2].T, strict=True))
                facts.append({"column": name, "by": ", ".join(by), "group": levels, **learned})
        return Learned(ops, facts=facts)

    def _relatives(self, name: str, outputs: Sequence[str], endings: Sequence[str]) -> list[Op]:
        if self.relative is None:
            return []
        sign, word = RELATIONS[self.relative]
        tree = (sign, ("number", 0), ("number", 1))
        return [
            Formula((name, output), (f"{name}_{word}_{ending}",), tree)
            for output, ending in zip(outputs, endings, strict=True)
        ]


def _by_level(
    values: np.ndarray,
    codes: np.ndarray,
    levels: int,
    statistics: Sequence[str],
    weights: np.ndarray | None,
) -> np.ndarray:
    """A row for each level, for null and for unseen; where one has no value, the overall one."""
    table = aggregate_groups(values, codes, levels + 2, statistics, weights)
    return np.where(np.isnan(table), aggregate_groups(values, None, 1, statistics, weights), table)


class Interactions(Step):
    """Add crosses of categories, or ratios, differences or products of numbers.

    Examples
    --------
    >>> data = pl.DataFrame({"debt": [50, 30], "income": [100, 120]})
    >>> steps.Interactions(kind="ratio").fit_transform(data)["debt_per_income"].to_list()
    [0.5, 0.25]
    """

    kind: Literal["auto", "cross", "ratio", "difference", "product"] = "auto"
    """`auto` crosses categories, multiplies numbers and subtracts dates."""

    pairs: Sequence[Sequence[str]] | None = None
    """The columns to combine, two or three at a time. By default, every pair of `columns`."""

    max_pairs: Annotated[int, Between(1)] = 100
    """Without `pairs`, take at most this many, those of the earliest columns."""

    accepts = NUMERIC | CATEGORICAL | {Kind.DATE}

    def chosen(self, training: Training) -> list[str]:
        if self.pairs is None:
            return super().chosen(training)
        return [name for pair in self.pairs for name in column_names("pairs", pair, training)]

    def learn_columns(self, names: list[str], training: Training) -> Learned:
        pairs = self._every_pair(names, training) if self.pairs is None else self.pairs
        distinct = list(dict.fromkeys(map(tuple, pairs)))
        together = self._as_one_op(distinct, training)
        ops = [together] if together else [self._op(pair, training) for pair in distinct]
        outputs = [name for op in ops for name in op.outputs]
        return Learned(
            ops,
            facts=[{"column": outputs, "from": list(map(", ".join, distinct))}],
            kinds={op.outputs[0]: Kind.CATEGORY for op in ops if isinstance(op, Cross)},
        )

    def _every_pair(self, names: list[str], training: Training) -> list[tuple[str, str]]:
        if self.columns is not None and self.kind != "auto":
            families = [names]
        else:
            kinds = {"cross": [CATEGORICAL | {Kind.BOOLEAN}], "auto": [CATEGORICAL]}
            wanted = kinds.get(self.kind, [])
            if self.kind != "cross":
                wanted.append(frozenset({Kind.NUMBER}))
            if self.kind in ("auto", "difference"):
                wanted.append(frozenset({Kind.DATE}))
            families = [[n for n in names if training.has_kind(n, kind)] for kind in wanted]
        position = {name: index for index, name in enumerate(names)}
        pairs = [
            pair
            for family in families
            for pair in combinations([position[n] for n in family[: self.max_pairs + 1]], 2)
        ]
        if not pairs and self.columns is not None and len(names) > 1:
            raise InputError(
                f"no two of {listed(names)} are of one kind. To combine their levels anyway, "
                'pass kind="cross".'
            )
        early = sorted(pairs, key=itemgetter(1))[: self.max_pairs]
        return [(names[left], names[right]) for left, right in sorted(early, key=itemgetter(0))]

    def _as_one_op(self, pairs: list[tuple[str, ...]], training: Training) -> Pairs | None:
        """One op for all, if they are many pairs of numbers in a short table."""
        is_worth_it = len(pairs) >= FEWEST_PAIRS_AS_ONE and training.table.height <= LONGEST_STACKED
        if not is_worth_it or self.kind == "cross" or set(map(len, pairs)) != {2}:
            return None
        position = {name: at for at, name in enumerate(dict.fromkeys(chain(*pairs)))}
        sign, word = RELATIONS["product" if self.kind == "auto" else self.kind]
        outputs = tuple(map(f"_{word}_".join, pairs))
        # An op may replace any column that it reads, and this one reads them all.
        clashes = not position.keys().isdisjoint(outputs)
        if clashes or not all(training.has_kind(name, NUMERIC) for name in position):
            return None
        sides = np.array([position[name] for name in chain(*pairs)])
        return Pairs(tuple(position), outputs, sign, sides[::2].copy(), sides[1::2].copy())

    def _op(self, pair: tuple[str, ...], training: Training) -> Op:
        if len(pair) not in (2, 3):
            raise InputError(
                f'each of pairs needs two or three columns, as in [("a", "b")], not {listed(pair)}.'
            )
        dates = all(training.has_kind(name, frozenset({Kind.DATE})) for name in pair)
        others = [name for name in pair if not training.has_kind(name, NUMERIC)]
        kind = self.kind
        if kind == "auto":
            kind = "difference" if dates else "cross" if others else "product"
        if kind == "cross":
            return Cross(pair, ("_x_".join(pair),))
        if others and not (dates and kind == "difference" and len(pair) == 2):
            raise InputError(
                f"a {kind} needs numbers, and {quoted(others[0])} is not one. Only a pair of dates "
                'has a difference; for categories, pass kind="cross".'
            )
        sign, word = RELATIONS[kind]
        leaf = "days" if dates else "number"
        tree: Tree = (leaf, 0)
        for position in range(1, len(pair)):
            tree = (sign, tree, (leaf, position))
        return Formula(pair, (f"_{word}_".join(pair),), tree)
