"""Steps that merge a column's many levels into fewer."""

from typing import Annotated

import numpy as np
import polars as pl

from tabmill.kinds import CATEGORICAL, Kind
from tabmill.plan.levels import factorize, tally
from tabmill.plan.ops.lookup import KeepLevels, LongestPrefix
from tabmill.ranges import Between, Search
from tabmill.steps.machinery.base import ColumnStep, Learned
from tabmill.steps.machinery.training import Training

LONGEST_PREFIX = 40


class GroupRare(ColumnStep):
    """Give the levels seen too seldom in training, and any never seen, one shared label.

    Examples
    --------
    >>> data = pl.DataFrame({"city": ["Hull", "Hull", "Hull", "York"]})
    >>> steps.GroupRare(min_share=0.3).fit_transform(data)["city"].to_list()
    ['Hull', 'Hull', 'Hull', 'other']
    """

    min_share: Annotated[float, Between(0, 1), Search(0.001, 0.1, log=True)] = 0.05
    """The share of the filled cells that a level needs to keep its name."""

    label: str = "other"
    """The name that rare and new levels get."""

    accepts = CATEGORICAL

    def learn(self, name: str, column: pl.Series, training: Training) -> Learned:
        _, levels, counts = found = tally(column)
        shares = counts[:-1] / max(counts[:-1].sum(), 1)
        kept = shares >= self.min_share
        positions = np.flatnonzero(kept)[levels.filter(kept).arg_sort().to_numpy()]
        op = KeepLevels(name, levels[positions], self.label)
        facts = {"column": name, "level": levels, "share": shares, "kept": kept}
        return Learned(
            [op],
            facts=[facts],
            values=lambda: {name: op.at(found.codes_among(positions))},
            kinds={name: Kind.CATEGORY},
        )


class GroupByPrefix(ColumnStep):
    """Shorten codes, such as postal codes, until each group has enough rows.

    A code with enough rows keeps its name. The others lose a character at a time until they
    gather enough rows between them. A new code joins the longest group that it starts with.

    Examples
    --------
    >>> data = pl.DataFrame({"postcode": ["LS1", "LS1", "YO1", "YO7", "E2"]})
    >>> steps.GroupByPrefix(min_count=2).fit_transform(data)["postcode"].to_list()
    ['LS1', 'LS1', 'YO', 'YO', 'other']
    """

    min_count: Annotated[int, Between(1), Search(5, 200, log=True)] = 20
    """The training rows that a code or a prefix needs to be a group."""

    label: str = "other"
    """The name for codes that start with no group's prefix."""

    accepts = CATEGORICAL

    def learn(self, name: str, column: pl.Series, training: Training) -> Learned:
        _, waiting, counts = tally(column)
        counts = counts[:-1]
        longest = waiting.str.len_chars().to_numpy().max(initial=0)
        groups: dict[str, int] = {}
        for length in range(min(longest, LONGEST_PREFIX), 0, -1):
            codes, prefixes = factorize(waiting.str.head(length))
            rows = np.bincount(codes, counts).astype(np.int64)
            enough = rows >= self.min_count
            groups.update(zip(prefixes.filter(enough), rows[enough].tolist(), strict=True))
            waiting, counts = prefixes.filter(~enough), rows[~enough]
        found = sorted(groups)
        op = LongestPrefix(name, pl.Series(found, dtype=pl.String), self.label)
        facts = {"column": name, "prefix": op.prefixes, "rows": [groups[key] for key in found]}
        return Learned([op], facts=[facts], kinds={name: Kind.CATEGORY})
