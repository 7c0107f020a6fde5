"""A trained model with the evidence on it, from which the summary and the report are made."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec import UNSET, UnsetType

from tabmill.core.findings import Finding
from tabmill.facts.model import ForecastSample
from tabmill.facts.scores import Comparison, ScoreSheet
from tabmill.facts.summary import HistorySummary
from tabmill.kinds import Kind
from tabmill.options import Options
from tabmill.plan.table import Table
from tabmill.scoring.scorer import Scorer
from tabmill.scoring.tree import Node
from tabmill.search.blueprint import MemberPlan
from tabmill.search.leaderboard import Entry
from tabmill.steps.machinery.base import Learned
from tabmill.validation.metrics import Metric
from tabmill.validation.scores import Score, all_scores


class Predictions(NamedTuple):
    """Rows with their target, and predictions by models that did not learn from them."""

    table: Table
    target: np.ndarray
    predicted: np.ndarray
    weights: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> "Predictions":
        weights = None if self.weights is None else self.weights[rows]
        return Predictions(self.table.take(rows), self.target[rows], self.predicted[rows], weights)


class Validated(NamedTuple):
    """What validation predicted, and where its rows stand in the cleaned table."""

    rows: np.ndarray
    judged: Predictions


class BestSingle(msgspec.Struct):
    name: str
    score: float | None


class SegmentScore(msgspec.Struct):
    """How one segment does with its own model, and with the shared one."""

    segment: str
    rows: int
    own_model: bool
    score: float
    shared_score: float
    helped: bool
    reason: str
    """Why it uses the shared model, if it does."""


class Tuned(NamedTuple):
    choices: dict[str, Any]
    trials: int
    pruned: int
    options: Options
    """The user's, with the winner's choices in place of the search."""


class KnownEntities(msgspec.Struct):
    """The search for the model that serves entities that training saw."""

    score: float
    leaderboard: list[Entry]


class Details(msgspec.Struct):
    """The keys of the summary that only some runs have."""

    best_single: BestSingle | UnsetType = UNSET
    blend_gain: float | UnsetType = UNSET
    threshold_rule: str | UnsetType | None = UNSET
    features: list[str] | UnsetType = UNSET
    segments: list[SegmentScore] | UnsetType = UNSET
    known_entities: KnownEntities | UnsetType = UNSET
    rows_in_final_fit: int | UnsetType = UNSET
    latency: float | UnsetType = UNSET
    validation_score: float | UnsetType = UNSET
    test_score: float | UnsetType = UNSET
    test_rows: int | UnsetType = UNSET
    default_search: Comparison | UnsetType = UNSET
    baseline_prediction: list[float] | UnsetType = UNSET


class ForecastFacts(msgspec.Struct):
    history: HistorySummary
    """The summary's key of that name."""

    columns: list[str]
    """Those that the history holds besides the target, time and entity."""

    samples: list[ForecastSample]
    """Rows of the history for the report's charts, which the summary must not show."""

    unused: dict[str, str]
    """Why each other column is not used, or only as a lag."""


@dataclass
class TrainingResult:
    scorer: Scorer
    kinds: dict[str, Kind]
    """For each column of the judged tables."""

    metric: Metric
    score: float
    interval: tuple[float, float]
    train_score: float | None
    baseline: float
    baseline_name: str
    validation: str
    """How the score was measured, as a phrase: "5-fold cross-validation"."""

    rows_used: int
    leaderboard: list[Entry]
    judged: Predictions
    """The rows and predictions behind `score`."""

    validation_model: Node
    """A model like the final one that has never seen the rows of `unseen`."""

    unseen: Predictions
    learned_by_step: list[tuple[str, Learned]] = field(default_factory=list)
    """What each step of the user's recipe learned."""

    findings: list[Finding] = field(default_factory=list)
    details: Details = field(default_factory=Details)
    tuned: Tuned | None = None
    forecast: ForecastFacts | None = None

    judged_rows: np.ndarray | None = None
    """Where the rows that validation judged stand among those that were learned from."""

    scores: list[Score] = field(default_factory=list)
    """Validation's score for each kind of new row that was measured, the hardest first."""

    validated: Validated | None = None
    """It stays when a test set takes the place of `judged`. A forecast has none."""

    members: list[list[MemberPlan]] = field(default_factory=list)
    """For each search."""

    error_left: float = 1.0
    """The share of validation's error that `score` has, since the final model saw more rows."""

    @cached_property
    def score_sheet(self) -> ScoreSheet:
        """Every metric on the `judged` rows, at the model's own threshold."""
        target = self.scorer.target
        sheet = all_scores(target.task, target.by_code, *self.judged[1:], self.scorer.threshold)
        if self.metric.is_own:
            sheet["metrics"][self.metric.name] = self.score
        return sheet
