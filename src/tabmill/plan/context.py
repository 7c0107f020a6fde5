"""What an op may use, and say, besides its columns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl


@dataclass(frozen=True)
class Note:
    """One problem with some cells of a column. It reads: `age: "old" is not a number`."""

    column: str | None
    """None if the problem is the whole row's."""

    problem: str
    rows: np.ndarray | Sequence[int]
    cells: pl.Series | Sequence[Any]
    """The cell at each of `rows`."""

    unreadable: bool = False


@dataclass
class Context:
    """What the ops of one run share: side tables, notes on cells, and cached work."""

    sides: Mapping[str, Any] = field(default_factory=dict)
    """Related tables and history, by name."""

    from_pandas: bool = False
    """pandas has already turned `NA` into null and `00731` into 731."""

    notes: list[Note] = field(default_factory=list)
    done: dict[Any, Any] | None = None
    """Work that the ops of several members share, where the caller wants it kept."""

    def once(self, work: Callable[..., Any], subject: Any, *arguments: Any) -> Any:
        """`work(subject, *arguments)`, unless it has been done for this very subject."""
        if self.done is None:
            return work(subject, *arguments)
        key = (work, id(subject), *arguments)
        if key not in self.done:
            # Holding the subject keeps its id from being reused.
            self.done[key] = subject, work(subject, *arguments)
        return self.done[key][1]
