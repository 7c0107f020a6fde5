"""Things that the user should know about their data or their model."""

from dataclasses import dataclass, replace
from enum import StrEnum, auto
from typing import TypedDict


class FindingKind(StrEnum):
    """What a finding is about. The summary gives its name in lower case."""

    AMBIGUOUS_FORMAT = auto()
    ASSOCIATION = auto()
    BASELINE = auto()
    BLANK_KEY = auto()
    BUDGET = auto()
    CALIBRATION = auto()
    CELLS = auto()
    CLOCK_CHANGE = auto()
    CLOSED_DAY = auto()
    DECAY = auto()
    DELIVERY = auto()
    DRIFT = auto()
    FORMAT = auto()
    GAPS = auto()
    HOLIDAYS = auto()
    IDENTIFIER = auto()
    IMBALANCE = auto()
    INFINITE = auto()
    JOIN = auto()
    JOIN_TIME = auto()
    LAGS_ONLY = auto()
    LATENCY = auto()
    LAYOUT = auto()
    LEAK = auto()
    LEVEL_SHIFT = auto()
    MEMORY = auto()
    MISSING = auto()
    MIXED_UNITS = auto()
    OUTLIERS = auto()
    OVERFIT = auto()
    PORTABLE = auto()
    PROTECTED = auto()
    REPEATED_ROWS = auto()
    REPEATS = auto()
    RESUME = auto()
    SAMPLE = auto()
    SENTINEL = auto()
    SKEW = auto()
    SMALL_CLASS = auto()
    STABILITY = auto()
    SUBGROUP = auto()
    TARGET = auto()
    TASK = auto()
    TIME = auto()
    TOTALS = auto()
    UNINFORMATIVE = auto()
    UNREADABLE = auto()
    UNSAVABLE = auto()
    WEIGHT = auto()


class FindingData(TypedDict):
    """A finding, as JSON holds it."""

    kind: str
    column: str | None
    message: str


@dataclass(frozen=True)
class Finding:
    """What was found, where, what was done about it and what to do, in one or two sentences."""

    kind: FindingKind
    """What it is about, such as `"drift"` or `"leak"`."""

    column: str | None
    """The column concerned, if there is one."""

    message: str
    """The text that the command prints."""

    examples: tuple[str, ...] = ()
    """Cells that show the problem. They are kept out of `message` because they are never saved."""

    def as_data(self) -> FindingData:
        return {"kind": self.kind.value, "column": self.column, "message": self.message}

    def without_examples(self) -> "Finding":
        """The finding for a warning that may end up in a log, where cells do not belong."""
        return replace(self, examples=())

    def __str__(self) -> str:
        if not self.examples:
            return self.message
        return f"{self.message} For example: {'; '.join(self.examples)}."
