"""The keys of `Model.summary`."""

from typing import Any, NotRequired, TypedDict

from tabmill.facts.scores import Assessed, Comparison
from tabmill.facts.values import ClassLabel, Number


class NewRowsScore(TypedDict):
    rows: str
    """Which future rows the score stands for: one of `NewRows`."""

    score: Number
    interval: list[Number]


class NamedScore(TypedDict):
    name: str
    score: Number


class LeaderboardRow(NamedScore):
    """A leaderboard's `Entry`, as saved."""

    train_score: Number
    seconds: float
    weight: float
    status: str
    reason: str | None


class KnownEntitiesSearch(TypedDict):
    score: Number
    leaderboard: list[LeaderboardRow]


class SegmentRow(TypedDict):
    """A `SegmentScore`, as saved."""

    segment: str
    rows: int
    own_model: bool
    score: Number
    shared_score: Number
    helped: bool
    reason: NotRequired[str]


class JoinRow(TypedDict):
    """A `JoinSummary`, as saved."""

    name: str
    keys: dict[str, str]
    relation: str
    rows: int
    match_rate: Number
    time: dict[str, str | None] | None


class RepairRow(TypedDict):
    """A `Repair` without its example cells."""

    column: str
    kind: str
    count: int
    description: str


class ColumnUse(TypedDict):
    kind: str
    used: bool
    reason: str | None
    """Why it is not used."""


class Importance(TypedDict):
    column: str
    importance: float
    """How much worse the score gets with the column shuffled."""


class Tuning(TypedDict):
    choices: dict[str, Any]
    trials: int
    pruned: int


class BacktestScore(TypedDict):
    score: Number
    baseline: Number
    rows: int


class StepScore(BacktestScore):
    step: int
    """How many periods ahead."""


class EntityScore(BacktestScore):
    entity: str


class OriginScore(BacktestScore):
    origin: str


class HistorySummary(TypedDict):
    """A forecaster's history, and its backtests."""

    time: str
    entity: list[str]
    columns: list[str]
    frequency: str
    period: str
    """One period as a noun, such as "day"."""

    horizon: int
    origin: str
    """The last period of the history."""

    entities: int
    origins: list[str]
    """The last period that each backtest knew."""

    baseline_name: str
    by_step: list[StepScore]
    by_entity: list[EntityScore]
    """The hardest first."""

    by_origin: list[OriginScore]
    samples: NotRequired[list[Any]]
    """Where format 1 kept `ModelFacts.samples`. `Model.summary` leaves them out."""


class Proxy(TypedDict):
    """A column that the model uses, and how closely it goes with a protected one, from 0 to 1."""

    protected: str
    column: str
    association: float


class Document(TypedDict):
    id: str
    trained: str
    version: str
    data: str
    checksum: str
    seed: int
    like: str | None
    """The id of the model whose members were fitted again."""

    notes: str | None


class SummaryExtras(TypedDict, total=False):
    """The keys that only some runs have: the search's `Details`, then those that training adds."""

    best_single: NamedScore
    blend_gain: Number
    threshold_rule: str | None
    features: list[str]
    segments: list[SegmentRow]
    known_entities: KnownEntitiesSearch
    rows_in_final_fit: int
    latency: float
    validation_score: Number
    test_score: Number
    test_rows: int
    baseline_prediction: list[float]
    default_search: Comparison
    document: Document
    proxies: list[Proxy]
    tuning: Tuning
    history: HistorySummary


class Summary(Assessed, SummaryExtras):
    """The evaluation of a model by validation, and how it was trained."""

    classes: list[ClassLabel]
    positive: ClassLabel | None
    scores: NotRequired[list[NewRowsScore]]
    """The hardest kind of new row first. Older files lack it."""

    train_score: Number
    baseline_name: str
    validation: str
    """How the score was measured, as a phrase."""

    rows: int
    leaderboard: list[LeaderboardRow]
    columns: dict[str, ColumnUse]
    importance: list[Importance]
    repairs: list[RepairRow]
    joins: list[JoinRow]
    embedded: list[str]
    """A sentence for each table of rows that the model file holds."""

    config: dict[str, Any]
    """The options that are not at their defaults, in the form of a config file."""

    seconds: float
