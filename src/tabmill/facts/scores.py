"""How well a model predicts some labelled rows."""

from typing import NotRequired, TypedDict

from tabmill.core.findings import FindingData
from tabmill.facts.values import ClassLabel, Number


class Confusion(TypedDict):
    labels: list[ClassLabel]
    matrix: list[list[float]]
    """Actual classes down, and predicted ones across."""


class ClassScores(TypedDict):
    label: ClassLabel
    rows: int
    precision: float
    recall: float
    f1: float


class ScoreSheet(TypedDict):
    """Every metric that fits the task, and for classes their own scores, in sorted order."""

    metrics: dict[str, Number]
    confusion: NotRequired[Confusion]
    by_class: NotRequired[list[ClassScores]]


class Measurement(ScoreSheet):
    """The score by the model's own metric, with its 95% interval."""

    score: Number
    interval: list[Number]
    baseline: Number
    rows_used: int


class GainsRow(TypedDict):
    """One band of predictions, the highest first."""

    band: int
    rows: int
    lowest: Number
    expected: Number
    actual: Number
    captured: Number
    """The share of the positive rows, or of a number's total, in this band and those before it."""

    lift: Number


class Comparison(TypedDict):
    """Another model's score on the same rows. A positive difference means that ours is better."""

    score: Number
    difference: Number
    interval: list[Number]


class Rates(TypedDict, total=False):
    """Several classes have none of these, and a number only the first two."""

    actual: Number
    expected: Number
    flagged_interval: list[Number]
    false_alarms: Number
    """The share of the negative rows that is flagged."""

    false_alarms_interval: list[Number]
    misses: Number
    """The share of the positive rows that is not."""

    misses_interval: list[Number]


class SubgroupRow(Rates):
    column: str
    level: str
    rows: int
    score: Number
    interval: list[Number]
    flagged_share: Number
    flag: bool
    """Whether the model serves it badly, beyond chance."""


class LevelRow(TypedDict):
    """The rows with one value of `by`. Its score and `actual` are of those with a target."""

    level: str
    rows: int
    score: Number
    interval: list[Number]
    actual: Number
    expected: Number
    psi: Number


class Assessed(Measurement):
    """What a model's summary and an evaluation share. Older files lack `gains` and `subgroups`."""

    target: str
    task: str
    metric: str
    threshold: Number
    findings: list[FindingData]
    gains: NotRequired[list[GainsRow]]
    subgroups: NotRequired[list[SubgroupRow]]


class Evaluation(Assessed):
    """What `Model.evaluate` returns. Without labels, its scores are None."""

    model_id: str
    data: str
    rows: int
    actual: Number
    expected: Number
    psi: dict[str, Number]
    decayed: bool
    by: NotRequired[list[LevelRow]]
    against: NotRequired[Comparison]
