"""How members' predictions become the model's."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import accumulate
from typing import Literal, cast

import numpy as np

from tabmill.core.links import Link, log_odds, through_link
from tabmill.core.records import Record
from tabmill.learners.predictors.base import Contributions, Matrix, Predictor
from tabmill.learners.predictors.tree_base import JointTrees, TreePredictor
from tabmill.plan.plan import Plan

Features = Mapping["Node", Matrix]
"""For each node that has plans of its own, their outputs side by side as float32.

In a long table, a blend may have the features of its `joint` members in their place.
"""


class Node(Record, ABC):
    """A predictor with its features, or a way to combine or adjust other nodes."""

    @abstractmethod
    def predict(self, features: Features) -> np.ndarray:
        """Predictions of shape (rows, width), as `Predictor.predict` gives them."""

    def children(self) -> tuple["Node", ...]:
        return ()

    def own_plans(self) -> tuple[Plan, ...]:
        return ()

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children():
            yield from child.walk()

    def all_plans(self) -> list[Plan]:
        return list(dict.fromkeys(plan for node in self.walk() for plan in node.own_plans()))


class Member(Node, tag="Member"):
    """A predictor whose features are its plans' outputs, side by side."""

    plans: tuple[Plan, ...]
    predictor: Predictor
    typical: np.ndarray
    """Each feature's mean in training: the point from which contributions are measured."""

    sparse: bool = False

    def own_plans(self) -> tuple[Plan, ...]:
        return self.plans

    def predict(self, features: Features) -> np.ndarray:
        own = features[self]
        return np.asarray(own) if type(own) is _Predicted else self.predictor.predict(own)


class JointMembers:
    """Tree members, whose distinct plans' outputs are binned once for them all."""

    def __init__(self, members: Sequence[Member]) -> None:
        self.members = members
        self.plans = tuple(dict.fromkeys(plan for member in members for plan in member.plans))

    @cached_property
    def _trees(self) -> JointTrees:
        ends = list(accumulate((len(plan.outputs) for plan in self.plans), initial=0))
        places = dict(zip(self.plans, map(np.arange, ends, ends[1:]), strict=True))
        columns = [np.concatenate([places[plan] for plan in each.plans]) for each in self.members]
        return JointTrees([cast(TreePredictor, each.predictor) for each in self.members], columns)

    def predict(self, features: Matrix) -> dict[Node, np.ndarray]:
        found = self._trees.predict(features)
        return {each: own.view(_Predicted) for each, own in zip(self.members, found, strict=True)}


class _Predicted(np.ndarray):
    """A member's predictions, which stand in for its features."""


def _sharing_bins(node: Node) -> Iterator[Member]:
    """The members under a node that score all its rows, with trees that can share their bins."""
    if isinstance(node, Member):
        if isinstance(node.predictor, TreePredictor) and node.predictor.can_share_bins:
            yield node
    elif not isinstance(node, Route):
        for child in node.children():
            yield from _sharing_bins(child)


class Blend(Node, tag="Blend"):
    """The weighted sum of its parts' predictions."""

    parts: tuple[Node, ...]
    weights: tuple[float, ...]

    def children(self) -> tuple[Node, ...]:
        return self.parts

    @cached_property
    def joint(self) -> JointMembers:
        return JointMembers(list(dict.fromkeys(_sharing_bins(self))))

    def predict(self, features: Features) -> np.ndarray:
        if self in features:
            features = {**features, **self.joint.predict(features[self])}
        total = self.weights[0] * self.parts[0].predict(features)
        for part, weight in zip(self.parts[1:], self.weights[1:], strict=True):
            total += weight * part.predict(features)
        return total


class Route(Node, tag="Route"):
    """One part for each segment. The plan's one output is the position of the row's part."""

    plan: Plan
    parts: tuple[Node, ...]

    def children(self) -> tuple[Node, ...]:
        return self.parts

    def own_plans(self) -> tuple[Plan, ...]:
        return (self.plan,)

    def split(self, features: Features) -> Iterator[tuple[Node, np.ndarray, Features]]:
        """Each part that has rows, their positions, and their features."""
        choice = features[self][:, 0]
        for position in np.unique(choice):
            part, rows = self.parts[int(position)], np.flatnonzero(choice == position)
            own = {node: features[node][rows] for node in part.walk() if node in features}
            yield part, rows, own

    def predict(self, features: Features) -> np.ndarray:
        pieces = [(rows, part.predict(own)) for part, rows, own in self.split(features)]
        if not pieces:
            return self.parts[0].predict(features)
        order = np.concatenate([rows for rows, _ in pieces]).argsort()
        return np.concatenate([predicted for _, predicted in pieces])[order]


class Adjustment(Node):
    """A smooth map of another node's predictions, row by row."""

    part: Node

    @abstractmethod
    def adjust(self, predicted: np.ndarray) -> np.ndarray: ...

    def children(self) -> tuple[Node, ...]:
        return (self.part,)

    def predict(self, features: Features) -> np.ndarray:
        return self.adjust(self.part.predict(features))


class Calibrate(Adjustment, tag="Calibrate"):
    """Scales and shifts log-odds, or each class's log-probability."""

    slope: float
    shifts: np.ndarray

    def adjust(self, predicted: np.ndarray) -> np.ndarray:
        return calibrate(predicted, self.slope, self.shifts)


class Exponentiate(Adjustment, tag="Exponentiate"):
    """Undoes `log(target + shift)`, capped so that an extreme row stays finite."""

    shift: float
    factor: float
    ceiling: float

    def adjust(self, predicted: np.ndarray) -> np.ndarray:
        return exponentiate(predicted, self.shift, self.factor, self.ceiling)


class Shifted(Node):
    """Another node's predictions, moved and perhaps stretched by the outputs of a plan."""

    part: Node
    plan: Plan

    def children(self) -> tuple[Node, ...]:
        return (self.part,)

    def own_plans(self) -> tuple[Plan, ...]:
        return (self.plan,)

    def carry_over(self, found: Contributions, features: Features) -> Contributions:
        """The part's contributions in this node's units. The plan's inputs explain the rest."""
        return found


class Offset(Shifted, tag="Offset"):
    """Adds its plan's outputs to another node's predictions, on the scale of a link."""

    link: Link | Literal["log"]

    def predict(self, features: Features) -> np.ndarray:
        return offset(self.part.predict(features), np.asarray(features[self]), self.link)


def offset(predicted: np.ndarray, shifts: np.ndarray, link: Link | Literal["log"]) -> np.ndarray:
    if link == "log":
        return predicted * np.exp(shifts)
    return through_link(link, (predicted if link == "identity" else log_odds(predicted)) + shifts)


def calibrate(probabilities: np.ndarray, slope: float, shifts: np.ndarray) -> np.ndarray:
    raw = slope * log_odds(probabilities) + shifts
    return through_link("logit" if len(shifts) == 1 else "softmax", raw)


def exponentiate(logs: np.ndarray, shift: float, factor: float, ceiling: float) -> np.ndarray:
    return factor * np.exp(np.minimum(logs, ceiling)) - shift
