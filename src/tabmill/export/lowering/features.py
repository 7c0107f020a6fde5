"""A predictor's features, each described only if it is asked for."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from tabmill.export.expression import Expr, as_expr, stack
from tabmill.export.keys import Key
from tabmill.export.lowering.columns import Column, Finite
from tabmill.plan.table import Table


@dataclass
class Features:
    names: Sequence[str]
    """As a reader knows them."""

    column: Callable[[int], Column]

    def matrix(self, positions: Sequence[int] | np.ndarray | None = None) -> Expr:
        wanted = range(len(self.names)) if positions is None else positions
        return stack([self.column(position).feature for position in wanted])

    def times(self, weights: np.ndarray) -> Expr:
        """The matrix product, in which the many indicators of a column become one table."""
        by_key: dict[Key, dict[int, Finite]] = defaultdict(dict)
        plain, tables = [], []
        for position in np.flatnonzero(weights.any(axis=1)).tolist():
            if isinstance(column := self.column(position), Finite):
                by_key[column.key][position] = column
            else:
                plain.append(position)
        for key, own in by_key.items():
            if len(own) < weights.shape[1]:
                plain += own
                continue
            cells = {str(position): column.cells for position, column in own.items()}
            height = len(next(iter(own.values())).series)
            values = Table(cells, height).matrix(np.float32, sparse=True)
            tables.append(key.select(values @ weights[list(own)].astype(np.float64)))
        parts = [self.matrix(plain) @ weights[plain]] if plain else []
        return total(parts + tables, weights.shape[1])


def total(parts: Sequence[Expr], width: int) -> Expr:
    """The sum of any number of matrices of one width."""
    if len(parts) < 2:
        return parts[0] if parts else as_expr(np.zeros(width))
    return stack(parts) @ np.tile(np.eye(width), (len(parts), 1))
