"""What every view is drawn from: plain data that JSON can hold."""

import math
from collections.abc import Mapping
from enum import Enum
from typing import Any

import numpy as np

Facts = Mapping[str, Any]


def plain(facts: Any) -> Any:
    """The same facts in the types of JSON, with None for a number that is not finite."""
    if isinstance(facts, np.ndarray | np.generic):
        facts = facts.tolist()
    if isinstance(facts, Enum):
        facts = facts.value
    if isinstance(facts, float):
        return float(f"{facts:.12g}") if math.isfinite(facts) else None
    if facts is None or isinstance(facts, str | int):
        return facts
    if isinstance(facts, Mapping):
        return {key: plain(value) for key, value in facts.items()}
    if isinstance(facts, list | tuple):
        return [plain(value) for value in facts]
    return str(facts)
