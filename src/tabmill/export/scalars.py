"""An exported model as expressions of one column each, for writers that have no matrices."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tabmill.core.names import unused_name
from tabmill.export.expression import CONDITIONS, Expr, P, as_expr, maximum, walk
from tabmill.export.program import Exported, TreeArrays

DEEPEST = 5
"""Expressions within each other. SQLite's parser and SQL Server allow about twice as many."""

REPEAT_THEIR_ARGUMENTS = frozenset({P.SINGLE, P.LOOKUP, P.TREES})


class Scalars:
    """In a scalar, `PRODUCT` has a weight for each argument, and `TREES` one argument a feature."""

    def __init__(self, roots: Iterable[Expr]) -> None:
        self._columns: dict[Expr, list[Expr]] = {}
        for node in walk(roots):
            made = self._columns[node] = self._split(node)
            for own in made if node.name else ():
                own.named(node.name or "", shown=node.is_shown)

    def __getitem__(self, node: Expr) -> list[Expr]:
        return self._columns[node]

    def _split(self, node: Expr) -> list[Expr]:
        args, data, places = [self._columns[arg] for arg in node.args], node.data, range(node.width)
        match node.primitive:
            case P.INPUT:
                return [node]
            case P.CONSTANT:
                return list(map(as_expr, data))
            case P.STACK:
                return [column for arg in args for column in arg]
            case P.TAKE:
                return [args[0][place] for place in data]
            case P.PRODUCT:
                return [_weighted_sum(args[0], weights) for weights in data.T]
            case P.GREATEST:
                return [_greatest(args[0])]
            case P.LOOKUP | P.TREES:
                own = _tables(*data) if node.primitive is P.LOOKUP else _forests(data, node.width)
                return [Expr(node.primitive, args[0], each, complete=node.complete) for each in own]
        complete = node.complete or None
        return [
            Expr(node.primitive, [arg[place % len(arg)] for arg in args], complete=complete)
            for place in places
        ]


def _weighted_sum(columns: Sequence[Expr], weights: np.ndarray) -> Expr:
    used = np.flatnonzero(weights).tolist()
    if not used:
        return as_expr(0)
    if len(used) == 1 and weights[used[0]] == 1:
        return columns[used[0]]
    return Expr(P.PRODUCT, [columns[place] for place in used], weights[used], width=1)


def _greatest(columns: Sequence[Expr]) -> Expr:
    half = len(columns) // 2
    return maximum(_greatest(columns[:half]), _greatest(columns[half:])) if half else columns[0]


def _tables(key: Any, table: np.ndarray) -> list[tuple[Any, np.ndarray]]:
    return [(key, values) for values in table.T]


def _forests(trees: TreeArrays, width: int) -> list[TreeArrays]:
    return [trees._replace(roots=trees.roots[trees.outputs == at]) for at in range(width)]


class Outputs(NamedTuple):
    """The columns that `predict` would add, in its order and under its names."""

    prediction: str
    choices: list[tuple[Expr, Any]]
    """For classes: conditions, each with its label. The first that holds is the prediction."""

    otherwise: Any
    numbers: dict[str, Expr]
    """The probabilities and any points, or else the prediction."""

    @classmethod
    def of(cls, exported: Exported, more: Sequence[Expr] = ()) -> "tuple[Outputs, Scalars]":
        classes, points = exported.classes, [] if exported.points is None else [exported.points]
        conditions = [condition for condition, _ in exported.choices]
        scalars = Scalars([exported.predicted, *conditions, *points, *more])
        taken, names = {name.casefold() for name in exported.taken}, []
        wanted = ["prediction", *(f"probability_{label}" for label in classes)]
        for name in wanted + ["points"] * len(points):
            names.append(unused_name(name, taken))
            taken.add(names[-1].casefold())
        values = [column for own in [exported.predicted, *points] for column in scalars[own]]
        outputs = cls(
            names[0],
            [(scalars[condition][0], classes[place]) for condition, place in exported.choices],
            classes[exported.otherwise] if classes else None,
            dict(zip(names[bool(classes) :], values, strict=True)),
        )
        return outputs, scalars

    @property
    def roots(self) -> list[Expr]:
        return [*(condition for condition, _ in self.choices), *self.numbers.values()]


def worth_naming(roots: Sequence[Expr], given: Iterable[Expr] = ()) -> list[Expr]:
    """The scalars that get a column or a cell, each after those that it reads.

    Those are what is read twice, what a reader should see, and what would lie too deep.
    """
    order, reads = list(walk(roots, given)), Counter(roots)
    for node in reversed(order):
        # A condition is written out wherever it is read.
        times = reads[node] if node.primitive in CONDITIONS else 1
        for arg in node.args:
            reads[arg] += times + (node.primitive in REPEAT_THEIR_ARGUMENTS)
    depths: dict[Expr, int] = {}
    named = []
    for node in order:
        depth = 1 + max((depths.get(arg, 0) for arg in node.args), default=0)
        depth += 2 * (node.primitive is P.LOOKUP)
        is_wanted = reads[node] > 1 or node.is_shown or depth >= DEEPEST
        is_wanted |= node.primitive in (P.INPUT, P.TREES)
        if node.primitive is P.CONSTANT:
            depth = 0
        elif is_wanted and node.primitive not in CONDITIONS:
            named.append(node)
            depth = 0
        depths[node] = depth
    return named
