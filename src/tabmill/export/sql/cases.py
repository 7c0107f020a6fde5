"""Lookups and trees as `CASE` expressions that nest only a few deep."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from tabmill.export.keys import Match, Steps
from tabmill.export.program import TreeArrays
from tabmill.export.sql.dialects import Dialect
from tabmill.export.sql.syntax import case, one_of

BRANCHES = 12
"""A longer table is searched in this many parts, and each part likewise."""

DEEPEST_TREE = 7


def _differ(values: np.ndarray, others: np.ndarray | float) -> np.ndarray:
    return (values != others) & ~(np.isnan(values) & np.isnan(others))


def _ranges(
    column: str, edges: list[str], results: list[str], last: list[str]
) -> tuple[list[tuple[str, str]], str]:
    """The branches of a search among `edges`. `last` spells each result as it ends a `CASE`."""
    if len(results) > BRANCHES:
        size = -(-len(results) // BRANCHES)
        parts = [slice(start, start + size) for start in range(0, len(results), size)]
        results = last = [case(*_ranges(column, edges[at], results[at], last[at])) for at in parts]
        edges = edges[size - 1 :: size]
    tests = [f"{column} < {edge}" for edge in edges]
    return list(zip(tests, results[:-1], strict=False)), last[-1]


def steps_case(column: str, key: Steps, values: np.ndarray, dialect: Dialect) -> str:
    changes = np.flatnonzero(_differ(values[1:-1], values[:-2]))
    edges, kept = key.edges[changes].tolist(), values[[0, *(changes + 1)]].tolist()
    results = list(map(dialect.number, kept))
    last = results if dialect.exponent else list(map(dialect.double, kept))
    bounds = [dialect.operand.format(dialect.number(edge)) for edge in edges]
    branches, otherwise = _ranges(column, bounds, results, last)
    return case(_for_missing(column, key, values, values[-2], dialect) + branches, otherwise)


def _for_missing(
    column: str, key: Steps | Match, values: np.ndarray, otherwise: float, dialect: Dialect
) -> list[tuple[str, str]]:
    """No branch is needed where a gap falls through to the right value."""
    if key.value.complete or not _differ(values[-1], otherwise):
        return []
    return [(f"{column} IS NULL", dialect.number(values[-1].item()))]


def match_case(column: str, key: Match, values: np.ndarray, dialect: Dialect) -> str:
    missing = _for_missing(column, key, values, values[-2], dialect)
    otherwise = dialect.double(values[-2].item())
    places = np.flatnonzero(_differ(values[:-2], values[-2])).tolist()
    known = [dialect.operand.format(dialect.literal(key.known[place])) for place in places]
    results = list(map(dialect.number, values[places].tolist()))

    def among(part: slice) -> list[tuple[str, str]]:
        by_result = defaultdict(list)
        for literal, result in zip(known[part], results[part], strict=True):
            by_result[result].append(literal)
        return [(one_of(column, own), result) for result, own in by_result.items()]

    # Texts cannot be searched by their order, which differs between databases.
    if key.is_text or len(known) <= BRANCHES:
        return case(missing + among(slice(None)), otherwise)
    starts = range(0, len(known), BRANCHES)
    parts = [case(among(slice(start, start + BRANCHES)), otherwise) for start in starts]
    branches, last = _ranges(column, known[BRANCHES::BRANCHES], parts, parts)
    return case(missing + branches, last)


def tree_cases(
    trees: TreeArrays, columns: Sequence[str], complete: Sequence[bool], dialect: Dialect
) -> Iterator[str]:
    """The smaller side of a split is nested, and the larger goes on in the same `CASE`."""
    feature, threshold, gaps_left, children, values = (
        own.tolist()
        for own in (trees.feature, trees.threshold, trees.gaps_left, trees.children, trees.values)
    )
    sizes = [0] * len(feature)
    number = cache(lambda value: dialect.operand.format(dialect.number(value)))
    for split in reversed(range(len(feature))):
        sizes[split] = sum([1 if child < 0 else sizes[child] for child in children[split]])

    def condition(split: int, is_left: bool) -> str:
        column = columns[feature[split]]
        if split in trees.levels:
            test = one_of(column, list(map(str, trees.levels[split].tolist())))
            test = test if is_left else f"NOT {test}"
        else:
            test = f"{column} {'<=' if is_left else '>'} {number(threshold[split])}"
        takes_gaps = gaps_left[split] == is_left and not complete[feature[split]]
        return f"({test} OR {column} IS NULL)" if takes_gaps else test

    def branches(node: int, depth: int) -> tuple[list[tuple[str, str]], float]:
        found = []
        while node >= 0:
            left, right = children[node]
            is_left = right >= 0 and (left < 0 or sizes[left] <= sizes[right])
            is_left = is_left or (left < 0 and right < 0 and not gaps_left[node])
            test, (side, node) = condition(node, is_left), (left, right)[:: 1 if is_left else -1]
            inner, last = branches(side, depth + 1)
            if inner and depth < DEEPEST_TREE:
                found.append((test, case(inner, dialect.double(last))))
            else:
                found += [(f"{test} AND {own}", result) for own, result in inner]
                found.append((test, dialect.number(last)))
        return found, values[~node]

    for root in trees.roots.tolist():
        found, last = branches(root, 1)
        yield case(found, dialect.double(last))
