"""Turns every split into one test on a byte.

A plane holds a signed byte for each row of a block, made from one feature. A row goes right at a
split if `byte & mask > limit`. For numeric splits the byte is the row's rank among up to 255
thresholds, with gaps at one end. For categorical ones, each of its bits answers one split.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from tabmill.learners.predictors.engine import kernels
from tabmill.learners.predictors.engine.forest import (
    GAPS_ARE_NAN,
    GAPS_ARE_ZERO,
    GAPS_GO_LEFT,
    IS_CATEGORICAL,
    NO_GAPS,
    Forest,
)

THRESHOLDS_IN_A_PLANE, SETS_IN_A_PLANE = 255, 7
NEAR_ZERO = np.float32(1e-35)
"""LightGBM reads anything this close to 0 as 0."""

_READINGS = 8
"""A feature is binned apart for each of `IS_CATEGORICAL` and `GAPS_ARE_ZERO`, which sum to less."""


class _Binned(NamedTuple):
    """One feature. A row's code is the number of edges below it, and gaps have the last code."""

    edges: np.ndarray
    tables: np.ndarray
    """Of shape (planes, codes)."""

    tests: np.ndarray
    """For each of its splits: the plane, the mask and the limit."""


class Splits(NamedTuple):
    """The splits of several forests end to end, as a `Forest` gives its own."""

    feature: np.ndarray
    decision: np.ndarray
    threshold: np.ndarray
    categories: dict[int, np.ndarray]

    @classmethod
    def of(cls, forests: Sequence[Forest], columns: Sequence[np.ndarray]) -> "Splits":
        """`columns` says where each forest's features stand in the matrix that they share."""
        starts = accumulate((len(forest.feature) for forest in forests), initial=0)
        return cls(
            np.concatenate([own[f.feature] for f, own in zip(forests, columns, strict=True)]),
            np.concatenate([forest.decision for forest in forests]),
            np.concatenate([forest.threshold for forest in forests]),
            {
                start + split: levels
                for forest, start in zip(forests, starts, strict=False)
                for split, levels in forest.categories.items()
            },
        )


class Planes:
    """Makes the planes of some splits for blocks of rows."""

    def __init__(self, forest: Forest | Splits) -> None:
        keys = forest.feature * _READINGS + (forest.decision & (IS_CATEGORICAL | GAPS_ARE_ZERO))
        order = keys.argsort(kind="stable")
        keys, firsts = np.unique(keys[order], return_index=True)
        self._features = keys // _READINGS
        self._zero_is_a_gap = np.flatnonzero(keys % _READINGS == GAPS_ARE_ZERO)
        limits, gaps_right = numeric_splits(forest)

        self.tests = np.zeros((len(order), 3), np.int32)
        """For each split: the plane, the mask and the limit."""
        edges, tables, layout, planes = [], [], [], 0
        for key, splits in zip(keys, np.split(order, firsts[1:]), strict=True):
            if key & IS_CATEGORICAL:
                binned = _categorical([forest.categories[split] for split in splits.tolist()])
            else:
                binned = _numeric(limits[splits], gaps_right[splits])
            self.tests[splits] = binned.tests + np.array([planes, 0, 0])
            planes += len(binned.tables)
            # A search without branches needs one less than a power of two.
            padded = np.full(2 ** len(binned.edges).bit_length() - 1, np.inf, np.float32)
            padded[: len(binned.edges)] = binned.edges
            edges.append(padded)
            tables.append(binned.tables.astype(np.int8).ravel())
            layout.append((len(padded), *binned.tables.shape))
        self._arrays = (np.concatenate(edges), np.concatenate(tables), np.array(layout, np.int64))

    def __call__(self, block: np.ndarray) -> np.ndarray:
        """Of shape (planes, rows)."""
        columns = np.ascontiguousarray(block.T[self._features], np.float32)
        if len(self._zero_is_a_gap):
            own = columns[self._zero_is_a_gap]
            columns[self._zero_is_a_gap] = np.where(np.abs(own) <= NEAR_ZERO, np.nan, own)
        planes = np.empty((self._arrays[-1][:, 1].sum(), len(block)), np.int8)
        kernels.fill_planes(columns, *self._arrays, planes)
        return planes


def numeric_splits(forest: Forest | Splits) -> tuple[np.ndarray, np.ndarray]:
    """For each split, the greatest float32 that goes left, and whether gaps go right."""
    threshold, decision = forest.threshold, forest.decision
    with np.errstate(over="ignore"):
        limits = threshold.astype(np.float32)
    limits = np.where(limits > threshold, _just_below(limits), limits)
    around_zero = np.where(threshold < 0, _just_below(-NEAR_ZERO), NEAR_ZERO)
    limits = np.where(np.abs(limits) <= NEAR_ZERO, around_zero, limits)
    reads_gaps_as_zero = decision & (GAPS_ARE_ZERO | GAPS_ARE_NAN) == NO_GAPS
    return limits, np.where(reads_gaps_as_zero, threshold < 0, decision & GAPS_GO_LEFT == 0)


def _numeric(limits: np.ndarray, gaps_right: np.ndarray) -> _Binned:
    edges, rank = np.unique(limits, return_inverse=True)
    run, within = np.divmod(rank, THRESHOLDS_IN_A_PLANE)
    keys, plane = np.unique(2 * run + gaps_right, return_inverse=True)
    tables = np.arange(len(edges) + 2) - (keys // 2 * THRESHOLDS_IN_A_PLANE)[:, None]
    tables[:, -1] = keys % 2 * THRESHOLDS_IN_A_PLANE
    tests = np.column_stack([plane, np.full_like(plane, -1), within - 128])
    return _Binned(edges, tables.clip(0, THRESHOLDS_IN_A_PLANE) - 128, tests)


def _categorical(sets: list[np.ndarray]) -> _Binned:
    """A fraction is cut off a level. Gaps, and numbers that are no level of a set, go right."""
    planes = -(-len(sets) // SETS_IN_A_PLANE)
    words = np.zeros((planes * SETS_IN_A_PLANE, max(map(len, sets))), "<u4")
    for row, own in zip(words, sets, strict=False):
        row[: len(own)] = own
    right = np.unpackbits(~words.view(np.uint8), axis=1, bitorder="little")
    levels = right.shape[1]
    right = np.pad(right, ((0, 0), (1, 2)), constant_values=1).reshape(planes, SETS_IN_A_PLANE, -1)
    edges = np.append(np.float32(-1), _just_below(np.arange(1, levels + 1, dtype=np.float32)))
    plane, bit = np.divmod(np.arange(len(sets)), SETS_IN_A_PLANE)
    tests = np.column_stack([plane, 1 << bit, np.zeros_like(plane)])
    return _Binned(edges, np.packbits(right, axis=1, bitorder="little")[:, 0], tests)


def _just_below(values: np.ndarray | np.float32) -> np.ndarray:
    return np.nextafter(values, np.float32(-np.inf))
