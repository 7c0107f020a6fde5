"""Scorecards and additive models, as sums of tables."""

from itertools import product
from typing import NamedTuple, cast

import numpy as np

from tabmill.core.display import first_few, number
from tabmill.export.expression import Expr, as_expr
from tabmill.export.keys import Key, Steps, at_position
from tabmill.export.lowering.columns import UNSEEN, Column, Finite
from tabmill.export.lowering.features import Features, total
from tabmill.export.lowering.trees import singles_around
from tabmill.export.program import Term
from tabmill.learners.predictors.additive import Additive, bins_of
from tabmill.learners.predictors.points import Points
from tabmill.plan.ops.cross import JOINER, MISSING
from tabmill.scoring.scorecard import BASE

LEVELS_IN_A_LABEL = 8


def _base(values: np.ndarray) -> Term:
    return Term(BASE, as_expr(values), as_expr(0), [""], values[None])


def sum_of(terms: list[Term]) -> Expr:
    return total([term.value for term in terms], terms[0].value.width)


def card_terms(card: Points, features: Features) -> list[Term]:
    terms = [_base(np.array([card.base]))]
    for place in card.used_features().tolist():
        column, name = cast(Finite, features.column(place)), features.names[place]
        assert column.bins is not None
        bins, labels = column.bins
        points = card.of_feature(place, column.singles)
        values = np.zeros((len(labels), 1))
        values[bins, 0] = points
        value = column.key.select(points).named(f"{name} points", shown=True)
        terms.append(Term(name, value, column.key.select(bins), list(labels), values))
    return terms


class _Axis(NamedTuple):
    key: Key
    places: np.ndarray
    """For each of the key's positions, its place along the term's table."""

    labels: list[str]


def additive_terms(model: Additive, features: Features) -> list[Term]:
    terms = [_base(model.intercepts)]
    for term in model.terms:
        axes = [
            _axis(features.column(feature), model.edges[feature], groups, size)
            for feature, groups, size in zip(
                term.features, term.groups, term.values.shape, strict=False
            )
        ]
        values, (first, *others) = term.values.reshape(-1, term.values.shape[-1]), axes
        position = first.key.select(first.places)
        for axis in others:
            position = position * len(axis.labels) + axis.key.select(axis.places)
        value = at_position(position, values) if others else first.key.select(values[first.places])
        name = JOINER.join(features.names[feature] for feature in term.features)
        labels = [JOINER.join(own) for own in product(*(axis.labels for axis in axes))]
        terms.append(Term(name, value.named(f"{name} term", shown=True), position, labels, values))
    return terms


def _axis(column: Column, edges: np.ndarray, groups: np.ndarray, size: int) -> _Axis:
    ends = [None, *edges.tolist(), None]
    labels = []
    for place in range(size):
        bins = np.flatnonzero(groups[:-1] == place)
        own = [_interval(ends[bins[0]], ends[bins[-1] + 1])] if len(bins) else []
        labels.append(", ".join(own + [MISSING] * int(groups[-1] == place)))
    if not isinstance(column, Finite):
        # Halfway to the float32 below, an edge does not depend on how the number is rounded.
        below, above = singles_around(np.nextafter(edges.astype(np.float64), -np.inf))
        return _Axis(Steps(column.feature, (below + above) / 2), groups, labels)
    places = groups[bins_of(column.singles, edges)]
    if column.sources:
        spelled = {None: MISSING, UNSEEN: UNSEEN.lstrip("\0")}
        named: list[list[str]] = [[] for _ in labels]
        for place, level in zip(places.tolist(), column.sources, strict=True):
            named[place].append(spelled.get(level) or str(level))
        labels = [first_few(own[:LEVELS_IN_A_LABEL], len(own)) for own in named]
    return _Axis(column.key, places, labels)


def _interval(start: float | None, end: float | None) -> str:
    if start is None:
        return "any" if end is None else f"< {number(end, 7)}"
    return f"≥ {number(start, 7)}" if end is None else f"{number(start, 7)} to < {number(end, 7)}"
