"""Keeps keys, and levels that only one row has, out of the automatic features."""

import numpy as np
import polars as pl

from tabmill.kinds import AS_LEVELS, CATEGORICAL, STRINGS, Kind
from tabmill.plan.levels import tally
from tabmill.plan.op import Op
from tabmill.plan.ops.lookup import KeepLevels
from tabmill.plan.ops.text import Redact
from tabmill.schema.privacy import (
    LONGEST_KEY,
    are_keys,
    are_personal,
    hold_contacts,
    nameable_levels,
)
from tabmill.schema.runtime.checksums import RARE, Pseudonym, checksums
from tabmill.steps.machinery.base import ColumnStep, Learned
from tabmill.steps.machinery.training import Training


class PoolSingles(ColumnStep):
    """Give the levels that only one row has, and any never seen, one shared label."""

    accepts = CATEGORICAL

    def learn(self, name: str, column: pl.Series, training: Training) -> Learned:
        _, levels, counts = tally(column)
        op = KeepLevels(name, levels.filter(counts[:-1] > 1), RARE)
        return Learned([op]) if len(op.levels) < len(levels) else Learned()


class Anonymise(ColumnStep):
    """Add a stand-in for each column whose levels a model file must not name.

    An identifier, of whatever type, and a personal key go, since even their digits say too much.
    """

    reads_any_type = True

    def chosen(self, training: Training) -> list[str]:
        return [
            name
            for name in training.table
            if training.kinds.get(name) is Kind.IDENTIFIER or training.has_kind(name, STRINGS)
        ]

    def learn(self, name: str, column: pl.Series, training: Training) -> Learned:
        _, levels, counts = tally(column)
        common, output = levels.filter(counts[:-1] > 1), name + AS_LEVELS
        goes = training.kinds.get(name) is Kind.IDENTIFIER or are_personal(levels)
        contacts = not goes and hold_contacts(levels).any()
        if goes or contacts or _are_whole_texts(common) or are_keys(levels, len(column)):
            known = np.unique(checksums(common.to_list()))
            exact = len(known) < len(common)
            known = np.unique(checksums(common.to_list(), exact)) if exact else known
            op: Op = Pseudonym(name, known, exact, output=output)
        elif len(common) < len(levels):
            op = KeepLevels(name, common, RARE, output=output)
        else:
            return Learned()
        ops = [op, Redact(name)] if contacts else [op]
        return Learned(ops, drop=[name] * goes, kinds={output: Kind.CATEGORY})


class KeepNameable(Anonymise):
    """The same without checksums, which no export can compute. So codes and keys are named."""

    def learn(self, name: str, column: pl.Series, training: Training) -> Learned:
        levels, output = nameable_levels(column), name + AS_LEVELS
        is_key = training.kinds.get(name) is Kind.IDENTIFIER
        if len(levels) == len(tally(column).levels) and not is_key:
            return Learned()
        op = KeepLevels(name, levels, RARE, output=output)
        return Learned([op], drop=[name], kinds={output: Kind.CATEGORY})


def _are_whole_texts(levels: pl.Series) -> bool:
    return bool((levels.str.len_chars() > LONGEST_KEY).any())
