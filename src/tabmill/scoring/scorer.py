"""All that turns cells into predictions."""

import math
from abc import ABC, abstractmethod
from dataclasses import field, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from tabmill.core.errors import InputError, quoted
from tabmill.core.records import SAVED_AS, Record
from tabmill.plan.plan import Plan
from tabmill.plan.table import Table
from tabmill.schema.runtime.target import Target
from tabmill.scoring.runner import TreeRunner
from tabmill.scoring.scorecard import Card
from tabmill.scoring.tree import Node


class Side(Record, ABC):
    """A related table or a history, which ops find in `Context.sides` under its name."""

    name: str

    @abstractmethod
    def saved(self) -> Any:
        """What ops get when the caller passes nothing, or None if it must be passed."""

    @property
    def must_be_passed(self) -> bool:
        return False

    @abstractmethod
    def describe(self) -> str:
        """One sentence on what data of this side the model file holds."""


class ConformalBounds(Record, tag="Spread"):
    """Conformal intervals: validation errors, each divided by its row's expected size of error."""

    errors: np.ndarray
    """Signed and sorted."""

    knots: np.ndarray
    sizes: np.ndarray
    """The expected size of error at each of `knots`, which are predictions."""

    floor: float | None = field(default=None, kw_only=True)
    """No lower bound lies below this, unless the prediction does."""

    def size(self, predicted: np.ndarray, table: Table) -> np.ndarray:
        return np.interp(predicted, self.knots, self.sizes)

    def around(
        self, predicted: np.ndarray, table: Table, coverage: float
    ) -> tuple[np.ndarray, np.ndarray]:
        outside = max(0, math.floor((len(self.errors) + 1) * (1 - coverage) / 2) - 1)
        size = self.size(predicted, table)
        below, above = min(self.errors[outside], 0), max(self.errors[-1 - outside], 0)
        lower = predicted + below * size
        if self.floor is not None:
            lower = np.maximum(lower, np.minimum(predicted, self.floor))
        return lower, predicted + above * size


class ScaledBounds(ConformalBounds, tag="ScaledSpread"):
    """The expected size of error is also multiplied by the one output of each plan."""

    plans: tuple[Plan, ...]

    def size(self, predicted: np.ndarray, table: Table) -> np.ndarray:
        factors = [plan.run(table).matrix() for plan in self.plans]
        return super().size(predicted, table) * np.hstack(factors).prod(axis=1)


class Scorer(Record, tag="Scorer"):
    """A saved model: how cells are read, how they are scored, and what the target is."""

    reading: Plan
    """From cells as typed to the tree's inputs: parsing, then joins and lags."""

    tree: Node
    target: Target
    threshold: float | None = None
    bounds: ConformalBounds | None = field(default=None, metadata={SAVED_AS: "spread"})
    sides: tuple[Side, ...] = ()
    kinds: dict[str, str] = field(default_factory=dict)
    """The kind of each column that training saw besides the target, used or not."""

    @cached_property
    def runner(self) -> TreeRunner:
        return TreeRunner(self.tree)

    @cached_property
    def card(self) -> Card | None:
        return Card.of(self.tree)

    def at(self, threshold: float | None) -> "Scorer":
        """The same model, deciding at this threshold if one is given."""
        if threshold is None:
            return self
        if self.threshold is None:
            raise InputError(
                f"--threshold is for two classes, and this is a {self.target.task} model. "
                "Leave it out."
            )
        if not isinstance(threshold, Real) or not 0 < threshold < 1:
            raise InputError(
                f"--threshold cannot be {quoted(threshold)}. Give a probability between 0 and 1."
            )
        moved = replace(self, threshold=float(threshold))
        vars(moved)["runner"] = self.runner
        return moved

    def predictions(self, predicted: np.ndarray) -> np.ndarray:
        """Each row's class in the user's own type, or its number."""
        decided = self.decide(predicted)
        return self.target.labels(self.target.by_code)[decided] if self.target.classes else decided

    def decide(self, predicted: np.ndarray) -> np.ndarray:
        """Each row's class code, or its number."""
        return self.target.task.decide(predicted, self.threshold)
