"""What cleaning is told, and what it gives back."""

from dataclasses import dataclass
from typing import Any

import msgspec

from tabmill.core.errors import quoted
from tabmill.core.findings import Finding
from tabmill.kinds import Kind
from tabmill.plan.plan import Plan
from tabmill.plan.table import Table
from tabmill.schema.runtime.parse import RepairKind


class ColumnRule(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The user's word on one column. Whatever is None is decided from the cells."""

    kind: Kind | None = None
    format: str | None = None
    missing: list[Any] | None = None
    merge: bool | None = None


@dataclass(frozen=True)
class Repair:
    """One thing that reading did to some cells of a column."""

    column: str
    kind: RepairKind
    count: int
    description: str
    """What happened to the cells, to follow their count: "blank, read as missing"."""

    examples: tuple[str, ...] = ()
    """Such as `row 12: "$1,200" → 1200`. Shown when training, never saved."""

    def __str__(self) -> str:
        shown = f" ({'; '.join(self.examples)})" if self.examples else ""
        return f"{quoted(self.column)}: {self.count:,} {self.description}{shown}"


@dataclass(frozen=True)
class Cleaned:
    table: Table
    """Numbers as Float64, booleans, dates as Datetime("us"), all else as Enum or String."""

    kinds: dict[str, Kind]
    """For every column of `table`, with companions: sentinel flags, units and UTC offsets."""

    reading: Plan
    """Gives `table` again from the cells as typed."""

    repairs: list[Repair]
    findings: list[Finding]
