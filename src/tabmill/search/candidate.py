"""One way to make a model, and one piece of the work of trying it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tabmill.core.records import Record
from tabmill.core.status import Status
from tabmill.learners.base import Learner
from tabmill.learners.boosting import BoostedTrees
from tabmill.learners.catalog import learner_named
from tabmill.recipe import Recipe, step_key
from tabmill.scoring.tree import Node
from tabmill.search.feature_sets import starting_features


@dataclass(frozen=True, eq=False)
class Candidate:
    name: str
    family: Any
    """A learner's name, or the user's own estimator."""

    features: tuple[str, ...]
    """Names in `features.FEATURE_SETS`."""

    settings: Mapping[str, Any] = field(default_factory=dict)
    log_target: bool = False
    recipe: Recipe | None = None
    rows: int | None = None
    """Learn from a sample of at most this many rows."""

    patience: float = 1.0
    """How many times below its usual rate a booster would learn, if time allowed."""

    @classmethod
    def of(cls, family: Any, **changes: Any) -> "Candidate":
        """A learner as it comes, with its usual features, apart from these changes."""
        learner = learner_named(family)
        return replace(cls(learner.name, family, starting_features(learner)), **changes)

    @property
    def is_booster(self) -> bool:
        """Whether it can be hurried, and can afford a long table."""
        return isinstance(self.learner, BoostedTrees)

    @property
    def copies(self) -> int:
        """How many random models it averages, as far as the search has decided that."""
        return int(self.settings.get(self.learner.copies or "", 1))

    def with_copies(self, count: int) -> "Candidate":
        name = self.learner.copies
        return replace(self, settings={**self.settings, name: count}) if name else self

    @cached_property
    def learner(self) -> Learner:
        return learner_named(self.family)

    @cached_property
    def key(self) -> tuple[Any, ...]:
        """Equal for candidates that make the same model."""
        steps = step_key(self.recipe)
        settings = sorted(self.settings.items())
        return self.family, self.features, settings, self.log_target, steps, self.rows


class Job(NamedTuple):
    candidate: Candidate
    fold: int | None
    """None fits the final model, on every row."""

    stop_at: float | None = None
    seconds: float = math.inf
    threads: int = 1
    fair_seconds: float = math.inf
    """A path ends at its first stop past this, so that its other folds get their turn."""


class JobResult(Record, tag="Fitted"):
    """What a job gives back. Its predictions are logs if `FoldRunner.in_logs` says so."""

    node: Node | None = None
    stops: tuple[float, ...] = ()
    held: np.ndarray | None = None
    """Predictions of the fold's held rows, of shape (stops or 1, rows, width)."""

    own_target: np.ndarray | None = None
    own: np.ndarray | None = None
    """The target and the predictions of some rows that the model learned from."""

    own_seconds: float = 0.0
    """What predicting those rows took."""

    settings: dict[str, Any] = field(default_factory=dict)
    """With the learner's defaults filled in."""

    seconds: float = 0.0
    cut_short: bool = False
    """Time ended the path while it was still improving."""

    failure: Status | None = None
    reason: str = ""
    """What went wrong, if there was a `failure`."""
