"""The evidence that a model's report shows.

A model file holds it as JSON, so a field is never renamed, and a new one needs a default.
"""

from collections.abc import Sequence
from typing import Any

from msgspec import UNSET, Struct, UnsetType

from tabmill.facts.distribution import Histogram
from tabmill.facts.summary import Importance
from tabmill.facts.values import ClassLabel, Number


class Effect(Struct):
    """The mean prediction with one column set, in every row, to each of `values`."""

    column: str
    kind: str
    values: list[float | str]
    predicted: list[list[float]]
    """A line for each of the facts' `labels`, or one line for a number."""


class Subgroup(Struct):
    """The score within one range or level of a column."""

    group: str
    rows: int
    score: Number
    actual: Number | UnsetType = UNSET
    predicted: Number | UnsetType = UNSET


class Subgroups(Struct):
    column: str
    groups: list[Subgroup]


class StepCurve(Struct):
    """The curve behind a step's choice."""

    name: str
    x: list[Any]
    y: list[Any]
    chosen: list[Any]
    """True at the chosen point. A user's own step may give any type for these three."""


class StepFacts(Struct):
    """What one step of the user's recipe learned."""

    name: str
    rows: list[dict[str, Any]]
    """The first rows of its table, under the step's own headings."""

    cut_short: bool
    curves: list[StepCurve]


class Residuals(Struct):
    """Actual minus predicted. The lists have an item for each bin of the predictions."""

    histogram: Histogram
    usual: Number
    """Half of the errors are no larger."""

    large: Number
    """Nine errors in ten are no larger."""

    predicted: list[Number]
    actual: list[Number]
    low: list[Number]
    middle: list[Number]
    high: list[Number]
    """`low`, `middle` and `high` are the errors' quantiles at 0.1, 0.5 and 0.9."""


class CalibrationCurve(Struct):
    """The mean probability and the class's actual share, in bins of equal size."""

    predicted: list[Number]
    observed: list[Number]


class ClassCurves(Struct):
    """One class against the rest. The lists have an item for each of some falling thresholds."""

    label: ClassLabel
    recall: list[float]
    false_alarms: list[float]
    """The share of the other rows that is flagged."""

    precision: list[float]
    taken: list[float]
    """The share of all rows that is flagged."""

    roc_auc: Number
    share: float
    """The class's share of all rows."""

    calibration: CalibrationCurve


class ImportanceByLabel(Struct):
    labels: list[ClassLabel]
    columns: list[str]
    values: list[list[float]]
    """For each column, the probability that each label's own rows lose when it is shuffled."""


class Thresholds(Struct):
    """The rows called positive, rightly and wrongly, at each of the slider's `values`."""

    chosen: int
    """The position of the model's own threshold."""

    values: list[float]
    found: list[float]
    mistaken: list[float]


class TimeSeries(Struct):
    time: list[str]
    value: Sequence[Number]


class BoundedSeries(TimeSeries):
    low: Sequence[Number]
    high: Sequence[Number]


class ForecastSample(Struct):
    """One entity's last periods, what the backtests said of them, and its next periods."""

    entity: str
    actual: TimeSeries
    backtest: TimeSeries
    forecast: BoundedSeries


class ModelFacts(Struct, kw_only=True, omit_defaults=True):
    """A field that is None does not apply to the model, and is not saved."""

    importance: list[Importance]
    """The summary's rows, the most important first."""

    importance_metric: str
    """The metric of `importance` and of `subgroups`."""

    unmeasured_columns: int
    labels: list[ClassLabel]
    """The classes that are drawn: the positive one, or the commonest of several."""

    effects: list[Effect]
    subgroups: list[Subgroups] | None = None
    """Where format 1 first kept the summary's `subgroups`."""

    weighted: bool | None = None
    """Whether rows count by their weights. Older files of a number do not say."""

    steps: list[StepFacts]
    residuals: Residuals | None = None
    curves: list[ClassCurves] | None = None
    importance_by_label: ImportanceByLabel | None = None
    thresholds: Thresholds | None = None
    samples: list[ForecastSample] | None = None
