"""Which levels a model file must not name: keys, and those that only one row has."""

import re
from dataclasses import fields, replace

import numpy as np
import polars as pl

from tabmill.plan.levels import tally
from tabmill.plan.op import Op
from tabmill.plan.ops.text import LONG_NUMBER
from tabmill.plan.plan import Plan
from tabmill.plan.table import Table
from tabmill.schema.runtime.checksums import checksums
from tabmill.schema.runtime.parse_level import ParseLevel, ParseUnnamedLevel

LEVELS_LOOKED_AT = 200
FEWEST_KEYS, PLENTY_OF_KEYS = 30, 200
PERSONAL_SHARE, CODED_SHARE = 0.2, 0.9
FEWEST_NUMBERS, FEWEST_DIGITS = 20, 7
"""Fewer such values may be bands, such as `10000-19999`."""

_EMAIL = re.compile(r"[^\s@]@[\w.-]+\.[^\W\d]{2}")
_NUMBER = re.compile(r"[A-Za-z+#_ ]{0,10}[\dA-Z ()./-]+")
_CODED = re.compile(r"\S*[\d@]\S*|\S+ #?\d+")
_CONTACT = f"{_EMAIL.pattern}|{LONG_NUMBER.pattern}"
LONGEST_KEY = 64


def are_personal(levels: pl.Series) -> bool:
    """Whether they look like email addresses, or like phone or account numbers."""
    texts = _some(levels)
    short = [text for text in texts if len(text) <= LONGEST_KEY]
    found = sum(bool(_EMAIL.search(text)) for text in short)
    if len(levels) >= FEWEST_NUMBERS:
        numbers = filter(_NUMBER.fullmatch, short)
        found += sum(sum(map(str.isdigit, text)) >= FEWEST_DIGITS for text in numbers)
    return found > PERSONAL_SHARE * len(texts)


def hold_contacts(levels: pl.Series) -> pl.Series:
    """Whether each has an email address, or a phone or account number, anywhere in it."""
    return levels.cast(pl.String).str.contains(_CONTACT)


def are_coded(levels: pl.Series) -> bool:
    """Whether they are single words with digits, such as `C0042`, or like `shop 17`."""
    texts = _some(levels)
    found = sum(len(text) <= LONGEST_KEY and bool(_CODED.fullmatch(text)) for text in texts)
    return found > CODED_SHARE * len(texts)


def are_many(levels: int, rows: float) -> bool:
    """A key has many values with few rows each, and a category few values with many rows each."""
    return levels >= PLENTY_OF_KEYS or (levels >= FEWEST_KEYS and 2 * levels**2 >= rows)


def are_keys(levels: pl.Series, rows: int) -> bool:
    return are_personal(levels) or (are_many(len(levels), rows) and are_coded(levels))


def nameable_levels(column: pl.Series) -> pl.Series:
    """The levels that a portable model may name: short ones of several rows, and no contact."""
    _, levels, counts = tally(column)
    common = levels.clear() if are_personal(levels) else levels.filter(counts[:-1] > 1)
    return common.filter(~hold_contacts(common) & (common.str.len_chars() <= LONGEST_KEY))


def _some(levels: pl.Series) -> list[str]:
    return levels.gather_every(len(levels) // LEVELS_LOOKED_AT + 1).cast(pl.String).to_list()


def without_private_levels(reading: Plan, table: Table, *, portable: bool = False) -> Plan:
    """The plan that made `table`, with checksums in place of those levels of its columns."""

    def guarded(op: Op) -> Op:
        if type(op) is not ParseLevel or op.source not in table:
            return op
        _, levels, counts = tally(table[op.source])
        common = levels.filter(counts[:-1] > 1)
        named = (
            set()
            if are_keys(levels, table.height)
            else {*common.filter(~hold_contacts(common)), op.pandas_null}
        )
        # Its lookups know these only by name, so reading must still mend their spelling.
        named.update(nameable_levels(table[op.source]) if portable else (), op.aliases.values())
        if not (unnamed := [level for level in op.levels if level not in named]):
            return op
        given = {entry.name: getattr(op, entry.name) for entry in fields(op)}
        given["levels"] = [level for level in op.levels if level in named]
        return ParseUnnamedLevel(**given, unnamed=np.unique(checksums(unnamed)))

    return replace(reading, ops=tuple(map(guarded, reading.ops)))
