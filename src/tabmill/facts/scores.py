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


class Evaluation(Measurement):
    """What `Model.evaluate` returns."""

    target: str
    task: str
    metric: str
    threshold: Number
    findings: list[FindingData]
