"""Everything that a model file holds."""

from functools import cached_property
from typing import Any

import msgspec
import numpy as np

from tabmill.audit.drift import Reference
from tabmill.core.records import Record
from tabmill.scoring.scorer import Scorer


class Bundle(Record, tag="Bundle"):
    scorer: Scorer
    reference: Reference
    documents: dict[str, str]
    """The summary and the report's facts, as JSON."""

    def document(self, name: str) -> Any:
        return msgspec.json.decode(self.documents[name])

    @cached_property
    def importance(self) -> dict[str, float]:
        return {row["column"]: row["importance"] for row in self.document("summary")["importance"]}


def as_json(value: Any) -> str:
    """Strict JSON: NumPy values become plain, and NaN and infinities become null."""
    return msgspec.json.encode(value, enc_hook=_plain).decode()


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)
