"""Arithmetic on many pairs of columns."""

from collections.abc import Container, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from tabmill.plan.context import Context
from tabmill.plan.op import WideOp
from tabmill.plan.ops.formula import OPERATIONS
from tabmill.plan.table import Column, columns_of_rows, stack_floats, takes_deferred


class Pairs(WideOp, tag="Pairs"):
    """`left sign right` for each output, as a `Formula` for each would give it."""

    sign: str
    left: np.ndarray
    """For each output, a position among the sources."""

    right: np.ndarray

    def lineage(self) -> Sequence[tuple[str, ...]]:
        pairs = zip(self.left.tolist(), self.right.tolist(), strict=True)
        return [(self.sources[left], self.sources[right]) for left, right in pairs]

    def narrowed(self, needed: Container[str]) -> "Pairs":
        kept = [position for position, name in enumerate(self.names) if name in needed]
        if len(kept) == len(self.names):
            return self
        read, positions = np.unique([self.left[kept], self.right[kept]], return_inverse=True)
        sources = tuple(self.sources[position] for position in read)
        return Pairs(sources, tuple(self.names[at] for at in kept), self.sign, *positions)

    @cached_property
    def _runs(self) -> list[tuple[int, slice, slice]]:
        """One column on the left, its neighbouring partners, and their outputs."""
        breaks = np.flatnonzero((np.diff(self.left) != 0) | (np.diff(self.right) != 1)) + 1
        left, right = self.left.tolist(), self.right.tolist()
        return [
            (left[start], slice(right[start], right[end - 1] + 1), slice(start, end))
            for start, end in pairwise([0, *breaks.tolist(), len(left)])
        ]

    @takes_deferred
    def apply(self, columns: Sequence[Column], context: Context) -> Sequence[Column]:
        values = stack_floats(columns)
        made = np.empty((len(self.names), values.shape[1]))
        with np.errstate(all="ignore"):
            for left, partners, outputs in self._runs:
                run = OPERATIONS[self.sign](values[left], values[partners], out=made[outputs])
                if (endless := np.isinf(run)).any():
                    run[endless] = np.nan
        return columns_of_rows(made)

    def apply_one(self, cells: Sequence[Any], context: Context) -> Sequence[Any]:
        values = np.array(cells, np.float64)
        with np.errstate(all="ignore"):
            made = OPERATIONS[self.sign](values[self.left], values[self.right])
        return np.where(np.isfinite(made), made.astype(object), np.array(None)).tolist()
