"""Columns that a decision must not rest on: which look like one, and what stands in for one."""

import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from tabmill.audit.leaks import as_argument
from tabmill.core.display import percent
from tabmill.core.errors import listed, quoted
from tabmill.core.findings import Finding, FindingKind
from tabmill.facts.scores import SubgroupRow
from tabmill.facts.summary import Proxy
from tabmill.kinds import CATEGORICAL, Kind
from tabmill.plan.levels import tally
from tabmill.plan.table import Table, as_floats
from tabmill.report.groups import GROUPABLE
from tabmill.report.relations import associations_with
from tabmill.schema.infer.names import Name

USUAL_AGES, OLDEST = (15, 90), 125
MOST_LEVELS_OF_A_TRAIT = 30
WORTH_LISTING, STANDS_IN, MOST_PROXIES = 0.2, 0.5, 5
FOUR_FIFTHS = 0.8
_SEXES = re.compile(r"\b(?:(fe)?male|(wo)?m[ae]n)\b")
_RACES = re.compile(r"\b(?:asian|hispanic|latin[oa]|caucasian|african.american)\b")


def looks_protected(name: str, column: pl.Series, kind: Kind) -> bool:
    """Whether the column seems to hold a person's sex, age or race."""
    words = Name(name)
    if kind is Kind.DATE:
        return words.is_birth
    if kind is Kind.NUMBER and words.is_age and column.count():
        low, middle, high = np.nanquantile(as_floats(column), [0.01, 0.5, 0.99]).tolist()
        return low >= 0 and USUAL_AGES[0] <= middle <= USUAL_AGES[1] and high <= OLDEST
    if kind not in GROUPABLE or column.n_unique() > MOST_LEVELS_OF_A_TRAIT:
        return False
    if kind not in CATEGORICAL:
        return words.is_sex_or_race
    levels = " ".join(tally(column).levels).lower().replace("_", " ")
    by_cells = any(len({f[0] for f in own.finditer(levels)}) > 1 for own in (_SEXES, _RACES))
    return by_cells or words.is_sex_or_race or words.is_age


def unprotected_findings(names: Sequence[str]) -> Iterator[Finding]:
    if names:
        message = (
            f"{listed(names)} may hold people's sex, age or race. To keep such a column out of the "
            f"model and its reasons, and audit its groups, pass --protect {as_argument(names[0])}."
        )
        yield Finding(FindingKind.PROTECTED, names[0], message)


def find_proxies(table: Table, kinds: Mapping[str, Kind], protected: str) -> list[Proxy]:
    """The table's other columns that go most closely with the protected one."""
    strengths = associations_with(table, kinds, protected)
    closest = sorted(strengths, key=lambda name: -strengths[name])[:MOST_PROXIES]
    return [
        {"protected": protected, "column": name, "association": strengths[name]}
        for name in closest
        if strengths[name] >= WORTH_LISTING
    ]


def proxy_findings(proxies: Sequence[Proxy]) -> Iterator[Finding]:
    for proxy in proxies:
        if proxy["association"] >= STANDS_IN:
            message = (
                f"{quoted(proxy['column'])} stands in for {quoted(proxy['protected'])}, which is "
                f"protected (association {proxy['association']:.2f}). If it has no "
                f"reason of its own to count, pass --drop {as_argument(proxy['column'])}."
            )
            yield Finding(FindingKind.PROTECTED, proxy["column"], message)


def disparity_findings(rows: Sequence[SubgroupRow], protected: Sequence[str]) -> Iterator[Finding]:
    """Where one group surely passes under four fifths as often as another."""
    for name in protected:
        own = [row for row in rows if row["column"] == name and row["flagged_share"] is not None]
        if not own:
            continue
        most = max(own, key=lambda row: row["flagged_interval"][0] or 0)
        least = min(own, key=lambda row: row["flagged_interval"][1] or 0)
        at_best, at_worst = most["flagged_interval"][0] or 0, least["flagged_interval"][1] or 0
        passing, usual = (1 - (row["flagged_share"] or 0) for row in (most, least))
        if at_best > at_worst and passing < FOUR_FIFTHS * usual:
            message = (
                f"The model flags {percent(1 - passing)} of the rows with {quoted(name)} = "
                f"{quoted(most['level'])}, and {percent(1 - usual)} of those with "
                f"{quoted(least['level'])}. The first pass under four fifths as often. Their "
                f"actual rates are {percent(most['actual'])} and {percent(least['actual'])}."
            )
            yield Finding(FindingKind.PROTECTED, name, message)
