"""An additive model's terms, in the names and levels of the user's columns."""

from typing import NamedTuple

import numpy as np

from tabmill.core.display import number
from tabmill.learners.predictors.additive import Additive, Term
from tabmill.plan.ops.lookup import Lookup
from tabmill.plan.plan import Plan
from tabmill.scoring.scorecard import own_name
from tabmill.scoring.tree import Adjustment, Calibrate, Exponentiate, Member, Node

MOST_LEVELS = 30
NO_LEVEL, NO_NUMBER, OTHERS = "(missing, rare or new)", "(missing)", "(other levels)"


class Side(NamedTuple):
    """One axis of a term's table."""

    column: str
    is_ordered: bool
    labels: list[str]
    """Of the places that are drawn. The last is that of gaps."""

    places: list[int]


class DrawnTerm(NamedTuple):
    sides: list[Side]
    values: np.ndarray
    errors: np.ndarray | None


class DrawnModel(NamedTuple):
    intercepts: list[float]
    terms: list[DrawnTerm]
    """The largest first."""

    in_logs: bool


def drawn_model(tree: Node) -> DrawnModel | None:
    """None unless the model is one additive member. What adjusts it is taken into its terms."""
    adjustments = []
    while isinstance(tree, Adjustment):
        adjustments.append(tree)
        tree = tree.part
    if not isinstance(tree, Member) or not isinstance(model := tree.predictor, Additive):
        return None
    intercepts, slope = model.intercepts, 1.0
    for each in reversed(adjustments):
        if isinstance(each, Calibrate):
            intercepts, slope = each.slope * intercepts + each.shifts, slope * each.slope
        elif isinstance(each, Exponentiate):
            intercepts = intercepts + np.log(each.factor)
    features = [(plan, name) for plan in tree.plans for name in plan.outputs]
    terms = [
        _drawn(term.scaled(slope), model, features)
        for term in sorted(model.terms, key=lambda term: -term.spread)
    ]
    in_logs = any(isinstance(each, Exponentiate) for each in adjustments)
    return DrawnModel(intercepts.tolist(), terms, in_logs)


def _drawn(term: Term, model: Additive, features: list[tuple[Plan, str]]) -> DrawnTerm:
    sides = [
        _side(*features[feature], model.edges[feature], groups)
        for feature, groups in zip(term.features, term.groups, strict=True)
    ]
    cells = np.ix_(*(side.places for side in sides))
    return DrawnTerm(sides, term.values[cells], None if term.errors is None else term.errors[cells])


def _side(plan: Plan, name: str, edges: np.ndarray, groups: np.ndarray) -> Side:
    places, firsts, sizes = np.unique(groups[:-1], return_index=True, return_counts=True)
    op = next((op for op in reversed(plan.ops) if name in op.outputs), None)
    if isinstance(op, Lookup):
        levels = dict(zip(op.values[:, 0].tolist(), op.levels, strict=False))
        named = zip(firsts[:MOST_LEVELS].tolist(), sizes, strict=False)
        labels = [levels.get(first, OTHERS) if size == 1 else OTHERS for first, size in named]
        return Side(
            own_name(plan, name), False, [*labels, NO_LEVEL], [*places[:MOST_LEVELS], groups[-1]]
        )
    starts = [number(float(edge), 5) for edge in edges[firsts[1:] - 1]]
    labels = [f"< {starts[0]}" if starts else "any", *starts]
    return Side(own_name(plan, name), True, [*labels, NO_NUMBER], [*places, groups[-1]])
