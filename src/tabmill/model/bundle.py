"""Everything that a model file holds."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from tabmill.audit.drift import Reference
from tabmill.core.records import Record
from tabmill.scoring.scorer import Scorer

if TYPE_CHECKING:
    from tabmill.facts.summary import Summary


class Bundle(Record, tag="Bundle"):
    scorer: Scorer
    reference: Reference
    documents: dict[str, str]
    """The summary and the report's facts, as JSON."""

    def summary(self) -> "Summary":
        return msgspec.json.decode(self.documents["summary"])

    @cached_property
    def importance(self) -> dict[str, float]:
        return {row["column"]: row["importance"] for row in self.summary()["importance"]}


def as_json(value: Any) -> str:
    """Strict JSON: NumPy values become plain, and NaN and infinities become null."""
    return msgspec.json.encode(value, enc_hook=_plain).decode()


def as_builtins(value: Any) -> Any:
    """The value as it comes back from JSON."""
    return msgspec.json.decode(as_json(value))


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)
