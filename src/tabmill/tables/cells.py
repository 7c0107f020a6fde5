"""A table as it was saved, before any cell is interpreted."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from tabmill.core.findings import Finding


@dataclass(frozen=True)
class Cells:
    frame: pl.DataFrame
    """Text where the source holds text, with null for an empty cell; typed where it is typed."""

    name: str = "the data"
    """What messages call the source. It never holds a password."""

    source_rows: np.ndarray | int = 1
    """Each row's number as the user sees it in the source, or the first's if they run on."""

    decimal_comma: bool | None = None
    """What the file's dialect suggests about `1.250`, if anything."""

    from_pandas: bool = False
    notices: tuple[Finding, ...] = ()

    stored: Mapping[str, pl.Series] = field(default_factory=dict)
    """Nameless columns in the source's own types, such as decimals, for the same rows."""

    def as_stored(self) -> pl.DataFrame:
        """The table as it passes through to an output."""
        if not self.stored:
            return self.frame
        columns = self.frame.iter_columns()
        return pl.DataFrame([self.stored.get(c.name, c).alias(c.name) for c in columns])

    def row_number(self, index: int) -> int:
        if isinstance(self.source_rows, int):
            return self.source_rows + int(index)
        return int(self.source_rows[index])
