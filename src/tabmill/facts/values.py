"""The values that facts are made of: those that JSON can hold."""

import math
from collections.abc import Mapping
from enum import Enum
from typing import Any

import msgspec
import numpy as np

Number = float | None
"""JSON holds None for a number that is not finite."""

ClassLabel = str | int | float | bool


def plain(facts: Any) -> Any:
    """The same facts with the values of JSON, and None for a number that is not finite."""
    if isinstance(facts, np.ndarray | np.generic):
        facts = facts.tolist()
    if isinstance(facts, Enum):
        facts = facts.value
    if isinstance(facts, float):
        return float(f"{facts:.12g}") if math.isfinite(facts) else None
    if facts is None or facts is msgspec.UNSET or isinstance(facts, str | int):
        return facts
    if isinstance(facts, Mapping):
        return {key: plain(value) for key, value in facts.items()}
    if isinstance(facts, list | tuple):
        return [plain(value) for value in facts]
    if isinstance(facts, msgspec.Struct):
        return type(facts)(**plain(msgspec.structs.asdict(facts)))
    return str(facts)
