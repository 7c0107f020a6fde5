"""Levels and tags, renamed after the groups that they were put in."""

from functools import cached_property
from typing import Any

import polars as pl

from tabmill.kinds import TAG_SEPARATOR
from tabmill.plan.levels import codes_in, from_codes, level_of, relabel
from tabmill.plan.op import ColumnOp
from tabmill.plan.terms import terms_of


class Regroup(ColumnOp, tag="Regroup"):
    """Gives each level its group, and any other `other`. Null stays null."""

    levels: pl.Series
    groups: pl.Series
    other: str

    @cached_property
    def _group_of(self) -> dict[str, str]:
        return dict(zip(self.levels.to_list(), self.groups.to_list(), strict=True))

    def column(self, values: pl.Series) -> pl.Series:
        labels = pl.concat([self.groups, pl.Series([None, self.other])])
        return from_codes(codes_in(values, self.levels), labels)

    def cell(self, value: Any) -> str | None:
        level = level_of(value)
        return None if level is None else self._group_of.get(level, self.other)


class RegroupTags(Regroup, tag="RegroupTags"):
    """Turns a list of tags into the sorted list of their groups."""

    def column(self, values: pl.Series) -> pl.Series:
        return relabel(values, self.cell)

    def cell(self, value: Any) -> str | None:
        tags = terms_of(level_of(value) or "", "tags")
        groups = {self._group_of.get(tag, self.other) for tag in tags}
        return TAG_SEPARATOR.join(sorted(groups)) or None
