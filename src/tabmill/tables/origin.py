"""What a writer needs to know about where a table's columns came from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Origin:
    is_text: bool = False
    """The source has no types, so a workbook gets numbers for text such as 12.50."""

    backend: str | None = None
    declared: Mapping[str, str] = field(default_factory=dict)
    """Each column's SQL type in that database."""

    uuids: frozenset[str] = frozenset()
    """The columns whose bytes are UUIDs."""

    is_estimate: Callable[[str], object] = lambda name: False
    """Whether a column holds computed numbers, which a table's type may round."""
