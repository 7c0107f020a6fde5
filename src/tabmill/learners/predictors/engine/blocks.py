"""A forest, ready for blocks of rows."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from tabmill.learners.predictors.engine import kernels
from tabmill.learners.predictors.engine.forest import Forest
from tabmill.learners.predictors.engine.planes import Planes, Splits, numeric_splits
from tabmill.learners.predictors.engine.shapley import TreeShapley


class BlockForest:
    """`values` has a column for each leaf. With one row, the trees take the outputs in turn."""

    def __init__(self, forest: Forest, values: np.ndarray) -> None:
        forest.verify()
        if values.shape[1] != forest.sizes.sum():
            raise ValueError("Each leaf needs a value.")
        self.forest, self._values = forest, np.ascontiguousarray(values, np.float64)

    @property
    def can_sum(self) -> bool:
        """Large trees are descended on the features themselves, which rules out special splits."""
        return self.forest.fits_a_byte or self.forest.is_numeric

    def sums(self, block: np.ndarray) -> np.ndarray:
        """Of shape (rows, outputs). Trees are added in order, so the result is LightGBM's own."""
        self._check(block)
        if self.forest.fits_a_byte:
            return self.swept(self._planes(block), self._planes.tests)
        rows = np.array(block, np.float32, order="C")
        return self._added_up(kernels.descend, len(block), rows, *self._splits)

    def swept(self, planes: np.ndarray, tests: np.ndarray) -> np.ndarray:
        """The sums, from planes that answer each split's test."""
        return self._added_up(kernels.sweep, planes.shape[1], planes, tests, self._moves)

    def _added_up(self, kernel: Callable[..., None], rows: int, *given: np.ndarray) -> np.ndarray:
        sums = np.zeros((max(self.forest.width, len(self._values)), rows))
        kernel(*given, self.forest.starts, self._values, sums)
        return np.ascontiguousarray(sums.T)

    def shapley(self, block: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each output's base, and values of shape (rows, outputs, features)."""
        self._check(block)
        return self._shapley.base, self._shapley(block)

    def _check(self, block: np.ndarray) -> None:
        if block.shape[1] != (features := self.forest.features):
            raise ValueError(f"The trees take {features} features, not {block.shape[1]}.")

    @cached_property
    def _planes(self) -> Planes:
        return Planes(self.forest)

    @cached_property
    def _shapley(self) -> TreeShapley:
        return TreeShapley(self.forest, self._planes)

    @cached_property
    def _moves(self) -> np.ndarray:
        """The leftmost leaf under each child of each split."""
        children = self.forest.children
        found, starts = children.ravel().copy(), self.forest.starts[self.forest.tree].repeat(2)
        while len(inner := np.flatnonzero(found >= 0)):
            found[inner] = children[starts[inner] + found[inner], 0]
        return (~found).astype(np.uint8).reshape(-1, 2)

    @cached_property
    def _splits(self) -> tuple[np.ndarray, np.ndarray]:
        limits, gaps_right = numeric_splits(self.forest)
        splits = np.column_stack([self.forest.children, self.forest.feature, gaps_right])
        return splits.astype(np.int32), limits


class JointForests:
    """Forests of small trees that read one matrix, whose columns are binned once for them all."""

    def __init__(self, forests: Sequence[BlockForest], columns: Sequence[np.ndarray]) -> None:
        self._planes = Planes(Splits.of([each.forest for each in forests], columns))
        ends = np.cumsum([len(each.forest.feature) for each in forests])
        self._tested = list(zip(forests, np.split(self._planes.tests, ends[:-1]), strict=True))

    def sums(self, block: np.ndarray) -> np.ndarray:
        """Of shape (rows, forests, outputs)."""
        planes = self._planes(block)
        return np.stack([forest.swept(planes, tests) for forest, tests in self._tested], axis=1)
