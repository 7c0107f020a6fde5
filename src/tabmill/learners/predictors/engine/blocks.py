"""A forest, ready for blocks of rows."""

from functools import cached_property

import numpy as np

from tabmill.learners.predictors.engine import kernels
from tabmill.learners.predictors.engine.forest import Forest
from tabmill.learners.predictors.engine.planes import Planes, numeric_splits
from tabmill.learners.predictors.engine.shapley import TreeShapley

MOST_LEAVES_IN_A_BYTE = 256


class BlockForest:
    """`values` has a column for each leaf. With one row, the trees take the outputs in turn."""

    def __init__(self, forest: Forest, values: np.ndarray) -> None:
        forest.verify()
        if values.shape[1] != forest.sizes.sum():
            raise ValueError("Each leaf needs a value.")
        self._forest, self._values = forest, np.ascontiguousarray(values, np.float64)
        self._fits_a_byte = forest.sizes.max() <= MOST_LEAVES_IN_A_BYTE

    @property
    def can_sum(self) -> bool:
        """Large trees are descended on the features themselves, which rules out special splits."""
        return bool(self._fits_a_byte or self._forest.is_numeric)

    def sums(self, block: np.ndarray) -> np.ndarray:
        """Of shape (rows, outputs). Trees are added in order, so the result is LightGBM's own."""
        self._check(block)
        sums = np.zeros((max(self._forest.width, len(self._values)), len(block)))
        rest = (self._forest.starts, self._values, sums)
        if self._fits_a_byte:
            kernels.sweep(self._planes(block), self._planes.tests, self._moves, *rest)
        else:
            kernels.descend(np.array(block, np.float32, order="C"), *self._splits, *rest)
        return np.ascontiguousarray(sums.T)

    def shapley(self, block: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each output's base, and values of shape (rows, outputs, features)."""
        self._check(block)
        return self._shapley.base, self._shapley(block)

    def _check(self, block: np.ndarray) -> None:
        if block.shape[1] != (features := self._forest.features):
            raise ValueError(f"The trees take {features} features, not {block.shape[1]}.")

    @cached_property
    def _planes(self) -> Planes:
        return Planes(self._forest)

    @cached_property
    def _shapley(self) -> TreeShapley:
        return TreeShapley(self._forest, self._planes)

    @cached_property
    def _moves(self) -> np.ndarray:
        """The leftmost leaf under each child of each split."""
        children = self._forest.children
        found, starts = children.ravel().copy(), self._forest.starts[self._forest.tree].repeat(2)
        while len(inner := np.flatnonzero(found >= 0)):
            found[inner] = children[starts[inner] + found[inner], 0]
        return (~found).astype(np.uint8).reshape(-1, 2)

    @cached_property
    def _splits(self) -> tuple[np.ndarray, np.ndarray]:
        limits, gaps_right = numeric_splits(self._forest)
        splits = np.column_stack([self._forest.children, self._forest.feature, gaps_right])
        return splits.astype(np.int32), limits
