"""A feature cut into bins, and the shapes that a term is expected to take along them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tabmill.learners.predictors.additive import bins_of

FEWEST_ROWS_IN_A_TAIL = 3
LEVEL_SIZE = 1.0
"""How far a level, or the gaps, are expected to depart, where a curve's slowest wave has 1."""


@dataclass(frozen=True)
class Axis:
    """The bins of a number are in order, and those of a category are not. Gaps have the last."""

    edges: np.ndarray
    bins: np.ndarray
    """Each training row's."""

    is_ordered: bool

    @classmethod
    def of_numbers(cls, values: np.ndarray, most: int) -> "Axis":
        ordered = np.sort(values[np.isfinite(values)])
        distinct = np.unique(ordered)
        starts = np.arange(1, len(distinct))
        if len(distinct) > most:
            # Halfway between even ranks and a cosine's, so that the tails have finer bins.
            even = np.arange(1, most) / most
            ranks = (even + np.sin(even * np.pi / 2) ** 2) / 2 * len(ordered)
            ranks = ranks.clip(FEWEST_ROWS_IN_A_TAIL, len(ordered) - FEWEST_ROWS_IN_A_TAIL)
            ranks, counts = np.unique(ordered[ranks.astype(np.intp)], return_counts=True)
            starts = distinct.searchsorted(ranks)
            # A value that fills a whole bin has one to itself.
            starts = np.union1d(starts, starts[counts > 1] + 1)
            starts = starts[(starts > 0) & (starts < len(distinct))]
        below, above = distinct[starts - 1], distinct[starts]
        edges = np.maximum(below / 2 + above / 2, np.nextafter(below, np.inf)).astype(np.float32)
        return cls(edges, bins_of(values, edges).astype(np.uint16), True)

    @classmethod
    def of_levels(cls, codes: np.ndarray) -> "Axis":
        edges = np.arange(0.5, np.nanmax(codes, initial=0), dtype=np.float32)
        bins = np.nan_to_num(codes, nan=len(edges) + 1).clip(0)
        return cls(edges, bins.astype(np.min_scalar_type(len(edges) + 1)), False)

    @property
    def size(self) -> int:
        return len(self.edges) + 2

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.bins, minlength=self.size)

    def grouped(self, most: int) -> np.ndarray:
        """For each bin, its place among at most so many, and one more for the gaps."""
        counts = self.counts[:-1]
        if len(counts) <= most:
            return np.arange(self.size)
        if self.is_ordered:
            places = (most * (counts.cumsum() - counts / 2) / counts.sum()).astype(np.intp)
        else:
            places = np.argsort(np.argsort(-counts, kind="stable")).clip(0, most - 1)
        places = np.unique_inverse(places).inverse_indices
        return np.append(places, places.max() + 1)

    def shapes(self, groups: np.ndarray, smoothness: float) -> tuple[np.ndarray, np.ndarray]:
        """Functions of the groups that average 0 over the rows, and the expected size of each."""
        counts = np.bincount(groups, self.counts)
        count = len(counts) - 1
        shapes, sizes = np.eye(count + 1), np.full(count + 1, LEVEL_SIZE)
        if self.is_ordered:
            frequencies = np.arange(1, count + 1)
            # Halfway between a bin's number and its rank, so that crowded bins lie further apart.
            ranks = (counts[:-1].cumsum() - counts[:-1] / 2) / max(counts[:-1].sum(), 1)
            places = (ranks + (np.arange(count) + 0.5) / count) / 2
            shapes[:-1, :-1] = np.cos(np.pi * np.outer(places, frequencies))
            sizes[:-1] = frequencies**-smoothness
        kept = slice(None if counts[-1] else -1)
        return (shapes - counts @ shapes / counts.sum())[:, kept], sizes[kept]
