"""A model in primitives, as the writers get it."""

from dataclasses import dataclass, field
from enum import Enum
from typing import Any, NamedTuple

import numpy as np

from tabmill.export.expression import Expr


class InputType(Enum):
    NUMBER = "number"
    BOOLEAN = "boolean"
    DATE = "date"
    """In primitives, seconds since 1970."""

    TEXT = "text"


class Input(NamedTuple):
    name: str
    type: InputType

    @property
    def is_text(self) -> bool:
        return self.type is InputType.TEXT


class TreeArrays(NamedTuple):
    """The splits of all trees, and their leaves. A child is a split, or `~position` of a leaf."""

    roots: np.ndarray
    outputs: np.ndarray
    """The output that each tree adds to."""

    feature: np.ndarray
    threshold: np.ndarray
    """A row goes left if its feature is at most this."""

    gaps_left: np.ndarray
    children: np.ndarray
    levels: dict[int, np.ndarray]
    """For a split that has them in place of a threshold, the values that go left."""

    values: np.ndarray
    leaf_outputs: np.ndarray


class Term(NamedTuple):
    """The base of a scorecard or an additive model, or what one column or a pair adds to it."""

    name: str
    value: Expr
    position: Expr
    """The row's bin."""

    labels: list[str]
    values: np.ndarray
    """A row for each bin."""


@dataclass
class Exported:
    inputs: list[Expr]
    predicted: Expr
    """The number, or the probabilities in the order of `classes`."""

    classes: tuple[Any, ...] = ()
    choices: list[tuple[Expr, int]] = field(default_factory=list)
    """Conditions and positions among `classes`. The first that a row meets is its prediction."""

    otherwise: int = 0
    points: Expr | None = None
    terms: list[Term] = field(default_factory=list)
    too_wide_for_sql: list[str] = field(default_factory=list)
    """The parts that only ONNX can hold, in words."""

    taken: frozenset[str] = frozenset()
    """The names of the columns that training saw."""

    title: str = ""
