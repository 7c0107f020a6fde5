"""How one related table's rows belong to the main table's: its keys, relation and dates."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from tabmill.core.errors import InputError, listed, quoted, suggestion
from tabmill.kinds import Kind
from tabmill.options import Related
from tabmill.plan.levels import codes_in, factorize
from tabmill.plan.table import Table
from tabmill.related.runtime.keys import Key, Spellings, timestamps
from tabmill.related.runtime.table import exact_repeats, shown_key, shown_rows
from tabmill.related.summary import JoinSummary, Relation
from tabmill.related.times import Times, choose_times, is_whole_days
from tabmill.schema.clean import clean
from tabmill.schema.cleaned import Cleaned, ColumnRule
from tabmill.schema.runtime.inputs import found_names
from tabmill.schema.runtime.markers import MARKERS, MARKERS_AMONG_WORDS
from tabmill.tables.cells import Cells

MOST_PAIRS_A_ROW = 5
FEW_REPEATS = 0.1
KEYS_LOOKED_AT = 1000


@dataclass(frozen=True)
class MainTable:
    """The main table, as a join sees it."""

    cells: Cells
    table: Table
    """Dates as dates, and every other column as it was typed."""

    time: str | None = None

    @cached_property
    def dates(self) -> dict[str, pl.Series]:
        return {n: self.table[n] for n, c in self.table.columns.items() if c.dtype == pl.Datetime}


def pairs_of(given: Any, option: str) -> dict[str, str]:
    """`on` or `time` of a related table, as {main table's name: this table's name}."""
    names = [given] if isinstance(given, str) else given
    if not isinstance(names, Mapping | list | tuple) or not names:
        raise InputError(
            f"A related table's {option} cannot be {given!r:.80}. Give a column's name, a list of "
            "names, or {main table's name: this table's name}."
        )
    pairs = names.items() if isinstance(names, Mapping) else zip(names, names, strict=True)
    return {str(ours): str(theirs) for ours, theirs in pairs}


class Link:
    """A related table, cleaned and matched with the main one. "Our" is the main table's.

    `codes` and `our_codes` give each row's position among the related table's `distinct` keys.
    `sizes` and `our_sizes` count each table's rows with each of those keys.
    """

    def __init__(
        self, main: MainTable, related: Related, cells: Cells, name: str, many: bool | None = None
    ) -> None:
        """`many` says whether a key may have several rows. By default the keys decide."""
        self.main, self.cells, self.name = main, cells, name
        self.keys = self._paired(related.on, "on")
        self._given_time = self._paired(related.time, "time") if related.time else {}
        self.cleaned = self._cleaned()
        ours = [main.table[column] for column in self.keys]
        theirs = [self.cleaned.table[column] for column in self.keys.values()]

        self.key = Key(tuple(map(is_whole_days, theirs)))
        spelled = self.key.spellings(ours), self.key.spellings(theirs)
        self.key = replace(
            self.key,
            apart=tuple(
                sorted({*_keys_to_keep_apart(spelled[0]), *_keys_to_keep_apart(spelled[1])})
            ),
        )
        self.our_keys, self.their_keys = map(self.key.chosen, spelled)
        self.codes, self.distinct = factorize(self.their_keys)
        self.our_codes = codes_in(self.our_keys, self.distinct)
        self.sizes, self.our_sizes = (
            np.bincount(codes, minlength=len(self.distinct))[: len(self.distinct)]
            for codes in (self.codes, self.our_codes)
        )
        self.many = self._has_many() if many is None else many
        self.times = None if related.time is False else self._times()

    def _paired(self, given: Any, option: str) -> dict[str, str]:
        """Each of the main table's columns, with this table's, as the tables spell them."""
        ours, theirs = list(self.main.table), self.cells.frame.columns
        return {
            self._found(our, ours, self.main.cells.name): self._found(
                their, theirs, quoted(self.name)
            )
            for our, their in pairs_of(given, option).items()
        }

    def _found(self, wanted: str, known: list[str], table: str) -> str:
        if found := found_names(known, [wanted]):
            return found[wanted]
        raise InputError(
            f"To join {quoted(self.name)}, {table} needs a column {quoted(wanted)}. "
            f"{suggestion(wanted, known)} The main table's column comes first: FILE:MAIN=ITS."
        )

    def _cleaned(self) -> Cleaned:
        rules = {name: ColumnRule(Kind.DATE) for name in self._given_time.values()}
        for ours, theirs in self.keys.items():
            is_date = ours in self.main.dates
            rules[theirs] = ColumnRule(Kind.DATE) if is_date else self._key_rule(theirs)
        return clean(self.cells, rules)

    def _key_rule(self, name: str) -> ColumnRule:
        """`NA` is a key among words, such as country codes, and missing among numbers."""
        some = self.cells.frame.get_column(name).alias("").head(KEYS_LOOKED_AT).cast(pl.String)
        markers = MARKERS if some.str.contains("[0-9]").any() else MARKERS_AMONG_WORDS
        return ColumnRule(Kind.IDENTIFIER, missing=list(markers))

    def _has_many(self) -> bool:
        """A few rows saved twice do not turn a table that is looked up into one that is counted."""
        extra = int(self.sizes.sum()) - len(self.sizes)
        is_shared = np.mean(self.our_sizes > 1) > FEW_REPEATS if len(self.sizes) else False
        if not extra or not is_shared or extra > max(1, FEW_REPEATS * len(self.sizes)):
            return extra > 0
        repeats = exact_repeats(self.cleaned.table, self.codes, list(self.keys.values()))
        return bool(repeats[self.codes < len(self.distinct)].sum() < extra)

    def _times(self) -> Times | None:
        dates = self.main.dates
        if self._given_time:
            (ours, theirs), *others = self._given_time.items()
            if others or ours not in dates:
                raise InputError(
                    f"The time of {quoted(self.name)} must be one date column of each table, which "
                    f"{listed(self._given_time)} is not. For dates, pass --kind COLUMN=date."
                )
            return Times(ours, theirs)
        chosen = self.main.time
        if not dates.keys().isdisjoint(self.keys):
            return None
        table, kinds = self.cleaned.table, self.cleaned.kinds
        own = {name: dates[name] for name in dates if name in self.main.cells.frame}
        return choose_times(
            {chosen: own[chosen]} if chosen in own else own,
            {name: table[name] for name, kind in kinds.items() if kind is Kind.DATE},
            self.count_with_history,
            many=self.many,
        )

    def count_with_history(self, ours: str, theirs: str) -> int:
        """How many main rows have an earlier related row, going by these two dates."""
        dates = self.cleaned.table[theirs]
        first = np.full(len(self.distinct) + 2, np.nan)
        np.fmin.at(first, self.codes, timestamps(dates))
        first[len(self.distinct)] = np.nan
        cutoffs = timestamps(self.main.table[ours], is_whole_days(dates))
        return int((first[self.our_codes] < cutoffs).sum())

    @property
    def matched(self) -> int:
        """How many main rows have a key that is in the related table."""
        return int(self.our_sizes.sum())

    @property
    def match_rate(self) -> float:
        return self.matched / len(self.our_codes)

    @property
    def relation(self) -> Relation:
        if not self.many:
            return Relation.MANY_TO_ONE
        on_both_sides = ((self.sizes > 1) & (self.our_sizes > 1)).any()
        return Relation.MANY_TO_MANY if on_both_sides else Relation.ONE_TO_MANY

    def summarise(self) -> JoinSummary:
        rows = self.cleaned.table.height
        return JoinSummary(self.name, self.keys, self.relation, rows, self.match_rate, self.times)

    def refuse_no_match(self) -> None:
        if self.matched:
            return

        def some(table: Table, names: list[str], keys: pl.Series) -> str:
            rows = (keys.is_first_distinct() & keys.is_not_null()).arg_true().head(3)
            shown = ", ".join(shown_key(table, names, row) for row in rows)
            return f"{listed(names)} holds {shown or 'no key'}"

        raise InputError(
            f"No row of {quoted(self.name)} matches a row of {self.main.cells.name}: its "
            f"{some(self.cleaned.table, list(self.keys.values()), self.their_keys)}, while the "
            f"main table's {some(self.main.table, list(self.keys), self.our_keys)}. "
            "Check that these are the columns that link the tables."
        )

    def refuse_many_to_many(self) -> None:
        """A key that repeats heavily on both sides, with no dates, is hardly ever the whole key."""
        pairs = self.sizes * self.our_sizes
        if self.times or pairs.sum() <= MOST_PAIRS_A_ROW * (len(self.codes) + len(self.our_codes)):
            return
        worst = pairs.argmax()
        names = list(self.keys.values())
        theirs = shown_rows(
            self.cleaned.table, names, np.flatnonzero(self.codes == worst), self.cells
        )
        rows = np.flatnonzero(self.our_codes == worst)
        ours = shown_rows(self.main.table, list(self.keys), rows, self.main.cells)
        raise InputError(
            f"Joining {quoted(self.name)} on {listed(self.keys)} is many-to-many, and would pair "
            f"{pairs.sum():,} rows: {theirs} of it, and {ours} of {self.main.cells.name}. Add a "
            "column to the key (FILE:KEY=KEY,KEY=KEY), or summarise it with steps.AggregateTable."
        )


def _keys_to_keep_apart(spellings: Spellings) -> list[str]:
    """A table that lists each key once means different things by `007` and `7`."""
    exact, loose = spellings.exact.drop_nulls(), spellings.loose.drop_nulls()
    if exact.equals(loose) or exact.n_unique() < len(exact):
        return []
    return loose.filter(loose.is_duplicated()).to_list()
