"""What one column holds."""

from typing import Any, NotRequired, TypedDict

from tabmill.facts.values import Number


class Histogram(TypedDict):
    """Bins of one width, the first of which begins at `start`."""

    start: float
    width: float
    whole: bool
    """Whether the values are whole numbers."""

    counts: list[int]
    not_drawn: int
    """How many values lie too far from all others to have a bin."""


class LevelRows(TypedDict):
    level: str
    rows: int


class Statistics(TypedDict, total=False):
    """Numbers have them all. Dates have `min`, `median` and `max`, as text."""

    min: Any
    lower_quartile: Number
    median: Any
    upper_quartile: Number
    max: Any
    mean: Number
    deviation: Number
    skew: Number
    outliers: int | None


class PresentValues(Statistics):
    """The cells that are not missing."""

    distinct: int
    histogram: NotRequired[Histogram]
    """Of dates, in days since 1970, and of numbers that are too many to list as `levels`."""

    levels: NotRequired[list[LevelRows]]
    length: NotRequired[float]
    """The median length of a text."""


class Distribution(PresentValues):
    kind: str
    missing: int
    missing_share: float
