"""A trained model with the evidence on it, from which the summary and the report are made."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from tabmill.core.findings import Finding
from tabmill.kinds import Kind
from tabmill.plan.table import Table
from tabmill.scoring.scorer import Scorer
from tabmill.scoring.tree import Node
from tabmill.steps.machinery.base import Learned
from tabmill.validation.scores import Score


class Predictions(NamedTuple):
    """Rows with their target, and predictions by models that did not learn from them."""

    table: Table
    target: np.ndarray
    predicted: np.ndarray
    weights: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> "Predictions":
        weights = None if self.weights is None else self.weights[rows]
        return Predictions(self.table.take(rows), self.target[rows], self.predicted[rows], weights)


@dataclass
class TrainingResult:
    scorer: Scorer
    kinds: dict[str, Kind]
    """For each column of the judged tables."""

    metric: str
    score: float
    interval: tuple[float, float]
    train_score: float | None
    baseline: float
    baseline_name: str
    validation: str
    """How the score was measured, as a phrase: "5-fold cross-validation"."""

    rows_used: int
    leaderboard: list[dict[str, Any]]
    """Best first: name, score, train_score, seconds, weight, status ("ok", "failed", "cut short"
    or "skipped") and reason. Only a row that is "ok" has a score."""

    judged: Predictions
    """The rows and predictions behind `score`."""

    validation_model: Node
    """A model like the final one that has never seen the rows of `unseen`."""

    unseen: Predictions
    lessons: list[tuple[str, Learned]] = field(default_factory=list)
    """What each step of the user's recipe learned."""

    findings: list[Finding] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)
    """More keys for the summary, ready for JSON."""

    judged_rows: np.ndarray | None = None
    """Where the rows that validation judged stand among those that were learned from."""

    scores: list[Score] = field(default_factory=list)
    """Validation's score for each kind of new row that was measured, the hardest first."""
